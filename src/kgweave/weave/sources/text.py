"""Evidence from what names and descriptions mean, alone and among those of the neighbours."""

from collections.abc import Mapping

import numpy as np

from kgweave.models.settings import EmbeddingSettings
from kgweave.text.edges import TextRelation
from kgweave.weave.material import Material
from kgweave.weave.sources.embedded import Embedded, Trained
from kgweave.weave.text_models import ContextModel, TextModel

_NAMING = TextRelation.FIRST_MENTIONS, TextRelation.MENTIONS, TextRelation.NAME_CONTAINS


class TextEvidence(Embedded):
    name = "text"
    label = "Learning from text"
    time_share = 0.2

    @classmethod
    def applies(cls, material: Material) -> bool:
        return material.text is not None

    def build(self) -> TextModel:
        assert self.material.text
        usual = min(900_000 / len(self.data.train), 8)
        settings = _settings(self.material, usual)
        return TextModel(self.material.text.vectors, len(self.data.relations), settings)

    def unit_vectors(self) -> np.ndarray:
        assert self.material.text
        return self.material.text.vectors.numpy()


class Context(Trained):
    name = "context"
    label = "Learning from the neighbours' text"
    time_share = 0.2
    usual_weights: Mapping[str, float] = {"score": 0.2}

    @classmethod
    def applies(cls, material: Material) -> bool:
        # A candidate's neighbours show whether it is one step from the anchor.
        is_allowed = super().applies(material) and material.settings.direct_paths
        return is_allowed and material.text is not None

    def build(self) -> ContextModel:
        text, data = self.material.text, self.data
        assert text
        usual = self.settings.scale * min(500_000 / len(data.train), 6)
        settings = _settings(self.material, usual)
        naming = text.edges[np.isin(text.edges[:, 1], _NAMING)]
        return ContextModel(text.vectors, len(data.relations), settings, data.train, naming)


def _settings(material: Material, usual_epochs: float) -> EmbeddingSettings:
    return EmbeddingSettings(
        dim=material.settings.text_width,
        epochs=material.thoroughness * (material.settings.text_epochs or usual_epochs),
        batch=512,
        optimiser="adam",
        rate=0.002,
        patience=0,
    )
