"""What everything that ranks has in common."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from kgweave.graph.adjacency import Adjacency
from kgweave.graph.data import TrainingData
from kgweave.graph.directions import inverse, queries_of
from kgweave.kernels.memory import block_rows
from kgweave.progress import in_batches

_USUAL_ENTITIES = 200_000


class Scorer(Protocol):
    """It may also have `score_on_device`, which gives the same as a tensor, without a copy."""

    def score_all(self, queries: np.ndarray) -> np.ndarray:
        """Queries (B, 2) to new float32 scores (B, N) of all entities; higher is better."""


@dataclass
class Scoring:
    """A function as a Scorer."""

    scores: Callable[[np.ndarray], Any]

    def score_all(self, queries: np.ndarray) -> np.ndarray:
        return self.scores(queries)


class Frequency:
    """The baseline: how often each entity answers the relation in training."""

    def __init__(self, data: TrainingData) -> None:
        self._answers = data.profiles.counts.T.tocsr()

    def score_all(self, queries: np.ndarray) -> np.ndarray:
        return self._answers[inverse(queries[:, 1])].toarray()


def sample_size(usual: int, data: TrainingData) -> int:
    """A query's cost grows with the entities, so the samples of a large graph are smaller."""
    return round(usual * float(np.clip(_USUAL_ENTITIES / len(data.entities), 0.2, 1)))


def score_in_blocks(
    scorer: Scorer, queries: np.ndarray, entities: int, label: str
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield a slice of the queries (q, 2) and its scores (B, N), in bounded memory."""
    for rows in in_batches(label, len(queries), block_rows(entities)):
        yield rows, scorer.score_all(queries[rows])


class Block(NamedTuple):
    """Scores (B, N) of queries (B, 2); which edges (m,) ask them, and each one's row (m,)."""

    queries: np.ndarray
    scores: np.ndarray
    edges: np.ndarray
    rows: np.ndarray


def score_edges(scorer: Scorer, edges: np.ndarray, entities: int, label: str) -> Iterator[Block]:
    """Score the queries of edges (n, 3), each distinct one once."""
    queries, rows = queries_of(edges)
    order = np.argsort(rows, kind="stable")
    starts = np.searchsorted(rows[order], np.arange(len(queries) + 1))
    for block, scores in score_in_blocks(scorer, queries, entities, label):
        asked = order[starts[block.start] : starts[block.stop]]
        yield Block(queries[block], scores, asked, rows[asked] - block.start)


def hide_known(scores: np.ndarray, queries: np.ndarray, known: Adjacency) -> np.ndarray:
    """Set the known answers in `scores` (B, N) to -inf, in place."""
    scores[known.answers_to(queries)] = -np.inf
    return scores
