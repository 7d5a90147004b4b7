"""Sentences that mention two entities. They carry no relation: only training triples label them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

_COLUMNS = ("row", "one", "other", "one_start", "one_stop", "other_start", "other_stop")


@dataclass(frozen=True)
class Sentences:
    """Each of P mentions of a pair has its sentence's row in `texts`, two different entities, and
    the (start, stop) characters of each: `rows` (P,), `pairs` (P, 2) and `spans` (P, 2, 2).

    They are sorted by pair, and a pair's lower number comes first. A pair's run is its *bag*.
    Every text is used by some pair.
    """

    texts: pa.Array
    rows: np.ndarray
    pairs: np.ndarray
    spans: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def bags(self, ones: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the bag of each pair, in either order, starts and stops: broadcast (...) each."""
        wanted = pair_keys(np.minimum(ones, others), np.maximum(ones, others))
        return np.searchsorted(self._keys, wanted), np.searchsorted(self._keys, wanted, "right")

    def cover(self, triples: np.ndarray) -> np.ndarray:
        """Which of the triples or pairs (n, 3 or 2) have a bag: (n,) bool."""
        starts, stops = self.bags(triples[:, 0], triples[:, -1])
        return stops > starts

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each bag starts: one entry for each distinct pair."""
        return np.flatnonzero(np.diff(self._keys, prepend=-1))

    def to_table(self) -> pa.Table:
        """A row for each of the P mentions. A text stands in the first row that uses it."""
        firsts = np.zeros(len(self), bool)
        firsts[np.unique(self.rows, return_index=True)[1]] = True
        numbers = np.column_stack([self.rows, self.pairs, self.spans.reshape(-1, 4)])
        texts = self.texts.take(pa.array(self.rows, mask=~firsts))
        return pa.table([*np.ascontiguousarray(numbers.T), texts], names=[*_COLUMNS, "text"])

    @classmethod
    def from_table(cls, table: pa.Table) -> Self:
        numbers = np.column_stack([table[name].to_numpy() for name in _COLUMNS])
        firsts = np.unique(numbers[:, 0], return_index=True)[1]
        rows, pairs, spans = map(np.ascontiguousarray, np.split(numbers, [1, 3], axis=1))
        texts = table["text"].take(firsts).combine_chunks()
        return cls(texts, rows[:, 0], pairs, spans.reshape(-1, 2, 2))

    @cached_property
    def _keys(self) -> np.ndarray:
        return pair_keys(*self.pairs.T)


def pair_keys(lower: np.ndarray, higher: np.ndarray) -> np.ndarray:
    return lower.astype(np.int64) << 32 | higher


NO_SENTENCES = Sentences(
    pa.array([], pa.large_string()),
    np.empty(0, np.int32),
    np.empty((0, 2), np.int32),
    np.empty((0, 2, 2), np.int32),
)
