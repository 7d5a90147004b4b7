"""Searching a model's settings on the validation split."""

import math
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

import filelock

from kgweave import store
from kgweave.errors import InputError, import_extra
from kgweave.io import Dataset, read
from kgweave.kernels.devices import open_device
from kgweave.models.predictor import Predictor
from kgweave.progress import say, showing
from kgweave.scoring.evaluator import rank_triples
from kgweave.tasks.prepare import linked, split
from kgweave.tasks.registry import predictor_named
from kgweave.tasks.search_space import draw, inside, search_space
from kgweave.tasks.train import check_memory
from kgweave.training.run import Run, deadline_after

_TRIALS = "trials.sqlite"
_MOST_RANKED = 3000
_FEWEST_TRIALS = 5


@dataclass(frozen=True)
class Trial:
    """`state` is complete, pruned or failed; `mrr` is on validation, and only if complete."""

    number: int
    state: str
    mrr: float | None
    settings: dict[str, Any]
    seconds: float


@dataclass(frozen=True)
class Tuning:
    """The best trial's `settings` (with the fixed ones) and `mrr`, and all trials, best first."""

    model: str
    settings: dict[str, Any]
    mrr: float
    trials: list[Trial]


def tune(
    data: Any,
    model: str = "weave",
    *,
    minutes: float = 30,
    trials: int | None = None,
    trial_minutes: float | None = None,
    search: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    seed: int = 0,
    device: str = "auto",
    progress: bool = True,
) -> Tuning:
    """Try settings for `minutes`, or until there are `trials`. `settings` stay fixed.

    A trial trains for at most `trial_minutes`, by default a fifth of the budget. With `out`, the
    trials are kept in that folder, and a later call goes on from them.
    """
    deadline, optuna = deadline_after(minutes) or 0.0, import_extra("optuna", "tune")
    deadline_after(trial_minutes)
    kind, fixed, hardware = predictor_named(model), dict(settings or {}), open_device(device)
    space, start = search_space(kind.Settings, fixed, search), kind.Settings.parse(fixed)
    dataset = data if isinstance(data, Dataset) else read(data)
    with showing(progress):
        known = linked(split(dataset).first, dataset, kind, start)
    if not len(known.valid):
        raise InputError("This graph is too small to hold out validation triples to tune on.")
    identity = {"data": known.fingerprint(), "model": model.lower(), "seed": seed}
    identity |= {"settings": start.model_dump_json(), "search": repr(sorted(space.items()))}
    with _study(optuna, out, identity, seed) as study, showing(progress):
        # Trials compare only if they all had as long.
        allowed = study.user_attrs.get("minutes", trial_minutes or minutes / _FEWEST_TRIALS)
        if trial_minutes not in (None, allowed):
            raise InputError(f"The trials in {out} had --trial-minutes {allowed:g}. Keep to that.")
        study.set_user_attr("minutes", allowed)
        if not _listed(study):
            study.enqueue_trial(inside(start.model_dump(), space))
        while len(done := _listed(study)) < (trials or math.inf):
            longest = max((one.seconds for one in done), default=-math.inf)
            if time.monotonic() + longest > deadline:
                break
            trial = study.ask()
            drawn = draw(trial, space)
            try:
                predictor = kind(known, kind.Settings.parse(fixed | drawn), hardware)
                study.tell(trial, _measured(optuna, trial, predictor, seed, allowed))
            except optuna.TrialPruned:
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            except (InputError, FloatingPointError) as error:  # such as a rate that diverges
                study.tell(trial, state=optuna.trial.TrialState.FAIL)
                if not any(one.mrr for one in done) and len(done) + 1 >= _FEWEST_TRIALS:
                    raise
                say(str(error))
            last = max(_listed(study), key=lambda one: one.number)
            say(f"Trial {last.number}: " + (f"MRR {last.mrr:.4f}" if last.mrr else last.state))
        done = _listed(study)
    if not done or not done[0].mrr:
        raise InputError("No trial came to an end. Give more --minutes, or other values to search.")
    return Tuning(model.lower(), fixed | done[0].settings, done[0].mrr, done)


def _measured(optuna: Any, trial: Any, predictor: Predictor, seed: int, minutes: float) -> float:
    checks = count()

    def watch(figure: float) -> None:
        trial.report(figure, next(checks))
        if trial.should_prune():
            raise optuna.TrialPruned

    check_memory(predictor)
    run, data = Run(seed, deadline_after(minutes), watcher=watch), predictor.data
    with showing(False):
        predictor.fit(run.part("fit", 0.9))
        sample = run.rng("tuned").permutation(data.valid)
        most = min(_MOST_RANKED, predictor.most_validated)
        return float((1 / rank_triples(predictor.for_validation(), data, sample[:most])).mean())


def _listed(study: Any) -> list[Trial]:
    """The trials that came to an end, best first. A killed one did not."""
    states = {"COMPLETE": "complete", "PRUNED": "pruned", "FAIL": "failed"}
    trials = [
        Trial(
            one.number,
            states[one.state.name],
            one.value if one.state.name == "COMPLETE" else None,
            one.params,
            one.duration.total_seconds(),
        )
        for one in study.get_trials(deepcopy=False)
        if one.state.name in states
    ]
    return sorted(trials, key=lambda trial: -(trial.mrr or 0))


@contextmanager
def _study(optuna: Any, out: Any, identity: dict[str, Any], seed: int) -> Iterator[Any]:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with _storage(optuna, out) as storage:
        pruner = optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=4)
        options = {"direction": "maximize", "study_name": "kgweave", "load_if_exists": True}
        study = optuna.create_study(storage=storage, pruner=pruner, **options)
        earlier = study.user_attrs.get("identity", identity)
        if changed := [key for key in identity if identity[key] != earlier[key]]:
            raise InputError(
                f"Cannot go on from {out}: the {' and '.join(changed)} changed. Repeat the first "
                "command, or choose another --out."
            )
        study.set_user_attr("identity", identity)
        # Without the count, a resumed search would draw its first trials again.
        own = (seed + 7919 * len(study.trials)) % 2**32
        study.sampler = optuna.samplers.TPESampler(seed=own, n_startup_trials=_FEWEST_TRIALS)
        yield study


@contextmanager
def _storage(optuna: Any, out: Any) -> Iterator[Any]:
    if out is None:
        yield None
        return
    from sqlalchemy.exc import DatabaseError  # comes with Optuna

    path = Path(out) / _TRIALS
    store.check_writable(path, overwrite=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with filelock.FileLock(path.with_suffix(".lock"), blocking=False):
            yield optuna.storages.RDBStorage(f"sqlite:///{quote(os.fspath(path))}")
    except filelock.Timeout:
        raise InputError(f"Another search is writing to {out}. Wait for it.") from None
    except DatabaseError as error:
        raise InputError(f"Cannot use {path}: {error.orig}. Choose another --out.") from error
