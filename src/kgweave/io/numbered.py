"""OpenKE's and LibKGE's folders, where triples are numbers and other files give their ids."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from kgweave.errors import InputError
from kgweave.graph.triples import SLOTS
from kgweave.graph.vocabulary import TEXT_SCHEMA
from kgweave.io import files
from kgweave.io.contents import Contents
from kgweave.io.grid import ROW, Grid
from kgweave.io.selection import Selection, select


class Toolkit(NamedTuple):
    name: str
    split: str
    entities: str
    relations: str
    positions: tuple[int, int, int]
    number_first: bool


_TOOLKITS = (
    Toolkit("OpenKE", "{}2id.txt", "entity2id.txt", "relation2id.txt", (0, 2, 1), False),
    Toolkit("LibKGE", "{}.del", "entity_ids.del", "relation_ids.del", (0, 1, 2), True),
)
_SPLITS = ("train", "valid", "test")
_ADVICE = "It should hold only ids and their numbers."


def read_folder(folder: Path, contents: Contents, encoding: str | None) -> list[Path]:
    """Read the folder if it has such a layout. Gives the files that were taken."""
    toolkit = next((t for t in _TOOLKITS if _find(folder, t.split.format("train"))), None)
    if toolkit is None:
        return []
    indexes = _indexes(folder, toolkit, encoding)
    for index in indexes.values():
        blank = pa.repeat("", len(index.table))
        listed = pa.table([index.table["id"], blank, blank], schema=TEXT_SCHEMA)
        contents.add_text(index._replace(table=listed))
    for role in _SPLITS:
        if path := _find(folder, toolkit.split.format(role)):
            contents.add_triples(_triples(path, role, toolkit, indexes, encoding))
    return [Path(reading.file) for reading in contents.readings]


def select_file(path: Path, role: str, encoding: str | None) -> Selection | None:
    """The triples of `path`, if it is one split of such a folder."""
    for toolkit in _TOOLKITS:
        if "".join(files.name_parts(path)) in map(toolkit.split.format, _SPLITS):
            indexed = _find(path.parent, toolkit.entities)
            indexes = _indexes(path.parent, toolkit, encoding) if indexed else {}
            return _triples(path, role, toolkit, indexes, encoding)
    return None


def _find(folder: Path, name: str) -> Path | None:
    paths = (folder / (name + packing) for packing in ("", *files.PACKED_ENDINGS))
    return next((path for path in paths if path.exists()), None)


def _indexes(folder: Path, toolkit: Toolkit, encoding: str | None) -> dict[str, Selection]:
    """The tables of id and number, for entities and for relations."""
    indexes = {}
    fields = ("number", "id") if toolkit.number_first else ("id", "number")
    for role, name in (("entities", toolkit.entities), ("relations", toolkit.relations)):
        path = _find(folder, name)
        if path is None:
            raise InputError(f"{folder} has {toolkit.name}'s layout, but lacks {name}.")
        grid = _grid(path, toolkit, encoding, 1)
        index = select(grid, role, None, {fields[0]: 0, fields[1]: 1}, fields, _ADVICE)
        if pc.count_distinct(index.table["number"]).as_py() < len(index.table):
            raise InputError(f"{path} gives one number to two {role}.")
        indexes[role] = index
    return indexes


def _triples(
    path: Path, role: str, toolkit: Toolkit, indexes: dict[str, Selection], encoding: str | None
) -> Selection:
    """Triples with ids for their numbers; without indexes, the numbers are the ids."""
    positions: dict[str, int | None] = dict(zip(SLOTS, toolkit.positions, strict=True))
    chosen = select(_grid(path, toolkit, encoding, None), role, None, positions, SLOTS, _ADVICE)
    if not indexes:
        return chosen
    columns = []
    for slot in SLOTS:
        index, reading, _ = indexes["relations" if slot == "relation" else "entities"]
        rows = pc.index_in(chosen.table[slot], index["number"].combine_chunks())
        if rows.null_count:
            number = chosen.table[slot].filter(rows.is_null())[0]
            name = Path(reading.file).name
            raise InputError(f"{path} has the {slot} {number}, which {name} lacks.")
        columns.append(index["id"].take(rows))
    return Selection.of(pa.table(columns, names=SLOTS), chosen.reading)


def _grid(path: Path, toolkit: Toolkit, encoding: str | None, splits: int | None) -> Grid:
    """Cells between white space. An id may hold spaces, so its lines are split only once."""
    text, encoding = files.decode(str(path), files.load(path), encoding)
    lines = pc.split_pattern(pa.array([files.unix_lines(text)], pa.large_string()), "\n").values
    rows = pc.ascii_split_whitespace(
        pc.ascii_trim_whitespace(lines), max_splits=splits, reverse=not toolkit.number_first
    )
    grid = replace(Grid.of(str(path), toolkit.name, [rows.cast(ROW)]), encoding=encoding)
    # OpenKE's files begin with the number of their rows.
    if len(grid) and len(grid.top[0]) == 1 and grid.top[0][0].isdigit():
        grid = grid.after(1)
    if not len(grid):
        raise InputError(f"{path} is empty.")
    return grid
