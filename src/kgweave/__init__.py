"""Find the facts that a knowledge graph is missing."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from kgweave.errors import InputError, InputWarning

if TYPE_CHECKING:
    from kgweave.io import Dataset, read
    from kgweave.models.sharding import join_ranks
    from kgweave.tasks.model import Model, load
    from kgweave.tasks.train import train
    from kgweave.tasks.tune import tune

# Idle OpenMP threads spin for milliseconds by default, which slows a run severalfold as soon as
# another program wants a core. This is read when PyTorch is first imported.
os.environ.setdefault("GOMP_SPINCOUNT", "50000")

__all__ = [
    "Dataset",
    "InputError",
    "InputWarning",
    "Model",
    "join_ranks",
    "load",
    "read",
    "train",
    "tune",
]

# Imported on first use, so that `kgweave --help` and `read` do not wait for PyTorch.
_HOMES = {
    "Dataset": "kgweave.io",
    "read": "kgweave.io",
    "join_ranks": "kgweave.models.sharding",
    "Model": "kgweave.tasks.model",
    "load": "kgweave.tasks.model",
    "train": "kgweave.tasks.train",
    "tune": "kgweave.tasks.tune",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kgweave' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
