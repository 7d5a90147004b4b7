"""Adagrad, Adam and plain gradient descent, for tables and dense parameters alike."""

import math
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from kgweave.kernels.memory import on_huge_pages
from kgweave.kernels.rows import Rule, update_rows
from kgweave.training.table import Table

Method = Literal["adagrad", "adam", "sgd"]

_BETA1, _BETA2 = 0.9, 0.999


class Gradients(NamedTuple):
    """Of rows (n,): their gradients (n, d) in consecutive parts, and their penalties (n,)."""

    ids: Tensor
    parts: list[Tensor]
    penalties: Tensor


class Optimiser:
    """Steps the rows that a batch gathered, and every dense parameter that has a gradient.

    With a `layer_rate`, the dense parameters take Adam at that rate, whatever the tables take.
    """

    summed = 1  # sgd's rate is for each term of a loss, which is the mean of this many

    def __init__(
        self,
        module: nn.Module,
        method: Method,
        rate: float,
        weight_decay: float = 0.0,
        layer_rate: float | None = None,
    ) -> None:
        self.method, self.rate, self.weight_decay = method, rate, weight_decay
        self.layer_method: Method = "adam" if layer_rate else method
        self.layer_factor = layer_rate / rate if layer_rate else 1.0
        self.tables = {n: part for n, part in module.named_modules() if isinstance(part, Table)}
        self.dense = dict(module.named_parameters())
        self.moments = {name: _moments(table.weight, method) for name, table in self.tables.items()}
        for name, parameter in self.dense.items():
            self.moments[name] = _moments(_as_rows(parameter), self.layer_method)
        if method == "adagrad":
            for name, table in self.tables.items():
                self.moments[name][0] = table.experience[:, None]

    def step(self, number: int, factor: float) -> None:
        """Take step `number` (from 0) at `factor` times the rate, and clear the gradients."""
        rule = self._rule(self.method, self.rate * factor, number)
        for name, table in self.tables.items():
            if found := self.gradients(table):
                own = rule._replace(is_complex=table.is_complex)
                update_rows(table.weight, self.moments[name], *found, own)
                table.constrain(found.ids)
        rate = self.rate * factor * self.layer_factor
        rule = self._rule(self.layer_method, rate, number)
        for name, parameter in self.dense.items():
            if parameter.grad is not None:
                rows, gradients = _as_rows(parameter), _as_rows(parameter.grad.contiguous())
                if self.weight_decay and parameter.ndim > 1:
                    rows *= 1 - rate * self.weight_decay
                ids = torch.arange(len(rows), device=rows.device)
                update_rows(
                    rows, self.moments[name], ids, gradients, rows.new_zeros(len(ids)), rule
                )
                parameter.grad = None

    def gradients(self, table: Table) -> Gradients | None:
        """Those of the rows that were gathered since the last step."""
        uses = [use for use in table.uses if use.rows.grad is not None]
        table.uses.clear()
        if not uses:
            return None
        return Gradients(
            torch.cat([use.ids for use in uses]),
            [use.rows.grad for use in uses if use.rows.grad is not None],
            torch.cat([use.rows.new_full(use.ids.shape, use.penalty) for use in uses]),
        )

    def _rule(self, method: Method, rate: float, number: int) -> Rule:
        if method == "adam":
            unbias = math.sqrt(1 - _BETA2 ** (number + 1)) / (1 - _BETA1 ** (number + 1))
            return Rule(rate * unbias, _BETA1, _BETA2, 1 - _BETA2)
        return Rule(rate * self.summed, gain=0.0) if method == "sgd" else Rule(rate)

    def finish(self) -> None:
        for name, table in self.tables.items():
            table.experience = self.moments[name][0].mean(1)


def _moments(rows: Tensor, method: Method) -> Tensor:
    """sgd is Adagrad whose sums of squares are 1 and never grow."""
    moments = on_huge_pages(rows.new_empty(2 if method == "adam" else 1, *rows.shape))
    return moments.fill_(float(method == "sgd"))


def _as_rows(tensor: Tensor) -> Tensor:
    return tensor.detach().view(len(tensor) if tensor.ndim > 1 else 1, -1)
