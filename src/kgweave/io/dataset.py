"""A user's graph, read from files or from Python objects."""

import os
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kgweave.errors import InputError, warn
from kgweave.graph.triples import Triples
from kgweave.io import numbered
from kgweave.io.contents import Contents, encoded, open_triples
from kgweave.io.corpus import Corpus, named_corpora
from kgweave.io.downloads import fetched
from kgweave.io.folders import read_folder
from kgweave.io.headers import Columns, split_columns
from kgweave.io.reading import Reading
from kgweave.io.selection import Selection
from kgweave.io.sources import as_path
from kgweave.io.text_tables import merged, read_text
from kgweave.io.triple_tables import Layout


@dataclass(frozen=True, repr=False, eq=False)
class Dataset:
    """Triples without duplicates, by split, and the text of entities and relations."""

    train: Triples
    valid: Triples | None
    test: Triples | None
    entities: pa.Table
    relations: pa.Table
    readings: tuple[Reading, ...] = ()
    unread: tuple[str, ...] = ()  # the other files of the folder
    corpora: tuple[Corpus, ...] = ()

    @property
    def splits(self) -> dict[str, Triples]:
        """The splits that are present, by name."""
        splits = {"train": self.train, "valid": self.valid, "test": self.test}
        return {name: triples for name, triples in splits.items() if triples is not None}

    def triples(self) -> list[tuple[str, str, str]]:
        """The (head, relation, tail) ids of all splits."""
        return [triple for triples in self.splits.values() for triple in triples]

    def __repr__(self) -> str:
        counts = ", ".join(f"{len(triples):,} {name}" for name, triples in self.splits.items())
        return f"<Dataset: {counts} triples; {len(self.entities):,} entities listed>"


def read(
    data: Any,
    *,
    entities: Any = None,
    relations: Any = None,
    corpus: Any = None,
    columns: Columns | None = None,
    encoding: str | None = None,
    triples_required: bool = True,
) -> Dataset:
    """Read a graph from a file, a folder, a data set's name, a DataFrame or an iterable of triples.

    `entities` and `relations` are tables of id, name and description, as paths or DataFrames.
    `corpus` is the path of a file or a folder of text, or several; it is read when it is needed.
    `columns` gives the head, relation and tail columns by name or by number from 1. Skipped rows
    are reported as `InputWarning`; what cannot be read raises `InputError`.
    """
    layout, contents = _layout(columns), Contents(corpora=named_corpora(corpus, encoding))
    for role, source in (("entities", entities), ("relations", relations)):
        if source is not None:
            contents.add_text(read_text(source, role, encoding))
    path = as_path(data)
    named = fetched(os.fspath(path)) if path and not os.path.lexists(path) else None
    path = named or path
    if path and os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on an overlong name)
        read_folder(path, contents, layout, encoding, triples_required)
    elif chosen := _numbered_split(data, "train", layout, encoding):
        contents.add_triples(chosen)
    elif data is not None or triples_required:
        contents.add_source(data, "train", layout, encoding)
    if not contents.readings and not contents.corpora:
        raise InputError(f"{path or 'The data'} holds neither triples nor entities nor a corpus.")
    dataset = Dataset(
        train=contents.splits.get("train") or Triples.from_rows([]),
        valid=contents.splits.get("valid"),
        test=contents.splits.get("test"),
        entities=merged(contents.text["entities"]),
        relations=merged(contents.text["relations"]),
        readings=tuple(sorted(contents.readings, key=lambda r: r.role in contents.text)),
        unread=tuple(contents.unread),
        corpora=tuple(contents.corpora),
    )
    if named and entities is None:  # its text also covers entities of a larger graph
        used = pa.chunked_array([part.entities for part in dataset.splits.values()])
        dataset = replace(
            dataset, entities=dataset.entities.filter(pc.is_in(dataset.entities["id"], used))
        )
    if triples_required:
        _warn_of_stray_text(dataset)
    return dataset


def read_triples(
    source: Any, *, columns: Columns | None = None, encoding: str | None = None
) -> Triples:
    """One table of triples in its own order, duplicates included."""
    layout = _layout(columns)
    chosen = _numbered_split(source, "triples", layout, encoding)
    chosen = chosen or open_triples(source, "triples", layout, encoding)[0]
    return encoded(chosen.reading.file, chosen.table)


def _layout(columns: Columns | None) -> Layout:
    return Layout(None if columns is None else split_columns(columns))


def _numbered_split(
    source: Any, role: str, layout: Layout, encoding: str | None
) -> Selection | None:
    path = as_path(source)
    return numbered.select_file(path, role, encoding) if path and not layout.names else None


def _warn_of_stray_text(dataset: Dataset) -> None:
    for role in ("entities", "relations"):
        listed, used = getattr(dataset, role)["id"], getattr(dataset.train, role)
        if len(listed) and not pc.any(pc.is_in(listed, used)).as_py():
            names = ", ".join(r.file for r in dataset.readings if r.role == role) or "the text"
            warn(
                f"No id in {names} (such as {listed[0].as_py()!r}) is among the {role} of the "
                f"triples (such as {used[0].as_py()!r}). Name the column that holds them `id`."
            )
