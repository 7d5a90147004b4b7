"""The one evaluator: both directions, filtered, the mean rank for ties, an error on NaN."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from kgweave.graph.adjacency import Adjacency
from kgweave.graph.data import TrainingData
from kgweave.graph.directions import directed, edges_of
from kgweave.graph.vocabulary import UNKNOWN
from kgweave.kernels.ranks import rivals_ahead
from kgweave.progress import in_batches
from kgweave.scoring.scorer import Scorer, Scoring, score_edges
from kgweave.team import ALONE, Team

Observer = Callable[[np.ndarray, np.ndarray], None]

_CELLS_AT_ONCE = 2**18


@dataclass(frozen=True)
class Metrics:
    triples: int
    mr: float
    mrr: float
    hits1: float
    hits3: float
    hits10: float

    @classmethod
    def of(cls, ranks: np.ndarray, entities: int) -> Self:
        """Summarise ranks (n,) or (2, n). A miss, inf, counts as rank N + 1 in the mean rank."""
        hits = (float((ranks <= k).mean()) for k in (1, 3, 10))
        mean = float(np.minimum(ranks, entities + 1).mean())
        return cls(ranks.shape[-1], mean, float((1 / ranks).mean()), *hits)


def rank_triples(
    scorer: Scorer,
    data: TrainingData,
    triples: np.ndarray,
    observe: Observer | None = None,
    count: int | None = None,
    team: Team = ALONE,
) -> np.ndarray:
    """The rank (2, n) of each triple's tail, then of its head, among all entities.

    Other true answers (of train, valid and `triples`) are no rivals. A triple with an UNKNOWN id
    is a miss. `observe` sees each block of queries with its scores. With `count`, only the first
    triples are ranked; the others still filter. In a `team`, each scores its own entities.
    """
    entities = len(data.entities)
    askable = (triples != UNKNOWN).all(axis=1)
    filters = data.known, Adjacency.of(triples[askable], entities)
    triples, askable = triples[:count], askable[:count]
    edges = edges_of(triples[askable])
    found = np.empty(len(edges))
    scorer = Scoring(getattr(scorer, "score_on_device", None) or scorer.score_all)
    for queries, block, asked, rows in score_edges(scorer, edges, entities, "Ranking"):
        scores, true = torch.as_tensor(block), _true_answers(filters, queries, entities, team)
        found[asked] = _ranks(scores, rows, edges[asked, 2], true, team)
        if observe:
            observe(queries, scores.cpu().numpy())
    ranks = np.full((2, len(triples)), np.inf)
    ranks[:, askable] = found.reshape(2, -1)
    return ranks


def rank_relations(
    score: Callable[[np.ndarray], np.ndarray], data: TrainingData, triples: np.ndarray, count: int
) -> np.ndarray:
    """The rank (count,) of the relations of the first triples, by `score`: pairs (B, 2) to (B, R).

    The pair's other true relations (of train, valid and `triples`) are no rivals.
    """
    kinds, asked = np.arange(len(data.relations)), triples[:count]
    askable = np.flatnonzero((asked != UNKNOWN).all(axis=1))
    filters = (
        data.known,
        Adjacency.of(triples[(triples != UNKNOWN).all(axis=1)], len(data.entities)),
    )
    ranks = np.full(len(asked), np.inf)
    for part in in_batches("Ranking relations", len(askable), max(1, _CELLS_AT_ONCE // len(kinds))):
        heads, relations, tails = asked[askable[part]].T
        queries = np.stack(np.broadcast_arrays(heads[:, None], directed(kinds)), axis=2)
        ends = tails.repeat(len(kinds))[:, None]
        is_true = np.any([graph.holds(queries.reshape(-1, 2), ends) for graph in filters], axis=0)
        rows, true = is_true.reshape(len(heads), -1).nonzero()
        starts = np.searchsorted(rows, np.arange(len(heads) + 1))
        scores, places = torch.from_numpy(score(np.c_[heads, tails])), np.arange(len(heads))
        ranks[askable[part]] = _ranks(scores, places, relations, (starts, true.copy()), ALONE)
    return ranks


def _ranks(
    scores: torch.Tensor,
    rows: np.ndarray,
    answers: np.ndarray,
    true: tuple[np.ndarray, np.ndarray],
    team: Team,
) -> np.ndarray:
    """Of answers (n,), each in its row (n,) of the scores (B, N) that the team holds."""
    columns, owners = np.divmod(answers, team.size)
    own, here = scores.new_zeros(len(rows)), np.flatnonzero(owners == team.number)
    own[here] = scores[rows[here], columns[here]]
    ranks = 1 + team.summed(rivals_ahead(scores, rows, team.summed(own), *true)).cpu().numpy()
    if np.isnan(ranks).any():
        raise FloatingPointError("The model gave a score that is not a number.")
    return ranks


def _true_answers(
    filters: tuple[Adjacency, ...], queries: np.ndarray, entities: int, team: Team
) -> tuple[np.ndarray, np.ndarray]:
    """Where each query's answers start (B + 1,), and this rank's columns that any filter holds."""
    pairs = (graph.answers_to(queries) for graph in filters)
    cells = np.sort(np.concatenate([rows * entities + columns for rows, columns in pairs]))
    cells = cells[(np.diff(cells, prepend=-1) != 0) & (cells % entities % team.size == team.number)]
    starts = np.searchsorted(cells, np.arange(len(queries) + 1) * entities)
    return starts, cells % entities // team.size
