"""What the stages of one run share: the seed, the time budget and the checkpoints."""

import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import torch

from kgweave.errors import InputError
from kgweave.progress import showing
from kgweave.team import ALONE, Team
from kgweave.training.workspace import Tensors, Workspace

_PLAN = "plan"


@dataclass
class Run:
    """Time decides nothing but the counts in `plan`, so a plan and a seed fix the result."""

    seed: int = 0
    deadline: float | None = None
    workspace: Workspace = field(default_factory=Workspace)
    plan: dict[str, int] = field(default_factory=dict)
    history: dict[str, list[dict[str, float]]] = field(default_factory=dict)
    schedule: dict[str, dict[str, float]] = field(default_factory=dict)  # epochs, by stage
    prefix: str = ""
    watcher: Callable[[float], None] | None = None  # sees each check's figure, and may raise
    team: Team = ALONE  # the ranks that do this part of the run in step

    def __post_init__(self) -> None:
        if saved := self.workspace.load(_PLAN):
            self.plan.update(saved[1])

    def part(self, name: str, share: float = 1.0) -> "Run":
        """A part of this run, with names of its own and a share of the time that is left."""
        return replace(self.within(share), prefix=f"{self.prefix}{name}.")

    def within(self, share: float) -> "Run":
        """This run, with only a share of the time that is left."""
        deadline = self.deadline and time.monotonic() + share * self.seconds_left()
        return replace(self, deadline=deadline)

    def seconds_left(self) -> float:
        return np.inf if self.deadline is None else max(0.0, self.deadline - time.monotonic())

    def rng(self, name: str, *numbers: int) -> np.random.Generator:
        """The same stream for the same name and numbers, whatever was drawn before."""
        label = zlib.crc32((self.prefix + name).encode())
        return np.random.default_rng([self.seed, label, len(numbers), *numbers])

    def seed_torch(self, name: str, *numbers: int) -> None:
        seed = int(self.rng(f"{name} torch", *numbers).integers(2**62))
        torch.default_generator.manual_seed(seed)
        if torch.cuda.is_initialized():
            torch.cuda.manual_seed_all(seed)

    def planned(self, name: str, decide: Callable[[], int]) -> int:
        """The count that the plan holds under `name`; decided and stored if it has none."""
        if self.prefix + name not in self.plan:
            self.plan[self.prefix + name] = self.team.agreed(int(decide()))
            if self.deadline is not None:
                self.workspace.save(_PLAN, {}, self.plan)
        return self.plan[self.prefix + name]

    def afford(
        self, name: str, wanted: int, least: int, work: Callable[[int], object], share: float = 1.0
    ) -> int:
        """How many of `wanted` items fit in a share of the time left, timing `work` on `least`."""

        def decide() -> int:
            if self.deadline is None or wanted <= least:
                return wanted
            with showing(False):
                work(1)  # compiles kernels and fills caches
                start = time.monotonic()
                work(least)
            each = (time.monotonic() - start + 1e-6) / least
            return int(np.clip(share * self.seconds_left() / each, least, wanted))

        return self.planned(name, decide)

    def once(self, name: str, compute: Callable[[], Tensors]) -> Tensors:
        """A costly result, which a resumed run does not compute again."""
        if saved := self.workspace.load(self.prefix + name):
            return saved[0]
        tensors = compute()
        self.workspace.save(self.prefix + name, tensors, {})
        return tensors


def deadline_after(minutes: float | None, started: float | None = None) -> float | None:
    if minutes is not None and not 0 < minutes < np.inf:
        raise InputError(f"--minutes must be a number above 0, not {minutes}.")
    return None if minutes is None else (started or time.monotonic()) + 60 * minutes
