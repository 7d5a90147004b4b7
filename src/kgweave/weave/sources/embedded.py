"""What the sources that train an embedding have in common."""

from collections.abc import Mapping
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numba import prange

from kgweave.graph.adjacency import Adjacency, span, stride
from kgweave.graph.directions import inverse
from kgweave.kernels.compiled import dot, f32, inlined, parallel, serial
from kgweave.models.embedding import VectorModel
from kgweave.models.learning import fitted, refitted, restored
from kgweave.scoring.reasons import Precedent, Reasons
from kgweave.training.run import Run
from kgweave.training.workspace import Tensors
from kgweave.weave.sources.base import Named, Source

_COMPARED = 24
_ALIKE = 0.25
_RESEMBLANCES = (
    "like anchor",
    "most like answers",
    "like answers",
    "most like askers",
    "like askers",
)
_inverse = inlined(inverse)


class Trained(Source):
    """Proposes by an embedding's score."""

    label: ClassVar[str]
    usual_weights: Mapping[str, float] = {"score": 0.6}
    model: VectorModel

    def build(self) -> VectorModel:
        raise NotImplementedError

    def learn(self, run: Run, earlier: Self | None) -> None:
        run.seed_torch("start")
        device = self.material.device
        if earlier:
            self.model = refitted(self.build(), self.data, earlier.model, earlier.data, run, device)
        else:
            self.model = fitted(self.build(), self.data, run, device, self.label)

    def propose(self, queries: np.ndarray) -> Named:
        return {"score": self.model.score_all(queries)}

    def state(self) -> Tensors:
        return self.model.state_dict()

    def restore(self, state: Tensors) -> None:
        self.model = restored(self.build(), state, self.material.device)


class Embedded(Trained):
    """Also compares candidates with known cases."""

    def unit_vectors(self) -> np.ndarray:
        """The space (N, d) in which entities are compared with each other."""
        raise NotImplementedError

    def describe(self, queries: np.ndarray, candidates: np.ndarray) -> Named:
        out = np.empty((len(_RESEMBLANCES), *candidates.shape), f32)
        _resemblances(self.data.graph, self._unit_vectors, queries, candidates, out)
        return dict(zip(_RESEMBLANCES, out, strict=True))

    def add_reasons(self, query: np.ndarray, answers: np.ndarray, reasons: list[Reasons]) -> None:
        anchor, relation = query.tolist()
        for answer, found in zip(answers.tolist(), reasons, strict=True):
            for asker, cosine in self._most_like(anchor, answer, inverse(relation)):
                found.precedents.append(Precedent((asker, relation, answer), cosine, self.name))
            for other, cosine in self._most_like(answer, anchor, relation):
                found.precedents.append(Precedent((anchor, relation, other), cosine, self.name))

    def _most_like(self, entity: int, anchor: int, relation: int) -> list[tuple[int, float]]:
        """Of the query's compared answers, the one most like the entity, if it is much like it."""
        low, high = span(self.data.graph, anchor, relation)
        others = self.data.graph.answers[low : high : stride(low, high, _COMPARED)]
        cosines = (self._unit_vectors[others] * self._unit_vectors[entity]).sum(1) * (
            others != entity
        )
        is_alike = cosines.max(initial=0) >= _ALIKE
        return [(int(others[cosines.argmax()]), float(cosines.max()))] if is_alike else []

    @cached_property
    def _unit_vectors(self) -> np.ndarray:
        return self.unit_vectors()


@parallel
def _resemblances(
    graph: Adjacency,
    vectors: np.ndarray,
    queries: np.ndarray,
    shortlist: np.ndarray,
    out: np.ndarray,
) -> None:
    """Compare each candidate with the anchor and with the query's known answers, and the anchor
    with the askers: those for which the candidate is a known answer.
    """
    for i in prange(len(queries)):
        anchor, relation = queries[i, 0], queries[i, 1]
        low, high = span(graph, anchor, relation)
        for j in range(shortlist.shape[1]):
            candidate = shortlist[i, j]
            out[0, i, j] = dot(vectors[anchor], vectors[candidate])
            out[1, i, j], out[2, i, j] = _likeness(vectors, candidate, graph.answers[low:high])
            first, last = span(graph, candidate, _inverse(relation))
            out[3, i, j], out[4, i, j] = _likeness(vectors, anchor, graph.answers[first:last])


@serial
def _likeness(
    vectors: np.ndarray, entity: int, others: np.ndarray
) -> tuple[np.float32, np.float32]:
    """The highest and the mean cosine between the entity and the others."""
    top = total = count = f32(0)
    for place in range(0, len(others), stride(0, len(others), _COMPARED)):
        if others[place] != entity:
            cosine = dot(vectors[entity], vectors[others[place]])
            top, total, count = max(top, cosine), total + cosine, count + f32(1)
    return top, total / max(count, f32(1))
