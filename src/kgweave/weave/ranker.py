"""Small networks that weigh a shortlist's features, each blind to one fold of the queries."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from kgweave.training.layers import Dense
from kgweave.training.loop import Stage, train_stage
from kgweave.training.optimiser import Optimiser
from kgweave.training.run import Run
from kgweave.training.table import Table

FOLDS = 3
_WIDTH = 96
_BATCH = 32
_EPOCHS = 6
_RATE = 0.003
_DECAY = 0.1
_NEVER = -1e4


@dataclass(frozen=True)
class Examples:
    """Queries (Q, 2), features (Q, K, F), and which candidates (Q, K) are right and wrong."""

    queries: np.ndarray
    features: Tensor
    right: Tensor
    wrong: Tensor

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        queries, *tensors = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(np.concatenate(queries), *map(torch.cat, tensors))


def fold_of(queries: np.ndarray) -> np.ndarray:
    return ((queries[:, 0] * 0x9E3779B1 + queries[:, 1] * 0x85EBCA6B) >> 12) % FOLDS


class _Network(nn.Module):
    """A candidate's features, the relation, and the strongest signs among its rivals."""

    def __init__(self, features: int, relations: int) -> None:
        super().__init__()
        self.first = Dense(features, _WIDTH)
        self.relations = Table(relations, _WIDTH)
        self.relations.weight.zero_()
        self.rivals = Dense(_WIDTH, _WIDTH // 2)
        self.second = Dense(_WIDTH, _WIDTH // 2)
        self.last = nn.Parameter(torch.zeros(_WIDTH // 2))

    def forward(self, features: Tensor, relations: Tensor) -> Tensor:
        hidden = self.first(features)
        hidden = (hidden + self.relations(relations).to(hidden.dtype)[:, None]).relu_()
        context = self.rivals(hidden[:, :10].mean(1, keepdim=True))
        return (self.second(hidden) + context).relu_().float() @ self.last


class Ranker(nn.Module):
    """Features (B, K, F) to what is added to the shortlist's logits (B, K)."""

    mean: Tensor
    scale: Tensor

    def __init__(self, features: int, relations: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))
        self.networks = nn.ModuleList(_Network(features, relations) for _ in range(FOLDS))

    @torch.no_grad()
    def adjustments(self, features: np.ndarray, queries: np.ndarray, blind: bool) -> np.ndarray:
        """The networks' mean; or, if `blind`, the one network that never saw each query."""
        device = self.mean.device
        inputs = self._standard(torch.from_numpy(features).to(device))
        relations = torch.from_numpy(queries[:, 1]).to(device)
        out = torch.zeros(features.shape[:2], device=device)
        for fold, network in enumerate(self.networks):
            if not blind:
                out += network(inputs, relations) / FOLDS
            elif len(rows := np.flatnonzero(fold_of(queries) == fold)):
                out[rows] = network(inputs[rows], relations[rows])
        return out.cpu().numpy()

    def fit(self, examples: Examples, run: Run) -> None:
        """Feature 0 is the shortlist's own logit, which the networks correct."""
        sample = examples.features[:: len(examples.features) // 2000 + 1].flatten(0, 1).float()
        self.mean[:], self.scale[:] = sample.mean(0), 1 / (sample.std(0) + 0.1)
        for fold, network in enumerate(self.networks):
            rows = np.flatnonzero(fold_of(examples.queries) != fold)
            part = run.part(f"fold{fold}", 1 / (FOLDS - fold))
            if len(rows):
                train_stage(self._stage(network, examples, rows, part, fold), part)

    def _stage(
        self, network: nn.Module, examples: Examples, rows: np.ndarray, run: Run, fold: int
    ) -> Stage:
        per_epoch, device = math.ceil(len(rows) / _BATCH), self.mean.device
        order = lru_cache(maxsize=1)(lambda epoch: run.rng("order", epoch).permutation(rows))

        def loss(step: int) -> Tensor:
            epoch, number = divmod(step, per_epoch)
            batch = order(epoch).take(np.arange(_BATCH) + number * _BATCH, mode="wrap")
            relations = torch.from_numpy(examples.queries[batch, 1]).to(device)
            features, right, wrong = (
                tensor.index_select(0, torch.from_numpy(batch)).to(device)
                for tensor in (examples.features, examples.right, examples.wrong)
            )
            logits = features[:, :, 0] + network(self._standard(features), relations)
            # Each right answer competes with the wrong ones alone, as in filtered ranking.
            rivals = logits.masked_fill(~wrong, _NEVER).logsumexp(1, keepdim=True)
            weights = right / right.sum(1, keepdim=True).sqrt()
            return (softplus(rivals - logits) * weights).sum() / _BATCH

        optimiser = Optimiser(network, "adam", _RATE, _DECAY)
        label = f"Weighing evidence ({fold + 1} of {FOLDS})"
        return Stage(label, network, optimiser, loss, _EPOCHS * per_epoch)

    def _standard(self, features: Tensor) -> Tensor:
        return (features - self.mean).mul_(self.scale)


def stacked(features: list[np.ndarray]) -> np.ndarray:
    """Features that each broadcast to (B, K), as (B, K, F)."""
    planes = np.stack(np.broadcast_arrays(*features), dtype=np.float32)
    return torch.from_numpy(planes).permute(1, 2, 0).contiguous().numpy()
