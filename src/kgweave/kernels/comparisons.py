"""The ways to join a query vector with a candidate's, as a score that is better when higher."""

from enum import IntEnum
from typing import Any

import torch
from torch import Tensor

from kgweave.kernels import distances, pairs
from kgweave.kernels.compiled import array
from kgweave.kernels.products import linear
from kgweave.kernels.rowwise import dots

_TINY = 1e-12
_PLAIN_ELEMENTS = 2**26


class Comparison(IntEnum):
    """The dot product, or a negated distance. MODULUS sums |q - c| over complex coordinates."""

    DOT = distances.DOT
    L1 = distances.L1
    L2 = distances.SQUARED
    MODULUS = distances.MODULUS

    def plain(self, queries: Tensor, candidates: Tensor) -> Tensor:
        """The definition, on shapes that broadcast: (..., d) and (..., d) to (...)."""
        if self is Comparison.DOT:
            return (queries * candidates).sum(-1)
        difference = queries - candidates
        if self is Comparison.MODULUS:
            return -difference.unflatten(-1, (-1, 2)).norm(dim=-1).sum(-1)
        return -difference.norm(p=1 if self is Comparison.L1 else 2, dim=-1)

    def all_pairs(self, queries: Tensor, candidates: Tensor) -> Tensor:
        """(B, d) and (M, d) to (B, M)."""
        if self is Comparison.DOT:
            return linear(queries, candidates)
        if self is Comparison.L2:
            return -torch.cdist(queries, candidates)
        if queries.is_cpu:
            return _Summed.apply(queries, candidates, None, self)
        parts = queries.split(max(1, _PLAIN_ELEMENTS // candidates.numel()))
        return torch.cat([self.plain(part[:, None], candidates) for part in parts])

    def chosen(self, queries: Tensor, candidates: Tensor, choices: Tensor) -> Tensor:
        """(B, d), (M, d) and the rows (B, K) of `candidates` that each query meets, to (B, K)."""
        if not queries.is_cpu:
            return self.plain(queries[:, None], candidates[choices])
        sums = _Summed.apply(queries, candidates, choices, self)
        return -(_TINY - sums).sqrt() if self is Comparison.L2 else sums

    def paired(self, queries: Tensor, candidates: Tensor) -> Tensor:
        """(B, d) and (B, d) to (B,)."""
        if self is Comparison.DOT:
            return dots(queries, candidates)
        rows = torch.arange(len(queries), device=queries.device)
        return self.chosen(queries, candidates, rows[:, None])[:, 0]


class _Summed(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, queries: Tensor, candidates: Tensor, choices: Tensor | None, kind: int
    ) -> Tensor:
        vectors = array(queries.float()), array(candidates.float())
        context.inputs = vectors, choices, int(kind)
        if choices is None:
            scores = torch.empty(len(queries), len(candidates))
            distances.all_pairs(int(kind), *vectors, array(scores))
        else:
            scores = torch.empty(choices.shape)
            pairs.chosen(int(kind), *vectors, array(choices), array(scores))
        return scores

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        (queries, candidates), choices, kind = context.inputs
        if choices is None:
            choices = torch.arange(gradient.shape[1]).expand(gradient.shape)
        to_queries, to_candidates = (torch.empty(side.shape) for side in (queries, candidates))
        outputs = array(to_queries), array(to_candidates)
        pairs.gradients(kind, queries, candidates, array(choices), array(gradient), *outputs)
        return to_queries, to_candidates, None, None
