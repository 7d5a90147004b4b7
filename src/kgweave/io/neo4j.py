"""The node and edge files that `neo4j-admin database import` takes."""

import re
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from kgweave.errors import InputError
from kgweave.graph.triples import SLOTS
from kgweave.io import delimited, files
from kgweave.io.column_names import key
from kgweave.io.contents import Contents
from kgweave.io.grid import Grid
from kgweave.io.id_spaces import Part, id_space, kept_apart
from kgweave.io.selection import Selection, select
from kgweave.io.text_tables import select_text

_ENDINGS = (".csv", ".tsv", ".txt")
_MARK = re.compile(rb"(?i)\A[^\n]*:(START_ID|ID)\b")
_HEADER_STEM = re.compile(r"(?i)(.+?)[-_.]headers?")


def read_files(paths: list[Path], contents: Contents, encoding: str | None) -> list[Path]:
    """Read those of `paths` that have Neo4j's headers. Gives the files that were taken."""
    tables = [path for path in paths if files.name_parts(path)[1] in _ENDINGS]
    marked = [path for path in tables if _MARK.match(_start(path))]
    parts: list[Part] = []
    taken = list(marked)
    for path in marked:
        stem, bodies = _bodies(path, tables)
        taken += bodies
        grids = [_grid(path, body, encoding) for body in bodies] or [_grid(path, None, encoding)]
        parts += [_select(grid, stem) for grid in grids]
    if not any(chosen.reading.role == "train" for chosen, _ in parts):
        return []
    for chosen in kept_apart(parts):
        (contents.add_triples if chosen.reading.role == "train" else contents.add_text)(chosen)
    return taken


def _start(path: Path) -> bytes:
    try:
        return files.load(path)[:10_000].replace(b"\0", b"")
    except InputError:  # a file that cannot be read is reported only if it has a role
        return b""


def _bodies(path: Path, tables: list[Path]) -> tuple[str, list[Path]]:
    """A header may stand alone in `roles_header.csv`, for `roles.csv` or `roles-part1.csv`."""
    stem = files.name_parts(path)[0]
    if not (found := _HEADER_STEM.fullmatch(stem)):
        return stem, []
    body = re.compile(re.escape(found[1]) + r"([-_.]?(part|data)?[-_]?\d*)")
    return found[1], [table for table in tables if body.fullmatch(files.name_parts(table)[0])]


def _grid(path: Path, body: Path | None, encoding: str | None) -> Grid:
    name = str(body or path)
    text, taken = files.decode(str(path), files.load(path), encoding)
    if body:
        rows, taken = files.decode(name, files.load(body), encoding)
        text = f"{text.strip()}\n{rows}"
    grid = delimited.parse(name, text, 2, _has_header)
    return replace(grid, format="Neo4j", encoding=taken, lines=grid.lines - bool(body))


def _has_header(grid: Grid) -> bool:
    keys = {key(cell) for cell in grid.top[0]}
    return len(grid.top[0]) > 1 and (":id" in keys or {":start_id", ":end_id"} <= keys)


def _select(grid: Grid, stem: str) -> Part:
    """The file's nodes or edges, and the id space of each column that holds ids."""
    header = grid.top[0]
    at = {key(cell): position for position, cell in enumerate(header)}

    def space(mark: str) -> str:
        return id_space(header[at[mark]])

    if ":id" in at:
        return select_text(grid, "entities"), {"id": space(":id")}
    if not {":start_id", ":end_id"} <= at.keys():
        raise InputError(f"{grid.name} lacks the column :START_ID or :END_ID.")
    relation = at.get(":type", at.get("relation", at.get("type")))
    positions = dict(zip(SLOTS, (at[":start_id"], relation, at[":end_id"]), strict=True))
    ids = [slot for slot in SLOTS if positions[slot] is not None]
    table, reading, _ = select(grid, "train", 0, positions, ids, "Check its separator.")
    columns = reading.columns
    if relation is None:  # Neo4j is told the type on its command line
        table = table.set_column(1, "relation", pa.repeat(stem, len(table)))
        columns = columns | {"relation": "the file's name"}
    spaces = {"head": space(":start_id"), "tail": space(":end_id")}
    return Selection.of(table, reading, columns=columns), spaces
