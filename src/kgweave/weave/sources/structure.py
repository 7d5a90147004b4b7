"""Evidence from an embedding of the triples."""

from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from kgweave.graph.data import TrainingData
from kgweave.graph.directions import inverse
from kgweave.kernels.memory import block_rows
from kgweave.kernels.products import product
from kgweave.kernels.rowwise import complex_product
from kgweave.models.baselines.factorisation import ComplEx, ComplExSettings
from kgweave.training.run import Run
from kgweave.training.workspace import Tensors
from kgweave.weave.settings import WeaveSettings
from kgweave.weave.sources.base import Named
from kgweave.weave.sources.embedded import Embedded

_MOST_WEIGHTS = 2**27
_TRIPLES_SEEN = 4_000_000
_MOST_EPOCHS = 15
_LIKE = 10
_LIKE_SHARPNESS = 10


def embedding_width(data: TrainingData, settings: WeaveSettings) -> int:
    usual = int(np.clip(_MOST_WEIGHTS // len(data.entities) // 32 * 32, 64, 512))
    return settings.dim or settings.scale * usual


class Structure(Embedded):
    name = "structure"
    label = "Learning structure"
    time_share = 0.3
    model: ComplEx
    _width = 0  # that of an earlier or a saved model, which holds however the graph has grown

    def build(self) -> ComplEx:
        data, own = self.data, self.settings
        density = len(data.train) / len(data.entities)
        # The fewer facts an entity has, the sooner its vector learns them by heart.
        penalty = float(np.clip(0.45 / density, 0.045, 0.1))
        most = _MOST_EPOCHS * (own.scale if data.is_dense else 1)
        epochs = float(np.clip(own.scale * _TRIPLES_SEEN / len(data.train), 3, most))
        settings = ComplExSettings(
            dim=self._width or embedding_width(data, own),
            epochs=self.material.thoroughness * (own.epochs or epochs),
            batch=own.batch,
            rate=own.rate,
            penalty=penalty if own.penalty is None else own.penalty,
            relation_loss=1.0 if data.is_dense else 0.05,
            patience=0,
        )
        return ComplEx(len(data.entities), len(data.relations), settings)

    def learn(self, run: Run, earlier: Self | None) -> None:
        self._width = earlier.model.settings.dim if earlier else 0
        super().learn(run, earlier)
        if self.material.text:
            self._place_isolated(self.material.text.vectors)

    def restore(self, state: Tensors) -> None:
        self._width = state["entities.weight"].shape[1]
        super().restore(state)

    def _place_isolated(self, texts: Tensor) -> None:
        """Put an entity that is in no triple among those whose text is most like its own."""
        is_linked, has_text = torch.from_numpy(self.data.graph.degrees > 0), texts.any(1)
        linked = (is_linked & has_text).nonzero()[:, 0]
        isolated = (~is_linked & has_text).nonzero()[:, 0]
        if not len(linked) or not len(isolated):
            return
        weight, known_texts = self.model.entities.weight, texts[linked]
        for rows in isolated.split(block_rows(len(linked))):
            cosines, nearest = product(texts[rows], known_texts).topk(min(_LIKE, len(linked)))
            shares = (_LIKE_SHARPNESS * cosines).softmax(1).to(weight.device)
            weight[rows] = (shares[:, :, None] * weight[linked[nearest]]).sum(1)

    def unit_vectors(self) -> np.ndarray:
        return normalize(self.model.entities.weight).cpu().numpy()

    @torch.no_grad()
    def describe(self, queries: np.ndarray, candidates: np.ndarray) -> Named:
        # Re Σ c·r⁻¹·conj(h), the score of the opposite question, is linear in the candidate c.
        anchors, relations = self.model.tensor(queries).T
        turned = self.model.relations(inverse(relations))
        vectors = complex_product(self.model.entities(anchors), turned, conjugate=True)
        choices = self.model.tensor(candidates)
        opposite = (
            self.model.comparison.chosen(vectors, self.model.entities.weight, choices).cpu().numpy()
        )
        gap = opposite - opposite.max(1, keepdims=True)
        return super().describe(queries, candidates) | {"opposite": opposite, "opposite gap": gap}
