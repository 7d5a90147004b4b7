"""The processes that torchrun starts, which PyTorch calls ranks, and how they talk."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

T = TypeVar("T")

# The others wait while the first rank reads text and fits the ranker. A dead one is seen at once.
_PATIENCE = timedelta(days=30)


@dataclass(frozen=True)
class Team:
    """This process is `number` among `size`, and owns the entities e with e % size == number.

    All must call the methods that talk in the same order.
    """

    number: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.number == 0

    def share(self, count: int) -> int:
        """How many of `count` entities this one owns."""
        return len(range(self.number, count, self.size))

    def agreed(self, value: T) -> T:
        """The leader's value."""
        box = [value]
        if self.size > 1:
            with _talking():
                dist.broadcast_object_list(box, device=torch.device("cpu"))
        return box[0]

    def summed(self, tensor: Tensor) -> Tensor:
        """Everyone's tensors, added up in place."""
        if self.size > 1:
            with _talking():
                dist.all_reduce(tensor)
        return tensor

    def exchanged(self, rows: Tensor, sent: Sequence[int], received: Sequence[int]) -> Tensor:
        """Send runs of `rows` to each in turn, and take runs from each; both by their lengths."""
        out = rows.new_empty(sum(received), *rows.shape[1:])
        with _talking():
            dist.all_to_all_single(out, rows.contiguous(), list(received), list(sent))
        return out


ALONE = Team()

_joined = ALONE


def current() -> Team:
    return _joined


def connect() -> Team:
    """Meet the other ranks, if torchrun started this process."""
    global _joined
    if _joined is ALONE and int(os.environ.get("WORLD_SIZE", 1)) > 1:
        options: dict[str, Any] = {"backend": "gloo", "timeout": _PATIENCE}
        if torch.cuda.is_available():
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
            options["backend"] = "cpu:gloo,cuda:nccl"
        with _talking():
            dist.init_process_group(**options)
        _joined = Team(dist.get_rank(), dist.get_world_size())
    return _joined


def disconnect() -> None:
    global _joined
    dist.destroy_process_group()
    _joined = ALONE


@contextmanager
def _talking() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise ConnectionError(
            "Another rank has stopped or cannot be reached. Repeat the command with --resume, on "
            f"any number of ranks. ({str(error).splitlines()[0][:200]})"
        ) from error
