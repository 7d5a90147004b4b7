"""A table of vectors that is trained row by row."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from kgweave.kernels.memory import on_huge_pages

ALL = slice(None)
Ids = Tensor | slice
Norms = Literal["free", "ball", "sphere"]


class Use(NamedTuple):
    ids: Tensor
    rows: Tensor
    penalty: float


class Table(nn.Module):
    """Gradients go to the gathered rows, never to the table, so a step costs what a batch uses."""

    weight: Tensor
    experience: Tensor
    norms: Norms = "free"  # after a step, rows are at most 1 long, or just 1

    def __init__(self, count: int, dim: int, *, is_complex: bool = False) -> None:
        super().__init__()
        self.is_complex = is_complex
        self.register_buffer("weight", on_huge_pages(torch.empty(count, dim)))
        # Each row's mean squared gradient, so that later training does not start with a jolt.
        self.register_buffer("experience", torch.zeros(count))
        self.uses: list[Use] = []

    def forward(self, ids: Ids, penalty: float = 0.0) -> Tensor:
        """Rows (n, dim) for ids (n,) or ALL. `penalty` weighs their mean N3 norm in the loss."""
        return self._used(self.weight, ids, penalty)

    def _used(self, source: Tensor, ids: Ids, penalty: float) -> Tensor:
        rows = source[ids] if isinstance(ids, slice) else source.index_select(0, ids)
        if torch.is_grad_enabled():
            if isinstance(ids, slice):
                ids, rows = torch.arange(len(rows), device=rows.device), rows.detach()
            self.uses.append(Use(ids, rows.requires_grad_(), penalty / len(ids)))
        return rows

    def constrain(self, ids: Ids) -> None:
        if self.norms != "free":
            rows = self.weight[ids]
            lengths = rows.norm(dim=1, keepdim=True)
            self.weight[ids] = rows / lengths.clamp(min=1 if self.norms == "ball" else 1e-12)
