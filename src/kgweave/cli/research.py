"""Commands for comparing models."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from kgweave.cli import options as o
from kgweave.cli.output import command_line, show, show_json, show_table
from kgweave.errors import InputError

_TRIALS_SHOWN = 10
_FIGURES = {"mr": "MR", "mrr": "MRR", "hits10": "Hits@10"}


def tune(
    data: o.Data,
    out: Annotated[Path, Option(help="Where the trials are kept; a search goes on from them.")],
    model: Annotated[str, Option(help="One of those that `kgweave models` lists.")] = "weave",
    minutes: Annotated[float, Option(help="How long to search.")] = 30,
    trials: Annotated[int | None, Option(min=1, help="Stop once there are this many.")] = None,
    trial_minutes: Annotated[
        float | None, Option(help="Each trial's limit; by default a fifth of --minutes.")
    ] = None,
    search: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUES", help="Search LOW..HIGH or A,B,C, not the usual; repeatable."),
    ] = None,
    settings: o.Settings = None,
    entities: o.Entities = None,
    relations: o.Relations = None,
    corpus: o.Corpus = None,
    columns: o.Columns = None,
    encoding: o.Encoding = None,
    seed: Annotated[int, Option(min=0, help="Of the search and of every trial.")] = 0,
    device: o.Device = "auto",
    json: o.Json = False,
) -> None:
    """Search a model's settings on the validation split."""
    from kgweave.io import read
    from kgweave.tasks.tune import tune

    given: dict[str, Any] = {"entities": entities, "relations": relations}
    given |= {"columns": columns, "encoding": encoding}
    found = tune(
        read(data, corpus=corpus, **given),
        model,
        minutes=minutes,
        trials=trials,
        trial_minutes=trial_minutes,
        search=o.parsed(search, "--search"),
        settings=o.parsed(settings),
        out=out,
        seed=seed,
        device=device,
    )
    if json:
        show_json(asdict(found))
        return
    keys = list(found.trials[0].settings)
    rows = (
        [one.number, one.mrr or one.state, *(_brief(one.settings.get(key)) for key in keys)]
        for one in found.trials[:_TRIALS_SHOWN]
    )
    show_table(["trial", "MRR", *keys], rows, f"The best of {len(found.trials)}, on validation")
    options = [*given.items(), *(("corpus", path) for path in corpus or ()), ("model", found.model)]
    options += [("set", f"{key}={_brief(value)}") for key, value in found.settings.items()]
    words = [word for key, value in options if value for word in (f"--{key}", value)]
    show(f"\nTo train with the best:\n  {command_line('train', data, *words, '--out', 'model')}")


def _brief(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def reproduce(
    name: Annotated[str | None, Argument(help="A table; without it, they are listed.")] = None,
    data: Annotated[Path | None, Argument(help="The table's graph: a folder or a name.")] = None,
    row: Annotated[list[str] | None, Option(help="Run only this row; repeatable.")] = None,
    corpus: o.Corpus = None,
    out: Annotated[Path, Option(help="Where checkpoints and results go.")] = Path("reproduced"),
    settings: o.Settings = None,
    minutes: Annotated[float | None, Option(help="Cut each row's training down to this.")] = None,
    seed: Annotated[int, Option(min=0, help="The same seed gives the same figures.")] = 0,
    device: o.Device = "auto",
    keep_models: Annotated[
        bool, Option("--keep-models", help="Also calibrate and save each row's model.")
    ] = False,
    json: o.Json = False,
) -> None:
    """Run a paper's table, and show the published and the measured figures side by side."""
    from kgweave.io import read
    from kgweave.tasks.reproduce import Reproduction, table_named, tables

    if name is None:
        show_table(["name", "table"], ([key, table.title] for key, table in tables().items()))
        return
    table = table_named(name)
    if data is None:
        raise InputError(f"Give the folder with the graph of {table.title}.")
    options = out, o.parsed(settings), minutes, seed, device, keep_models
    results = Reproduction(read(data, corpus=corpus), *options).run(name, row or ())
    if json:
        for result in results:
            show_json(result)
        return
    header = [f"{source}{figure}" for figure in _FIGURES.values() for source in ("paper's ", "")]
    finished = list(results)
    lines = (line for result in finished for line in _lines(result))
    show_table(["", *header, "gap", "tails' Hits@10", "minutes"], lines, table.title)
    for result in finished:
        for stage, made in result["schedule"].items():
            if made["epochs"] < max(made["of"], 1):
                show(f"{result['row']}, {stage}: {made['epochs']:.3g} of {made['of']:.4g} epochs.")


def _lines(result: dict[str, Any]) -> Iterator[list[Any]]:
    def figures(published: dict[str, Any], measured: dict[str, Any]) -> list[Any]:
        return [source.get(key) for key in _FIGURES for source in (published, measured)]

    minutes = (result["seconds"] + result["donor_seconds"]) / 60
    more = [result["gap"], result["tails"]["hits10"], minutes]
    yield [result["row"], *figures(result["published"], result["measured"]), *more]
    if plain := result.get("before_rescoring"):
        yield ["  before rescoring", *figures({}, plain), None, None, None]


COMMANDS = (tune, reproduce)
