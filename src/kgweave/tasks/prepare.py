"""From the user's files to what a model may learn from, by the rules on splits."""

from dataclasses import dataclass, replace

import numpy as np

from kgweave.errors import InputError, warn
from kgweave.graph.data import NO_TRIPLES, TrainingData
from kgweave.graph.limits import check_size
from kgweave.graph.splits import held_out, lots
from kgweave.graph.triples import among, distinct
from kgweave.graph.vocabulary import Vocabulary
from kgweave.io import Dataset
from kgweave.models.predictor import Predictor
from kgweave.models.settings import Settings
from kgweave.text.corpora import gather

EMPTY = TrainingData(Vocabulary("entity"), Vocabulary("relation"), NO_TRIPLES, NO_TRIPLES)


@dataclass(frozen=True)
class Splits:
    """`whole` is all that the saved model will know; `first` is what it is measured with.

    They differ where kgweave held triples out itself: as `first.valid`, and as `test` (n, 3).
    """

    whole: TrainingData
    first: TrainingData
    test: np.ndarray


def merged(data: TrainingData, dataset: Dataset) -> TrainingData:
    """Add a data set's train and valid triples and its text. Its test split is not looked at."""
    parts = [part for part in (dataset.train, dataset.valid) if part is not None]
    data = replace(
        data,
        entities=data.entities.extended((part.entities for part in parts), dataset.entities),
        relations=data.relations.extended((part.relations for part in parts), dataset.relations),
    )
    count = len(data.entities)
    check_size(count, len(data.relations))
    train = distinct(np.concatenate([data.train, data.encode(dataset.train)]), count)
    supplied = NO_TRIPLES if dataset.valid is None else data.encode(dataset.valid)
    valid = distinct(np.concatenate([data.valid, supplied]), count)
    return replace(data, train=train, valid=valid[~among(valid, train, count)])


def split(dataset: Dataset) -> Splits:
    whole = merged(EMPTY, dataset)
    if not len(whole.train):
        raise InputError("There are no training triples.")
    if len(whole.valid):
        return Splits(whole, whole, NO_TRIPLES)
    is_valid, is_test = hold_out(whole, whole.train)
    is_test &= dataset.test is None
    if (is_valid | is_test).all():
        return Splits(whole, whole, NO_TRIPLES)
    first = replace(whole, train=whole.train[~is_valid & ~is_test], valid=whole.train[is_valid])
    return Splits(whole, first, whole.train[is_test])


def with_sentences(
    splits: Splits, dataset: Dataset, kind: type[Predictor], settings: Settings
) -> Splits:
    """Link the corpus, if the model uses one. No held-out triple has a say in that."""
    first = linked(splits.first, dataset, kind, settings)
    if splits.whole is splits.first:
        return Splits(first, first, splits.test)
    return Splits(replace(splits.whole, sentences=first.sentences), first, splits.test)


def linked(
    data: TrainingData, dataset: Dataset, kind: type[Predictor], settings: Settings
) -> TrainingData:
    """Add the sentences of a data set's corpora to those that `data` has."""
    if not kind.uses_sentences:
        warn_of_unused(dataset, "This model uses no sentences", "Choose one that does, as weave.")
        return data
    switches = settings.model_dump()
    described = switches.get("description_sentences", False)
    wanted = switches.get("text", True) and switches.get("sentences", True)
    if not wanted or not (dataset.corpora or described):
        return data
    return replace(data, sentences=gather(data, dataset.corpora, described)[0])


def warn_of_unused(dataset: Dataset, cause: str, advice: str) -> None:
    if names := [str(corpus.path) for corpus in dataset.corpora if corpus.named]:
        warn(f"{cause}, so {', '.join(names)} was not read. {advice}")


def hold_out(data: TrainingData, triples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of the triples (n, 3) are for validation, and which for testing."""
    drawn = lots(data, triples)
    return held_out(drawn, 0.0), held_out(drawn, 0.5)
