"""Products of each row with its own counterpart, in one pass each way.

PyTorch's own take several passes, which cost a third as much as a step's matrix products.
"""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from kgweave.kernels.compiled import array, dot, f32, ordered, parallel


def complex_product(left: Tensor, right: Tensor, conjugate: bool = False) -> Tensor:
    """left·right, or left·conj(right), of rows (B, d) that hold complex numbers as pairs."""
    if left.is_cpu:
        return _ComplexProduct.apply(left, right, conjugate)
    return plain_complex_product(left, right, conjugate)


def plain_complex_product(left: Tensor, right: Tensor, conjugate: bool = False) -> Tensor:
    one, other = (torch.view_as_complex(side.unflatten(1, (-1, 2))) for side in (left, right))
    return torch.view_as_real(one * (other.conj() if conjugate else other)).flatten(1)


def dots(left: Tensor, right: Tensor) -> Tensor:
    """(B, d) and (B, d) to (B,)."""
    if left.is_cpu and left.shape == right.shape and left.dtype == right.dtype == torch.float32:
        return _Dots.apply(left, right)
    return (left * right).sum(1)


class _ComplexProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, left: Tensor, right: Tensor, conjugate: bool) -> Tensor:
        context.inputs = array(left), array(right), f32(-1 if conjugate else 1)
        out = torch.empty(left.shape)
        _multiply(*context.inputs, array(out))
        return out

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        to_left, to_right = torch.empty(gradient.shape), torch.empty(gradient.shape)
        _multiply_back(*context.inputs, array(gradient), array(to_left), array(to_right))
        return to_left, to_right, None


class _Dots(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, left: Tensor, right: Tensor) -> Tensor:
        context.inputs = left.detach(), right.detach()
        return torch.from_numpy(_dots(array(left), array(right)))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        left, right = context.inputs
        return gradient[:, None] * right, gradient[:, None] * left


@ordered
def _multiply(left: np.ndarray, right: np.ndarray, sign: np.float32, out: np.ndarray) -> None:
    for i in prange(len(left)):
        one, other, product = left[i], right[i], out[i]
        for k in range(len(one) // 2):
            a, b, c, d = one[2 * k], one[2 * k + 1], other[2 * k], sign * other[2 * k + 1]
            product[2 * k], product[2 * k + 1] = a * c - b * d, a * d + b * c


@ordered
def _multiply_back(
    left: np.ndarray,
    right: np.ndarray,
    sign: np.float32,
    upstream: np.ndarray,
    to_left: np.ndarray,
    to_right: np.ndarray,
) -> None:
    for i in prange(len(left)):
        one, other, pull, to_one, to_other = left[i], right[i], upstream[i], to_left[i], to_right[i]
        for k in range(len(one) // 2):
            c, d, x, y = other[2 * k], sign * other[2 * k + 1], pull[2 * k], pull[2 * k + 1]
            to_one[2 * k], to_one[2 * k + 1] = x * c + y * d, y * c - x * d
        for k in range(len(one) // 2):
            a, b, x, y = one[2 * k], one[2 * k + 1], pull[2 * k], pull[2 * k + 1]
            to_other[2 * k], to_other[2 * k + 1] = x * a + y * b, sign * (y * a - x * b)


@parallel
def _dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    out = np.empty(len(left), f32)
    for i in prange(len(left)):
        out[i] = dot(left[i], right[i])
    return out
