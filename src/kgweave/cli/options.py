"""Arguments and options that several commands take."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from kgweave.errors import InputError

if TYPE_CHECKING:
    from kgweave.tasks.model import Model

Data = Annotated[
    Path,
    Argument(metavar="DATA", help="A file of triples, a folder of splits, or a data set's name."),
]
ModelFolder = Annotated[Path, Argument(metavar="MODEL", help="A folder that train wrote.")]
Entities = Annotated[Path | None, Option(help="A table of id, name, description, aliases.")]
Relations = Annotated[Path | None, Option(help="A table of id, name.")]
Corpus = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="Text that mentions the entities: a file or a folder; repeatable."),
]
Columns = Annotated[
    str | None,
    Option(metavar="H,R,T", help="The head, relation and tail columns: names or numbers."),
]
Encoding = Annotated[str | None, Option(help="The text encoding of the files, such as gbk.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting; repeatable.")
]
Device = Annotated[str, Option(help="cpu, cuda, or auto: a GPU where there is one.")]
Minutes = Annotated[float | None, Option(help="Cut the work down to fit this many minutes.")]
Top = Annotated[int, Option(min=1, help="How many results to give.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what --out names.")]
OutTable = Annotated[
    Path | None,
    Option(help="Write the results to a .csv, .tsv, .xlsx, .jsonl, .parquet, .nt or .neo4j.csv."),
]

FACT_COLUMNS = {
    "head": "head_name",
    "relation": "relation_name",
    "tail": "tail_name",
    "probability": "probability",
}


def parsed(pairs: list[str] | None, option: str = "--set") -> dict[str, str]:
    """What the option gave, by key."""
    pairs = pairs or []
    for pair in pairs:
        if "=" not in pair:
            raise InputError(f"{option} takes KEY=VALUE, not {pair!r}.")
    return {key.strip(): value.strip() for key, value in (pair.split("=", 1) for pair in pairs)}


def open_model(
    folder: Path, device: str, out: Path | None = None, overwrite: bool = False
) -> "Model":
    """Load a model, once it is clear that the table `out` can be written."""
    from kgweave.io import check_table_path

    if out:
        check_table_path(out, overwrite)
    from kgweave.tasks.model import load

    return load(folder, device=device)
