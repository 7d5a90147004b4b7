"""Which file of a folder holds what, in kgweave's layout and in those of other toolkits."""

from collections import defaultdict
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from kgweave.errors import InputError
from kgweave.io import neo4j, numbered
from kgweave.io.contents import Contents
from kgweave.io.corpus import Corpus, is_corpus_file
from kgweave.io.files import name_parts
from kgweave.io.selection import Selection
from kgweave.io.sources import ENDINGS
from kgweave.io.text_tables import read_text
from kgweave.io.triple_tables import Layout

# The names that each role goes by, in order of preference.
_SPLITS = {
    "train": ("train", "training", "triples", "edges", "relationships", "graph", "facts"),
    "valid": ("valid", "dev", "validation", "val"),
    "test": ("test", "testing"),
}
_TEXT = {"entities": ("entities", "nodes"), "relations": ("relations",)}
# Marked sentences come first, so their mentions are kept where both have a sentence.
_CORPORA = ("sentences", "corpus")
# KG-BERT's files, then LibKGE's.
_FURTHER_TEXT = {
    "entities": ("entity2textlong", "entity2text", "entity_strings"),
    "relations": ("relation2text", "relation_strings"),
}


class Folder:
    """The files of a folder by their stems, and which of them have been taken."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.entries = sorted(e for e in path.iterdir() if not e.name.startswith((".", "~$")))
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from error
        self.tables: dict[str, list[Path]] = defaultdict(list)
        for entry in self.entries:
            stem, ending = name_parts(entry)
            if not entry.is_dir() and (ending in ENDINGS or entry.name.endswith("_strings.del")):
                self.tables[stem.lower()].append(entry)

    def find(self, *stems: str) -> Path | None:
        found = next((self.tables[stem] for stem in stems if stem in self.tables), [])
        if len(found) > 1:
            names = " and ".join(path.name for path in found)
            raise InputError(f"{self.path} has both {names}. Move one of them away.")
        return found[0] if found else None

    def corpora(self) -> list[Path]:
        return [
            entry
            for stem in _CORPORA
            for entry in self.entries
            if name_parts(entry)[0].lower() == stem and is_corpus_file(entry)
        ]


def read_folder(
    path: Path, contents: Contents, layout: Layout, encoding: str | None, triples_required: bool
) -> None:
    folder = Folder(path)
    # Text that was given apart from the folder takes the place of the folder's own.
    text_roles = [role for role in _TEXT if not contents.text[role]]
    taken: list[Path] = []
    if "train" not in folder.tables and not layout.names:
        tables = [table for found in folder.tables.values() for table in found]
        taken = numbered.read_folder(path, contents, encoding)
        taken = taken or neo4j.read_files(tables, contents, encoding)
    if not taken:
        _read_splits(folder, contents, layout, encoding)
    if "train" not in contents.splits and (triples_required or contents.splits):
        names = ", ".join(entry.name for entry in folder.entries[:8]) or "nothing"
        raise InputError(
            f"{path} has no file of triples named train (such as train.tsv); it holds {names}. "
            "Rename the file, or give its path instead of the folder's."
        )
    for role in text_roles:
        files = [folder.find(*_TEXT[role]), *map(folder.find, _FURTHER_TEXT[role])]
        for file in files:
            if file and file not in taken:
                contents.add_text(_text_file(file, role, folder, encoding))
    if not contents.corpora:
        contents.corpora = [Corpus(entry, encoding, named=False) for entry in folder.corpora()]
        taken += folder.corpora()
    read = {*taken, *(Path(reading.file) for reading in contents.readings)}
    contents.unread = [entry.name for entry in folder.entries if entry not in read]


def _read_splits(folder: Folder, contents: Contents, layout: Layout, encoding: str | None) -> None:
    for role, stems in _SPLITS.items():
        if file := folder.find(*stems):
            chosen = contents.add_source(file, role, layout, encoding)
            if role == "train" and chosen.positions and chosen.reading.header_line is None:
                # The small splits may not show their order by their values, as train does.
                order = sorted(at or 0 for at in chosen.positions)
                fallback = tuple(order.index(at or 0) for at in chosen.positions)
                layout = layout._replace(fallback=fallback)


def _text_file(file: Path, role: str, folder: Folder, encoding: str | None) -> Selection:
    chosen = read_text(file, role, encoding)
    stem, table, columns = name_parts(file)[0].lower(), chosen.table, chosen.reading.columns
    if "description" in columns or "name" not in columns:
        return chosen
    if stem == "entity2textlong":
        table = table.select(["id", "description", "name"]).rename_columns(table.column_names)
        columns = {"id": columns["id"], "description": columns["name"]}
    elif stem == "entity2text" and pc.mean(pc.match_substring(table["name"], ", ")).as_py() > 0.9:
        # KG-BERT writes "name, gloss".
        parts = pc.extract_regex(table["name"], "(?s)^(?P<name>.*?)(?:, +(?P<gloss>.*))?$")
        table = pa.table([table["id"], *parts.flatten()], schema=table.schema)
        columns = columns | {"description": f"{columns['name']}, after its first comma"}
    return Selection.of(table, chosen.reading, columns=columns)
