"""Takes the chosen columns out of a grid, and reports the rows that cannot be used."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgweave.errors import InputError
from kgweave.io.grid import Grid, equal
from kgweave.io.reading import EXAMPLES, Reading, report_skipped


class Selection(NamedTuple):
    table: pa.Table
    reading: Reading
    positions: tuple[int | None, ...] = ()

    @classmethod
    def of(cls, table: pa.Table, reading: Reading, **changes: Any) -> Self:
        """The table, with a reading that has these changes and its first rows as examples."""
        rows = table[:EXAMPLES].to_pylist()
        examples = [tuple(cell[:200] for cell in row.values()) for row in rows]
        return cls(table, replace(reading, examples=examples, **changes))


def select(
    grid: Grid,
    role: str,
    header_row: int | None,
    positions: dict[str, int | None],
    ids: Sequence[str],
    advice: str,
) -> Selection:
    """The columns at `positions`, of the rows that are whole in the fields `ids`."""
    header = [] if header_row is None else grid.top[header_row]
    start = _title_rows(grid) if header_row is None else header_row + 1
    body = grid.after(start)
    body.require_rows()
    table = pa.table({field: body.column(at) for field, at in positions.items()})
    taken = {field: at for field, at in positions.items() if at is not None}

    # A row with a cell too many has an unquoted separator somewhere, so its cells are shifted.
    width = len(grid.rows[header_row]) if header_row is not None else body.usual_width
    faulty = body.widths > max(width, max(taken.values()) + 1)
    for field in ids:
        faulty |= equal(table[field], "")
        if grid.separator:
            faulty |= _runs_over_lines(body, table[field])
    kept = ~faulty
    if header and len(taken) > 1:
        # Files that were joined end to end repeat their header.
        names = {field: header[at] for field, at in taken.items() if at < len(header)}
        kept &= ~np.all([equal(table[field], name) for field, name in names.items()], axis=0)

    # Rows above the header are titles, unless they are as full as it is.
    above = [row for row in range(header_row or 0) if sum(map(bool, grid.top[row])) >= width > 1]
    skipped = np.concatenate([grid.lines[above], body.lines[faulty]])
    fault = "a missing field or too many columns"
    first_lines = report_skipped(grid.name, skipped, len(body) + len(above), fault, advice)
    if not kept.any():
        raise InputError(f"{grid.name} only repeats its header.")
    table = table if kept.all() else table.filter(kept)
    reading = Reading(
        file=grid.name,
        role=role,
        format=grid.format,
        rows=len(table),
        encoding=grid.encoding,
        separator=grid.separator,
        header_line=None if header_row is None else int(grid.lines[header_row]) or None,
        columns={f: "".join(header[at : at + 1]) or f"column {at + 1}" for f, at in taken.items()},
        skipped=len(skipped),
        skipped_lines=first_lines,
    )
    return Selection.of(table, reading)._replace(positions=tuple(positions.values()))


def _title_rows(grid: Grid) -> int:
    """How many rows at the top of a table without a header are comments or a title."""
    start = 0
    for row, cells in enumerate(grid.top[:-1]):
        # `#1 Crush` is an id; a comment has a space after its mark.
        comment = cells[0].startswith(("# ", "## ", "// ", "sep="))
        if not comment and (len(cells) > 1 or grid.usual_width == 1):
            break
        if comment or grid.lines[row + 1] > grid.lines[row] + 1:  # a title has a gap below it
            start = row + 1
    return start


def _runs_over_lines(body: Grid, column: pa.ChunkedArray) -> np.ndarray:
    """Ids that hold both a line end and a separator: two stray quotes have joined some rows."""
    if body.lines[-1] - body.lines[0] < len(body) and "\n" not in column[-1].as_py():
        return np.zeros(len(body), bool)
    both = pc.and_(pc.match_substring(column, "\n"), pc.match_substring(column, body.separator))
    return both.to_numpy(zero_copy_only=False)
