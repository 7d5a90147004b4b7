"""Tables whose rows are dealt out among ranks, with their optimiser and their checkpoints."""

import tempfile
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from kgweave.team import Team
from kgweave.training.optimiser import Gradients, Optimiser
from kgweave.training.table import Ids, Table
from kgweave.training.workspace import Tensors, Workspace

_FLOATS_AT_ONCE = 2**23


class ShardedTable(Table):
    """`weight` holds the rows that this rank owns. A batch reads the rows that it has fetched.

    ALL means the fetched rows while training, and this rank's own while ranking.
    """

    def __init__(self, own: Table, team: Team) -> None:
        super().__init__(*own.weight.shape, is_complex=own.is_complex)
        self.norms, self.team = own.norms, team

    def fetch(self, ids: Tensor) -> None:
        """Get the rows of sorted, distinct ids (n,) from their owners."""
        team, ones = self.team, [1] * self.team.size
        owners, self._order = (ids % team.size).sort(stable=True)
        counts = owners.bincount(minlength=team.size)
        self._wanted, self._asked = counts.tolist(), team.exchanged(counts, ones, ones).tolist()
        self._lent = team.exchanged(ids[self._order] // team.size, self._wanted, self._asked)
        rows = team.exchanged(self.weight.index_select(0, self._lent), self._asked, self._wanted)
        self._ids, self._rows = ids, rows.index_select(0, self._order.argsort())

    def forward(self, ids: Ids, penalty: float = 0.0) -> Tensor:
        if isinstance(ids, slice):
            return self._used(self._rows if self.training else self.weight, ids, penalty)
        return self._used(self._rows, torch.searchsorted(self._ids, ids.contiguous()), penalty)

    def returned(self, found: Gradients | None) -> tuple[Tensor, Tensor]:
        """Send the fetched rows' gradients home. Gives this rank's ids (n,) and their `_sums`."""
        sums = _sums(found, len(self._ids), self.weight).index_select(0, self._order)
        return self._lent, self.team.exchanged(sums, self._wanted, self._asked)


class ShardedOptimiser(Optimiser):
    """Each rank has the loss of its part of a batch, and all step by the mean of those."""

    def __init__(self, team: Team, *others: Any, **options: Any) -> None:
        super().__init__(*others, **options)
        self.team = team

    def gradients(self, table: Table) -> Gradients | None:
        found = super().gradients(table)
        if isinstance(table, ShardedTable):
            ids, sums = table.returned(found)
        else:  # every rank has the whole table, and takes the same step
            uses = table.weight.new_zeros(len(table.weight))
            if found:
                uses[found.ids] = 1
            ids = self.team.summed(uses).nonzero()[:, 0]
            found = found and found._replace(ids=torch.searchsorted(ids, found.ids))
            sums = self.team.summed(_sums(found, len(ids), table.weight))
        sums /= self.team.size
        return Gradients(ids, [sums[:, :-1]], sums[:, -1]) if len(ids) else None

    def step(self, number: int, factor: float) -> None:
        for parameter in self.dense.values():
            if parameter.grad is not None:
                parameter.grad = self.team.summed(parameter.grad.contiguous()) / self.team.size
        super().step(number, factor)


def _sums(found: Gradients | None, count: int, weight: Tensor) -> Tensor:
    """For each of `count` rows, its gradient and then its penalty: (count, d + 1)."""
    gradients, penalties = weight.new_zeros(count, weight.shape[1]), weight.new_zeros(count)
    if found:
        gradients.index_add_(0, found.ids, torch.cat(found.parts))
        penalties.index_add_(0, found.ids, found.penalties)
    return torch.cat([gradients, penalties[:, None]], dim=1)


class ShardedWorkspace(Workspace):
    """The leader keeps whole checkpoints, just as one process does, so any number can resume them.

    Whole tables pass through its memory a piece at a time.
    """

    def __init__(self, own: Workspace, team: Team, module: nn.Module, entities: int) -> None:
        super().__init__(own.folder)
        self.team, self.entities = team, entities
        self._sharded: Collection[str] = [
            name for name, part in module.named_children() if isinstance(part, ShardedTable)
        ]

    def save(self, name: str, tensors: Tensors, notes: dict[str, Any]) -> None:
        if self.team.agreed(bool(self.folder)):
            super().save(name, self.collected(tensors), notes)

    def load(self, name: str) -> tuple[Tensors, dict[str, Any]] | None:
        tensors, notes = super().load(name) or ({}, None)
        notes = self.team.agreed(notes)
        return None if notes is None else (self.dealt(tensors), notes)

    def collected(self, tensors: Tensors) -> Tensors:
        """For the leader, the tensors with whole tables, which are mapped from the disk."""
        return {k: self._whole(t) if self._is_sharded(k) else t for k, t in tensors.items()}

    def dealt(self, tensors: Tensors) -> Tensors:
        """The leader's tensors, with this rank's rows of the tables."""
        sent = {k: t.shape if self._is_sharded(k) else t.cpu() for k, t in tensors.items()}
        return {
            key: one if isinstance(one, Tensor) else self._own(tensors.get(key), one)
            for key, one in self.team.agreed(sent).items()
        }

    def replicas(self, tensors: Tensors) -> Tensors:
        """The leader's values of those that every rank holds whole."""
        return self.dealt({key: t for key, t in tensors.items() if not self._is_sharded(key)})

    def _is_sharded(self, key: str) -> bool:
        return key.rpartition("/")[2].partition(".")[0] in self._sharded

    def _whole(self, shard: Tensor) -> Tensor:
        shape = _with_rows(shard.shape, self.entities)
        with tempfile.TemporaryFile(dir=self.folder) as file:
            for plane in _planes(shard):
                for _, own, order, here, leader in self._pieces(shape):
                    rows = self.team.exchanged(plane[own].cpu(), here, leader)
                    if self.team.leads:
                        file.write(rows[order.argsort()].numpy().data)
            file.flush()
            if not self.team.leads:
                return shard
            return torch.from_numpy(np.memmap(file, np.float32, "c", shape=shape))

    def _own(self, whole: Tensor | None, shape: torch.Size) -> Tensor:
        shard = torch.empty(_with_rows(shape, self.team.share(shape[_row_axis(shape)])))
        for number, plane in enumerate(_planes(shard)):
            for every, own, order, here, leader in self._pieces(shape):
                rows = plane[:0] if whole is None else _planes(whole)[number, every].cpu()[order]
                plane[own] = self.team.exchanged(rows, leader, here)
        return shard

    def _pieces(
        self, shape: tuple[int, ...]
    ) -> Iterator[tuple[slice, slice, Tensor, list[int], list[int]]]:
        """Each piece's rows in the whole table and in this rank's, their order by owner, and the
        lengths of the runs that this rank trades as an owner and as the leader.
        """
        size, count = self.team.size, shape[_row_axis(shape)]
        step = size * max(1, _FLOATS_AT_ONCE // (size * (shape[-1] if len(shape) > 1 else 1)))
        for start in range(0, count, step):
            owners, order = (torch.arange(min(step, count - start)) % size).sort(stable=True)
            counts = owners.bincount(minlength=size)
            here = [int(counts[self.team.number])] + [0] * (size - 1)
            own = slice(start // size, (start + step) // size)
            yield slice(start, start + step), own, order, here, (counts * self.team.leads).tolist()


def _planes(tensor: Tensor) -> Tensor:
    """A table is (N,) or (N, d), and its moments are (1 or 2, N, d)."""
    return tensor if tensor.ndim == 3 else tensor[None]


def _with_rows(shape: tuple[int, ...], count: int) -> tuple[int, ...]:
    axis = _row_axis(shape)
    return (*shape[:axis], count, *shape[axis + 1 :])


def _row_axis(shape: tuple[int, ...]) -> int:
    return int(len(shape) == 3)
