"""Training: fit, calibrate, measure, and take in what was held out."""

import os
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from kgweave.errors import InputError
from kgweave.graph.runs import places
from kgweave.io import Dataset, read
from kgweave.kernels.devices import open_device
from kgweave.models.predictor import Predictor
from kgweave.progress import showing
from kgweave.tasks.calibrating import affordable, calibrate
from kgweave.tasks.evaluate import Evaluation, relation_metrics
from kgweave.tasks.fitted import Calibration, Fitted
from kgweave.tasks.model import Model
from kgweave.tasks.prepare import Splits, split, with_sentences
from kgweave.tasks.registry import predictor_named
from kgweave.tasks.results import named
from kgweave.training.run import Run, deadline_after
from kgweave.training.workspace import Workspace, claim

_FOUND_SHOWN = 8


def train(
    data: Any,
    model: str = "weave",
    *,
    out: str | os.PathLike[str] | None = None,
    minutes: float | None = None,
    started: float | None = None,
    seed: int = 0,
    device: str = "auto",
    resume: bool = False,
    overwrite: bool = False,
    plan: Mapping[str, int] | None = None,
    progress: bool = True,
    settings: Mapping[str, Any] | None = None,
    **more_settings: Any,
) -> Model:
    """Train on a Dataset, or on anything that `read` takes. Other keywords are settings.

    With `out`, the run keeps checkpoints beside that folder and saves the model in it. `minutes`
    caps the whole run, counted from `started` (a `time.monotonic()`) if that is given. The `plan`
    of an earlier model repeats what such a cap decided.
    """
    started = started or time.monotonic()
    kind, chosen = predictor_named(model), {**(settings or {}), **more_settings}
    parsed, hardware = kind.Settings.parse(chosen), open_device(device)
    if resume and out is None:
        raise InputError("To resume, give the `out` folder of the run.")
    if not 0 <= seed < 2**63:
        raise InputError(f"--seed must be from 0 to 2**63 - 1, not {seed}.")
    deadline = deadline_after(minutes, started)
    dataset = data if isinstance(data, Dataset) else read(data)
    with showing(progress):
        splits = with_sentences(split(dataset), dataset, kind, parsed)
    predictor = kind(splits.first, parsed, hardware)
    check_memory(predictor)
    claimed: AbstractContextManager[Workspace] = nullcontext(Workspace())
    if out is not None:
        identity = {"data": splits.first.fingerprint() + splits.whole.fingerprint()}
        identity |= {
            "model": model.lower(),
            "settings": parsed.model_dump_json(),
            "seed": str(seed),
        }
        claimed = claim(Path(out), identity, resume, overwrite)
    with claimed as workspace, showing(progress):
        run = Run(seed, deadline, workspace, dict(plan or {}))
        predictor, calibration, report = _fit(predictor, splits, run)
        report |= {"history": run.history, "schedule": run.schedule}
        report["seconds"] = round(time.monotonic() - started, 1)
        trained = Model(model.lower(), predictor, calibration, seed, run.plan, report, dataset.test)
        if out is not None:
            trained.save(out, overwrite=workspace.may_replace)
    return trained


def _fit(
    predictor: Predictor, splits: Splits, run: Run
) -> tuple[Predictor, Calibration, dict[str, Any]]:
    folds_in = splits.whole is not splits.first
    predictor.fit(run.part("fit", 0.7 if folds_in else 0.85))
    calibration, report = Calibration(), dict[str, Any]()
    if len(splits.first.valid):
        calibration, report = calibrate(predictor, run.part("valid", 0.4 if folds_in else 0.9))
    if len(splits.test):
        data = splits.first
        most = 2 * predictor.most_validated
        test = affordable(predictor, predictor, splits.test, run.part("test", 0.4), most)
        ranks = predictor.ranks(test)
        so_far = Fitted("", predictor, calibration, run.seed, {}, {}, None)
        relations = relation_metrics(so_far, test, run=run.part("relations", 0.1))
        report["test"] = asdict(Evaluation.of_ranks(data, test, ranks, relations))
        first = test[ranks[0] == 1]
        first = first[np.argsort(first[:, 1], kind="stable")]
        varied = first[np.argsort(places(first[:, 1]), kind="stable")]
        report["found"] = [list(named(data, triple)) for triple in varied[:_FOUND_SHOWN]]
    if folds_in:
        whole = type(predictor)(splits.whole, predictor.settings, predictor.device)
        whole.fit_from(predictor, run.part("fold-in", 0.9))
        predictor = whole
    return predictor, calibration, report


def check_memory(predictor: Predictor) -> None:
    needed, free = predictor.memory_needed(), psutil.virtual_memory().available
    if predictor.device.type == "cpu" and needed > free:
        raise InputError(
            f"Training would take about {needed / 2**30:.1f} GiB of memory, and {free / 2**30:.1f} "
            "GiB is free. Choose smaller vectors with --set dim=N, or close other programs."
        )
