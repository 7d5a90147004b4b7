"""The work that `peers.py` gives to every library, and how it is timed. Needs only NumPy."""

import itertools
import os
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

DIM = 256  # real numbers in a vector, unless NARROWER says otherwise
BATCH = 1024
SHARED_NEGATIVES = 1024  # for each side of the SOFTMAX models, shared by the batch
OWN_NEGATIVES = 16  # for each side of each triple of the others
MARGIN = 9.0
MODELS = tuple(os.environ.get("BENCHMARK_MODELS", "ComplEx TransE RotatE").split())
# Those that only PyKEEN is timed on.
MORE_MODELS = (
    "DistMult",
    "SimplE",
    "TuckER",
    "ConvE",
    "RGCN",
    "TransH",
    "TransD",
    "TransR",
    "ConvKB",
)
SOFTMAX = ("ComplEx", "DistMult", "SimplE", "TuckER", "ConvE", "RGCN")
ADAGRAD = ("ComplEx", "DistMult", "SimplE")  # the others take Adam
NARROWER = {"TuckER": 200, "ConvE": 200, "RGCN": 128, "TransR": 100, "ConvKB": 64}
TUCKER_RELATION_DIM = 64
CONVKB_FILTERS = 8
RGCN_EDGE_SHARE = 0.2  # of the edges, that pass messages in a step


class Graph(NamedTuple):
    """Triples are (n, 3). `known` holds all three splits, and `test` is shuffled."""

    entities: int
    relations: int
    train: np.ndarray
    test: np.ndarray
    known: np.ndarray


class Timing(NamedTuple):
    triples: int
    seconds: float

    @property
    def rate(self) -> float:
        return self.triples / self.seconds


def timed(work: Callable[[], object], triples: int) -> Timing:
    start = time.perf_counter()
    work()
    return Timing(triples, time.perf_counter() - start)


def time_steps(step: Callable[[int], object], seconds: float, batch: int = BATCH) -> Timing:
    """Time numbered training steps, after a warm-up of two steps or more."""
    numbers = itertools.count()

    def run(least: int, span: float) -> Timing:
        start, steps = time.perf_counter(), 0
        while steps < least or time.perf_counter() - start < span:
            step(next(numbers))
            steps += 1
        return Timing(steps * batch, time.perf_counter() - start)

    run(2, seconds / 4)
    return run(1, seconds)
