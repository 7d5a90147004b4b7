"""KBGAN: a generator learns to pick the wrong answers that a discriminator finds hardest."""

from typing import Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from kgweave.models.baselines.factorisation import DistMult, DistMultSettings
from kgweave.models.baselines.geometric import TransE
from kgweave.models.learning import fitted
from kgweave.models.predictor import EmbeddingPredictor
from kgweave.training.negatives import Rivals
from kgweave.training.run import Run

_Settings = TransE.Settings.with_defaults(
    dim=128,
    epochs=5,
    batch=1024,
    optimiser="adam",
    rate=0.0001,
    loss="margin",
    margin=1.0,
    negatives=20,
    filtered=False,
)


class KBGANSettings(_Settings):  # type: ignore[valid-type,misc]
    sampling: Literal["per-triple"] = Field(default="per-triple", description="always per-triple")
    warm_epochs: float = Field(default=10, gt=0, le=1e6, description="passes of each model alone")


class KBGAN(TransE):
    """The discriminator, which is what ranks."""

    Settings = KBGANSettings

    def build(self, entities: int, relations: int) -> None:
        super().build(entities, relations)
        own = DistMultSettings(dim=self.settings.dim, epochs=self.settings.warm_epochs, patience=0)
        self.generator = DistMult(entities, relations, own)

    def initialise(self) -> None:
        super().initialise()
        self.generator.initialise()

    def start_from(self, other: Any) -> None:
        self.load_state_dict(other.state_dict())

    def prepare(self, edges: np.ndarray, rivals: Rivals) -> Rivals:
        queries, ids = self.tensor(edges)[:, :2], self.tensor(rivals.ids)
        is_true = self.tensor(self.data.graph.holds(edges[:, :2], rivals.ids))
        logs = self.generator.scores(queries, ids)[0].masked_fill(is_true, -1e4).log_softmax(1)
        places = logs.detach().exp().multinomial(1)
        self._picked, self._log_chances = ids.gather(1, places), logs.gather(1, places)
        return Rivals(self._picked.cpu().numpy(), rivals.shift[:, :1])

    def extra_loss(self, edges: Tensor, scores: Tensor) -> Tensor:
        """REINFORCE: the reward is the discriminator's score, less the batch's mean."""
        with torch.no_grad():
            rewards = self.scores(edges[:, :2], self._picked)[0]
        return -((rewards - rewards.mean()) * self._log_chances).mean()


class KBGANPredictor(EmbeddingPredictor):
    """TransE, trained on against the negatives that a DistMult picks (Cai & Wang 2018)."""

    Embedding: ClassVar[Any] = KBGAN
    Settings = KBGANSettings

    def fit(self, run: Run) -> None:
        start, data, own = self._built(run), self.data, self.settings
        plain = TransE.Settings(dim=own.dim, epochs=own.warm_epochs, patience=0)
        alone = TransE(len(data.entities), len(data.relations), plain)
        fitted(alone, data, run.part("discriminator", 0.3), self.device, "Warming up TransE")
        fitted(
            start.generator, data, run.part("generator", 0.3), self.device, "Warming up DistMult"
        )
        start.load_state_dict(alone.state_dict(), strict=False)
        self.embedding = fitted(self._built(), data, run, self.device, "Training", start)
