"""DistMult on entity vectors that have taken in their neighbours'."""

from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from kgweave.graph.directions import directed_count
from kgweave.kernels.blocks import transformed
from kgweave.models.baselines.factorisation import DistMult, DistMultSettings
from kgweave.models.baselines.geometric import signed
from kgweave.models.embedding import VectorModel
from kgweave.models.learning import fitted, refitted
from kgweave.models.predictor import EmbeddingPredictor
from kgweave.models.settings import Dim, Dropout, EmbeddingSettings
from kgweave.training.layers import Dense, QuickDropout
from kgweave.training.negatives import Rivals
from kgweave.training.run import Run
from kgweave.training.table import ALL, Ids, Table

_BLOCK = 4

_Settings = EmbeddingSettings.with_defaults(epochs=30, batch=8192, optimiser="adam", rate=0.01)


class NetworkSettings(_Settings):  # type: ignore[valid-type,misc]
    dim: Dim = Field(default=128, multiple_of=_BLOCK)
    layers: int = Field(default=2, ge=1, le=8, description="rounds of messages")
    messages: int = Field(default=100_000, ge=1, description="edges that pass messages in a step")
    dropout: Dropout = Field(default=0.2, description="on each layer's input")


class Edges(NamedTuple):
    """Three (E,), sorted by anchor and then by relation. Messages go from answers to anchors."""

    anchors: Tensor
    relations: Tensor
    answers: Tensor


class _Network(VectorModel):
    Settings: ClassVar[type[EmbeddingSettings]] = NetworkSettings
    update_pace = 0.4  # messages carry each step to entities far from the batch
    _batch_states: Tensor

    def build(self, entities: int, relations: int) -> None:
        own = self.settings
        self.entities = Table(entities, own.dim)
        self.relations = Table(directed_count(relations), own.dim)
        self.dense = nn.ModuleList(Dense(own.dim, own.dim) for _ in range(own.layers))
        self.dropout = QuickDropout(own.dropout)

    def initialise(self) -> None:
        for table in self.modules():
            if isinstance(table, Table):
                table.weight.normal_(std=0.2)

    def layer(self, number: int, states: Tensor, edges: Edges) -> Tensor:
        """The entities' next states (N, d), before the ReLU."""
        raise NotImplementedError

    def prepare(self, edges: np.ndarray, rivals: Rivals) -> Rivals:
        """The batch's own edges pass no message, or the network would learn to read them off."""
        passing = (torch.rand(len(self._keys)) < self.settings.messages / len(self._keys)).numpy()
        passing[np.searchsorted(self._keys, self._key(edges))] = False
        self._batch_states = self._encoded(self._edges[passing])
        return rivals

    def entity_vectors(self) -> Tensor:
        if self.training:
            return self._batch_states
        return self.kept("states", lambda: self._encoded(self._edges))

    def query(self, anchors: Tensor, relations: Tensor) -> Tensor:
        return self.candidates(anchors, relations) * self.relations(relations)

    def candidates(self, entities: Ids, relation: Tensor) -> Tensor:
        states = self.entity_vectors()
        return states if isinstance(entities, slice) else states.index_select(0, entities)

    def _encoded(self, edges: np.ndarray) -> Tensor:
        states, passing = self.entities(ALL), Edges(*self.tensor(edges).T.contiguous())
        for number in range(self.settings.layers):
            states = self.layer(number, self.dropout(states.relu() if number else states), passing)
        return states

    @cached_property
    def _edges(self) -> np.ndarray:
        graph = self.data.graph
        anchors = graph.anchors
        return np.column_stack([anchors, graph.relations, graph.answers])

    @cached_property
    def _keys(self) -> np.ndarray:
        return self._key(self._edges)

    def _key(self, edges: np.ndarray) -> np.ndarray:
        anchors, relations, answers = edges.astype(np.uint64).T
        return (anchors * len(self.relations.weight) + relations) * self.entity_count + answers


def _pooled(rows: Tensor, vectors: Tensor, owners: Tensor, count: int, mode: str) -> Tensor:
    """The sum or mean (count, d) of `vectors[rows]` by their sorted owners (n,); 0 for none."""
    starts = torch.searchsorted(owners, torch.arange(count, device=owners.device))
    return embedding_bag(rows, vectors, starts, mode=mode)


class RGCN(_Network):
    """DistMult after x' = ReLU(W₀·x + mean of W_r·neighbour) (Schlichtkrull et al. 2018)."""

    def build(self, entities: int, relations: int) -> None:
        super().build(entities, relations)
        shape = directed_count(relations), _BLOCK * self.settings.dim
        self.blocks = nn.ModuleList(Table(*shape) for _ in self.dense)

    def layer(self, number: int, states: Tensor, edges: Edges) -> Tensor:
        # The neighbours under one relation are summed first, and share one product.
        count = len(self.relations.weight)
        keys, runs = (edges.anchors * count + edges.relations).unique_consecutive(True)
        sums = _pooled(edges.answers, states, runs, len(keys), "sum")
        matrices = self.blocks[number](ALL).unflatten(1, (_BLOCK, _BLOCK, -1))
        sent = transformed(
            matrices, sums, keys % count, torch.arange(len(keys), device=keys.device)
        )
        degrees = edges.anchors.bincount(minlength=len(states)).clamp(min=1)
        received = torch.zeros_like(states).index_add_(0, keys // count, sent)
        return self.dense[number](states) + received / degrees[:, None]


class VRGCN(_Network):
    """DistMult after x' = ReLU(W·(x + mean of t - r and h + r)) (Ye et al. 2019)."""

    def build(self, entities: int, relations: int) -> None:
        super().build(entities, relations)
        self.steps = nn.ModuleList(Table(relations, self.settings.dim) for _ in self.dense)

    def layer(self, number: int, states: Tensor, edges: Edges) -> Tensor:
        every = torch.arange(len(self.relations.weight), device=states.device)
        steps = signed(self.steps[number], every)
        neighbours = _pooled(edges.answers, states, edges.anchors, len(states), "mean")
        moves = _pooled(edges.relations, steps, edges.anchors, len(states), "mean")
        return self.dense[number](states + neighbours - moves).float()


class RGCNPlusSettings(NetworkSettings):
    share: float = Field(default=0.4, ge=0, le=1, description="of R-GCN in the score")
    plain_epochs: float = Field(default=15, gt=0, le=1e6, description="passes of DistMult")


class _Ensemble(VectorModel):
    def build(self, entities: int, relations: int) -> None:
        own = self.settings
        plain = DistMultSettings(dim=own.dim, epochs=own.plain_epochs, patience=own.patience)
        self.network = RGCN(entities, relations, own)
        self.plain = DistMult(entities, relations, plain)

    def query(self, anchors: Tensor, relations: Tensor) -> Tensor:
        shares = (self.network, self.settings.share), (self.plain, 1 - self.settings.share)
        return torch.cat([share * part.query(anchors, relations) for part, share in shares], dim=1)

    def candidates(self, entities: Ids, relation: Tensor) -> Tensor:
        return self.entity_vectors()[entities]

    def entity_vectors(self) -> Tensor:
        return torch.cat([self.network.entity_vectors(), self.plain.entity_vectors()], dim=1)


class RGCNPlus(EmbeddingPredictor):
    """0.4·R-GCN + 0.6·DistMult, trained apart (Schlichtkrull et al. 2018)."""

    Embedding: ClassVar[Any] = _Ensemble
    Settings = RGCNPlusSettings

    def fit(self, run: Run) -> None:
        both = self._built(run)
        fitted(both.plain, self.data, run.part("plain", 0.2), self.device, "Training DistMult")
        fitted(both.network, self.data, run.part("network"), self.device, "Training R-GCN")
        self.embedding = both.eval()

    def fit_from(self, earlier: Self, run: Run) -> None:
        both = self._built(run)
        for name, share in (("plain", 0.2), ("network", 1.0)):
            new, old = (one.get_submodule(name) for one in (both, earlier.embedding))
            refitted(new, self.data, old, earlier.data, run.part(name, share), self.device)
        self.embedding = both.eval()
