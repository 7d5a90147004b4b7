"""Evidence from walks that go further than the paths do."""

from collections.abc import Mapping

import numpy as np

from kgweave.paths.walks import reach
from kgweave.weave.material import Material
from kgweave.weave.sources.base import Named, Source


class Walks(Source):
    name = "walks"
    usual_weights: Mapping[str, float] = {"reach": 0.2}

    @classmethod
    def applies(cls, material: Material) -> bool:
        # Three steps go far enough where facts are dense, or where text adds its links.
        is_needed = material.text is None and not material.data.is_dense
        return super().applies(material) and material.settings.paths and is_needed

    def propose(self, queries: np.ndarray) -> Named:
        out = np.empty((len(queries), len(self.data.entities)), np.float32)
        reach(self.data.graph, queries[:, 0].copy(), out)
        return {"reach": out}
