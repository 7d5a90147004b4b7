"""The one training loop."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from kgweave.errors import InputError
from kgweave.kernels.memory import release_gaps
from kgweave.progress import showing, tracking
from kgweave.training.optimiser import Optimiser
from kgweave.training.run import Run
from kgweave.training.workspace import Tensors

SECONDS_BETWEEN_CHECKPOINTS = 60.0

# The first steps are timed to fit the rest to the budget, so they must not depend on the total.
_PROBE_STEPS = 8
_CHECKS = 20
_CHECKS_SHARE_OF_TIME = 0.15
_SAVING_SHARE = 0.05  # of the time, at most
_STEPS_BETWEEN_TALKS = 16  # of ranks, about whether to save
_DECAY_SHARE = 0.4


class Diverged(InputError):
    """The loss is no longer a number."""


@dataclass
class Stage:
    """`loss` maps a step's number to its loss. `validate` gives a figure that is better when
    higher; training stops after `patience` checks without a new best, and keeps the best weights.
    With a `patience` of 0 it only looks.
    """

    label: str
    module: nn.Module
    optimiser: Optimiser
    loss: Callable[[int], Tensor]
    steps: int
    validate: Callable[[], float] | None = None
    patience: int = 5
    per_epoch: float = 0  # steps; if given, the run reports how many epochs were made
    slows_down: bool = True


@dataclass
class _Position:
    step: int = 0
    finished: bool = False
    losses: list[float] = field(default_factory=list)
    history: list[dict[str, float]] = field(default_factory=list)


def train_stage(stage: Stage, run: Run) -> None:
    """Train to the end of the plan, from the run's checkpoint if it has one."""
    name = run.prefix + "stage"
    position, best = _restore(stage, run, name)
    steps, checks = stage.steps, _CHECKS
    durations: list[float] = []
    save_at = time.monotonic() + SECONDS_BETWEEN_CHECKPOINTS
    with tracking(stage.label, steps) as report:
        while not position.finished:
            if position.step >= min(_PROBE_STEPS, stage.steps):
                steps, checks = _plan(stage, run, durations)
                if position.step == steps or position.step % math.ceil(steps / checks) == 0:
                    best = _check(stage, run, position, best, steps)
            if not position.finished:
                start = time.monotonic()
                _step(stage, run, position, steps)
                durations.append(time.monotonic() - start)
                report(position.step, steps)
            may_save = run.team.size == 1 or position.step % _STEPS_BETWEEN_TALKS == 0
            is_due = may_save and run.team.agreed((now := time.monotonic()) > save_at)
            if is_due and position.step > _PROBE_STEPS and not position.finished:
                parts = {"now": stage.module.state_dict(), "best": best}
                parts["moments"] = stage.optimiser.moments
                run.workspace.save(name, flattened(parts), asdict(position))
                spent = time.monotonic() - now
                save_at = now + max(spent + SECONDS_BETWEEN_CHECKPOINTS, spent / _SAVING_SHARE)
    if durations or best:
        if best:
            stage.module.load_state_dict(best)
        stage.optimiser.finish()
        run.workspace.save(name, flattened({"now": stage.module.state_dict()}), asdict(position))
    stage.module.eval()
    run.history[run.prefix.rstrip(".")] = position.history
    if stage.per_epoch:
        made, wanted = position.step / stage.per_epoch, stage.steps / stage.per_epoch
        run.schedule[stage.label] = {"epochs": made, "of": wanted}


def flattened(parts: dict[str, Tensors]) -> Tensors:
    return {f"{part}/{name}": t for part, tensors in parts.items() for name, t in tensors.items()}


def part_of(tensors: Tensors, part: str) -> Tensors:
    """One of the parts that were `flattened`."""
    start = f"{part}/"
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}


def _restore(stage: Stage, run: Run, name: str) -> tuple[_Position, Tensors]:
    if not (saved := run.workspace.load(name)):
        return _Position(), {}
    tensors, notes = saved
    stage.module.load_state_dict(part_of(tensors, "now"))
    for key, moments in part_of(tensors, "moments").items():
        stage.optimiser.moments[key].copy_(moments)
    return _Position(**notes), part_of(tensors, "best")


def _step(stage: Stage, run: Run, position: _Position, steps: int) -> None:
    release_gaps()
    run.seed_torch("step", position.step)
    if not stage.module.training:
        stage.module.train()
    with torch.enable_grad():
        loss = stage.loss(position.step)
        loss.backward()
    position.losses.append(run.team.summed(loss.detach()).item() / run.team.size)
    if not math.isfinite(position.losses[-1]):
        raise Diverged(
            f"{stage.label} diverged: the loss was {position.losses[-1]} at step {position.step}. "
            f"Lower the learning rate, as with --set rate={stage.optimiser.rate / 10:g}."
        )
    left = (steps - position.step) / (_DECAY_SHARE * steps)
    is_slowing = stage.slows_down and position.step >= _PROBE_STEPS
    factor = min(1.0, 0.1 + 0.9 * left) if is_slowing else 1.0
    stage.optimiser.step(position.step, factor)
    position.step += 1


def _plan(stage: Stage, run: Run, durations: list[float]) -> tuple[int, int]:
    """How many steps and checks to make."""

    def steps() -> int:
        if not durations:  # resumed past the probe with no stored plan, so begun with no budget
            return stage.steps
        spare = run.seconds_left() * (1 - _CHECKS_SHARE_OF_TIME * bool(stage.validate))
        return int(min(stage.steps, len(durations) + spare / (np.median(durations) + 1e-9)))

    def validate(times: int) -> None:
        for _ in range(times if stage.validate else 0):
            _validate(stage)

    checks = run.afford("checks", _CHECKS, 1, validate, _CHECKS_SHARE_OF_TIME)
    return run.planned("steps", steps), checks


def _validate(stage: Stage) -> float:
    assert stage.validate
    stage.module.eval()
    with showing(False), torch.no_grad():
        return stage.validate()


def _check(stage: Stage, run: Run, position: _Position, best: Tensors, steps: int) -> Tensors:
    """Note the progress, decide whether to stop, and return the best weights so far."""
    entry = {"step": position.step, "loss": float(np.mean(position.losses))}
    position.history.append(entry)
    position.losses = []
    position.finished = position.step >= steps
    if not stage.validate:
        return best
    entry["validation"] = _validate(stage)
    if run.watcher and stage.per_epoch:
        run.watcher(entry["validation"])
    if not stage.patience:
        return best
    figures = [entry["validation"] for entry in reversed(position.history)]
    since_best = int(np.argmax(figures))
    position.finished |= since_best >= stage.patience
    if since_best:
        return best
    return {name: tensor.clone() for name, tensor in stage.module.state_dict().items()}
