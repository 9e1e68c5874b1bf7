"""One row for each group, with its blanks filled from the group's other rows."""

import collections
from collections.abc import Iterator, Sequence
from typing import Any

from smd_jax.conflicts.repeats import same_values
from smd_jax.reports.lines import Lines
from smd_jax.tables import cells, names

_ROWS_AT_ONCE = 16_384


def merged(found: Any) -> Lines:
    """Of `Duplicates`. After the list's own columns come the group's rows, and its other values."""
    table, kept = found._table, found.keep
    groups = dict(zip(found.keepers, found.groups, strict=True))

    def lines() -> Iterator[list[Any]]:
        for start in range(0, len(kept), _ROWS_AT_ONCE):
            some = {row: groups.get(row, [row]) for row in kept[start : start + _ROWS_AT_ONCE]}
            taken = iter(table.take([x for row, group in some.items() for x in (row, *group)]))
            for group in some.values():
                own, *rows = (next(taken) for _ in range(len(group) + 1))
                line, others = _one_row(own, rows, table.names) if group[1:] else (own, None)
                yield [*line, " ".join(map(str, group)), others]

    header = names.beside(["merged_rows", "disagreements"], table.names, str.lower)
    return [*header[2:], *header[:2]], lines()


def _one_row(
    own: list[str], rows: Sequence[list[str]], header: list[str]
) -> tuple[list[str], str | None]:
    """A blank takes the value that most rows have, or else the first."""
    line, disagreements = [], []
    for name, cell, column in zip(header, own, zip(*rows, strict=True), strict=True):
        forms = collections.defaultdict(list)
        every = cell, *column
        for number, other in zip(numbers := same_values([*map(_shown, every)]), every, strict=True):
            forms[number].append(other)
        forms.pop(-1, None)
        values = [forms[x] for x in sorted(forms, key=lambda x: (x != numbers[0], -len(forms[x])))]
        line.append(values[0][0] if values else cell)
        if values[1:]:
            disagreements.append(
                f"{name}: {' | '.join(_shown(same[0]).strip() for same in values)}"
            )
    return line, "; ".join(disagreements) or None


def _shown(cell: str) -> str:
    value = cells.value_of(cell) if isinstance(cell, cells.NotText) else cell
    return "" if value is None else value if isinstance(value, str) else cells.spell(value)
