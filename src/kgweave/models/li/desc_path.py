"""Li et al. (2023): descriptions through a fine-tuned RoBERTa, fused with OPTransE."""

from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from kgweave.graph.directions import is_backwards, undirected
from kgweave.kernels.products import linear
from kgweave.models.learning import fitted
from kgweave.models.li.cross_encoder import CrossEncoder
from kgweave.models.li.descriptions import Descriptions, mean_states
from kgweave.models.li.fine_tuning import PAPER, EncoderSettings, fine_tuned
from kgweave.models.li.optranse import (
    OPTransE,
    OPTransEPredictor,
    OPTransESettings,
)
from kgweave.models.li.projected import Projections, Views
from kgweave.models.settings import Epochs
from kgweave.training.loop import flattened, part_of
from kgweave.training.run import Run
from kgweave.training.table import Ids
from kgweave.training.workspace import Tensors


class DescPathSettings(EncoderSettings, OPTransESettings):
    descriptions: Literal["alone", "in-triple"] = Field(
        default="alone", description="each text is read alone, or in-triple"
    )
    description_weight: float = Field(default=0.3, ge=0, description="of E_DD + E_DP + E_PD")
    factors: Literal["sides", "shared"] = Field(
        default="sides", description="M_r differs between the sides, or is shared"
    )
    fusion_epochs: Epochs = Field(default=5, description="passes of the fused model")
    fusion_rate: float = Field(default=0.1, gt=0, description="learning rate of the fused model")
    fusion_relations: int = Field(
        default=1, ge=0, le=64, description="wrong relations for each direction, when fusing"
    )

    paper: ClassVar[dict[str, Any]] = {
        **OPTransESettings.paper,
        **PAPER,
        "description_weight": 1.0,
        "factors": "shared",
        "fusion_epochs": 2000,
        "fusion_rate": 0.0001,
    }

    def for_fusion(self) -> Self:
        own = {"epochs": self.fusion_epochs, "rate": self.fusion_rate}
        return self.model_copy(update=own | {"relation_negatives": self.fusion_relations})


class Fused(OPTransE):
    """-(E_P + weight·(E_DD + E_DP + E_PD)). A description h_d is projected by M_r = P·A_r."""

    texts: Tensor
    relation_texts: Tensor

    def __init__(self, described: Descriptions, settings: DescPathSettings) -> None:
        super().__init__(len(described.entities), len(described.relations), settings.for_fusion())
        self.register_buffer("texts", described.entities.float(), persistent=False)
        self.register_buffer("relation_texts", described.relations.float(), persistent=False)
        self.shared = nn.Parameter(torch.zeros(settings.dim, self.texts.shape[1]))
        self.factors = Projections(len(self.projections.weight), settings)
        weight = settings.description_weight
        self.weights = ((1, weight), (weight, weight))

    def initialise(self) -> None:
        super().initialise()
        self.factors.weight.zero_()

    @torch.no_grad()
    def start_from(self, other: Any) -> None:
        """P starts as the least-squares map from descriptions to the entities' vectors."""
        self.load_state_dict(other.state_dict(), strict=False)
        if self.settings.factors == "sides":
            self.factors.weight[:] = self.projections.weight
        gram = self.texts.T @ self.texts + torch.eye(self.texts.shape[1])
        self.shared[:] = torch.linalg.solve(gram, self.texts.T @ self.entities.weight).T

    def vectors(self, entities: Ids, penalty: float = 0.0) -> Views:
        described = linear(self.texts[entities], self.shared).float()
        return [*super().vectors(entities, penalty), described]

    def matrices(self, kinds: Tensor, side: int) -> Views:
        rows = undirected(kinds) if self.settings.factors == "shared" else self.sides(kinds, side)
        return [*super().matrices(kinds, side), self.factors.matrices(rows)]

    def shifts(self, kinds: Tensor) -> Views:
        """A relation that was read inside triples adds its own projected state to r."""
        (own,) = super().shifts(kinds)
        if self.settings.descriptions == "alone":
            return [own, own]
        signs = 1.0 - 2.0 * is_backwards(kinds)[:, None]
        return [own, own + linear(self.relation_texts[undirected(kinds)] * signs, self.shared)]


class DescPath(OPTransEPredictor):
    """OPTransE's energy plus three of descriptions from a fine-tuned RoBERTa (Li et al. 2023)."""

    Settings = DescPathSettings
    described: Descriptions
    _encoder: Tensors  # only an update needs it built

    def learn(self, run: Run) -> None:
        self.read(run.part("encoder", 0.35))
        run.seed_torch("start")
        # Its stages are named as optranse's are, so it starts from the very same model.
        start = self._trained(self._attached(self._plain()), run.within(0.45)).cpu()
        self.embedding = fitted(
            self._built(run), self.data, run.part("fusion"), self.device, "Fusing", start
        )

    def read(self, run: Run) -> None:
        encoder = fine_tuned(self.data, self.settings, self.device, run.part("tuning", 0.55))
        everyone = np.arange(len(self.data.entities))
        states = run.once(
            "descriptions", lambda: Descriptions.of(*self._states(encoder, everyone, run))._asdict()
        )
        self.described, self._encoder = Descriptions(**states), encoder.state()

    def fit_from(self, earlier: Self, run: Run) -> None:
        """Only new and changed texts are read. The encoder stays as it is."""
        self.described, self._encoder = earlier.described, earlier._encoder
        old, new = earlier.data, self.data
        texts = [
            list(zip(d.entities.names, d.entities.descriptions, strict=True)) for d in (old, new)
        ]
        unread = [e for e, text in enumerate(texts[1]) if texts[0][e : e + 1] != [text]]
        if unread or not old.relations.table.equals(new.relations.table):
            encoder = CrossEncoder.restored(self._encoder, new, self.settings.tokens).to(
                self.device
            )
            fresh = self.described.with_states(*self._states(encoder, np.array(unread, int), run))
            entities = fresh.entities.new_empty(len(new.entities), fresh.entities.shape[1])
            entities[: len(old.entities)] = self.described.entities
            entities[unread] = fresh.entities
            fresh.relations[: len(old.relations)] = self.described.relations
            self.described = fresh._replace(entities=entities)
        super().fit_from(earlier, run)

    def state(self) -> Tensors:
        parts = {"described": self.described._asdict(), "encoder": self._encoder}
        return super().state() | flattened(parts)

    def restore(self, state: Tensors) -> None:
        self.described = Descriptions(**part_of(state, "described"))
        self._encoder = part_of(state, "encoder")
        super().restore(state)

    def memory_needed(self) -> int:
        return 2 * super().memory_needed() + 6000 * len(self.data.entities)

    def _states(
        self, encoder: CrossEncoder, entities: np.ndarray, run: Run
    ) -> tuple[Tensor, Tensor]:
        in_triples = self.settings.descriptions == "in-triple"
        return mean_states(encoder, entities, in_triples, run.rng("read"))

    def _fresh(self) -> Any:
        return Fused(self.described, self.settings)
