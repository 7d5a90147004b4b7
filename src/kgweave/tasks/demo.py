"""The demo: a real graph and a model of it, with no download."""

from pathlib import Path

from kgweave import store
from kgweave.errors import InputError
from kgweave.progress import say
from kgweave.tasks.model import Model
from kgweave.tasks.standard_library import write_demo_graph
from kgweave.tasks.train import train
from kgweave.text.encoders import LEXICAL

_MARK = ".kgweave-demo"
_SETTINGS = {"encoder": LEXICAL, "dim": 128, "epochs": 10, "text_epochs": 3, "cross_fits": 0}


def run_demo(folder: Path) -> Model:
    """Write `folder`/graph and train `folder`/model. Only an earlier demo is replaced."""
    if folder.is_dir() and any(folder.iterdir()) and not (folder / _MARK).exists():
        raise InputError(f"{folder} holds other files. Give a new or empty folder with --out.")
    with store.writing(folder / _MARK, overwrite=True) as mark:
        mark.touch()
    say("Reading the source of Python's standard library")
    write_demo_graph(folder / "graph")
    say("Training. The first run also compiles kgweave's kernels, which later runs reuse.")
    return train(folder / "graph", out=folder / "model", overwrite=True, settings=_SETTINGS)
