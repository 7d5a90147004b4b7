"""Ranks and best-first lists over rows of scores."""

from functools import lru_cache

import numpy as np
import torch
from numba import prange
from torch import Tensor

from kgweave.kernels.compiled import array, bits_of_float, f32, largest, parallel, serial

_STRETCH = 64


def rivals_ahead(
    scores: Tensor, rows: np.ndarray, own: Tensor, starts: np.ndarray, true_answers: np.ndarray
) -> Tensor:
    """better + tied / 2 for each of the scores `own` (n,) in its row (n,) of `scores` (B, N).

    Row b's true answers, `true_answers[starts[b]:starts[b + 1]]`, do not count as rivals. A row
    with a NaN gives NaN.
    """
    if not scores.is_cpu:
        return plain_rivals_ahead(scores, rows, own, starts, true_answers)
    return torch.from_numpy(_rivals_ahead(array(scores), rows, array(own), starts, true_answers))


def plain_rivals_ahead(
    scores: Tensor, rows: np.ndarray, own: Tensor, starts: np.ndarray, true_answers: np.ndarray
) -> Tensor:
    true_rows = np.arange(len(scores)).repeat(np.diff(starts))
    asked, *true = (torch.from_numpy(a).to(scores.device) for a in (rows, true_rows, true_answers))
    rivals = scores.index_put(
        tuple(true), scores.new_full((), torch.nan)
    )  # NaN is ahead of nothing
    halves = [
        (rivals[some] > bar).sum(1) + (rivals[some] >= bar).sum(1)
        for some, bar in zip(asked.split(len(scores)), own[:, None].split(len(scores)), strict=True)
    ]
    return (torch.cat(halves).double() / 2).masked_fill(scores.isnan().any(1)[asked], torch.nan)


@parallel
def _rivals_ahead(
    scores: np.ndarray,
    rows: np.ndarray,
    bars: np.ndarray,
    starts: np.ndarray,
    true_answers: np.ndarray,
) -> np.ndarray:
    ahead = np.empty(len(bars))
    for i in prange(len(bars)):
        row, own = scores[rows[i]], bars[i]
        better = tied = worse = np.int32(0)
        for j in range(len(row)):
            better = np.int32(better + (row[j] > own))
            tied = np.int32(tied + (row[j] == own))
            worse = np.int32(worse + (row[j] < own))
        count = better + tied / 2
        for j in true_answers[starts[rows[i]] : starts[rows[i] + 1]]:
            count -= (row[j] > own) + (row[j] == own) / 2
        ahead[i] = count if better + tied + worse == len(row) else np.nan
    return ahead


def best(scores: np.ndarray, count: int, seed: int = 0) -> np.ndarray:
    """The columns (B, count) of each row's highest scores, best first; count <= N.

    Ties fall in an order that depends on the seed and the column alone.
    """
    keys = np.empty((len(scores), count), np.int64)
    columns = _shuffled(scores.shape[1], seed)
    _select(scores, *columns, keys)
    keys.sort(axis=1)
    return columns[1][keys[:, ::-1] & 0xFFFFFFFF]


@lru_cache(maxsize=8)
def _shuffled(width: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each column's place in the order of ties, and the column at each place."""
    columns = np.random.default_rng(seed).permutation(width)
    return np.argsort(columns), columns


@parallel
def _select(scores: np.ndarray, places: np.ndarray, columns: np.ndarray, heaps: np.ndarray) -> None:
    """Fill each row of `heaps` with the largest keys: a score's bits above its place."""
    for i in prange(len(scores)):
        row, heap = scores[i], heaps[i]
        heap[:] = np.iinfo(np.int64).min
        floor = f32(-np.inf)
        for start in range(0, len(row), _STRETCH):
            if largest(row[start : start + _STRETCH]) < floor:
                continue
            for j in range(start, min(start + _STRETCH, len(row))):
                if not row[j] < floor:
                    bits = np.int64(bits_of_float(row[j]))
                    key = (bits if bits >= 0 else -(bits & 0x7FFFFFFF)) << 32 | places[j]
                    if key > heap[0]:
                        _replace_smallest(heap, key)
                        if heap[0] != np.iinfo(np.int64).min:
                            floor = row[columns[heap[0] & 0xFFFFFFFF]]


@serial
def _replace_smallest(heap: np.ndarray, key: int) -> None:
    at = 0
    while 2 * at + 1 < len(heap):
        child = 2 * at + 1
        if child + 1 < len(heap):
            child += heap[child + 1] < heap[child]
        if heap[child] >= key:
            break
        heap[at] = heap[child]
        at = child
    heap[at] = key
