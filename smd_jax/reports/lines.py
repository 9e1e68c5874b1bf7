"""The tables that `dedupe` and `match` write, and that `to_frame` gives."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from smd_jax.tables import names
from smd_jax.tables.stored_rows import Rows

Lines = tuple[list[str], Iterator[list[Any]]]  # A header, and what `write_table` takes.

_LINES_AT_ONCE = 16_384


def of_groups(found: Any, parts: bool) -> Lines:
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
    return header, _with_cells(lines, {1: found._table})


def of_matches(found: Any, parts: bool) -> Lines:
    """Likewise, of `Matches`."""
    values: dict[str, Any] = {"match_row": found.rows, "score": found.scores}
    values |= ({} if found.ids is None else {"match_group": found.ids}) | _details(found, parts)
    return _of_pairs(found, values)


def of_overlaps(found: Any) -> Lines:
    """Likewise, of `Overlaps`. A text's spans are written as in `[0, 120) [300, 415)`."""
    values = {"match_row": found.rows, "score": found.scores}
    values |= {"share": found.shares, "match_share": found.match_shares}
    for name in "spans", "match_spans":
        by_row = getattr(found, name)
        values[name] = [[" ".join(f"[{a}, {b})" for a, b in x) for x in row] for row in by_row]
    return _of_pairs(found, values)


def _of_pairs(found: Any, values: dict[str, Any]) -> Lines:
    (left, right), unmatched = found._tables, set(found._unmatched)

    def lines() -> Iterator[list[Any]]:
        for row, each in enumerate(zip(*values.values(), strict=True)):
            yield from ([row, rank, *x] for rank, x in enumerate(zip(*each, strict=True), 1))
            if row in unmatched:
                yield [row, None, *[None] * len(values)]

    others = [*left.names, *(f"match_{name}" for name in right.names)]
    return names.beside(["row", "rank", *values], others, str.lower), _with_cells(
        lines(), {0: left, 2: right}
    )


def _details(found: Any, parts: bool) -> dict[str, Any]:
    values = (found.parts if parts else {}) | (
        {"confidence": found.confidences} if parts or found._shown else {}
    )
    return values | ({f"evidence_{name}": x for name, x in found.evidence.items()} if parts else {})


def _with_cells(lines: Iterator[list[Any]], tables: dict[int, Rows]) -> Iterator[list[Any]]:
    """After each line, the cells of the rows that these of its places name."""
    while some := list(itertools.islice(lines, _LINES_AT_ONCE)):
        for place, table in tables.items():
            cells = iter(table.take([line[place] for line in some if line[place] is not None]))
            for line in some:
                line += [None] * len(table.names) if line[place] is None else next(cells)
        yield from some
