"""Evidence from writing each entity's facts as a weighted sum of the other entities' facts."""

from collections.abc import Mapping
from functools import cached_property
from typing import Self

import numpy as np
import torch
from numba import prange
from scipy import sparse

from kgweave.graph.adjacency import Adjacency, span
from kgweave.graph.data import TrainingData
from kgweave.graph.likeness import likeness, traits_of
from kgweave.kernels.compiled import clear, f32, parallel, serial
from kgweave.kernels.inversion import invert_lower
from kgweave.training.run import Run
from kgweave.training.workspace import Tensors
from kgweave.weave.material import Material
from kgweave.weave.sources.base import Named, Source

_EXACT_UP_TO = 2**14  # entities; a larger graph gets as much arithmetic, in smaller groups
_MOST_ENTITIES = 200_000
_WEIGHTS_EACH = 400
_MOST_WEIGHTS = 6_000_000
_PROBE = 1024
_UNIT = f32(0.01)


class Regression(Source):
    """The anchor's regression says which answers it lacks, and each candidate's whether it lacks
    the anchor. An embedding has to squeeze the facts into a few numbers; this does not.
    """

    name = "regression"
    time_share = 0.1
    usual_weights: Mapping[str, float] = {"of anchor": 0.1, "of answer": 0.1}
    inverse: sparse.csr_array  # K (N, N), as `likeness` has it

    @classmethod
    def applies(cls, material: Material) -> bool:
        return super().applies(material) and _suits(material.data)

    def learn(self, run: Run, earlier: Self | None) -> None:
        entities = len(self.data.entities)

        def compute() -> Tensors:
            kept = self.settings.scale * min(_WEIGHTS_EACH, _MOST_WEIGHTS // entities)
            block = _affordable_block(entities, run)
            self.inverse = likeness(traits_of(self.data.graph), block, kept, run.rng("groups"))
            return self.state()

        self.restore(run.once("inverse", compute))

    def propose(self, queries: np.ndarray) -> Named:
        planes = [np.empty((len(queries), len(self.data.entities)), f32) for _ in range(2)]
        inverse = self.inverse.indptr, self.inverse.indices, self.inverse.data
        _predict(self.data.graph, inverse, self._scales, queries, *planes)
        return dict(zip(self.usual_weights, planes, strict=True))

    def describe(self, queries: np.ndarray, candidates: np.ndarray) -> Named:
        anchors = queries[:, :1]
        weights = np.take_along_axis(self.inverse[anchors[:, 0]].toarray(), candidates, axis=1)
        return {"weight": np.arcsinh(weights * self._scales[anchors] * (candidates != anchors))}

    def state(self) -> Tensors:
        parts = {"values": self.inverse.data, "columns": self.inverse.indices.astype(np.int32)}
        parts["offsets"] = self.inverse.indptr.astype(np.int32)
        return {name: torch.from_numpy(part) for name, part in parts.items()}

    def restore(self, state: Tensors) -> None:
        parts = tuple(state[name].numpy() for name in ("values", "columns", "offsets"))
        self.inverse = sparse.csr_array(parts, (len(self.data.entities),) * 2)

    @cached_property
    def _scales(self) -> np.ndarray:
        """What turns each row (N,) into the weights of a regression, in units."""
        return -1 / (_UNIT * self.inverse.diagonal())


def bytes_needed(data: TrainingData) -> int:
    return 4 * min(len(data.entities), _EXACT_UP_TO) ** 2 * _suits(data)


def _suits(data: TrainingData) -> bool:
    return data.is_dense and len(data.entities) <= _MOST_ENTITIES


def _affordable_block(entities: int, run: Run) -> int:
    """Groups of B entities cost entities · B² multiplications."""

    def probe(count: int) -> None:
        for _ in range(count):
            invert_lower(torch.eye(_PROBE))

    wanted = -(-(min(entities, _EXACT_UP_TO) ** 3) // _PROBE**3)
    return int((run.afford("work", wanted, 4, probe) * _PROBE**3 / entities) ** 0.5)


@parallel
def _predict(
    graph: Adjacency,
    inverse: tuple[np.ndarray, np.ndarray, np.ndarray],
    scales: np.ndarray,
    queries: np.ndarray,
    of_anchor: np.ndarray,
    of_answer: np.ndarray,
) -> None:
    for i in prange(len(queries)):
        anchor, relation = queries[i, 0], queries[i, 1]
        _predict_row(graph, inverse, scales, anchor, relation, of_anchor[i], of_answer[i])


@serial
def _predict_row(
    graph: Adjacency,
    inverse: tuple[np.ndarray, np.ndarray, np.ndarray],
    scales: np.ndarray,
    anchor: int,
    relation: int,
    of_anchor: np.ndarray,
    of_answer: np.ndarray,
) -> None:
    offsets, columns, values = inverse
    clear(of_anchor)
    clear(of_answer)
    for at in range(offsets[anchor], offsets[anchor + 1]):
        if columns[at] != anchor:
            low, high = span(graph, columns[at], relation)
            for edge in range(low, high):
                of_anchor[graph.answers[edge]] += values[at]
    low, high = span(graph, anchor, relation)
    for answer in graph.answers[low:high]:
        for at in range(offsets[answer], offsets[answer + 1]):  # its row is also its column
            of_answer[columns[at]] += values[at] * f32(columns[at] != answer)
    for j in range(len(scales)):
        of_anchor[j] = _tamed(of_anchor[j] * scales[anchor])
        of_answer[j] = _tamed(of_answer[j] * scales[j])


@serial
def _tamed(value: np.float32) -> np.float32:
    """Linear near zero, and a fourth root far from it."""
    root = np.sqrt(f32(1) + abs(value))
    return f32(2) * value / (root * np.sqrt(root))
