"""Files whose pairs name rows of one list or two: by id, by number from 0, or by their text."""

import dataclasses
from typing import NamedTuple

from smd_jax.base import InputError, StrPath
from smd_jax.data.text_lists import TextList
from smd_jax.tables import names
from smd_jax.tables.escaping import unescape
from smd_jax.tables.layout import DETECT
from smd_jax.tables.opening import open_table
from smd_jax.tables.rows import Table
from smd_jax.tables.spelling import clean_label, show

_ROW_COLUMNS = ("row", "matchrow")  # As `match` and a review write them.


class IdPairs(NamedTuple):
    """With no column of labels, every label is 1. `sampled` pairs were chosen by a model."""

    pairs: list[tuple[int, int]]
    labels: list[str | None]
    lines: list[int]
    source: str
    sampled: bool


def read_id_pairs(path: StrPath, left: TextList, right: TextList) -> IdPairs:
    with open_table(path, DETECT) as table:
        rows = [(line, list(map(unescape, x)) if table.escaped else x) for line, x in table.rows]
    columns, label, by_row = _columns(table)
    finders = [_Finder.of(listed, by_row) for listed in (left, right)]

    def find(cells: list[str]) -> list[int | None]:
        return [x.rows.get(cells[i].strip()) for x, i in zip(finders, columns, strict=True)]

    if table.header and None not in find(table.header):  # `0,1` is also how pandas names columns.
        rows.insert(0, (1, table.header))
    elif not table.header and rows[1:] and find(rows[0][1]) == [None, None]:
        del rows[0]  # A header of unusual names.
    found = IdPairs([], [], [line for line, _ in rows], table.source, by_row)
    for line, cells in rows:
        first, second = find(cells)
        if first is None or second is None:
            side = first is not None
            cell, known_by = show(cells[columns[side]]), finders[side].known_by
            raise InputError(f"{table.source}, line {line}: {cell} is not the {known_by}.")
        found.pairs.append((first, second))
        found.labels.append("1" if label is None else clean_label(cells[label]))
    return found


def id_column(listed: TextList) -> int | None:
    """The first that is named as an id, and whose values all differ."""
    named = [i for i, name in enumerate(listed.header or ()) if names.is_id_name(name)]
    named.sort(key=lambda i: not names.name_key(listed.names[i]).endswith("id"))
    return next(
        (i for i in named if len({row[i] for row in listed.rows}) == len(listed.rows)), None
    )


@dataclasses.dataclass(frozen=True)
class _Finder:
    rows: dict[str, int]
    known_by: str

    @classmethod
    def of(cls, listed: TextList, by_row: bool) -> "_Finder":
        column, rows = None if by_row else id_column(listed), dict[str, int]()
        ids = (str(i) if column is None else row[column] for i, row in enumerate(listed.rows))
        for keys in (ids, listed.texts):
            for row, key in enumerate(keys):
                rows.setdefault(key.strip(), row)
        name = "number, from 0," if column is None else show(listed.names[column])
        return cls(rows, f"{name} of any row of {listed.source}")


def _columns(table: Table) -> tuple[list[int], int | None, bool]:
    """The two that name rows, that of the labels, and whether the two hold row numbers."""
    header, width = table.header or [], len(table.sample[0])
    if width < 2:
        raise InputError(f"{table.source} has one column, and pairs of ids need two.")
    keys = list(map(names.name_key, header))
    label = next((keys.index(name) for name in names.CLASS_NAMES if name in keys), None)
    label = None if width == 2 else 2 if width == 3 and not header else label
    if all(name in keys for name in _ROW_COLUMNS):
        return [keys.index(name) for name in _ROW_COLUMNS], label, True
    ids = [i for i, key in enumerate(keys) if key not in ("", "id") and names.is_id_name(header[i])]
    rest = [i for i in range(width) if i != label]
    return ids[:2] if ids[1:] else list(names.text_columns(header) or rest[:2]), label, False
