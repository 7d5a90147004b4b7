"""Tables that give entities or relations their names and descriptions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kgweave.errors import InputError
from kgweave.graph.vocabulary import ALIASES, TEXT_SCHEMA
from kgweave.io import headers
from kgweave.io.column_names import aliases_column
from kgweave.io.grid import Grid
from kgweave.io.reading import Reading
from kgweave.io.selection import Selection, select
from kgweave.io.sources import open_source

_ADVICE = "Give it a header row with the names id, name and description."


def read_text(source: Any, role: str, encoding: str | None) -> Selection:
    opened = open_source(source, role, encoding, 2, _has_header)
    if isinstance(opened, Grid):
        return select_text(opened, role)
    reading = Reading(opened.name, role, opened.format, len(opened.text), opened.encoding)
    return Selection.of(opened.text, reading)


def _has_header(grid: Grid) -> bool:
    header = headers.text_header(grid)
    return header is not None and len(grid.top[header.row]) > 1


def select_text(grid: Grid, role: str) -> Selection:
    if not len(grid):
        raise InputError(f"{grid.name} is empty.")
    header = headers.text_header(grid)
    if header:
        positions = header.positions
    elif grid.usual_width > 3:
        raise InputError(f"{grid.name} has {grid.usual_width} columns of unknown use. {_ADVICE}")
    else:
        # A tab always means a further column; a comma may belong to a name.
        width = grid.widths.max() if grid.separator in ("\t", None) else _cells_per_row(grid)
        positions = tuple(at if at < width else None for at in range(3))
    fields = dict(zip(TEXT_SCHEMA.names, positions, strict=True))
    if header and role == "entities":
        at = aliases_column(grid.top[header.row])
        fields |= {} if at is None else {ALIASES: at}
    table, reading, _ = select(grid, role, header.row if header else None, fields, ["id"], _ADVICE)
    distinct = merged([table])
    return Selection(distinct, replace(reading, duplicates=len(table) - len(distinct)))


def _cells_per_row(grid: Grid) -> int:
    return pc.mode(pc.list_value_length(grid.rows))[0]["mode"].as_py()


def merged(tables: Sequence[pa.Table]) -> pa.Table:
    """One row for each id, with the first name, description and aliases that it was given."""
    table = pa.concat_tables([TEXT_SCHEMA.empty_table(), *tables], promote_options="default")
    ids = pc.unique(table["id"])
    columns = {"id": ids}
    for field in table.column_names[1:]:
        given = table.filter(pc.not_equal(table[field], ""))
        rows = pc.index_in(ids, given["id"].combine_chunks())
        if len(given) or field != ALIASES:
            columns[field] = given[field].take(rows).fill_null("")
    return pa.table(columns)
