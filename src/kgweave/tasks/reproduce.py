"""Running a paper's table, to set the measured figures beside the published ones."""

import hashlib
import json
import os
import re
import shutil
import time
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import filelock

from kgweave import store
from kgweave.errors import InputError, warn
from kgweave.io import Dataset
from kgweave.kernels.devices import open_device
from kgweave.models.predictor import Predictor
from kgweave.models.rescoring import Rescoring
from kgweave.progress import say
from kgweave.scoring.evaluator import Metrics, rank_triples
from kgweave.tasks.calibrating import calibrate
from kgweave.tasks.model import Model
from kgweave.tasks.prepare import linked, split
from kgweave.tasks.registry import predictor_named
from kgweave.training.run import Run, deadline_after
from kgweave.training.workspace import Workspace

_TABLES = Path(__file__).with_name("tables.toml")
_RESULT = "result.json"
_MOST_VALIDATED = 3000


@dataclass(frozen=True)
class Row:
    """`settings` make the row what it is; `tuned` ones give way to the user's. A row with a
    `donor`, as (table, label), takes that row's finished `stages`.
    """

    label: str
    model: str
    published: dict[str, float] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    tuned: dict[str, Any] = field(default_factory=dict)
    donor: tuple[str, str] | None = None
    stages: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Table:
    """`train` is how many training triples the paper's graph has. Rows without published figures
    are set against the measured ones of the row `yardstick`.
    """

    title: str
    train: int
    rows: list[Row]
    yardstick: str | None = None

    def row(self, label: str) -> Row:
        for row in self.rows:
            if row.label.casefold() == label.casefold():
                return row
        labels = "; ".join(row.label for row in self.rows)
        raise InputError(f"This table has no row {label!r}. Choose from: {labels}.")


def tables() -> dict[str, Table]:
    """A row that is the `same` as an earlier one, (table, label), gives only what differs."""
    known: dict[str, Table] = {}

    def row(same: tuple[str, str] | None = None, **own: Any) -> Row:
        return replace(known[same[0]].row(same[1]), **own) if same else Row(**own)

    for name, own in tomllib.loads(_TABLES.read_text(encoding="utf-8")).items():
        known[name] = Table(**own | {"rows": [row(**fields) for fields in own["rows"]]})
    return known


def table_named(name: str) -> Table:
    if name not in (known := tables()):
        raise InputError(f"There is no table {name!r}. Choose one of: {', '.join(known)}.")
    return known[name]


def _gap(measured: dict[str, float], wanted: dict[str, float]) -> float | None:
    return next((measured[key] - wanted[key] for key in ("mrr", "hits10") if key in wanted), None)


@dataclass
class Reproduction:
    """Each row has a folder in `out`, named by all that decides its figures. So a repeated
    command goes on from the checkpoints, and nothing else is ever replaced.

    `settings` apply to the rows whose models have them, and `minutes` to each row's training.
    """

    dataset: Dataset
    out: Path
    settings: Mapping[str, Any] = field(default_factory=dict)
    minutes: float | None = None
    seed: int = 0
    device: str = "auto"
    keep_models: bool = False

    def run(self, name: str, labels: Sequence[str] = ()) -> Iterator[dict[str, Any]]:
        """Each row's label, its published and measured figures, and the `gap` between them."""
        table, self._data = table_named(name), split(self.dataset).first
        rows = [table.row(label) for label in labels] or table.rows
        kinds = [predictor_named(row.model) for row in rows]
        for key in self.settings.keys() - {k for one in kinds for k in one.Settings.model_fields}:
            raise InputError(f"No model of these rows has the setting {key!r}.")
        if self.dataset.test is None:
            raise InputError("To reproduce a table, give a folder with a test split.")
        if len(self.dataset.train) != table.train:
            warn(
                f"The paper's graph has {table.train:,} training triples and this one has "
                f"{len(self.dataset.train):,}, so the figures do not compare."
            )
        yardstick: dict[str, float] = {}
        for row in rows:
            result = self._finished(row, self.keep_models)[1]
            gap = _gap(result["measured"], row.published or yardstick)
            if row.label == table.yardstick:
                yardstick = result["measured"]
            yield {"row": row.label, "published": row.published, "gap": gap} | result

    def _finished(self, row: Row, keep_model: bool) -> tuple[Path, dict[str, Any]]:
        predictor, donor = self._predictor(row), None
        identity = [predictor.data.fingerprint(), list(self.dataset.test or ()), self.seed]
        identity += [row.model, predictor.settings.model_dump(), self.minutes]
        if row.donor:
            donor = self._finished(table_named(row.donor[0]).row(row.donor[1]), False)
            identity += [donor[0].name, row.stages]
        digest = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:10]
        folder = self.out / f"{row.model}-{digest}"
        store.check_writable(folder / _RESULT, overwrite=True)
        folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder / "run.lock"):
            lacks_model = keep_model and not (folder / "model").exists()
            if lacks_model or not (folder / _RESULT).exists():
                say(f"Row {row.label}, in {folder}")
                self._fit(row, predictor, folder, donor, lacks_model)
            result = json.loads((folder / _RESULT).read_text(encoding="utf-8"))
        return folder, result | {"folder": os.fspath(folder)}

    def _predictor(self, row: Row) -> Predictor:
        kind = predictor_named(row.model)
        own = {key: v for key, v in self.settings.items() if key in kind.Settings.model_fields}
        settings = kind.Settings.parse(row.tuned | own | row.settings)
        data = linked(self._data, self.dataset, kind, settings) if kind.uses_sentences else None
        return kind(data or self._data, settings, open_device(self.device))

    def _fit(
        self,
        row: Row,
        predictor: Predictor,
        folder: Path,
        donor: tuple[Path, dict[str, Any]] | None,
        keep_model: bool,
    ) -> None:
        for path in donor[0].glob("*.safetensors") if donor else ():
            if any(re.search(rf"\.{re.escape(stage)}\.", path.name) for stage in row.stages):
                with store.writing(folder / path.name, overwrite=True) as temporary:
                    shutil.copyfile(path, temporary)
        started = time.monotonic()
        run = Run(self.seed, deadline_after(self.minutes), Workspace(folder))
        predictor.fit(run.part("fit"))
        report: dict[str, Any] = {"schedule": run.schedule, "seconds": time.monotonic() - started}
        if not (folder / _RESULT).exists():
            result = report | self._measured(predictor)
            result["donor_seconds"] = (
                donor[1]["seconds"] + donor[1]["donor_seconds"] if donor else 0
            )
            with store.writing(folder / _RESULT, overwrite=False) as temporary:
                temporary.write_text(json.dumps(result, indent=1), encoding="utf-8")
        if keep_model:
            calibration, measured = calibrate(predictor, Run(self.seed))
            report |= measured | {"history": run.history}
            parts = predictor, calibration, self.seed, run.plan, report, self.dataset.test
            Model(row.model, *parts).save(folder / "model")

    def _measured(self, predictor: Predictor) -> dict[str, Any]:
        assert self.dataset.test is not None
        data, started = predictor.data, time.monotonic()
        test, count = data.encode(self.dataset.test), len(data.entities)
        ranks = rank_triples(predictor, data, test)
        result = {
            "ranking_seconds": time.monotonic() - started,
            "measured": asdict(Metrics.of(ranks, count)),
            "tails": asdict(Metrics.of(ranks[0], count)),
            "settings": predictor.settings.model_dump(),
        }
        most = min(_MOST_VALIDATED, predictor.most_validated)
        if len(sample := Run(self.seed).rng("sample").permutation(data.valid)[:most]):
            ranks = rank_triples(predictor.for_validation(), data, sample)
            result["validation"] = asdict(Metrics.of(ranks, count))
        if isinstance(predictor, Rescoring):
            plain = Metrics.of(rank_triples(predictor.embedding, data, test), count)
            result |= {"choice": predictor.choice, "before_rescoring": asdict(plain)}
        return result
