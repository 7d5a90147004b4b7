"""Commands that turn a model into decisions about a graph."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kgweave.cli import options as o
from kgweave.cli.explanations import show_explanation
from kgweave.cli.output import command_line, deliver, save_rows, show, show_json


def explain(
    model: o.ModelFolder,
    head: str,
    relation: str,
    tail: str,
    device: o.Device = "auto",
    json: o.Json = False,
    out: o.OutTable = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Show the evidence for a triple of ids or names."""
    from kgweave.tasks.results import Results

    explanation = o.open_model(model, device, out, overwrite).explain(head, relation, tail)
    if out:
        save_rows(Results(type(explanation), [explanation]), out, overwrite)
    elif json:
        show_json(asdict(explanation))
    else:
        show_explanation(explanation)


def discover(
    model: o.ModelFolder,
    top: o.Top = 100,
    relation: Annotated[list[str] | None, Option(help="Only this relation; repeatable.")] = None,
    entity: Annotated[list[str] | None, Option(help="Only about this entity; repeatable.")] = None,
    reverses: Annotated[bool, Option(help="List known facts turned round, if likely.")] = True,
    minutes: o.Minutes = None,
    device: o.Device = "auto",
    json: o.Json = False,
    out: o.OutTable = None,
    overwrite: o.Overwrite = False,
) -> None:
    """List the likeliest missing facts of the whole graph."""
    rows = o.open_model(model, device, out, overwrite).discover(
        top, relations=relation or None, entities=entity or None, reverses=reverses, minutes=minutes
    )
    deliver(rows, o.FACT_COLUMNS, json, out, overwrite)


def audit(
    model: o.ModelFolder,
    top: o.Top = 100,
    folds: Annotated[int, Option(help="Parts of the graph; a model is trained for each.")] = 5,
    minutes: o.Minutes = None,
    device: o.Device = "auto",
    json: o.Json = False,
    out: o.OutTable = None,
    overwrite: o.Overwrite = False,
) -> None:
    """List the stored facts likeliest to be wrong."""
    rows = o.open_model(model, device, out, overwrite).audit(top, folds=folds, minutes=minutes)
    shown = o.FACT_COLUMNS | {"replace": "replace", "with": "alternative_name"}
    deliver(rows, shown, json, out, overwrite)


def similar(
    model: o.ModelFolder,
    entity: Annotated[str, Argument(help="An id or a name.")],
    top: o.Top = 10,
    json: o.Json = False,
    out: o.OutTable = None,
    overwrite: o.Overwrite = False,
) -> None:
    """List the entities most like one."""
    rows = o.open_model(model, "cpu", out, overwrite).similar(entity, top)
    deliver(rows, {"entity": "name", "id": "id", "similarity": "similarity"}, json, out, overwrite)


def update(
    model: o.ModelFolder,
    out: Annotated[Path, Option(metavar="MODEL2", help="The folder to save the new model in.")],
    data: Annotated[Path | None, Argument(help="New triples: a file or a folder.")] = None,
    entities: o.Entities = None,
    relations: o.Relations = None,
    corpus: o.Corpus = None,
    columns: o.Columns = None,
    encoding: o.Encoding = None,
    minutes: o.Minutes = None,
    device: o.Device = "auto",
    overwrite: o.Overwrite = False,
    json: o.Json = False,
) -> None:
    """Take in new triples, entities and text, in a fraction of a training's time."""
    from kgweave.io import read
    from kgweave.training.workspace import claim

    dataset = read(
        data,
        entities=entities,
        relations=relations,
        corpus=corpus,
        columns=columns,
        encoding=encoding,
        triples_required=False,
    )
    with claim(out, {}, resume=False, overwrite=overwrite):
        updated = o.open_model(model, device).update(dataset, minutes=minutes)
        updated.save(out, overwrite=overwrite)
    changes = updated.report["update"]
    if json:
        show_json(changes)
        return
    show(
        "Took in {triples:,} new triples, {entities:,} new entities, {relations:,} new relations "
        "and {texts:,} changed texts in {seconds:.0f} s.".format(**changes)
    )
    if changes.get("sentences"):
        show("The model now keeps {sentences:,} more sentences.".format(**changes))
    show("\nNext, try:\n  " + command_line("discover", out))


def export(
    model: o.ModelFolder,
    out: Annotated[Path, Option(help="A .npz, .parquet, or word2vec .txt or .vec file.")],
    overwrite: o.Overwrite = False,
) -> None:
    """Write the entities' vectors, with their ids."""
    o.open_model(model, "cpu").export(out, overwrite=overwrite)
    show(f"Wrote {out}.")


COMMANDS = (explain, discover, audit, similar, update, export)
