"""ConvKB, which convolves whole triples."""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from kgweave.graph.directions import is_backwards, undirected
from kgweave.kernels.compiled import array
from kgweave.kernels.filters import filtered_triples, rectified_sums
from kgweave.models.embedding import TripleModel
from kgweave.models.settings import EmbeddingSettings
from kgweave.training.table import Table

_Settings = EmbeddingSettings.with_defaults(
    dim=64,
    epochs=20,
    batch=256,
    optimiser="adam",
    rate=0.01,
    sampling="per-triple",
    negatives=8,
    skew=0.0,
)


class ConvKBSettings(_Settings):  # type: ignore[valid-type,misc]
    filters: int = Field(default=8, ge=1, le=1024, description="convolution filters of 1×3")


class ConvKB(TripleModel):
    """w·concat(ReLU([h, r, t] ∗ Ω)) with 1×3 filters Ω (Nguyen et al. 2018)."""

    Settings = ConvKBSettings

    def build(self, entities: int, relations: int) -> None:
        self.entities = Table(entities, self.settings.dim)
        self.relations = Table(relations, self.settings.dim)
        self.filters = nn.Linear(3, self.settings.filters)
        self.weights = nn.Parameter(torch.empty(self.settings.filters, self.settings.dim))

    @torch.no_grad()
    def initialise(self) -> None:
        self.entities.weight.normal_(std=0.1)
        self.relations.weight.normal_(std=0.1)
        # Filters start near ±(h + r - t), which makes the model start near TransE.
        signs = (-1.0) ** torch.arange(self.settings.filters)
        self.filters.weight.mul_(0.3).add_(signs[:, None] * torch.tensor([1.0, 1.0, -1.0]))
        self.filters.bias.zero_()
        self.weights.fill_(-1 / self.settings.filters)

    def score(self, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        columns = self.entities(heads), self.relations(relations), self.entities(tails)
        taps = torch.cat([self.filters.weight, self.filters.bias[:, None]], dim=1)
        return filtered_triples(*columns, taps, self.weights)

    @torch.no_grad()
    def score_on_device(self, queries: np.ndarray) -> Tensor:
        """A filter is linear before its ReLU, so a query's share of it is computed only once."""
        if not self.weights.is_cpu:
            return super().score_on_device(queries)
        scores = np.empty((len(queries), self.entity_count), np.float32)
        asked, taps = self.tensor(queries), self.filters.weight.T[:, :, None]
        for backwards, (given, sought) in enumerate([(0, 2), (2, 0)]):
            rows = is_backwards(asked[:, 1]) == backwards
            anchors, relations = asked[rows].T
            fixed = taps[given] * self.entities(anchors)[:, None] + self.filters.bias[:, None]
            fixed += taps[1] * self.relations(undirected(relations))[:, None]
            inputs = fixed, taps[sought, :, 0], self.entities.weight, self.weights
            scores[rows.numpy()] = rectified_sums(*map(array, inputs))
        return torch.from_numpy(scores)
