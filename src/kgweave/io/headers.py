"""Which row of a grid names its columns, and where the wanted ones stand."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from kgweave.errors import InputError
from kgweave.io.column_names import (
    ALIASES,
    DESCRIPTIONS,
    ENDS,
    IDS,
    MAYBE_RELATIONS,
    NAMES,
    NUMBERED_END,
    PAIRS,
    PLAIN_IDS,
    RELATIONS,
    first_of,
    key,
)
from kgweave.io.grid import Grid

Positions = tuple[int | None, ...]
Columns = str | Sequence[str | int]

_ROWS_SEARCHED = 30


class Header(NamedTuple):
    row: int
    positions: Positions


def _search(grid: Grid, positions: Callable[[list[str]], Positions | None]) -> Header | None:
    for row, cells in enumerate(grid.top[: 1 if grid.headed else _ROWS_SEARCHED]):
        if found := positions(cells):
            return Header(row, found)
    return None


def triple_header(grid: Grid) -> Header | None:
    """The row that names the head, the relation and the tail."""
    gephi = {cell.lower() for row in grid.top[-5:] for cell in row} & {"directed", "undirected"}
    # In Gephi's edge tables, `Type` says whether an edge is directed.
    relations = [":type", *RELATIONS, *(["label"] if gephi else []), *MAYBE_RELATIONS]

    def positions(cells: list[str]) -> Positions | None:
        keys = [key(cell) for cell in cells]
        relation, ends = first_of(keys, relations), _ends(keys)
        if ends is None or relation is None:
            return None
        found = (ends[0], relation, ends[1])
        # `node1, type, node2` is a header; `Apollo 1, type, Apollo 2` is a fact.
        weak = keys[relation] in MAYBE_RELATIONS and not _named_ends(keys)
        if weak and not grid.headed and not NUMBERED_END.match(keys[ends[0]]):
            return None
        if any(keys.count(keys[at]) > 1 for at in found):
            raise InputError(
                f"{grid.name} has two columns of one name ({', '.join(cells)}). "
                "Give their numbers with --columns HEAD,RELATION,TAIL."
            )
        return found

    header = _search(grid, positions)
    if header and (grid.headed or not _recurs(grid, header)):
        return header
    return _partial_header(grid)


def _ends(keys: list[str]) -> tuple[int, int] | None:
    named = _named_ends(keys)
    # Beside `entity1` and `entity2`, `start` and `end` are dates or offsets.
    if named and keys[named[0]] != "start":
        return named
    pairs = [
        (at, keys.index(other))
        for at, name in enumerate(keys)
        for first, second in ("12", "ab", "一二")
        if (other := re.sub(f"{first}(?=(id|name)?$)", second, name)) != name and other in keys
    ]
    best = [pair for pair in pairs if NUMBERED_END.match(keys[pair[0]])]
    if best or len(pairs) == 1:
        return (best or pairs)[0]
    return named


def _named_ends(keys: list[str]) -> tuple[int, int] | None:
    places = {name: at for at, name in reversed(list(enumerate(keys)))}
    for head, tail in [(":start_id", ":end_id"), *PAIRS, ("xname", "yname")]:
        if head in places and tail in places:
            return places[head], places[tail]
    head_at, tail_at = (first_of(keys, names) for names in zip(*PAIRS, strict=True))
    return None if head_at is None or tail_at is None else (head_at, tail_at)


def _recurs(grid: Grid, header: Header) -> bool:
    """Whether other rows resemble the supposed header, which is then a fact like them."""
    cells, (head, relation, _) = grid.top[header.row], header.positions
    keys = [key(cell) for cell in cells]
    others = [row for row in grid.top if list(map(key, row)) != keys]

    def column(at: int | None) -> list[str]:
        return [row[at] for row in others if at is not None and at < len(row)]

    # Among `e3` and `e4`, `e1` is an id.
    numbered = re.fullmatch(r"(\D*)\d+", cells[head or 0])
    if numbered and any(re.fullmatch(re.escape(numbered[1]) + r"\d+", c) for c in column(head)):
        return True
    named = _named_ends(keys)
    # Under a plain `source, type, target`, a fact with the relation `type` proves nothing.
    return cells[relation or 0] in column(relation) and not (named and len(keys[named[0]]) > 1)


def _partial_header(grid: Grid) -> Header | None:
    """Three columns, named well enough to tell the rest: `Person, Relation, Company`."""
    row = first_wide_row(grid, 3)
    if row is None or (grid.format == "rows" and not grid.headed):
        return None
    cells = grid.top[row]
    filled = [at for at, cell in enumerate(cells) if cell and not cell.startswith("Unnamed: ")]
    keys = [key(cells[at]) for at in filled]
    if len(keys) != 3:
        return None
    relation, ends = first_of(keys, RELATIONS), _named_ends(keys)
    if relation is not None:
        head, tail = (at for at in range(3) if at != relation)
        if keys[head] in ("id", "index", "no", "序号", "编号") or keys[tail] in DESCRIPTIONS:
            return None
        if any(keys[head] == t or keys[tail] == h for h, t in ENDS):
            head, tail = tail, head
        order = (head, relation, tail)
    elif ends in ((0, 2), (2, 0)) and len(keys[0]) > 1:
        order = (ends[0], 1, ends[1])
    else:
        return None
    header = Header(row, tuple(filled[at] for at in order))
    relations = [other[filled[order[1]]] for other in grid.top if len(other) == len(cells)]
    repeats = grid.top.count(cells)  # files that were joined end to end repeat their header
    return header if grid.headed or relations.count(cells[filled[order[1]]]) == repeats else None


def first_wide_row(grid: Grid, width: int) -> int | None:
    """The first row that is too full to be a title."""
    if grid.headed:
        return 0 if len(grid) else None
    rows = enumerate(grid.top[:_ROWS_SEARCHED])
    return next((row for row, cells in rows if sum(map(bool, cells)) >= width), None)


def names_columns(cells: list[str]) -> bool:
    """Whether a row is plainly a header, though it may lack a column that is needed."""
    keys = [key(cell) for cell in cells]
    ends = _named_ends(keys)
    telling = {*RELATIONS, *PLAIN_IDS, "name", "description"}
    return (
        len(telling.intersection(keys)) > 1
        or (len(keys) != 3 and ends is not None)
        or (ends in ((0, 1), (1, 2)) and len(keys[ends[0]]) > 1)
    )


def split_columns(columns: Columns) -> list[str]:
    given = columns.replace("，", ",").split(",") if isinstance(columns, str) else columns
    names = [str(name).strip() for name in given]
    if len(names) != 3 or len(set(names)) != 3 or not all(names):
        raise InputError(
            "--columns takes three different columns, HEAD,RELATION,TAIL, by name or by number "
            f"from 1; got {','.join(names)!r}."
        )
    return names


def numbered(names: list[str]) -> Positions | None:
    """The positions that --columns gives, if it gives numbers."""
    numbers = all(re.fullmatch("[1-9][0-9]{0,5}", name) for name in names)
    return tuple(int(name) - 1 for name in names) if numbers else None


def named_header(grid: Grid, names: list[str]) -> Header | None:
    """The row that holds the names given with --columns."""

    def positions(cells: list[str]) -> Positions | None:
        for form in (str, key):
            given, wanted = [form(cell) for cell in cells], [form(name) for name in names]
            if len(set(wanted)) == 3 and all(given.count(name) == 1 for name in wanted):
                return tuple(given.index(name) for name in wanted)
        return None

    return _search(grid, positions)


def text_header(grid: Grid) -> Header | None:
    """The row that names the id, the name and the description, or some of them."""

    def positions(cells: list[str]) -> Positions:
        keys = [key(cell) for cell in cells]
        ids = [*IDS, *(name for name in keys[:1] if name.endswith("id"))]
        return first_of(keys, ids), first_of(keys, NAMES), first_of(keys, DESCRIPTIONS)

    def complete(cells: list[str]) -> Positions | None:
        found = positions(cells)
        return found if found[0] is not None and found[1:] != (None, None) else None

    row = first_wide_row(grid, min(2, grid.usual_width))
    header = _search(grid, complete)
    # Further down, `entity, name` may well be an entity; `id, name` is still a header.
    if header and (header.row == row or key(grid.top[header.row][0]) in PLAIN_IDS):
        return header
    if row is None:
        return None
    cells = grid.top[row]
    id_, name, description = positions(cells)
    named = name is not None or description is not None
    plain_id = id_ is not None and key(cells[id_]) in PLAIN_IDS
    if not (grid.headed or plain_id or (named and not re.search(r"\d", cells[0]))):
        return None
    if id_ is None:
        id_ = next(at for at, cell in enumerate(cells) if cell)
    no_names = (":label", "type", "类型", *ALIASES)
    if not named and len(cells) == 2 and key(cells[1 - id_]) not in no_names:
        name = 1 - id_
    return Header(row, (id_, name, description))
