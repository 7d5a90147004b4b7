"""Finds the head, the relation and the tail among the columns of a grid."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgweave.errors import InputError, warn
from kgweave.graph.triples import SLOTS
from kgweave.io import headers
from kgweave.io.column_names import key
from kgweave.io.grid import Grid, equal
from kgweave.io.headers import Header, Positions
from kgweave.io.id_spaces import id_space, kept_apart
from kgweave.io.selection import Selection, select

ADVICE = "Say which columns hold the triples with --columns HEAD,RELATION,TAIL (names or numbers)."
IN_ORDER = (0, 1, 2)
_SAMPLE_ROWS = 50_000
_FEWEST_TO_JUDGE = 8


class Layout(NamedTuple):
    """What the user said of the columns, and the order to take where a file does not say."""

    names: list[str] | None = None
    fallback: Positions | None = None

    def header(self, grid: Grid) -> Header | None:
        if self.names and not headers.numbered(self.names):
            return headers.named_header(grid, self.names)
        try:
            return headers.triple_header(grid)
        except InputError:
            if not self.names:
                raise
            return None

    def has_header(self, grid: Grid) -> bool:
        return self.header(grid) is not None


def select_triples(grid: Grid, role: str, layout: Layout) -> Selection:
    if not len(grid):
        raise InputError(f"{grid.name} is empty.")
    header = layout.header(grid)
    if not header and not grid.headed:
        grid = _without_labels(grid, role)
    positions = headers.numbered(layout.names) if layout.names else None
    if layout.names and not positions and not header:
        raise InputError(
            f"{grid.name} has no row with the names {', '.join(layout.names)} of --columns. "
            f"{_first_row(grid)}"
        )
    row = header.row if header else _unusual_header(grid)
    positions = positions or (header.positions if header else _unnamed(grid, row, layout))
    if max(at or 0 for at in positions) >= grid.widths.max():
        raise InputError(f"{grid.name} has too few columns for --columns. {_first_row(grid)}")
    chosen = select(grid, role, row, dict(zip(SLOTS, positions, strict=True)), SLOTS, ADVICE)
    if row is None:
        _warn_of_header(chosen)
    elif ":start_id" in map(key, grid.top[row]):
        spaces = {slot: id_space(chosen.reading.columns[slot]) for slot in ("head", "tail")}
        return kept_apart([(chosen, spaces)])[0]
    elif {"head_name", "probability"} <= set(grid.top[row]) and grid.separator == ",":
        return chosen._replace(table=_without_formula_guards(chosen.table))
    return chosen


def _without_labels(grid: Grid, role: str) -> Grid:
    """Classification sets mark true triples 1 and false ones -1 in a fourth column."""
    if not (grid.widths == 4).all():
        return grid
    labels = grid.column(3)
    false = equal(labels, "-1")
    if not false.any() or not (false | equal(labels, "1")).all():
        return grid
    fate = "kept" if role == "triples" else "left out"
    warn(f"{grid.name}: {fate} {false.sum():,} triples that its fourth column marks as false.")
    grid = replace(grid, rows=pc.list_slice(grid.rows, 0, 3), widths=grid.widths - 1)
    return grid if role == "triples" else grid.only(~false)


def _first_row(grid: Grid) -> str:
    cells = grid.top[headers.first_wide_row(grid, 2) or 0]
    return f"It begins with: {' | '.join(cell[:40] for cell in cells[:12])}"


def _unusual_header(grid: Grid) -> int | None:
    """A row that is a header, though it does not tell which column is which."""
    row = headers.first_wide_row(grid, 3)
    if row is None or grid.headed or headers.names_columns(grid.top[row]):
        return row
    # pandas numbers the columns that have no names.
    counted = [cell for cell in grid.top[row] if cell] == ["0", "1", "2"]
    rest = grid.top[row + 1 :]
    return row if counted and rest and not any(r[-1].isdigit() for r in rest) else None


def _unnamed(grid: Grid, header_row: int | None, layout: Layout) -> Positions:
    """The positions of three columns that have no known names."""
    body = grid if header_row is None else grid.after(header_row + 1)
    body.require_rows()
    width = body.usual_width if body.usual_width >= 3 else min(int(body.widths.max()), 3)
    margin = min(next(at for at, cell in enumerate(row) if cell) for row in body.top)
    if width - margin == 4 and _is_row_number(body.column(margin)):
        margin += 1
    count = width - margin
    if count < 3:
        raise InputError(
            f"{grid.name} has {count} column{'s' * (count != 1)}, and a triple needs three: "
            f"head, relation and tail. {_first_row(grid)}"
        )
    named = header_row is not None and headers.names_columns(grid.top[header_row])
    if count > 3 or named:
        raise InputError(
            f"{grid.name} has {count} columns, and it is not clear which are the head, the "
            f"relation and the tail. {ADVICE} {_first_row(grid)}"
        )
    order = layout.fallback or (IN_ORDER if grid.format == "rows" else _order(body, margin))
    return tuple(margin + (at or 0) for at in order)


def _is_row_number(column: pa.ChunkedArray) -> bool:
    cells = [cell for cell in column[:100].to_pylist() if cell]
    runs = [[str(number) for number in range(start, start + len(cells))] for start in (0, 1)]
    return len(cells) > 2 and cells in runs


def _order(grid: Grid, margin: int) -> Positions:
    """Head, relation, tail, unless the values show that the relation stands elsewhere."""
    step = max(1, len(grid) // _SAMPLE_ROWS)
    sample = [
        row[margin:]
        for chunk in grid.rows.chunks
        for row in chunk.take(np.arange(0, len(chunk), step)).to_pylist()
        if len(row) >= margin + 3 and all(row[margin : margin + 3])
    ]
    first, middle, last = ({row[at] for row in sample} for at in range(3))
    # Heads and tails are drawn from the same entities; relations are few and stand apart.
    for order, relations, entities in (((0, 2, 1), last, first), ((1, 0, 2), first, last)):
        shared = len(middle & entities)
        apart = 10 * len(relations & (middle | entities)) < shared
        if apart and shared >= max(2, len(middle) / 10) and len(relations) < len(middle):
            numbers = ",".join(str(margin + at + 1) for at in order)
            warn(
                f"{grid.name} has no header, and its values show the relation in column "
                f"{margin + order[1] + 1}. It was read as with --columns {numbers}."
            )
            return order
    if len(sample) >= _FEWEST_TO_JUDGE and min(len(first), len(middle)) > 3 * len(last):
        warn(
            f"{grid.name} was read as head, relation, tail, but its last column has the fewest "
            "values. If that is the relation, give --columns 1,3,2."
        )
    return IN_ORDER


def _warn_of_header(chosen: Selection) -> None:
    """Warn if the first fact is unlike all others, as a header with unknown names would be."""
    table = chosen.table
    head, relation, tail = chosen.reading.examples[0]
    wordy = all(re.fullmatch(r"[^\d/:]{1,40}\d?", cell) for cell in (head, relation, tail))
    if not wordy or len(table) < _FEWEST_TO_JUDGE or equal(table["relation"], relation).sum() > 1:
        return
    if any(equal(table[slot], id_).sum() > 1 for slot, id_ in (("head", head), ("tail", tail))):
        return
    if 2 * pc.count_distinct(table["relation"]).as_py() <= len(table):
        warn(
            f"{chosen.reading.file}: the first row ({head}, {relation}, {tail}) was read as a "
            "fact, but may be a header. If it is, give its names with --columns."
        )


def _without_formula_guards(table: pa.Table) -> pa.Table:
    """Undo the apostrophes that kgweave's own CSV files put before `=`, `+`, `-` and `@`."""
    columns = [pc.replace_substring_regex(column, r"^'('*[-=+@])", r"\1") for column in table]
    return pa.table(columns, names=table.column_names)
