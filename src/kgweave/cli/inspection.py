"""Shows an inspection to people."""

from kgweave.cli.output import show
from kgweave.io import Reading
from kgweave.tasks.inspect import Counts, Inspection, Twin

_SEPARATORS = {"\t": "tabs", ",": "commas", ";": "semicolons", " ": "spaces"}
_MOST_LISTED = 10
_CELL_CHARACTERS = 60


def show_inspection(inspection: Inspection) -> None:
    for reading in inspection.files:
        _file(reading)
        show()
    _counts(inspection)
    show()
    _findings(inspection)


def _line(text: str, style: str = "") -> None:
    show(text.replace("\n", "\\n"), style)


def _file(reading: Reading) -> None:
    _line(f"{reading.file} ({reading.role})", "bold")
    facts = [reading.format, reading.encoding]
    if reading.separator:
        facts.append(f"separated by {_SEPARATORS.get(reading.separator, repr(reading.separator))}")
        facts.append(None if reading.header_line else "no header")
    if reading.header_line:
        facts.append(f"header in line {reading.header_line}")
    _line(f"  {', '.join(filter(None, facts))}")
    if reading.columns:
        _line("  " + ", ".join(f"{field} = {name}" for field, name in reading.columns.items()))
    if reading.role == "corpus":
        _line(f"  sentences: {reading.rows:,} read")
    else:
        _line(f"  rows: {reading.rows:,} read, {reading.duplicates:,} of them duplicates")
    if reading.skipped:
        lines = ", ".join(map(str, reading.skipped_lines))
        _line(
            f"  skipped: {reading.skipped:,}" + (f", first in line {lines}" * bool(lines)), "yellow"
        )
    for example in reading.examples:
        _line("    " + " | ".join(_short(cell) for cell in example if cell), "dim")


def _short(cell: str) -> str:
    return cell if len(cell) <= _CELL_CHARACTERS else cell[: _CELL_CHARACTERS - 3] + "..."


def _counts(inspection: Inspection) -> None:
    _line(f"{'':5} {'triples':>12} {'entities':>12} {'relations':>10}", "bold")
    splits = inspection.splits if len(inspection.splits) > 1 else {}
    whole = Counts(inspection.triples, inspection.entities, inspection.relations)
    for name, counts in [*splits.items(), ("all", whole)]:
        _line(f"{name:5} {counts.triples:12,} {counts.entities:12,} {counts.relations:10,}")
    named, described = inspection.named_entities, inspection.described_entities
    _line(f"Entities with a name: {named:,}; with a description: {described:,}")
    if corpus := inspection.corpus:
        linked = f"{corpus.linked:,} mention two entities, {corpus.kept:,} distinct ones kept"
        _line(f"Sentences: {corpus.sentences:,} read, {linked}")
        covered = (
            f"{corpus.pairs:,} pairs of entities and {corpus.train_triples:,} training triples"
        )
        _line(f"They cover {covered}")
    if inspection.unread:
        more = ", ..." * (len(inspection.unread) > _MOST_LISTED)
        _line(f"Files left alone: {', '.join(inspection.unread[:_MOST_LISTED])}{more}")


def _findings(inspection: Inspection) -> None:
    if not inspection.findings and not inspection.twins:
        _line("Nothing was found that would mislead an evaluation.")
        return
    _line("What could mislead an evaluation", "bold")
    for finding in inspection.findings:
        _line(f"  {finding.message}: {finding.count:,}", "yellow")
        for example in finding.examples:
            _line(f"    {example[:200]}", "dim")
    if inspection.twins:
        _line(
            f"  relations that duplicate or invert each other: {len(inspection.twins):,}", "yellow"
        )
    for twin in inspection.twins[:_MOST_LISTED]:
        _line(f"    {_twin(twin)} ({twin.overlap:.0%} of its triples)", "dim")
    if len(inspection.twins) > _MOST_LISTED:
        _line("    ... (--json lists them all)", "dim")


def _twin(twin: Twin) -> str:
    if twin.first == twin.second:
        return f"{twin.first} is symmetric"
    return f"{twin.first} {'inverts' if twin.inverted else 'duplicates'} {twin.second}"
