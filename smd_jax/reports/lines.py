"""The tables that `dedupe` and `match` write, and that `to_frame` gives."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from smd_jax.tables import names

Lines = tuple[list[str], Iterator[list[Any]]]  # A header, and what `write_table` takes.

_LINES_AT_ONCE = 16_384


class Bare(NamedTuple):
    """Lines without their cells. `tables` has, for places in a line, those whose rows they name."""

    header: list[str]
    lines: Iterator[list[Any]]
    tables: dict[int, Any]

    def filled(self) -> Lines:
        def lines() -> Iterator[list[Any]]:
            while some := list(itertools.islice(self.lines, _LINES_AT_ONCE)):
                for place, table in self.tables.items():
                    rows = table.take([line[place] for line in some if line[place] is not None])
                    with_cells(some, place, len(table.names), rows)
                yield from some

        return self.header, lines()


def of_groups(found: Any, parts: bool) -> Bare:
    """Of `Duplicates`. With `parts`, those of each score and confidence follow them."""
    values, ids = {"score": found.scores} | _details(found, parts), found.ids or []
    grouped = {
        row: [row == keeper, *(x[number][place] for x in values.values())]
        for number, (rows, keeper) in enumerate(zip(found.groups, found.keepers, strict=True))
        for place, row in enumerate(rows)
    }
    rows = (
        np.delete(np.arange(found.rows), list(found._removed)).tolist()
        if found._lasting
        else grouped
    )
    lines = ([ids[row], row, *grouped.get(row, [True, *[None] * len(values)])] for row in rows)
    header = names.beside(["group", "row", "keep", *values], found._table.names, str.lower)
    return Bare(header, lines, {1: found._table})


def of_matches(found: Any, parts: bool) -> Bare:
    """Likewise, of `Matches`."""
    values: dict[str, Any] = {"match_row": found.rows, "score": found.scores}
    values |= ({} if found.ids is None else {"match_group": found.ids}) | _details(found, parts)
    return _of_pairs(found, values)


def of_overlaps(found: Any) -> Bare:
    """Likewise, of `Overlaps`. A text's spans are written as in `[0, 120) [300, 415)`."""
    values = {"match_row": found.rows, "score": found.scores}
    values |= {"share": found.shares, "match_share": found.match_shares}
    for name in "spans", "match_spans":
        by_row = getattr(found, name)
        values[name] = [[" ".join(f"[{a}, {b})" for a, b in x) for x in row] for row in by_row]
    return _of_pairs(found, values)


def _of_pairs(found: Any, values: dict[str, Any]) -> Bare:
    (left, right), unmatched = found._tables, set(found._unmatched)

    def lines() -> Iterator[list[Any]]:
        for row, each in enumerate(zip(*values.values(), strict=True)):
            yield from ([row, rank, *x] for rank, x in enumerate(zip(*each, strict=True), 1))
            if row in unmatched:
                yield [row, None, *[None] * len(values)]

    others = [*left.names, *(f"match_{name}" for name in right.names)]
    header = names.beside(["row", "rank", *values], others, str.lower)
    return Bare(header, lines(), {0: left, 2: right})


def _details(found: Any, parts: bool) -> dict[str, Any]:
    values = (found.parts if parts else {}) | (
        {"confidence": found.confidences} if parts or found._shown else {}
    )
    return values | ({f"evidence_{name}": x for name, x in found.evidence.items()} if parts else {})


def with_cells(lines: list[list[Any]], place: int, width: int, rows: list[list[str]]) -> None:
    """Adds the next of the `rows` to each line that names one at this place."""
    cells = iter(rows)
    for line in lines:
        line += [None] * width if line[place] is None else next(cells)
