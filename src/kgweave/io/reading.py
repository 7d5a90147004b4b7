"""The record of how one file was read."""

from dataclasses import dataclass, field

import numpy as np

from kgweave.errors import InputError, warn

EXAMPLES = 3
LINES_SHOWN = 5


@dataclass(frozen=True)
class Reading:
    """How one file or table was read. `rows` counts those taken, duplicates included."""

    file: str
    role: str
    format: str
    rows: int
    encoding: str | None = None
    separator: str | None = None
    header_line: int | None = None
    columns: dict[str, str] = field(default_factory=dict)
    examples: list[tuple[str, ...]] = field(default_factory=list)
    skipped: int = 0
    skipped_lines: list[int] = field(default_factory=list)
    duplicates: int = 0


def report_skipped(
    name: str, lines: np.ndarray | list[int], rows: int, fault: str, advice: str
) -> list[int]:
    """Warn of skipped rows, or refuse the file if they are most of it. Gives the first lines."""
    first = [int(line) for line in lines[:LINES_SHOWN]]
    where = f"line{'s' * (len(lines) > 1)} {', '.join(map(str, first))}"
    where += ", ..." * (len(lines) > len(first))
    if 2 * len(lines) > rows:
        raise InputError(
            f"{name}: {len(lines):,} of {rows:,} rows have {fault} ({where}). {advice}"
        )
    if first:
        warn(f"{name}: skipped {len(lines):,} row{'s' * (len(lines) > 1)} with {fault} ({where}).")
    return first
