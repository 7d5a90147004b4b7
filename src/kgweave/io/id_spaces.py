"""Neo4j's id spaces: 1 under `:ID(Person)` and 1 under `:ID(Film)` are different nodes."""

import re
from collections import defaultdict

import pyarrow as pa
import pyarrow.compute as pc

from kgweave.errors import warn
from kgweave.io.selection import Selection

Part = tuple[Selection, dict[str, str]]  # a table, and the space of each field that holds ids


def id_space(column_name: str) -> str:
    found = re.search(r"\((.*?)\)", column_name)
    return found[1] if found else ""


def kept_apart(parts: list[Part]) -> list[Selection]:
    """The tables as they are or, if two spaces share an id, with ids such as `Person:1`."""
    if not _spaces_clash(parts):
        return [chosen for chosen, _ in parts]
    warn(f"{parts[0][0].reading.file}: id spaces share ids, so each id now begins with its space.")
    return [_qualified(chosen, spaces) for chosen, spaces in parts]


def _spaces_clash(parts: list[Part]) -> bool:
    chunks: dict[str, list[pa.Array]] = defaultdict(list)
    for chosen, spaces in parts:
        for field, space in spaces.items():
            chunks[space] += chosen.table[field].chunks
    ids = pa.chunked_array([pc.unique(pa.chunked_array(found)) for found in chunks.values()])
    return pc.count_distinct(ids).as_py() < len(ids)


def _qualified(chosen: Selection, spaces: dict[str, str]) -> Selection:
    table = chosen.table
    for field, space in spaces.items():
        if space:
            ids = pc.binary_join_element_wise(space, table[field], ":")
            table = table.set_column(table.column_names.index(field), field, ids)
    return Selection.of(table, chosen.reading)
