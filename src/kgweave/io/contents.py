"""Gathers the triples and the text of one or more files."""

from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kgweave.errors import InputError, warn
from kgweave.graph.triples import Triples
from kgweave.graph.vocabulary import TEXT_SCHEMA
from kgweave.io import rdf
from kgweave.io.corpus import Corpus
from kgweave.io.reading import Reading
from kgweave.io.selection import Selection
from kgweave.io.sources import open_source
from kgweave.io.triple_tables import Layout, select_triples


@dataclass
class Contents:
    """What has been read so far. Where two tables give an id the same field, the first wins."""

    splits: dict[str, Triples] = field(default_factory=dict)
    text: dict[str, list[pa.Table]] = field(
        default_factory=lambda: {"entities": [], "relations": []}
    )
    readings: list[Reading] = field(default_factory=list)
    corpora: list[Corpus] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)

    def add_text(self, chosen: Selection) -> None:
        self.text[chosen.reading.role].append(chosen.table)
        self.readings.append(chosen.reading)

    def add_triples(self, chosen: Selection) -> None:
        """Add triples to the split that their reading names, without duplicates."""
        reading, earlier = chosen.reading, self.splits.get(chosen.reading.role)
        table = pa.concat_tables([earlier.to_table(), chosen.table]) if earlier else chosen.table
        triples = encoded(reading.file, table).without_duplicates()
        self.splits[reading.role] = triples
        self.readings.append(replace(reading, duplicates=len(table) - len(triples)))

    def add_source(self, source: Any, role: str, layout: Layout, encoding: str | None) -> Selection:
        chosen, text = open_triples(source, role, layout, encoding)
        self.add_triples(chosen)
        if text is not None:
            is_relation = pc.is_in(text["id"], self.splits[role].relations)
            is_entity = pc.is_in(text["id"], self.splits[role].entities)
            self.text["relations"].append(text.filter(is_relation).select(TEXT_SCHEMA.names))
            self.text["entities"].append(text.filter(pc.or_(is_entity, pc.invert(is_relation))))
        return chosen


def encoded(name: str, table: pa.Table) -> Triples:
    try:
        return Triples.from_table(table)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def open_triples(
    source: Any, role: str, layout: Layout, encoding: str | None
) -> tuple[Selection, pa.Table | None]:
    """The triples of a source in their order, and any text that comes with them."""
    opened = open_source(source, role, encoding, 3, layout.has_header)
    if not isinstance(opened, rdf.Graph):
        return select_triples(opened, role, layout), None
    if not len(opened.triples):
        raise InputError(f"{opened.name} holds no triples, labels and comments aside.")
    if opened.empty_values:
        warn(f"{opened.name}: skipped {opened.empty_values:,} statement(s) with an empty value.")
    reading = Reading(opened.name, role, opened.format, len(opened.triples), opened.encoding)
    return Selection.of(opened.triples, reading, skipped=opened.empty_values), opened.text
