"""Corpora that come as records: a text and, usually, two marked mentions."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate, chain
from pathlib import Path
from typing import IO, Any, NamedTuple

import pyarrow as pa

from kgweave.errors import InputError
from kgweave.io.column_names import key
from kgweave.io.grid import Grid
from kgweave.io.records import JSON, cell_text, json_items
from kgweave.io.sources import open_source

Rows = Iterator[tuple[int, Any]]  # records, each with its line
Span = tuple[int, int]

_TEXTS = ("text", "sentence", "token", "tokens", "content", "文本", "句子")
_ENDS = (("head", "tail"), ("h", "t"), ("subject", "object"), ("headid", "tailid"))
_NYT10_END = "###END###"
_TOP_LINES = 30
_SURROGATE = re.compile("[\ud800-\udfff]")
_key = lru_cache(maxsize=1024)(key)


class Mention(NamedTuple):
    """An id or a name or both, and the (start, stop) characters if the record gives them."""

    id: str
    name: str
    span: Span | None


class Marked(NamedTuple):
    text: str
    head: Mention
    tail: Mention


def parsed(record: Any) -> str | Marked | None:
    """A marked sentence; plain text if the record marks nothing; None if it is faulty."""
    fields = {"text": record} if isinstance(record, str) else record
    if not isinstance(fields, dict):
        return None
    fields = {_key(name): value for name, value in fields.items()}
    given = next((fields[name] for name in _TEXTS if fields.get(name)), None)
    tokens = list(map(cell_text, given)) if isinstance(given, list) else None
    text = given if tokens is None else " ".join(tokens)
    if not isinstance(text, str) or not text.strip() or _SURROGATE.search(text):
        return None
    ends = next((pair for pair in _ENDS if pair[0] in fields or pair[1] in fields), None)
    if ends is None:
        return text
    head, tail = (_mention(fields.get(end), text, tokens) for end in ends)
    return Marked(text, head, tail) if head and tail else None


def _mention(given: Any, text: str, tokens: list[str] | None) -> Mention | None:
    fields = given if isinstance(given, dict) else {"id": given}
    id_, name = (cell_text(fields.get(field)).strip() for field in ("id", "name"))
    span = fields.get("span", fields.get("pos"))
    if span is None:
        return Mention(id_, name, None) if id_ or name else None
    try:
        start, stop = (int(float(end)) for end in span)
    except (TypeError, ValueError, OverflowError):
        return None
    if not isinstance(span, list) or not 0 <= start < stop <= len(tokens or text):
        return None
    if tokens:
        starts = [0, *accumulate(len(token) + 1 for token in tokens)]
        start, stop = starts[start], starts[stop] - 1
    return Mention(id_, name or text[start:stop], (start, stop)) if start < stop else None


def _lines(blocks: Iterator[str]) -> Iterator[tuple[int, str]]:
    lines = chain.from_iterable(block.removesuffix("\n").split("\n") for block in blocks)
    return ((number, line) for number, line in enumerate(lines, 1) if line.strip())


def json_rows(name: str, blocks: Iterator[str]) -> Rows:
    """JSON Lines, a line at a time. One JSON document has to be read whole."""
    first = next(blocks)
    blocks = chain([first], blocks)
    if re.match(r'\s*(\[|\{\s*\n|\{\s*"\w+"\s*:\s*\[\s*\{[^\n]*\s*\Z)', first):
        try:
            document = JSON.decode("".join(blocks))
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name} is neither JSON nor JSON Lines: {error}") from None
        yield from enumerate(document if isinstance(document, list) else json_items(document), 1)
        return
    for number, line in _lines(blocks):
        try:
            yield number, JSON.decode(line.rstrip(", "))
        except (ValueError, RecursionError):
            yield number, None


def is_nyt10(start: str) -> bool:
    lines = start.lstrip().split("\n", _TOP_LINES)[:_TOP_LINES]
    return any(_NYT10_END in line or re.match(r"(/?m[./]\w+\t){2}", line) for line in lines)


def nyt10_rows(blocks: Iterator[str]) -> Rows:
    """Two ids, two names, a relation and the sentence, with underscores inside names."""
    for number, line in _lines(blocks):
        cells = line.partition(_NYT10_END)[0].strip().split("\t" if "\t" in line else None, 5)
        if len(cells) < 6:
            yield number, None
            continue
        head, tail = ({"id": cells[at], "name": cells[at + 2].replace("_", " ")} for at in (0, 1))
        yield number, {"text": cells[5].strip().replace("_", " "), "head": head, "tail": tail}


def parquet_rows(name: str, stream: IO[bytes]) -> Rows:
    from pyarrow import parquet

    try:
        batches = parquet.ParquetFile(stream).iter_batches(1024)
        yield from enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1)
    except pa.ArrowException as error:
        raise InputError(f"{name} is not a whole Parquet file: {error}") from error


def has_header(start: str) -> bool:
    lines = start.split("\n", _TOP_LINES)[:_TOP_LINES]
    return _header_row([re.split("[\t,;|]", line) for line in lines]) is not None


def _header_row(rows: list[list[str]]) -> int | None:
    return next((at for at, row in enumerate(rows) if set(_TEXTS) & set(map(key, row))), None)


def table_rows(path: Path, encoding: str | None) -> Rows:
    """A table with a column of text, read whole."""
    grid = open_source(path, "corpus", encoding, 1, lambda g: _header_row(g.top) is not None)
    if not isinstance(grid, Grid) or (row := _header_row(grid.top)) is None:
        raise InputError(f"{path} has no column named text.")
    header, body = grid.top[row], grid.after(row + 1)
    for line, cells in zip(body.lines.tolist(), body.rows.to_pylist(), strict=True):
        # A cell too many means an unquoted separator, which has cut the text short.
        yield line, None if any(cells[len(header) :]) else dict(zip(header, cells, strict=False))
