"""Showing results to people and to programs."""

import json
import re
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(text: str, style: str = "") -> Text:
    """Users' text as text: neither Rich's markup nor a terminal's escapes take effect."""
    return Text(_CONTROL.sub(lambda match: repr(match[0])[1:-1], text), style)


def show(text: str = "", style: str = "") -> None:
    Console().print(plain(text, style), soft_wrap=True)


def complain(kind: str, message: str) -> None:
    line = plain(f"{kind}: ", "bold red" if kind == "Error" else "yellow") + plain(message)
    Console(stderr=True).print(line, soft_wrap=True)


def show_table(header: Sequence[str], rows: Iterable[Sequence[Any]], title: str = "") -> None:
    """Numbers are formatted and set to the right; everything else is text."""
    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for column, name in enumerate(header):
        numeric = any(isinstance(row[column], int | float) for row in rows)
        table.add_column(name, justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(plain(_cell(value)) for value in row))
    if title:
        show(title, "bold")
    console = Console()
    if not console.is_terminal:
        console.width = 200
    console.print(table)


def show_json(value: Any) -> None:
    sys.stdout.buffer.write(json.dumps(value, ensure_ascii=False).encode() + b"\n")
    sys.stdout.buffer.flush()


def deliver(
    rows: Any, shown: Mapping[str, str], as_json: bool, out: Path | None, overwrite: bool
) -> None:
    """Save `Results`, or print them, as the command's options ask."""
    if out:
        save_rows(rows, out, overwrite)
    elif as_json:
        for row in rows:
            show_json(vars(row))
    else:
        show_rows(rows, shown)


def save_rows(rows: Any, out: Path, overwrite: bool) -> None:
    rows.save(out, overwrite=overwrite)
    Console(stderr=True).print(plain(f"Wrote {len(rows):,} rows to {out}."), soft_wrap=True)


def show_rows(rows: Sequence[Any], shown: Mapping[str, str]) -> None:
    """`shown` maps the table's headings to the rows' fields. Empty columns are left out."""
    if rows:
        shown = {head: f for head, f in shown.items() if any(getattr(row, f) for row in rows)}
        show_table(list(shown), ([getattr(row, f) for f in shown.values()] for row in rows))
    else:
        show("Nothing was found.")


def command_line(*words: object) -> str:
    """A command that can be pasted into a shell, whatever its words hold."""
    return shlex.join(["kgweave", *map(str, words)])


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, float):
        if 0 < abs(value) < 0.0005:
            return f"{value:.0e}"
        return f"{value:,.1f}" if abs(value) >= 10 else f"{value:.3f}"
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else str(value)
