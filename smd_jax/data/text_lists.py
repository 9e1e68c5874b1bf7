"""A file that holds a list of texts, with all its other columns."""

import dataclasses
import functools
import itertools
import logging
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from smd_jax.base import InputError, StrPath, option
from smd_jax.base.terminal import in_order
from smd_jax.conflicts.records import Record
from smd_jax.data import columns, in_memory
from smd_jax.storage.atomic import atomic_file, check_file
from smd_jax.tables import names, opening
from smd_jax.tables.cells import ABSENT, NotText, as_written
from smd_jax.tables.escaping import escape, restore
from smd_jax.tables.layout import DETECT, Chosen, Layout, each_of
from smd_jax.tables.originals import Original
from smd_jax.tables.rows import SAMPLE_ROWS, Table, take_sample
from smd_jax.tables.stored_rows import Rows
from smd_jax.tables.streams import table_suffix
from smd_jax.tables.writing import check_format, write_table

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, repr=False)
class TextList:
    """Every cell of a table, and which of its columns form the texts."""

    header: list[str] | None
    rows: list[list[str]]
    fields: list[int]
    source: str = "the list"
    original: Original | None = None
    typed: Rows | None = None  # Of a table from Python: all of its columns, with their types.

    @property
    def table(self) -> Rows:
        return Rows.of(self.names, self.rows) if self.typed is None else self.typed

    @functools.cached_property
    def texts(self) -> list[str]:
        """Those of several columns are each a `Record`."""
        if len(self.fields) == 1:
            cells = (row[self.fields[0]] for row in self.rows)
            return [cell if isinstance(cell, Record) else str(cell) for cell in cells]
        return [Record(row[i] for i in self.fields) for row in self.rows]

    @property
    def written(self) -> list[str]:
        """The `texts`, but a lone column's have the line ends and spaces of their file."""
        return self.texts if self.fields[1:] else [as_written(x[self.fields[0]]) for x in self.rows]

    @functools.cached_property
    def names(self) -> list[str]:
        """The header, or names for a table that has none."""
        if self.header:
            return self.header
        width = range(len(self.rows[0]) if self.rows else 1)
        return ["text" if [i] == self.fields else f"column{i + 1}" for i in width]

    def only(self, rows: list[int]) -> "TextList":
        typed = self.typed and self.typed.only(rows)
        return dataclasses.replace(self, rows=[self.rows[i] for i in rows], typed=typed)

    def column(self, name: str, flag: str) -> list[str]:
        """The cells of the column that has this name, or this number from 1."""
        position = self.place_of(name, flag)
        return [row[position] for row in self.rows]

    def place_of(self, name: str, flag: str) -> int:
        table = Table(self.source, self.header, self.rows[:1] or [self.names], iter(()))
        return columns.resolve_each(table, name, flag)[0]

    def check_path(self, path: str | None) -> None:
        """Refuses one that `write` has no format for."""
        if not (path and self.original and self.original.is_like(path)):
            check_format(path)
        elif path != "-":
            check_file(path)

    def write(self, path: str | None, rows: Sequence[int]) -> None:
        """Writes or prints these rows. Into a file of the input's kind, it copies them."""
        printing = path in (None, "-")
        if not printing and self.original and self.original.is_like(str(path)):
            self.original.write(str(path), set(range(len(self.rows))).difference(rows))
            return
        chosen = (self.rows[row] for row in rows)
        plain = self.header is None and len(self.rows[0]) == 1
        plain = plain and (printing or str(path).lower().endswith(".txt"))
        if table_suffix(path or "") in opening.JSON_SUFFIXES:
            write_table(path, self.names, chosen)
        elif not plain or any("\n" in text for text in self.texts):
            write_table(path, self.header, chosen)
        elif printing:
            spell = (lambda text: in_order(escape(text))) if sys.stdout.isatty() else str
            sys.stdout.flush()
            sys.stdout.buffer.writelines(
                f"{spell(text)}\n".encode(errors="replace") for [text] in chosen
            )
        else:
            with atomic_file(str(path)) as draft, draft.open("w", -1, "utf-8", "replace") as file:
                file.writelines(f"{text}\n" for [text] in chosen)


def read_file(
    path: StrPath,
    column: Chosen = None,
    layout: Layout = DETECT,
    *,
    argument: str = "column",
    or_else: Chosen = None,
    besides: str | None = None,
    original: bool = False,
    sparse: bool = False,
) -> TextList:
    """A table, or a file with a text on each line.

    `column` is a name or a number from 1, or several, and `argument` is what set it. With no
    `column`, those that are named `or_else` come first, and the one named `besides` is passed over.
    With `original`, the file's own bytes are kept, for `TextList.write`. With `sparse`, a JSON
    object may lack its text, and keys of a record that no object has are left out of its `fields`.
    """
    named = [*each_of(column or or_else), *each_of(besides)]
    with opening.open_table(path, dataclasses.replace(layout, left=named), 1, whole=True) as table:
        several, keys = len(each_of(column)) > 1, set(map(names.name_key, table.header or []))
        if sparse and several and table.kind in opening.JSON_SUFFIXES:
            column = [x for x in each_of(column) if names.name_key(str(x)) in keys] or column
        fields = text_columns(table, column, option(argument), or_else, besides)
        kept = None
        if original:
            kept = Original.of(table, every := list(table.rows))
            table = dataclasses.replace(table, rows=iter(every))
        cells = rows(table, *fields, required=not (several or fields[1:]), sparse=sparse)
        return TextList(table.header, cells, fields, table.source, kept)


def find_columns(
    path: StrPath,
    column: Chosen,
    layout: Layout,
    *,
    argument: str = "column",
    or_else: Chosen = None,
    besides: str | None = None,
) -> tuple[list[str] | None, list[int]]:
    """The `header` and the `fields` that `read_file` would give, from the file's first rows."""
    layout = dataclasses.replace(layout, left=list(each_of(column or or_else)))
    with opening.open_table(path, layout, 1, whole=True) as table:
        return table.header, text_columns(table, column, option(argument), or_else, besides)


def read_in_parts(
    path: StrPath, column: Chosen, layout: Layout, *, argument: str, or_else: Chosen
) -> Iterator[TextList]:
    """As `read_file`, for a file that may be too large for memory."""
    layout = dataclasses.replace(layout, left=list(each_of(column or or_else)))
    with opening.open_table(path, layout, 1, whole=True) as table:
        fields = text_columns(table, column, option(argument), or_else)
        while some := take_sample(table.rows):
            part = dataclasses.replace(table, rows=iter(some))
            cells = rows(part, *fields, required=len(fields) == 1)
            yield TextList(table.header, cells, fields, table.source)


def as_parts(data: Any, column: Any, argument: str, or_else: Any) -> Iterator[TextList]:
    """As `as_list`. An iterator is read a part at a time, and its items may be such parts."""
    if not isinstance(data, Iterator) or in_memory.is_table(data):
        yield as_list(data, column, argument, or_else)
        return
    for first in data:
        if not isinstance(first, TextList):
            first = [first, *itertools.islice(data, SAMPLE_ROWS - 1)]
        yield as_list(first, column, argument, or_else)


def as_list(
    data: Any, column: Any, argument: str = "column", or_else: Any = None, *, whole: bool = False
) -> TextList:
    """What `in_memory.read_texts` takes. With `whole`, `rows` spells its other columns too."""
    if isinstance(data, TextList):
        return data
    if not in_memory.is_table(data := in_memory.collected(data)):
        return TextList(["text"], [[text] for text in in_memory.read_texts(data, None)], [0])
    header, values = in_memory.read_columns(data)
    fields = in_memory.text_columns(header, column, argument, or_else)
    shown = list(range(len(header))) if whole else fields
    cells = [in_memory.spelt(values[i]) for i in shown]
    if len(fields) == 1:  # A record may hold numbers, but a lone column must hold texts.
        in_memory.read_texts(values[fields[0]], None)
    header, rows = list(map(str, header)), list(map(list, zip(*cells, strict=True)))
    typed = Rows.of_columns(header, values)
    return TextList([header[i] for i in shown], rows, list(map(shown.index, fields)), typed=typed)


def rows(table: Table, *texts: int, required: bool = True, sparse: bool = False) -> list[list[str]]:
    """Every row's cells. If `required`, the `texts` must be texts, or with `sparse` be absent."""
    found, ours = [], names.is_own_header(table.header or [])
    guarded = [not ours] * len(table.sample[0])
    for column in texts:
        guarded[column] = False
    for line, cells in table.rows:
        for position in texts if required else ():
            if isinstance(cell := cells[position], NotText) and not (sparse and cell is ABSENT):
                name = columns.describe(table, position)
                raise InputError(f"{table.source}, line {line}: {name} is missing or not a text.")
        found.append(list(map(restore, cells, guarded)) if table.escaped else cells)
    return found


def text_columns(
    table: Table, chosen: Chosen, flag: str, or_else: Chosen = None, besides: str | None = None
) -> list[int]:
    header, every = table.header or [], list(range(len(table.sample[0])))
    keys, choices = list(map(names.name_key, header)), each_of(chosen)
    if not choices and all(names.name_key(str(name)) in keys for name in each_of(or_else)):
        choices = each_of(or_else)
    if len(choices) < 2 <= len(each_of(or_else)) and not chosen:
        _log.warning("%s lacks some of the other list's columns. %s chooses.", table.source, flag)
    found = columns.resolve_each(table, choices, flag)
    if not found:
        free = [i for i in every if not (besides and keys[i : i + 1] == [names.name_key(besides)])]
        found = free if len(free) == 1 else columns.texts_by_content(table, free, 1)
        named = names.text_column(header)
        found = [i for i in free if i == named] or found
    by_name = not choices or not all(str(choice).isdecimal() for choice in choices)
    unclear = by_name and not columns.with_namesakes(table).isdisjoint(found)
    if unclear or (len(found) != 1 and not choices):
        raise InputError(
            f"{table.source}: cannot tell which one column holds the texts to compare. Choose it "
            f"with {flag}, or repeat that for several. {columns.listing(table)}"
        )
    if not choices and len(every) > 1:
        _log.info(
            "%s: the texts are %s (%s chooses).",
            table.source,
            columns.describe(table, found[0]),
            flag,
        )
    return found
