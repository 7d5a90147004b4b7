"""Tables whose cells have types: workbooks, Parquet, JSON, DataFrames and Python rows."""

import datetime
import json
import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from io import BytesIO
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgweave.errors import InputError
from kgweave.io.column_names import aliases_column
from kgweave.io.files import unix_lines
from kgweave.io.grid import ROW, Grid
from kgweave.io.limits import check_unpacked

# Numbers stay as typed: 1.10 is not 1.1.
JSON = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)

_BLOCK_ROWS = 65_536
_LIST_KEYS = ("triples", "edges", "links", "relationships", "facts", "data", "rows", "records")
_NODE_KEYS = ("entities", "nodes")


def cell_text(value: Any) -> str:
    """A value as its author would type it; "" for what is missing or is not a single value."""
    if isinstance(value, str):
        return value
    if isinstance(value, float | np.floating):
        if math.isnan(value):
            return ""
        # Workbooks, and DataFrame columns with gaps, hold 1001 as 1001.0.
        return str(int(value)) if value.is_integer() and math.fabs(value) < 1e16 else str(value)
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, Mapping):
        return cell_text(value.get("id"))
    if value is None or isinstance(value, list | tuple | set | np.ndarray):
        return ""
    return "" if value is getattr(sys.modules.get("pandas"), "NA", None) else str(value)


def _listed_text(value: Any) -> str:
    """A cell that may hold a list of values, with bars between them."""
    several = isinstance(value, list | tuple | np.ndarray)
    return "|".join(map(cell_text, value if several else [value]))


def _blocks(name: str, rows: Iterable[Iterable[Any]]) -> Iterator[pa.ListArray]:
    rest = iter(rows)
    while block := list(islice(rest, _BLOCK_ROWS)):
        try:
            yield pa.array([[cell_text(value) for value in row] for row in block], ROW)
        except UnicodeError as error:
            raise InputError(f"{name} holds text that is not valid Unicode: {error}") from error


def from_items(
    name: str, format: str, items: Iterable[Any], lines: Sequence[int] | None = None
) -> Grid:
    """One row per item, which is a sequence of cells or a mapping from column names."""
    items = list(items)
    numbers = range(1, len(items) + 1) if lines is None else lines
    keys = list({key: None for item in items if isinstance(item, Mapping) for key in item})
    aliases = aliases_column(keys)
    readers = [_listed_text if at == aliases else cell_text for at in range(len(keys))]

    def cells(item: Any) -> Iterable[Any]:
        if isinstance(item, Mapping):
            row = [text(item.get(key)) for key, text in zip(keys, readers, strict=True)]
            # A record with nothing in it is reported as skipped, unlike a blank line.
            return row if any(row) else [*row, "", "(empty)"]
        single = isinstance(item, str | bytes) or not isinstance(item, Iterable)
        return [item] if single else item

    grid = Grid.of(name, format, _blocks(name, [keys, *map(cells, items)]), [0, *numbers])
    return replace(grid, headed=bool(keys))


def from_columns(name: str, format: str, header: Sequence[Any], columns: Sequence[Any]) -> Grid:
    """Named columns, each an Arrow array or a pandas Series."""
    texts = [_column_text(name, column) for column in columns]
    if (at := aliases_column(header)) is not None:
        values = columns[at].to_pylist() if hasattr(columns[at], "to_pylist") else columns[at]
        texts[at] = _values_text(name, map(_listed_text, values))
    table = pa.table(texts, names=[str(position) for position in range(len(texts))])
    blocks = list(_blocks(name, [map(str, header)]))
    for batch in table.to_batches(_BLOCK_ROWS):
        size = len(batch) * len(texts)
        by_row = np.arange(size).reshape(len(texts), len(batch)).T.ravel()
        cells = pa.concat_arrays(batch.columns).take(by_row).cast(pa.string())
        blocks.append(pa.ListArray.from_arrays(np.arange(0, size + 1, len(texts)), cells))
    return replace(Grid.of(name, format, blocks, np.arange(len(table) + 1)), headed=True)


def _column_text(name: str, column: Any) -> pa.ChunkedArray:
    if not isinstance(column, pa.ChunkedArray):
        try:
            column = pa.chunked_array(pa.table([pa.array(column, from_pandas=True)], ["cells"])[0])
        except (pa.ArrowException, OverflowError, UnicodeError):  # values of several types
            return _values_text(name, column)
    kind = column.type
    if kind in (pa.string(), pa.large_string()) or pa.types.is_integer(kind):
        return column.cast(pa.large_string())
    return _values_text(name, column.to_pylist())


def _values_text(name: str, values: Iterable[Any]) -> pa.ChunkedArray:
    rows = pa.chunked_array(_blocks(name, zip(values)), ROW)
    return pc.list_flatten(rows).cast(pa.large_string())


def from_frame(name: str, frame: Any) -> Grid:
    if any(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()
    return from_columns(name, "DataFrame", frame.columns, [column for _, column in frame.items()])


def from_parquet(name: str, content: bytes) -> Grid:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(content))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_unpacked(name, len(content), sum(group.total_byte_size for group in groups))
        batches, size = [], 0
        # Repeated values are stored once, so the sizes above do not tell the whole story.
        for batch in file.iter_batches(4096):
            batches.append(batch)
            size += batch.nbytes
            check_unpacked(name, len(content), size)
        table = pa.Table.from_batches(batches, file.schema_arrow)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name} is not a whole Parquet file: {error}") from error
    return from_columns(name, "Parquet", table.column_names, table.columns)


def from_workbook(name: str, content: bytes) -> dict[str, Grid]:
    """The sheets that are not empty, by their titles."""
    from python_calamine import CalamineError, CalamineWorkbook

    sheets = {}
    try:
        merges = b"opendocument" not in content[:100]  # calamine knows them in Excel's files only
        workbook = CalamineWorkbook.from_filelike(BytesIO(content))
        for title in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(title, load_merged_cells=merges)
            rows = sheet.to_python(skip_empty_area=False)
            # A cell merged downwards stands for each of its rows; one merged across is a title.
            for (top, left), (bottom, right) in sheet.merged_cell_ranges if merges else ():
                for row in rows[top + 1 : bottom + 1]:
                    if left == right < len(row):
                        row[left] = rows[top][left]
            sheets[title] = Grid.of(name, "workbook", _blocks(name, rows))
    except CalamineError as error:
        raise InputError(f"{name} is not a workbook that can be read: {error}") from error
    return {title: grid for title, grid in sheets.items() if len(grid)}


def from_json(name: str, text: str, keyed: bool) -> Grid:
    """JSON or JSON Lines. With `keyed`, one object may map ids to their text."""
    try:
        document = JSON.decode(text)
    except (ValueError, RecursionError) as error:
        return _from_json_lines(name, text, error)
    return from_items(name, "JSON", json_items(document, keyed))


def json_items(document: Any, keyed: bool = False) -> list[Any]:
    if isinstance(document, list):
        one_row = not keyed and not any(isinstance(item, list | dict) for item in document)
        return [document] if one_row else document
    if not isinstance(document, dict):
        return [document]
    lists = {key.lower(): value for key, value in document.items() if isinstance(value, list)}
    known = [key for key in (_NODE_KEYS if keyed else ()) + _LIST_KEYS if key in lists]
    if known or len(lists) == len(document) == 1:
        return lists[(known or list(lists))[0]]
    if not keyed or "id" in map(str.lower, document):
        return [document]
    return [
        {**text, "id": id_} if isinstance(text, dict) else {"id": id_, "name": text}
        for id_, text in document.items()
    ]


def _from_json_lines(name: str, text: str, fault: Exception) -> Grid:
    items, lines, broken = [], [], 0
    for number, line in enumerate(unix_lines(text).split("\n"), 1):
        if line.strip():
            lines.append(number)
            try:
                items.append(JSON.decode(line))
            except (ValueError, RecursionError):
                items.append({})
                broken += 1
    if 2 * broken >= len(items):
        raise InputError(f"{name} is neither JSON nor JSON Lines: {fault}")
    return from_items(name, "JSON Lines", items, lines)
