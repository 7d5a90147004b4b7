"""Losses that set each true answer's score (B,) against its rivals' (B, M)."""

from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from kgweave.kernels.products import linear
from kgweave.kernels.rowwise import dots
from kgweave.kernels.softmax import softmax_gradients

Loss = Literal["softmax", "adversarial", "margin"]


class _Softmax(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *inputs: Tensor) -> Tensor:
        loss, *context.gradients = softmax_gradients(*inputs)
        return loss

    @staticmethod
    def backward(context: Any, weight: Tensor) -> tuple[Tensor | None, ...]:
        gradients = context.gradients
        if weight != 1:
            gradients = [gradient * weight for gradient in gradients]
        return *gradients, None, None, None


def softmax_loss(
    positive: Tensor, negative: Tensor, shift: Tensor, answers: Tensor, rivals: Tensor
) -> Tensor:
    """Cross-entropy; see `softmax_gradients`. It uses `negative` up."""
    return _Softmax.apply(positive, negative, shift, answers, rivals)


def picking_loss(
    vectors: Tensor, rows: Callable[[Tensor], Tensor], answers: Tensor, count: int, most: int
) -> Tensor:
    """Cross-entropy of picking the answers (B,) among `count` ids, by the dot product of vectors
    (B, d) with their `rows`. It is estimated from `most` of the ids.
    """
    rivals = torch.randperm(count, device=answers.device)[:most]
    shift = vectors.new_full((1, len(rivals)), count / len(rivals)).log()
    positive, negative = dots(vectors, rows(answers)), linear(vectors, rows(rivals))
    return softmax_loss(positive, negative, shift, answers, rivals[None])


def adversarial_loss(
    positive: Tensor, negative: Tensor, wrong: Tensor, margin: float, sharpness: float
) -> Tensor:
    """Logistic loss with likelier rivals weighed more (Sun et al. 2019).

    `wrong` (B, M) is false where a rival is the answer itself.
    """
    negative = negative.float()
    weights = (sharpness * negative.detach()).masked_fill_(~wrong, -1e9).softmax(1) * wrong
    against = (weights * logsigmoid(-margin - negative)).sum(1)
    return -(logsigmoid(margin + positive) + against).mean()


def margin_loss(positive: Tensor, negative: Tensor, wrong: Tensor, margin: float) -> Tensor:
    return ((negative.float() + (margin - positive)[:, None]).relu() * wrong).mean()
