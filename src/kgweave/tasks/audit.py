"""Stored facts that look wrong."""

from dataclasses import dataclass, replace

import numpy as np

from kgweave.errors import InputError
from kgweave.graph.data import NO_TRIPLES
from kgweave.graph.directions import edges_of
from kgweave.graph.splits import lots
from kgweave.progress import say
from kgweave.scoring.scorer import hide_known, score_in_blocks
from kgweave.tasks.fitted import Fitted
from kgweave.tasks.predict import check_top
from kgweave.tasks.results import Fact, Results, named
from kgweave.training.run import Run, deadline_after

_MOST_SCORES = 4_000_000_000  # of entities, in a fold
_CHECKED_PER_RESULT = 3


@dataclass(frozen=True)
class Suspect(Fact):
    """`alternative` is the likeliest other entity for the `replace`d end, if it is likelier."""

    replace: str | None = None
    alternative: str | None = None
    alternative_name: str | None = None


def audit(
    model: Fitted, top: int = 100, *, folds: int = 5, minutes: float | None = None
) -> Results[Suspect]:
    """Stored facts, least likely first.

    For each fold of the facts a model is trained on the others, and gives the probability that
    `score` would give if the fact were not stored.
    """
    check_top(top)
    if folds < 2:
        raise InputError("--folds must be at least 2.")
    data, run = model.data, Run(model.seed, deadline_after(minutes))
    fold_of = (lots(replace(data, train=data.facts), data.facts) * folds).astype(int)
    used = np.unique(fold_of)
    if len(used) < 2:
        raise InputError("The graph has too few facts to check one against the others.")
    suspects: list[Suspect] = []
    for place, fold in enumerate(used):
        say(f"Checking part {place + 1} of {len(used)}")
        rest = replace(data, train=data.facts[fold_of != fold], valid=NO_TRIPLES)
        judge = type(model.predictor)(rest, model.predictor.settings, model.predictor.device)
        part = run.part(f"fold{fold}", 1 / (len(used) - place))
        judge.fit_beside(model.predictor, part.part("fit", 0.5))
        fitted = replace(model, predictor=judge)
        triples = _worth_checking(fitted, data.facts[fold_of == fold], top, part)
        suspects += _suspects(model, fitted, triples, top)
    return Results(Suspect, sorted(suspects, key=lambda row: row.probability or 0)[:top])


def _worth_checking(judge: Fitted, triples: np.ndarray, top: int, run: Run) -> np.ndarray:
    """All the triples (n, 3); or where those are too many, the worst by the embeddings alone."""
    most = max(_CHECKED_PER_RESULT * top, _MOST_SCORES // (2 * len(judge.data.entities)))
    wanted = min(len(triples), most)
    count = run.afford("checked", wanted, top, lambda n: judge.plausibility(triples[:n]), 0.8)
    if count == len(triples):
        return triples
    rough = judge.predictor.screen(edges_of(triples)).reshape(2, -1).sum(0)
    return triples[np.argsort(rough, kind="stable")[:count]]


def _suspects(model: Fitted, judge: Fitted, triples: np.ndarray, top: int) -> list[Suspect]:
    chances = judge.plausibility(triples)
    worst = np.argsort(chances, kind="stable")[:top]
    data, edges = model.data, edges_of(triples[worst])
    rivals, leads = np.empty(len(edges), np.int64), np.empty(len(edges))
    for rows, scores in score_in_blocks(
        judge.predictor, edges[:, :2], len(data.entities), "Comparing"
    ):
        places = np.arange(len(scores))
        own = scores[places, edges[rows, 2]]
        rivals[rows] = hide_known(scores, edges[rows, :2], data.known).argmax(1)
        leads[rows] = scores[places, rivals[rows]] - own
    suspects = []
    for i, pair, lead in zip(worst, rivals.reshape(2, -1).T, leads.reshape(2, -1).T, strict=True):
        suspect = Suspect(*named(data, triples[i]), float(chances[i]))
        if lead.max() > 0:
            side, other = ("tail", "head")[lead.argmax()], pair[lead.argmax()]
            id_, name = data.entities.ids[other], data.entities.names[other]
            suspect = replace(suspect, replace=side, alternative=id_, alternative_name=name)
        suspects.append(suspect)
    return suspects
