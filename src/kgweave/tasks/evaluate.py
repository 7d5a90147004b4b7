"""How well a model finds facts that it has not seen."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kgweave.errors import InputError, warn
from kgweave.graph.data import TrainingData
from kgweave.graph.triples import among
from kgweave.graph.vocabulary import UNKNOWN
from kgweave.io import read_triples
from kgweave.scoring.evaluator import Metrics, rank_relations, rank_triples
from kgweave.scoring.scorer import Frequency, sample_size
from kgweave.tasks.fitted import Fitted
from kgweave.tasks.relations import WEIGHED, relation_chances
from kgweave.training.run import Run


@dataclass(frozen=True)
class Evaluation(Metrics):
    """Filtered figures over both directions, then broken down.

    `unknown` triples have an id that the model lacks; they count as misses. `asked_relation` is
    of a sample of the triples, with the relation asked for as `predict` does.
    """

    tails: Metrics
    heads: Metrics
    relations: dict[str, Metrics]
    baseline: Metrics
    unknown: int
    asked_relation: Metrics | None = None

    @classmethod
    def of_ranks(
        cls,
        data: TrainingData,
        triples: np.ndarray,
        ranks: np.ndarray,
        asked_relation: Metrics | None = None,
    ) -> Self:
        def metrics(ranks: np.ndarray) -> Metrics:
            return Metrics.of(ranks, len(data.entities))

        kinds = triples[:, 1]
        return cls(
            **vars(metrics(ranks)),
            tails=metrics(ranks[0]),
            heads=metrics(ranks[1]),
            relations={
                data.relations.ids[kind]: metrics(ranks[:, kinds == kind])
                for kind in np.unique(kinds[kinds != UNKNOWN])
            },
            baseline=metrics(rank_triples(Frequency(data), data, triples)),
            unknown=int((triples == UNKNOWN).any(axis=1).sum()),
            asked_relation=asked_relation,
        )

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        names = "tails", "heads", "baseline", "asked_relation"
        parts: dict[str, Any] = {n: Metrics(**stored[n]) for n in names if stored.get(n)}
        parts["relations"] = {id_: Metrics(**one) for id_, one in stored["relations"].items()}
        return cls(**stored | parts)


def evaluate(
    model: Fitted,
    triples: Any = None,
    *,
    columns: Any = None,
    encoding: str | None = None,
    relation_triples: int | None = None,
) -> Evaluation:
    """Rank the given triples, or else the test split, in both directions.

    Where kgweave held the test triples out itself, the figures are those from before the model
    took them in. Triples that the model has learned from are refused. Relations are asked for in
    a sample of `relation_triples`; by default, of as many as take a few seconds.
    """
    if relation_triples is not None and relation_triples < 0:
        raise InputError(f"--relation-triples must be 0 or more, not {relation_triples}.")
    if triples is not None:
        given = read_triples(triples, columns=columns, encoding=encoding).without_duplicates()
    elif model.test is not None:
        given = model.test
    elif model.report.get("test"):
        return Evaluation.from_dict(model.report["test"])
    else:
        raise InputError(
            "This model has no test split: its data had none, or too few triples to hold one out. "
            "Give a file of triples."
        )
    data = model.data
    coded = data.encode(given)
    is_askable = (coded != UNKNOWN).all(axis=1)
    if not is_askable.any():
        raise InputError(
            "Every one of these triples has an id that the model lacks, as "
            f"{next(iter(given))} does. Check the order of the columns (--columns)."
        )
    learned_from = data.facts if model.predictor.learns_from_valid else data.train
    is_learned = is_askable & among(coded, learned_from, len(data.entities))
    if is_learned.any():
        count = f"{is_learned.sum():,} of these {len(coded):,} triples"
        if triples is not None or is_learned.all():
            raise InputError(
                f"The model has learned from {count}, so their ranks would say nothing. "
                "Evaluate on triples that are in neither its training nor its validation split."
            )
        warn(f"The model has learned from {count}; they are left out of the figures.")
    coded = coded[~is_learned]
    relations = relation_metrics(model, coded, relation_triples)
    return Evaluation.of_ranks(data, coded, model.predictor.ranks(coded), relations)


def relation_metrics(
    model: Fitted, triples: np.ndarray, count: int | None = None, run: Run | None = None
) -> Metrics | None:
    """How well the relations of a sample of the triples (n, 3) are found, the same for any seed."""
    kinds, shuffled = len(model.data.relations), np.random.default_rng(0).permutation(triples)

    def ranks(count: int) -> np.ndarray:
        return rank_relations(
            lambda pairs: relation_chances(model, pairs)[0], model.data, shuffled, count
        )

    if count is None:
        count = sample_size(model.predictor.relation_queries, model.data) // (
            2 * min(kinds, WEIGHED)
        )
    count = (run or Run()).afford("triples", min(count, len(triples)), 2, ranks)
    return Metrics.of(ranks(count), kinds) if count and kinds > 1 else None
