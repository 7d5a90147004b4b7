"""Commands that read a graph and make a model of it."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from kgweave.cli import options as o
from kgweave.cli.output import show, show_json, show_table
from kgweave.cli.reports import show_training


def demo(
    out: Annotated[Path, Option(help="Where to put the graph and its model.")] = Path(
        "kgweave-demo"
    ),
) -> None:
    """Build a graph of Python's standard library, train on it, and show what was found."""
    from kgweave.tasks.demo import run_demo

    model = run_demo(out)
    show(f"The graph is in {out / 'graph'}, as files in the form that kgweave reads.\n")
    found = [names for _, _, _, *names in model.report["found"]]
    title = "Facts that were hidden in training, and whose tail the model then put first:"
    show_table(["head", "relation", "tail"], found, title)
    show()
    show_training(model, out / "model")


def inspect(
    data: o.Data,
    entities: o.Entities = None,
    relations: o.Relations = None,
    corpus: o.Corpus = None,
    columns: o.Columns = None,
    encoding: o.Encoding = None,
    json: o.Json = False,
) -> None:
    """Show how the files were read, and what would mislead an evaluation."""
    from kgweave.cli.inspection import show_inspection
    from kgweave.io import read
    from kgweave.tasks.inspect import inspect

    found = inspect(
        read(
            data,
            entities=entities,
            relations=relations,
            corpus=corpus,
            columns=columns,
            encoding=encoding,
        )
    )
    if json:
        show_json(asdict(found))
    else:
        show_inspection(found)


def train(
    data: o.Data,
    out: Annotated[Path, Option(metavar="MODEL", help="The folder to save the model in.")],
    model: Annotated[str, Option(help="One of those that `kgweave models` lists.")] = "weave",
    entities: o.Entities = None,
    relations: o.Relations = None,
    corpus: o.Corpus = None,
    columns: o.Columns = None,
    encoding: o.Encoding = None,
    encoder: Annotated[
        str | None, Option(help="A Hugging Face name, a folder, or lexical (no download).")
    ] = None,
    settings: o.Settings = None,
    minutes: o.Minutes = None,
    seed: Annotated[int, Option(help="The same seed gives the same model.")] = 0,
    device: o.Device = "auto",
    resume: Annotated[bool, Option("--resume", help="Go on from the last checkpoint.")] = False,
    overwrite: o.Overwrite = False,
    json: o.Json = False,
) -> None:
    """Train a model, measure it on held-out facts, and save it."""
    started = time.monotonic()
    from kgweave.io import read
    from kgweave.tasks.train import train

    chosen = o.parsed(settings) | ({"encoder": encoder} if encoder else {})
    trained = train(
        read(
            data,
            entities=entities,
            relations=relations,
            corpus=corpus,
            columns=columns,
            encoding=encoding,
        ),
        model,
        out=out,
        minutes=minutes,
        started=started,
        seed=seed,
        device=device,
        resume=resume,
        overwrite=overwrite,
        settings=chosen,
    )
    if json:
        show_json(trained.report)
    else:
        show_training(trained, out)


def models(
    name: Annotated[str | None, Argument(help="List this model's settings.")] = None,
    json: o.Json = False,
) -> None:
    """List the models, or the settings of one."""
    from kgweave.tasks.registry import describe, model_names

    described = [describe(one) for one in ([name] if name else model_names())]
    if json:
        for description in described:
            show_json(asdict(description))
    elif name:
        rows = (
            [key, _default(s["default"]), s["meaning"]] for key, s in described[0].settings.items()
        )
        show_table(["setting", "default", "meaning"], rows, described[0].summary)
    else:
        show_table(["model", "what it is"], ([one.name, one.summary] for one in described))
        show("\nFor a model's settings, run: kgweave models NAME")


def _default(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return "from the graph" if value is None else str(value) or "none"


COMMANDS = (demo, inspect, train, models)
