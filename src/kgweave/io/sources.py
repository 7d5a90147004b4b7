"""Opens whatever the user gave, in whichever format, as a grid of cells or as an RDF graph."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from kgweave.errors import InputError, warn
from kgweave.io import delimited, files, rdf, records
from kgweave.io.grid import Grid

JSON_ENDINGS = (".json", ".jsonl", ".ndjson")
_TABLE_ENDINGS = (".tsv", ".csv", ".txt", ".tab", ".psv", ".dat", ".parquet", ".pq")
_WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".xls", ".ods")
ENDINGS = ("", *_TABLE_ENDINGS, *_WORKBOOK_ENDINGS, *JSON_ENDINGS, *rdf.ENDINGS)

PARQUET_MARK = b"PAR1\x15"
WORKBOOK_MARKS = (files.ZIP_MARK, b"\xd0\xcf\x11\xe0")
JSON_START = re.compile(r'\s*(\[\s*)?(\{\s*"[^"\n]*"\s*:|\[\s*"[^"\n]*"\s*,)')


def as_path(source: Any) -> Path | None:
    if not isinstance(source, str | os.PathLike):
        return None
    text = os.fsdecode(source)
    if re.match("(https?|ftp|s3):/", text):
        raise InputError(f"{text} is an address. Download the file and give its path.")
    if not text or "\0" in text:
        raise InputError(f"{text!r} is not the name of a file.")
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path.expanduser raises on `~$book.xlsx`)


def open_source(
    source: Any, role: str, encoding: str | None, width: int, has_header: Callable[[Grid], bool]
) -> Grid | rdf.Graph:
    """`width` and `has_header` describe the table wanted, for choosing a separator or a sheet."""
    if path := as_path(source):
        return _open_file(path, encoding, width, has_header)
    name = f"the given {'triples' if role == 'train' else role}"
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return records.from_frame(name, source)
    if hasattr(source, "__arrow_c_stream__") and hasattr(source, "columns"):
        table = pa.table(source)
        return records.from_columns(name, "Arrow", table.column_names, table.columns)
    if isinstance(source, Iterable) and not isinstance(source, bytes | dict):
        return records.from_items(name, "rows", source)
    raise InputError(
        f"Give the {role} data as a path, a DataFrame or rows, not as {type(source).__name__}."
    )


def _open_file(
    path: Path, encoding: str | None, width: int, has_header: Callable[[Grid], bool]
) -> Grid | rdf.Graph:
    name, (stem, ending) = str(path), files.name_parts(path)
    content = files.load(path)
    if content.startswith(PARQUET_MARK) or ending == ".parquet":
        return records.from_parquet(name, content)
    if content.startswith(WORKBOOK_MARKS):
        return _best_sheet(name, records.from_workbook(name, content), has_header)
    if content[257:262] == b"ustar" and b"\0" in content[:257]:
        raise InputError(f"{name} is an archive. Unpack it and give the folder.")
    text, encoding = files.decode(name, content, encoding)
    del content
    if syntax := rdf.syntax_of(ending, text):
        return rdf.parse(name, stem, text, syntax, encoding)
    if re.match(r"(?i)\s*<(!doctype html|html)|version https://git-lfs", text):
        raise InputError(f"{name} is a web page or a Git LFS pointer. Download the raw file.")
    if ending in JSON_ENDINGS or (ending != ".tsv" and JSON_START.match(text)):
        grid = records.from_json(name, text, keyed=width < 3)
    else:
        grid = delimited.parse(name, text, width, has_header)
    return replace(grid, encoding=encoding)


def _best_sheet(name: str, sheets: dict[str, Grid], has_header: Callable[[Grid], bool]) -> Grid:
    if not sheets:
        raise InputError(f"{name} is empty.")
    title = max(sheets, key=lambda t: has_header(sheets[t]) or min(sheets[t].usual_width, 3) / 4)
    if others := [other for other in sheets if other != title]:
        warn(f"{name}: read the sheet {title!r} and left out {', '.join(map(repr, others))}.")
    return sheets[title]
