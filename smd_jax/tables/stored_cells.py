"""Stores what cells hold beyond their texts, so that they come back as their reader gave them."""

import base64
import datetime
import re
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

from smd_jax.tables import cells
from smd_jax.tables.records import DECODER

_KINDS = {"typed": cells.Typed, "not text": cells.NotText, "as written": cells.AsWritten}
_KIND_NAMES = {kind: name for name, kind in _KINDS.items()}
_DATES = {"datetime": datetime.datetime, "date": datetime.date, "time": datetime.time}
_MICROSECOND = datetime.timedelta(microseconds=1)

Entry = str | list[Any] | None  # What is stored of one cell. None is a plain text.


def identity(cell: str) -> Hashable:
    """What tells apart two cells that are spelt alike: their types, and their values."""
    if isinstance(cell, cells.Typed) and cell.origin:
        is_spelt = cell or cell.value in ("", b"")
        kind = re.sub(
            r" \('.*?'\)", "", str(cell.origin[0].type)
        )  # A map's inner name is not kept.
        return kind, "" if is_spelt else repr(cell.value)
    entry = entry_of(cell)
    return tuple(entry) if isinstance(entry, list) else entry


def entry_of(cell: str) -> Entry:
    if cell is cells.ABSENT:
        return "absent"
    if not isinstance(cell, cells.Typed):
        return "number" if isinstance(cell, cells.Number) else None
    stored: tuple[str, Any]
    if isinstance(value := cell.value, datetime.timedelta):
        stored = "microseconds", value // _MICROSECOND
    elif isinstance(value, datetime.date | datetime.time):
        stored = type(value).__name__, value.isoformat()
    elif isinstance(value, cells.Json):
        stored = "deep json", value
    else:
        stored = "json", cells.to_json(cell)
    return [_KIND_NAMES[type(cell)], *stored, cell.number_format]


def cell_of(entry: Entry, text: str) -> str:
    if entry is None or isinstance(entry, str):
        return {None: text, "number": cells.Number(text), "absent": cells.ABSENT}[entry]
    kind, form, stored, number_format = entry
    if form in _DATES:
        value = _DATES[form].fromisoformat(stored)  # type: ignore[attr-defined]
    elif form == "microseconds":
        value = stored * _MICROSECOND
    else:
        value = cells.Json(stored) if form == "deep json" else DECODER.decode(stored)
    cell = _KINDS[kind].of("" if kind == "not text" else text, value)
    cell.number_format = number_format
    return cell


def from_json(
    names: list[str], rows: list[list[str]], values: Any
) -> Iterator[dict[str, list[str]]]:
    """The columns of each table that was added to an index of format 1 or 2.

    `rows` has the cells' texts. In format 1, `values` has the JSON of some cells, by their row and
    column. In format 2 it has, for each table, each column's entries or its Arrow array.
    """
    if isinstance(values, Mapping):
        entries: dict[str, Any] = {name: [None] * len(rows) for name in names}
        for row, typed in values.items():
            for name, value in typed.items():
                entries[name][int(row)] = ["typed", "json", value, None]
        values = [{"start": 0, "columns": entries}]
    ends = [*(part["start"] for part in values[1:]), len(rows)]
    place = {name: i for i, name in enumerate(names)}
    for part, end in zip(values, ends, strict=True):
        some, columns = rows[part["start"] : end], part["columns"].items()
        yield {name: _column(x, [row[place[name]] for row in some]) for name, x in columns}


def _column(stored: str | list[Entry] | None, texts: list[str]) -> list[str]:
    if isinstance(stored, str):
        from smd_jax.tables.arrow_cells import unpacked, with_origins

        return with_origins(unpacked(base64.b64decode(stored)))
    return list(map(cell_of, stored, texts)) if stored else texts
