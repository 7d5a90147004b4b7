"""Evidence from the other facts that join the same two entities."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from scipy import sparse

from kgweave.graph.data import TrainingData
from kgweave.graph.directions import directed_count
from kgweave.graph.runs import spread
from kgweave.weave.material import Material
from kgweave.weave.sources.base import Named, Source

_LEAST_LINKED = 0.05  # of the validation triples
_DOUBT = 5
_UNIT = 0.02


class Pairs(Source):
    """One-step rules, such as inverses. `paths` knows them too, but only for the shortlist, which
    a question with hundreds of likely answers overflows.
    """

    name = "pairs"
    usual_weights: Mapping[str, float] = {"odds": 0.5}

    @classmethod
    def applies(cls, material: Material) -> bool:
        # In a sparse graph, all of an entity's neighbours are shortlisted anyway.
        data, settings = material.data, material.settings
        is_wanted = super().applies(material) and settings.paths and settings.direct_paths
        return is_wanted and data.is_dense and _linked_share(data) >= _LEAST_LINKED

    def propose(self, queries: np.ndarray) -> Named:
        graph, anchors = self.data.graph, queries[:, 0]
        starts = graph.offsets[anchors]
        rows, edges = spread(starts, graph.offsets[anchors + 1] - starts)
        odds = self._odds[queries[:, 1]].toarray()[rows, graph.relations[edges]]
        out = np.zeros((len(queries), len(self.data.entities)), np.float32)
        np.maximum.at(out, (rows, graph.answers[edges]), np.log1p(odds / _UNIT))
        return {"odds": out}

    @cached_property
    def _odds(self) -> sparse.csr_array:
        """(D, D): the odds that a pair has the row's directed relation, given the column's."""
        graph, kinds = self.data.graph, directed_count(len(self.data.relations))
        keys = graph.anchors * len(self.data.entities) + graph.answers
        places = np.unique(keys, return_inverse=True)[1], graph.relations
        has = sparse.csr_array((np.ones(len(keys), np.float32), places), (len(keys), kinds))
        both = sparse.csr_array(has.T @ has)
        both.data /= both.diagonal()[both.indices] - both.data + _DOUBT
        return both - sparse.diags_array(both.diagonal())


def _linked_share(data: TrainingData) -> float:
    is_linked = np.isin(data.pairs(data.valid), data.pairs(data.train))
    return int(is_linked.sum()) / max(len(is_linked), 1)
