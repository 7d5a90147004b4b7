"""Matrix products through the fastest library at hand."""

import os
from functools import cache
from typing import Any

import torch
from torch import Tensor

from kgweave.kernels.memory import MAPPED_BYTES, on_huge_pages

# Below this many multiplications, preparing a oneDNN primitive costs more than it saves.
_SMALL = 2**23
_PIECE_FLOATS = 2**21


@cache
def training_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it natively, unless KGWEAVE_BF16=0."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native and os.environ.get("KGWEAVE_BF16") != "0" else torch.float32


@cache
def _onednn_is_faster() -> bool:
    # PyTorch sends fp32 products to MKL, which runs at under half speed on AMD processors.
    return torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()


def prepared(right: Tensor) -> Tensor:
    """A right factor (M, d) laid out once for many `product`s, and of use for nothing else."""
    if right.is_cpu and _SMALL // 2 < right.nbytes < MAPPED_BYTES and _onednn_is_faster():
        return torch.ops.mkldnn._reorder_linear_weight(right.detach().contiguous(), 256)
    return right


def product(left: Tensor, right: Tensor) -> Tensor:
    """(B, d) and (M, d) to (B, M), without gradients."""
    left, right = left.detach(), right.detach()
    plain_cpu = left.is_cpu and left.dtype == torch.float32
    if plain_cpu and not right.is_mkldnn and right.nbytes >= MAPPED_BYTES and len(right) > 1:
        return _in_pieces(left, right)
    is_large = len(left) * right.numel() > _SMALL
    if right.is_mkldnn or (plain_cpu and is_large and _onednn_is_faster()):
        return torch.ops.mkldnn._linear_pointwise(left, right, None, "none", [], "")
    return left @ right.T


def _in_pieces(left: Tensor, right: Tensor) -> Tensor:
    """The library copies a right factor into its own layout; a piece's copy stays in the cache."""
    out, rows = on_huge_pages(torch.empty(len(left), len(right))), _PIECE_FLOATS // right.shape[1]
    for columns, piece in zip(out.split(rows + 1, 1), right.split(rows + 1), strict=True):
        columns.copy_(product(left, piece))
    return out


class _TrainingProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, left: Tensor, right: Tensor) -> Tensor:
        dtype = training_dtype(left.device)
        context.factors = left.detach().to(dtype), right.detach().to(dtype)
        return product(*context.factors)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor]:
        left, right = context.factors
        to_left = product(gradient, right.T) if context.needs_input_grad[0] else None
        if gradient.dtype == torch.bfloat16:  # its library reads a transposed factor at no cost
            return to_left, gradient.T @ left
        return to_left, product(left.T, gradient.T).T


def linear(left: Tensor, right: Tensor) -> Tensor:
    """`product` with gradients. While they are recorded the result is in `training_dtype`."""
    if torch.is_grad_enabled() and (left.requires_grad or right.requires_grad):
        return _TrainingProduct.apply(left, right)
    return product(left, right)
