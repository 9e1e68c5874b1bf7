"""Files whose pairs name rows of one list or two: by id, by number from 0, or by their text."""

import dataclasses
import functools
import logging
from typing import Any, NamedTuple

from smd_jax.base import InputError
from smd_jax.data import in_memory
from smd_jax.data.text_lists import TextList
from smd_jax.tables import names
from smd_jax.tables.escaping import unescape
from smd_jax.tables.layout import Layout
from smd_jax.tables.opening import open_table
from smd_jax.tables.rows import Row
from smd_jax.tables.spelling import clean_label, show

_log = logging.getLogger(__name__)

_ROW_COLUMNS = ("row", "matchrow")  # As `match` and a review write them.


class IdPairs(NamedTuple):
    """With no column of labels, every label is 1. `sampled` pairs were chosen by a model."""

    pairs: list[tuple[int, int]]
    labels: list[str | None]
    lines: list[int]
    source: str
    sampled: bool


def read_id_pairs(given: Any, left: TextList, right: TextList) -> IdPairs:
    """`given` is a file, or a table in memory."""
    source, header, rows = _read(given, left, right)
    columns, label, by_row = _columns(source, header, rows)
    texts = names.text_columns(header) if by_row else None
    finders = [
        _Finder.of(listed, header[i] if header else "", [cells[i] for _, cells in rows], by_row)
        for listed, i in zip((left, right), columns, strict=True)
    ]
    found = IdPairs([], [], [line for line, _ in rows], source, by_row)
    for line, cells in rows:
        first, second = (
            finder.find(
                cells[columns[side]], texts and cells[texts[side]], f"{source}, line {line}"
            )
            for side, finder in enumerate(finders)
        )
        found.pairs.append((first, second))
        found.labels.append("1" if label is None else clean_label(cells[label]))
    return found


def _read(given: Any, *lists: TextList) -> tuple[str, list[str], list[Row]]:
    """A file's first row is its header unless one of its cells names a row."""
    if in_memory.is_table(given):
        header, columns = in_memory.read_cells(given)
        return (
            "the table of pairs",
            header,
            list(enumerate(map(list, zip(*columns, strict=True)), 1)),
        )
    with open_table(given, Layout(header=False)) as table:
        rows = [(line, list(map(unescape, x)) if table.escaped else x) for line, x in table.rows]
    first = set(filter(None, map(str.strip, rows[0][1])))
    known = (cell.strip() for listed in lists for row in listed.rows for cell in row)
    if table.header or any(map(str.isdecimal, first)) or not first.isdisjoint(known):
        return table.source, table.header or [], rows
    return table.source, rows[0][1], rows[1:]


@dataclasses.dataclass(frozen=True)
class _Finder:
    listed: TextList
    rows: dict[str, int]
    known_by: str

    @classmethod
    def of(cls, listed: TextList, title: str, cells: list[str], by_row: bool) -> "_Finder":
        """`title` is that of the column whose `cells` are to name rows of this list."""
        column, rows = None if by_row else _id_column(listed, title, cells), dict[str, int]()
        ids = (str(i) if column is None else row[column] for i, row in enumerate(listed.rows))
        for keys in (ids, listed.texts):
            for row, key in enumerate(keys):
                rows.setdefault(key.strip(), row)
        name = "number, from 0," if column is None else show(listed.names[column])
        if column is None and not by_row and all(cell.strip().isdecimal() for cell in cells):
            _log.info("%s has no column of ids, so rows are numbered from 0.", listed.source)
        return cls(listed, rows, name)

    def find(self, cell: str, text: str | None, where: str) -> int:
        """If the row's `text` is given, that decides: the list may have been sorted since."""
        row, known_by = self.rows.get(cell.strip()), self.known_by
        if text and (row is None or self.listed.texts[row].split() != text.split()):
            cell, row, known_by = text, self._by_text.get(" ".join(text.split())), "text"
        if row is None:
            source = self.listed.source
            raise InputError(f"{where}: {show(cell)} is not the {known_by} of any row of {source}.")
        return row

    @functools.cached_property
    def _by_text(self) -> dict[str, int]:
        texts = reversed(list(enumerate(self.listed.texts)))
        return {" ".join(text.split()): row for row, text in texts}


def _id_column(listed: TextList, title: str, cells: list[str]) -> int | None:
    """Of the columns whose values all differ: one that has all the `cells`, or is named as an id.

    One that the `title` names comes first, then those named as ids, and then the first column.
    """
    wanted, keys = set(map(str.strip, cells)), list(map(names.name_key, listed.names))
    ids = [i for i, name in enumerate(listed.header or ()) if names.is_id_name(name)]
    ids.sort(key=lambda i: not keys[i].endswith("id"))
    titled = [i for i, key in enumerate(keys) if key and key in names.name_key(title)]
    values = {i: {row[i].strip() for row in listed.rows} for i in (*titled, *ids, 0)}
    usable = [i for i in values if len(values[i]) == len(listed.rows) and [i] != listed.fields]
    covering = [i for i in usable if wanted <= values[i]]
    return next(iter(covering + [i for i in usable if i in ids or i in titled]), None)


def _columns(source: str, header: list[str], rows: list[Row]) -> tuple[list[int], int | None, bool]:
    """The two that name rows, that of the labels, and whether the two hold row numbers."""
    if not rows:
        raise InputError(f"{source} has no pair that names rows of the lists.")
    if (width := len(rows[0][1])) < 2:
        raise InputError(f"{source} has one column, and pairs of ids need two.")
    keys = list(map(names.name_key, header))
    label = next((keys.index(name) for name in names.CLASS_NAMES if name in keys), None)
    label = None if width == 2 else 2 if width == 3 and not header else label
    if all(name in keys for name in _ROW_COLUMNS):
        return [keys.index(name) for name in _ROW_COLUMNS], label, True
    ids = [i for i, key in enumerate(keys) if key not in ("", "id") and names.is_id_name(header[i])]
    rest = [i for i in range(width) if i != label]
    return ids[:2] if ids[1:] else list(names.text_columns(header) or rest[:2]), label, False
