"""Corpora: which files they are, and their text and marked sentences as a stream."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

from kgweave.errors import InputError, warn
from kgweave.io import files, marked, sources
from kgweave.io.marked import Marked, Rows
from kgweave.io.reading import LINES_SHOWN, report_skipped

_PROSE_ENDINGS = ("", ".txt", ".text", ".md", ".rst")
_TABLE_ENDINGS = (".csv", ".tsv")
_ENDINGS = (*_PROSE_ENDINGS, *_TABLE_ENDINGS, *sources.JSON_ENDINGS, ".parquet", ".xlsx")
_DOCUMENT = re.compile(rb"(?i)(\xef\xbb\xbf)?\s*(%PDF-|\{\\rtf|<!doctype html|<html|<\?xml)")
_DOCUMENT_ENDINGS = (".doc", ".docx", ".odt", ".epub")
_FAULT = "no text, or mentions that are incomplete or lie outside it"
_ADVICE = 'A record is {"text": ..., "head": {"id": ..., "span": [start, stop]}, "tail": ...}.'


@dataclass
class Notes:
    """What was seen while a corpus was read."""

    formats: set[str] = field(default_factory=set)
    encodings: set[str] = field(default_factory=set)
    skipped: int = 0
    skipped_lines: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Corpus:
    """A file or a folder, unopened until it is read. `named` if the user gave it by itself."""

    path: Path
    encoding: str | None
    named: bool

    def read(self, notes: Notes) -> Iterator[str | Marked]:
        """Marked sentences, and plain text in blocks of whole paragraphs or sentences."""
        is_empty = True
        for path in self._files():
            for item in _read_file(path, self.encoding, notes):
                is_empty = is_empty and isinstance(item, str) and not item.strip()
                yield item
        if is_empty:
            raise InputError(f"{self.path} holds no text.")

    def _files(self) -> list[Path]:
        if not self.path.is_dir():
            return [self.path]
        found = sorted(
            path
            for path in self.path.rglob("*")
            if path.is_file()
            and not any(part.startswith((".", "~$")) for part in path.relative_to(self.path).parts)
        )
        if others := [path for path in found if not is_corpus_file(path)]:
            warn(
                f"{self.path}: left out {len(others):,} file(s) whose ending is not that of a "
                f"corpus, such as {others[0].name}."
            )
        return list(filter(is_corpus_file, found))


def is_corpus_file(path: Path) -> bool:
    return files.name_parts(path)[1] in _ENDINGS


def named_corpora(given: Any, encoding: str | None) -> list[Corpus]:
    """`given` is nothing, a path, or several paths."""
    if given is None:
        return []
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    corpora = []
    for source in given if several else [given]:
        path = sources.as_path(source)
        if path is None:
            raise InputError(f"Give a corpus as a path, not as {type(source).__name__}.")
        if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on an overlong name)
            raise InputError(f"The corpus {str(path)[:200]} does not exist.")
        corpora.append(Corpus(path, encoding, named=True))
    return corpora


def _read_file(path: Path, encoding: str | None, notes: Notes) -> Iterator[str | Marked]:
    name, ending = str(path), files.name_parts(path)[1]
    with files.streamed(path) as stream:
        start = stream.peek()
        if _DOCUMENT.match(start) or ending in _DOCUMENT_ENDINGS:
            raise InputError(f"{name} is a formatted document. Save it as plain text.")
        if start.startswith(sources.PARQUET_MARK):
            yield from _checked(name, "Parquet", marked.parquet_rows(name, stream), notes)
            return
        if start.startswith(sources.WORKBOOK_MARKS):
            yield from _checked(name, "workbook", marked.table_rows(path, encoding), notes)
            return
        taken, blocks = files.decode_blocks(name, stream, encoding)
        notes.encodings.add(taken)
        first = next(blocks, "")
        blocks = chain([first], blocks)
        if ending in sources.JSON_ENDINGS or sources.JSON_START.match(first):
            yield from _checked(name, "JSON", marked.json_rows(name, blocks), notes)
        elif marked.is_nyt10(first):
            yield from _checked(name, "NYT10", marked.nyt10_rows(blocks), notes)
        elif ending in _TABLE_ENDINGS and marked.has_header(first):
            yield from _checked(name, "table", marked.table_rows(path, taken), notes)
        else:
            notes.formats.add("plain text")
            yield from _uncut(blocks)


def _checked(name: str, format: str, rows: Rows, notes: Notes) -> Iterator[str | Marked]:
    """The usable rows. The others are reported at the end."""
    notes.formats.add(format)
    count, faulty = 0, []
    for line, record in rows:
        count += 1
        if (item := marked.parsed(record)) is None:
            faulty.append(line)
        else:
            yield item
    notes.skipped += len(faulty)
    notes.skipped_lines += report_skipped(name, faulty, count, _FAULT, _ADVICE)
    del notes.skipped_lines[LINES_SHOWN:]


def _uncut(blocks: Iterator[str]) -> Iterator[str]:
    """The same text, cut where a paragraph or a sentence ends rather than at any line end."""
    rest = ""
    for block, following in pairwise(chain(blocks, [""])):
        block = rest + block
        stop = max(block.rfind(mark) for mark in ("\n\n", ".\n", "。\n"))
        cut = stop + 2 if following and stop >= 0 else len(block)
        yield block[:cut]
        rest = block[cut:]
