"""A model as a folder of JSON, safetensors and Parquet. Opening one runs none of its content."""

import os
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
import torch

from kgweave import store
from kgweave.graph.data import TrainingData
from kgweave.graph.sentences import NO_SENTENCES, Sentences
from kgweave.graph.triples import Triples
from kgweave.graph.vocabulary import Vocabulary
from kgweave.kernels.devices import open_device
from kgweave.scoring.calibration import AnswerCalibration
from kgweave.tasks.fitted import Calibration, Fitted
from kgweave.tasks.registry import predictor_named
from kgweave.training.workspace import read_tensors, write_tensors

_LIBRARIES = ("kgweave", "torch", "numpy", "numba", "transformers")


def save(model: Fitted, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write the model. An earlier one in `folder` is replaced only if `overwrite`."""
    data = model.data
    triples = {
        name: torch.tensor(getattr(data, name), dtype=torch.int32) for name in ("train", "valid")
    }
    files: dict[str, store.Writer] = {
        "weights.safetensors": partial(write_tensors, model.predictor.state()),
        "triples.safetensors": partial(write_tensors, triples),
        "entities.parquet": partial(pq.write_table, data.entities.table),
        "relations.parquet": partial(pq.write_table, data.relations.table),
    }
    if model.test is not None:
        files["test.parquet"] = partial(pq.write_table, model.test.to_table())
    if len(data.sentences):
        files["sentences.parquet"] = partial(pq.write_table, data.sentences.to_table())
    manifest = {
        "model": model.name,
        "settings": model.predictor.settings.model_dump(),
        "seed": model.seed,
        "plan": model.plan,
        "data": data.fingerprint(),
        "versions": {library: version(library) for library in _LIBRARIES},
        "calibration": asdict(model.calibration),
        "report": model.report,
    }
    store.write_folder(Path(folder), files, manifest, overwrite=overwrite)


def read_parts(folder: str | os.PathLike[str], device: str) -> dict[str, Any]:
    """The fields of the `Fitted` that was saved in `folder`."""
    manifest, files = store.read_folder(Path(folder))
    triples = read_tensors(files["triples.safetensors"])
    tables = {
        name: pq.ParquetFile(path).read() for name, path in files.items() if "parquet" in name
    }
    sentences = tables.get("sentences.parquet")
    data = TrainingData(
        Vocabulary("entity", tables["entities.parquet"]),
        Vocabulary("relation", tables["relations.parquet"]),
        triples["train"].long().numpy(),
        triples["valid"].long().numpy(),
        NO_SENTENCES if sentences is None else Sentences.from_table(sentences),
    )
    kind = predictor_named(manifest["model"])
    predictor = kind(data, kind.Settings.parse(manifest["settings"]), open_device(device))
    predictor.restore(read_tensors(files["weights.safetensors"]))
    stored, test = manifest["calibration"], tables.get("test.parquet")
    return {
        "name": manifest["model"],
        "predictor": predictor,
        "calibration": Calibration(**stored | {"answers": AnswerCalibration(**stored["answers"])}),
        "test": None if test is None else Triples.from_table(test),
    } | {key: manifest[key] for key in ("seed", "plan", "report")}
