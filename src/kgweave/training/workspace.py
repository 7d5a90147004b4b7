"""The folder beside a model's destination that holds its run's checkpoints."""

import json
import math
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import safetensors
import safetensors.torch
import torch
from torch import Tensor

from kgweave import store
from kgweave.errors import InputError
from kgweave.kernels.memory import MAPPED_BYTES

Tensors = dict[str, Tensor]

_LOCK = "run.lock"
_IDENTITY = "identity"


class Workspace:
    """Named checkpoints, each replaced whole. With no folder, nothing is kept."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self.may_replace = False  # whether the user has let this run replace a model

    def save(self, name: str, tensors: Tensors, notes: dict[str, Any]) -> None:
        if self.folder:
            with store.writing(self.folder / f"{name}.safetensors", overwrite=True) as path:
                write_tensors(tensors, path, {"notes": json.dumps(notes)})

    def load(self, name: str) -> tuple[Tensors, dict[str, Any]] | None:
        if not self.folder or not (path := self.folder / f"{name}.safetensors").exists():
            return None
        try:
            with safetensors.safe_open(path, "pt") as file:
                return read_tensors(path), json.loads(file.metadata()["notes"])
        except safetensors.SafetensorError as error:
            raise InputError(f"{path} is damaged. Delete it to repeat that stage.") from error


def packed(value: Any) -> Tensor:
    """Anything that JSON can hold, as bytes that go with the other tensors."""
    return torch.tensor(list(json.dumps(value).encode()), dtype=torch.uint8)


def unpacked(tensor: Tensor) -> Any:
    return json.loads(bytes(tensor.tolist()))


def read_tensors(path: Path) -> Tensors:
    """Large tensors stay mapped from the file. The others are copied, and so aligned as in
    training: small products round differently on unaligned ones.
    """
    mapped = safetensors.torch.load_file(path)
    least = MAPPED_BYTES if os.name == "posix" else math.inf  # Windows cannot replace a mapped file
    return {name: t if t.nbytes >= least else t.clone() for name, t in mapped.items()}


def write_tensors(tensors: Tensors, path: Path, metadata: dict[str, str] | None = None) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    try:
        safetensors.torch.save_file(plain, path, metadata)
    except safetensors.SafetensorError as error:
        raise OSError(f"Cannot write to {path.parent}: {error}") from error


@contextmanager
def claim(
    out: Path, identity: dict[str, Any], resume: bool, overwrite: bool
) -> Iterator[Workspace]:
    """Hold `out` for one run. The checkpoints go when the block ends well, and stay otherwise."""
    store.check_folder_writable(out, overwrite or resume)
    out = out.resolve()
    folder = out.with_name(out.name + ".partial")
    if folder.exists() and not (folder / _LOCK).exists() and any(folder.glob("*")):
        raise InputError(f"{folder} is in the way of this run's checkpoints. Move it.")
    store.check_writable(folder / _LOCK, overwrite=True)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _LOCK).touch()
    lock = filelock.FileLock(folder / _LOCK, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(
            f"Another run is writing to {out}. Wait, or choose another name."
        ) from None
    workspace, done = Workspace(folder), False
    try:
        _begin(workspace, folder, out, identity, resume, overwrite)
        store.sweep(out)
        yield workspace
        done = True
    finally:
        if done or not _checkpoints(folder):
            shutil.rmtree(folder, ignore_errors=True)
        lock.release()


def _begin(
    workspace: Workspace,
    folder: Path,
    out: Path,
    identity: dict[str, Any],
    resume: bool,
    overwrite: bool,
) -> None:
    earlier = workspace.load(_IDENTITY) if _checkpoints(folder) else None
    if earlier and resume:
        notes = earlier[1]
        identity = json.loads(json.dumps(identity))  # as it would be stored: tuples become lists
        if changed := [key for key in identity if identity[key] != notes["run"].get(key)]:
            raise InputError(
                f"Cannot resume: the {' and '.join(changed)} changed since {folder} was begun. "
                "Repeat the first command, or start afresh with --overwrite and no --resume."
            )
        workspace.may_replace = overwrite or notes["overwrite"]
        store.check_folder_writable(out, workspace.may_replace)
        return
    if earlier and not overwrite:
        raise InputError(
            f"{folder} holds an unfinished run. "
            "Go on with --resume, or discard it with --overwrite."
        )
    workspace.may_replace = overwrite
    store.check_folder_writable(out, overwrite)
    for path in _checkpoints(folder):
        path.unlink()
    workspace.save(_IDENTITY, {}, {"run": identity, "overwrite": overwrite})


def _checkpoints(folder: Path) -> list[Path]:
    return [path for path in folder.glob("[!.]*.safetensors") if path.stem != _IDENTITY]
