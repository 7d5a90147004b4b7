"""Which relations go together, as a guess at an entity's type."""

import numpy as np
from scipy import sparse

from kgweave.graph.adjacency import Adjacency

_MOST_KINDS = 64
_MOST_KEPT = 2**25


class Profiles:
    """For each entity, how many answers it has under each directed relation."""

    def __init__(self, graph: Adjacency, relations: int) -> None:
        shape = (len(graph.offsets) - 1, relations)
        ones = np.ones(len(graph.relations), np.float32)
        self.counts = sparse.csr_array((ones, graph.relations, graph.offsets), shape, copy=True)
        self.counts.sum_duplicates()
        self.edges = np.bincount(graph.relations, minlength=relations)
        self.holders = np.bincount(self.counts.indices, minlength=relations)
        self._has = self.counts.sign()
        self._kinds = np.diff(self._has.indptr)
        # An entity with very many kinds of edge says little about types, at quadratic cost.
        self._is_typical = self._kinds <= max(_MOST_KINDS, np.quantile(self._kinds, 0.99))
        typical = self._has.T @ self._is_typical.astype(np.float32)
        self._shares = 1 / (typical + 1)
        self._implying: dict[int, np.ndarray] = {}

    def affinity(self, entities: np.ndarray, relations: np.ndarray) -> np.ndarray:
        """The mean, over an entity's other relations, of the share of their holders that also
        hold the given one. `entities` is (B, K) and `relations` (B,); returns (B, K).
        """
        out = np.empty(entities.shape, np.float32)
        for relation in np.unique(relations):
            asked = entities[relations == relation]
            totals = self._has[asked.ravel()] @ self._implies(relation)
            out[relations == relation] = totals.reshape(asked.shape)
        return out / np.maximum(self._kinds[entities], 1)

    def _implies(self, relation: int) -> np.ndarray:
        """For each other relation (R,), the share of its holders that also hold this one."""
        if relation not in self._implying:
            if len(self._implying) * len(self.edges) > _MOST_KEPT:
                self._implying = {}
            holders = np.flatnonzero(self._has @ (np.arange(len(self.edges)) == relation))
            rows = self._has[holders[self._is_typical[holders]]]
            shares = self._shares * rows.sum(0)
            shares[relation] = 0
            self._implying[relation] = shares
        return self._implying[relation]
