"""Models that factorise the graph. Inverse relations have vectors of their own."""

from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from kgweave.graph.directions import directed_count, inverse
from kgweave.kernels.blocks import transformed
from kgweave.kernels.products import linear
from kgweave.kernels.rowwise import complex_product
from kgweave.models.embedding import VectorModel
from kgweave.models.settings import ComplexDim, Dim, EmbeddingSettings, NeuralSettings, Penalty
from kgweave.training.layers import QuickDropout
from kgweave.training.losses import picking_loss
from kgweave.training.table import Table

MOST_RIVAL_RELATIONS = 192


class DistMultSettings(EmbeddingSettings):
    penalty: Penalty = 0.05


class DistMult(VectorModel):
    """Σ h·r·t (Yang et al. 2015), with the N3 penalty of Lacroix et al. (2018)."""

    Settings: ClassVar[type[EmbeddingSettings]] = DistMultSettings

    def build(self, entities: int, relations: int) -> None:
        self.entities = Table(entities, self.settings.dim)
        self.relations = Table(directed_count(relations), self.settings.dim)

    def query(self, anchors: Tensor, relations: Tensor) -> Tensor:
        # Batches hold both directions, so the anchors carry the answers' penalty too.
        penalty = self.settings.penalty
        return self.combine(self.entities(anchors, 2 * penalty), self.relations(relations, penalty))

    def combine(self, heads: Tensor, relations: Tensor) -> Tensor:
        return heads * relations


class ComplExSettings(DistMultSettings):
    dim: ComplexDim = 256
    relation_loss: float = Field(
        default=0.0, ge=0, description="weight of predicting a pair's relation"
    )


class ComplEx(DistMult):
    """Re Σ h·r·conj(t) (Trouillon et al. 2016), with relation prediction (Chen et al. 2021)."""

    Settings = ComplExSettings

    def build(self, entities: int, relations: int) -> None:
        super().build(entities, relations)
        self.entities.is_complex = self.relations.is_complex = True

    def combine(self, heads: Tensor, relations: Tensor) -> Tensor:
        return complex_product(heads, relations)

    def extra_loss(self, edges: Tensor, scores: Tensor) -> Tensor | float:
        if not self.settings.relation_loss:
            return 0.0
        # Each pair once, in either direction.
        half = len(edges) // 2
        heads, relations, tails = edges[half // 2 : half // 2 + half].T.contiguous()
        pairs = complex_product(self.entities(tails), self.entities(heads), conjugate=True)
        count = len(self.relations.weight)
        loss = picking_loss(pairs, self.relations, relations, count, MOST_RIVAL_RELATIONS)
        return self.settings.relation_loss * loss


class SimplESettings(DistMultSettings):
    dim: ComplexDim = 256


class SimplE(VectorModel):
    """½(Σ h_head·r·t_tail + Σ t_head·r⁻¹·h_tail) (Kazemi & Poole 2018), with the N3 penalty."""

    Settings = SimplESettings

    def build(self, entities: int, relations: int) -> None:
        self.entities = Table(entities, self.settings.dim)  # as a head, then as a tail
        self.relations = Table(directed_count(relations), self.settings.dim // 2)

    def query(self, anchors: Tensor, relations: Tensor) -> Tensor:
        penalty = self.settings.penalty
        as_head, as_tail = self.entities(anchors, penalty).chunk(2, dim=1)
        onward, back = (self.relations(r, penalty / 2) for r in (relations, inverse(relations)))
        return torch.cat([as_tail * back, as_head * onward], dim=1) / 2


_Settings = NeuralSettings.with_defaults(input_dropout=0.3, hidden_dropout=0.5, penalty=0.5)


class TuckERSettings(_Settings):  # type: ignore[valid-type,misc]
    relation_dim: Dim = Field(default=64, description="real numbers in a relation's vector")


class TuckER(VectorModel):
    """W ×₁ h ×₂ r ×₃ t with one core W, and batch normalisation (Balažević et al. 2019)."""

    Settings = TuckERSettings
    in_runs, relations_per_batch = True, 32

    def build(self, entities: int, relations: int) -> None:
        own = self.settings
        self.entities = Table(entities, own.dim)
        self.relations = Table(directed_count(relations), own.relation_dim)
        self.core = nn.Parameter(torch.empty(own.relation_dim, own.dim**2))
        self.before = nn.Sequential(nn.BatchNorm1d(own.dim), QuickDropout(own.input_dropout))
        self.after = nn.Sequential(nn.BatchNorm1d(own.dim), QuickDropout(own.hidden_dropout))

    @torch.no_grad()
    def initialise(self) -> None:
        self.entities.weight.normal_(std=0.02)
        self.relations.weight.normal_(std=0.1)
        self.before.get_buffer("0.running_var").fill_(0.02**2)
        self.core.uniform_(-0.1, 0.1)

    def query(self, anchors: Tensor, relations: Tensor) -> Tensor:
        kinds, which = relations.unique(return_inverse=True)
        dim, rows = self.settings.dim, torch.arange(len(which), device=which.device)
        matrices = linear(self.relations(kinds), self.core.T).float().reshape(-1, dim, dim, 1)
        vectors = self.before(self.entities(anchors, self.settings.penalty))
        return self.after(transformed(matrices, vectors, which, rows))
