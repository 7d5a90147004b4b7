"""PTransE's measures of a path (Lin et al. 2015): its reliability for a pair, R(p|h,t), and its
confidence for a relation, Pr(r|p).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from kgweave.graph.data import TrainingData
from kgweave.graph.directions import inverse
from kgweave.paths.rules import Rules, listed_paths
from kgweave.paths.search import (
    NOBODY,
    ONWARD,
    RETURNING,
    UNSPLIT,
    Limits,
    find_paths,
    steps_in,
    turned,
)
from kgweave.progress import in_batches

LEAST_RELIABILITY = 0.01
_PAIRS_AT_ONCE = 8000
_KINDS = 192


class Found(NamedTuple):
    """For each path (n,): its pair's place in the flattened (B, K), its rule, and its flow."""

    pairs: np.ndarray
    rules: np.ndarray
    flows: np.ndarray

    def where(self, kept: np.ndarray) -> "Found":
        return Found(*(column[kept] for column in self))


def search(
    data: TrainingData,
    queries: np.ndarray,
    candidates: np.ndarray,
    steps: int,
    split: int = ONWARD,
    hidden: np.ndarray | None = None,
) -> Iterator[Found]:
    """The paths of queries (B, 2) and their candidates (B, K), some queries at a time.

    Flows are R(p|h,t), and only reliable paths are given; or, if UNSPLIT, they count the paths.
    RETURNING gives the paths from the candidates to the anchors.
    """
    limits, width = Limits(steps, kinds=_KINDS, split=split), candidates.shape[1]
    size = max(1, _PAIRS_AT_ONCE // width)
    for start in range(0, len(queries), size):
        rows = slice(start, start + size)
        own = None if hidden is None else hidden[rows]
        paths = find_paths(data.graph, queries[rows], candidates[rows], limits, own)
        pairs, rules, flows = listed_paths(paths, -1.0 if split == UNSPLIT else LEAST_RELIABILITY)
        yield Found(pairs + start * width, turned(rules) if split == RETURNING else rules, flows)


def beside(data: TrainingData, edges: np.ndarray, steps: int, split: int = ONWARD) -> Found:
    """The paths that join the ends of training edges (n, 3), each edge hidden from its own."""
    parts = search(data, edges[:, :2], edges[:, 2:], steps, split, edges[:, 2])
    return Found(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class Confidences:
    """Pr(r|p) = hits / (groundings of p + `doubt`), for each rule that is reliable somewhere."""

    rules: Rules
    doubt: float

    @classmethod
    def counted(cls, data: TrainingData, edges: np.ndarray, steps: int, doubt: float) -> Self:
        """From training edges (n, 3): all of them, or a random sample."""

        def batches(label: str, split: int) -> Iterator[Found]:
            for rows in in_batches(label, len(edges), 4 * _PAIRS_AT_ONCE):
                yield beside(data, edges[rows], steps, split)

        met = [np.unique(found.rules) for found in batches("Finding paths", ONWARD)]
        rules = np.unique(np.concatenate(met))
        table = Rules.of(rules, np.zeros((len(rules), 2)))
        for found in batches("Counting paths", UNSPLIT):
            table.add_hits(found.rules, found.flows)
        expected = groundings(data, steps_in(rules)) * len(edges) / (2 * len(data.train))
        table.add_misses(rules, np.maximum(expected - table.counts_of(rules)[:, 0], 0))
        return cls(table, doubt)

    def __call__(self, rules: np.ndarray) -> np.ndarray:
        hits, misses = self.rules.counts_of(rules).T
        return hits / np.maximum(hits + misses + np.float32(self.doubt), 1)


def groundings(data: TrainingData, paths: np.ndarray) -> np.ndarray:
    """How many walks (n,) follow each of the paths (n, 3); those of three steps avoid hubs."""
    graph, counts = data.graph, data.profiles.counts.astype(np.float64)
    first, second, third = paths.T
    out = data.profiles.edges[first].astype(np.float64)
    if len(rows := np.flatnonzero((second != NOBODY) & (third == NOBODY))):
        out[rows] = (counts.T @ counts).tocsr()[inverse(first[rows]), second[rows]]
    longest = np.flatnonzero(third != NOBODY)
    if len(longest):
        sources = graph.anchors
        is_quiet = graph.degrees <= Limits().hub
        inner = np.flatnonzero(is_quiet[sources] & is_quiet[graph.answers])
        middles = _grouped(inner, graph.relations[inner])
        for relation, rows in _grouped(longest, second[longest]).items():
            edges = middles[relation]
            walks = counts[sources[edges]].T @ counts[graph.answers[edges]]
            out[rows] = walks.tocsr()[inverse(first[rows]), third[rows]]
    return out


def _grouped(values: np.ndarray, keys: np.ndarray) -> dict[int, np.ndarray]:
    order = np.argsort(keys, kind="stable")
    kinds, starts = np.unique(keys[order], return_index=True)
    return dict(zip(kinds.tolist(), np.split(values[order], starts[1:]), strict=True))
