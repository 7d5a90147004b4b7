"""The edges that leave each entity, as arrays that compiled kernels can walk."""

from typing import NamedTuple, Self

import numpy as np

from kgweave.graph.directions import edges_of
from kgweave.graph.runs import spread
from kgweave.kernels.compiled import inlined, serial


class Adjacency(NamedTuple):
    """Entity e's edges are `offsets[e]:offsets[e + 1]`, sorted by directed relation and answer."""

    offsets: np.ndarray
    relations: np.ndarray
    answers: np.ndarray

    @classmethod
    def of(cls, triples: np.ndarray, entities: int) -> Self:
        """Index triples (n, 3) in both directions. Repeats count once."""
        width = int(triples[:, 1].max(initial=0)) * 2 + 2
        keys = []
        for part in np.array_split(triples, len(triples) // 2**20 + 1):  # bounds the copies
            anchors, relations, answers = edges_of(part).astype(np.uint64).T
            keys.append((anchors * width + relations) * entities + answers)
        ordered = np.concatenate(keys)
        ordered.sort()
        ordered = np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])
        starts = np.arange(entities + 1, dtype=np.uint64) * (width * entities)
        return cls(
            np.searchsorted(ordered, starts),
            (ordered // entities % width).astype(np.int32),
            (ordered % entities).astype(np.int32),
        )

    @property
    def degrees(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def anchors(self) -> np.ndarray:
        """The entity that each edge leaves."""
        return np.arange(len(self.offsets) - 1).repeat(self.degrees)

    def spans(self, anchors: np.ndarray, relations: np.ndarray) -> np.ndarray:
        """Where the answers of each query lie in `answers`: broadcast (...) to (..., 2)."""
        pairs = np.stack(np.broadcast_arrays(anchors, relations), axis=-1).astype(np.int64)
        return _spans(self, pairs.reshape(-1, 2)).reshape(pairs.shape)

    def counts(self, anchors: np.ndarray, relations: np.ndarray) -> np.ndarray:
        """How many answers each query has: broadcast (...) to (...)."""
        spans = self.spans(anchors, relations)
        return spans[..., 1] - spans[..., 0]

    def answers_to(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every answer to the queries (B, 2), as the (rows, columns) of a (B, N) array."""
        starts, stops = self.spans(*queries.T).T
        rows, positions = spread(starts, stops - starts)
        return rows, self.answers[positions]

    def holds(self, queries: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """Which of the candidates (B, K) answer their query (B, 2): (B, K) bool."""
        return _holds(self, self.spans(*queries.T), np.ascontiguousarray(candidates, np.int64))


@inlined
def _first_at_least(values: np.ndarray, low: int, high: int, wanted: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        if values[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low


@serial
def span(graph: Adjacency, anchor: int, relation: int) -> tuple[int, int]:
    end = graph.offsets[anchor + 1]
    start = _first_at_least(graph.relations, graph.offsets[anchor], end, relation)
    if start == end or graph.relations[start] != relation:
        return start, start
    return start, _first_at_least(graph.relations, start, end, relation + 1)


@inlined
def stride(start: int, stop: int, most: int) -> int:
    """The step that spreads at most `most` visits evenly over start:stop."""
    return max(1, -((start - stop) // most))


@serial
def _spans(graph: Adjacency, queries: np.ndarray) -> np.ndarray:
    out = np.empty((len(queries), 2), np.int64)
    for i in range(len(queries)):
        out[i, 0], out[i, 1] = span(graph, queries[i, 0], queries[i, 1])
    return out


@serial
def _holds(graph: Adjacency, spans: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    out = np.empty(candidates.shape, np.bool_)
    marks = np.zeros(len(graph.offsets), np.bool_)
    for i in range(len(spans)):
        answers = graph.answers[spans[i, 0] : spans[i, 1]]
        if len(answers) < 8 * candidates.shape[1]:  # then marking them beats searching them
            marks[answers] = True
            for j in range(candidates.shape[1]):
                out[i, j] = marks[candidates[i, j]]
            marks[answers] = False
        else:
            for j in range(candidates.shape[1]):
                at = _first_at_least(answers, 0, len(answers), candidates[i, j])
                out[i, j] = at < len(answers) and answers[at] == candidates[i, j]
    return out
