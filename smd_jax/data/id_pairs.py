"""Files whose pairs name rows of one list or two: by id, by number from 0, or by their text."""

import collections
import dataclasses
import functools
import logging
import re
import unicodedata
from typing import Any, NamedTuple

from smd_jax.base import InputError
from smd_jax.data import in_memory
from smd_jax.data.text_lists import TextList
from smd_jax.tables import names
from smd_jax.tables.escaping import unescape
from smd_jax.tables.layout import Layout
from smd_jax.tables.opening import open_table
from smd_jax.tables.rows import Row
from smd_jax.tables.spelling import clean_label, polarity, show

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
    named = [[_key(cells[i]) for _, cells in rows] for i in columns]
    sides = list(zip(columns, named, strict=True))

    def finders(sides: list[tuple[int, list[str]]]) -> list[_Finder]:
        return [
            _Finder.of(listed, header[i] if header else "", keys, by_row)
            for listed, (i, keys) in zip((left, right), sides, strict=True)
        ]

    both = finders(sides)
    if not (by_row or all(finder.complete for finder in both)):
        swapped = finders(sides[::-1])  # The second list's ids may come first.
        if all(finder.complete for finder in swapped):
            columns, both = columns[::-1], swapped
    for finder in both:
        if finder.column is None and not by_row and named[0][0].isdecimal():
            _log.info("%s has no column of ids, so rows are numbered from 0.", finder.listed.source)
    found, lost = IdPairs([], [], [], source, by_row), []
    for line, cells in rows:
        said = "1" if label is None else clean_label(cells[label])
        try:
            first, second = (
                finder.find(
                    cells[columns[side]], texts and cells[texts[side]], f"{source}, line {line}"
                )
                for side, finder in enumerate(both)
            )
        except InputError as error:  # A list may have lost some rows since it was reviewed.
            lost += [error] * (said is not None)
            if not texts or 2 * len(lost) >= len(rows):
                raise (lost or [error])[0] from None
            continue
        found.pairs.append((first, second))
        found.labels.append(said)
        found.lines.append(line)
    if lost and not any(found.labels):
        raise lost[0]
    if lost:
        _log.warning("%s That pair is left out (%d in all).", lost[0], len(lost))
    return found


def _read(given: Any, *lists: TextList) -> tuple[str, list[str], list[Row]]:
    """A file's header is the fullest of its first rows in which no cell names a row."""
    if in_memory.is_table(given):
        header, columns = in_memory.read_cells(given)
        records = map(list, zip(*columns, strict=True))
        return "the table of pairs", header, list(enumerate(records, 1))
    with open_table(given, Layout(header=False)) as table:
        rows = [(line, list(map(unescape, x)) if table.escaped else x) for line, x in table.rows]
    header, known = table.header or [], {_key(x) for y in lists for row in y.rows for x in row}
    while rows and not any(x.isdecimal() or (x and x in known) for x in map(_key, rows[0][1])):
        header = max(header, rows.pop(0)[1], key=lambda cells: sum(map(bool, cells)))
    return table.source, header, rows


def _key(cell: str) -> str:
    """pandas writes 7 as 7.0 in a column that has a blank."""
    return re.sub(r"^(\d+)\.0$", r"\1", " ".join(unicodedata.normalize("NFC", cell).split()))


@dataclasses.dataclass(frozen=True)
class _Finder:
    """`complete` says whether it finds all the keys that it was made for."""

    listed: TextList
    column: int | None
    rows: dict[str, int]
    complete: bool

    @classmethod
    def of(cls, listed: TextList, title: str, wanted: list[str], by_row: bool) -> "_Finder":
        """`title` is that of the column whose keys are `wanted`."""
        column, rows = None if by_row else _id_column(listed, title, wanted), dict[str, int]()
        ids = (str(i) if column is None else row[column] for i, row in enumerate(listed.rows))
        for keys in (ids, listed.texts):
            for row, key in enumerate(map(_key, keys)):
                rows.setdefault(key, row)
        return cls(listed, column, rows, rows.keys() >= set(wanted))

    def find(self, cell: str, text: str | None, where: str) -> int:
        """If the row's `text` is given, that decides: the list may have been sorted since."""
        row, listed = self.rows.get(_key(cell)), self.listed
        name = "number, from 0," if self.column is None else show(listed.names[self.column])
        if text and (row is None or _key(listed.texts[row]) != _key(text)):
            # A record that was made from other columns starts with the same cell, and its row has
            # the rest.
            parts = text.split(", ")
            starts = (_key(", ".join(parts[:count])) for count in range(len(parts), 0, -1))
            near = next(filter(None, map(self._by_text.get, starts)), [])
            whole = {x: _key(", ".join(listed.rows[x])) for x in near}
            rows = [x for x in near if all(_key(y) in whole[x] for y in parts)] or [None]
            cell, name, row = text, "text", row if row in rows else rows[0]
        if row is None:
            raise InputError(
                f"{where}: {show(cell)} is not the {name} of any row of {listed.source}."
            )
        return row

    @functools.cached_property
    def _by_text(self) -> dict[str, list[Any]]:
        found = collections.defaultdict(list)
        for row, (text, cells) in enumerate(zip(self.listed.texts, self.listed.rows, strict=True)):
            for key in {_key(text), _key(cells[self.listed.fields[0]])}:
                found[key].append(row)
        return found


def _id_column(listed: TextList, title: str, wanted: list[str]) -> int | None:
    """Of the columns whose values all differ: one that has most of the keys, or is named as an id.

    One that the `title` names comes first, then those named as ids, and then the first column.
    """
    keys = list(map(names.name_key, listed.names))
    ids = [i for i, name in enumerate(listed.header or ()) if names.is_id_name(name)]
    ids.sort(key=lambda i: not keys[i].endswith("id"))
    titled = [i for i, key in enumerate(keys) if key and key in names.name_key(title)]
    values = {i: {_key(row[i]) for row in listed.rows} for i in (*titled, *ids, 0)}
    usable = [i for i in values if len(values[i]) == len(listed.rows) and [i] != listed.fields]
    fitting = [i for i in usable if 2 * sum(key in values[i] for key in wanted) > len(wanted)]
    return next(iter(fitting + [i for i in usable if i in ids or i in titled]), None)


def _columns(source: str, header: list[str], rows: list[Row]) -> tuple[list[int], int | None, bool]:
    """The two that name rows, that of the labels, and whether the two hold row numbers."""
    if not rows:
        raise InputError(f"{source} has no pair that names rows of the lists.")
    if (width := len(rows[0][1])) < 2:
        raise InputError(f"{source} has one column, and pairs of ids need two.")
    keys = list(map(names.name_key, header))
    label = next((keys.index(name) for name in names.CLASS_NAMES if name in keys), None)
    if label is None and width == 3:
        says = (polarity(cells[2]) for _, cells in rows if clean_label(cells[2]) is not None)
        label = 2 if not header or (all(says) and not names.is_id_name(header[2])) else None
    label = None if width == 2 else label
    if all(name in keys for name in _ROW_COLUMNS):
        return [keys.index(name) for name in _ROW_COLUMNS], label, True
    ids = [i for i, key in enumerate(keys) if key not in ("", "id") and names.is_id_name(header[i])]
    rest = [i for i in range(width) if i != label]
    return ids[:2] if ids[1:] else list(names.text_columns(header) or rest[:2]), label, False
