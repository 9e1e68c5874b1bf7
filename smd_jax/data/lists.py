"""A file that holds a list of texts, with all its other columns."""

import contextlib
import dataclasses
import functools
import itertools
import json
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TextIO

from smd_jax.data import columns, names, one_column, tables
from smd_jax.data.cells import NotText
from smd_jax.data.datasets import load_split
from smd_jax.data.delimited import read_delimited
from smd_jax.data.escaping import escape, unescape
from smd_jax.data.grids import read_grid
from smd_jax.data.layout import DETECT, Layout
from smd_jax.data.named import NAMED
from smd_jax.data.rows import Row, Table
from smd_jax.data.sources import open_text, rewind, table_suffix
from smd_jax.data.writing import write_table
from smd_jax.errors import InputError
from smd_jax.storage.atomic import atomic_file

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, repr=False)
class TextList:
    """Every cell of a table, and which column holds the texts."""

    header: list[str] | None
    rows: list[list[str]]
    column: int

    @property
    def texts(self) -> list[str]:
        return [str(row[self.column]) for row in self.rows]

    @property
    def names(self) -> list[str]:
        """The header, or names for a table that has none."""
        width = range(len(self.rows[0]))
        return self.header or ["text" if i == self.column else f"column{i + 1}" for i in width]

    def write(self, path: str | None, rows: Iterable[int]) -> None:
        """Writes these rows as the input had them. With no path, prints them."""
        chosen = (self.rows[row] for row in rows)
        printing = path in (None, "-")
        plain = self.header is None and len(self.rows[0]) == 1
        plain = plain and (printing or str(path).lower().endswith(".txt"))
        if table_suffix(path or "") in tables.JSON_SUFFIXES:
            write_table(path, self.names, chosen)
        elif not plain or any("\n" in text for text in self.texts):
            write_table(path, self.header, chosen)
        elif printing:
            spell = escape if sys.stdout.isatty() else str
            sys.stdout.flush()
            sys.stdout.buffer.writelines(
                f"{spell(text)}\n".encode(errors="replace") for [text] in chosen
            )
        else:
            with atomic_file(str(path)) as draft, draft.open("w", -1, "utf-8", "replace") as file:
                file.writelines(f"{text}\n" for [text] in chosen)


def read_list(
    path: str | os.PathLike[str],
    column: str | None = None,
    layout: Layout = DETECT,
    *,
    flag: str = "--column",
    or_else: str | None = None,
) -> TextList:
    """A table, a file with a text on each line, or the texts of a named set's test pairs.

    `column` is a name or a number from 1, and `flag` is what set it. With no `column`, one that is
    named `or_else` comes first.
    """
    if (isinstance(path, str) and path in NAMED) or os.path.isdir(path):
        return _of_test_pairs(path, layout)
    if table_suffix(path) in tables.JSON_SUFFIXES and (texts := _json_strings(path, layout)):
        return TextList(None, [[text] for text in texts], 0)
    with _open(path, layout, column or or_else) as table:
        position = _text_column(table, column, flag, or_else)
        rows = []
        for line, cells in table.rows:
            if isinstance(cells[position], NotText):
                name = columns.describe(table, position)
                raise InputError(f"{table.source}, line {line}: {name} is missing or not a text.")
            rows.append(list(map(unescape, cells)) if table.escaped else cells)
        return TextList(table.header, rows, position)


def _of_test_pairs(path: str | os.PathLike[str], layout: Layout) -> TextList:
    pairs = load_split(path, "test", layout)
    _log.info("%s: the list is both texts of each of its test pairs.", os.fspath(path))
    rows = [[str(i), text] for i, pair in enumerate(pairs.texts) for text in pair]
    return TextList(["pair", "text"], rows, 1)


def _json_strings(path: str | os.PathLike[str], layout: Layout) -> list[str] | None:
    """A JSON list of texts, or a text on each line. Any other JSON is a table."""
    if not os.path.isfile(path):
        return None
    with open_text(path, layout.encoding) as text:
        rewind(text)
        start = "".join(text.read(1024).split())
        rewind(text)
        try:
            if start.startswith('"'):
                values = [json.loads(line) for line in text if line.strip()]
            else:
                values = json.load(text) if start.startswith('["') else []
        except (ValueError, RecursionError):
            return None
    texts = ["" if value is None else value for value in values]
    return texts if all(isinstance(text, str) for text in texts) else None


def _open(
    path: str | os.PathLike[str], layout: Layout, column: str | None
) -> contextlib.AbstractContextManager[Table]:
    suffix = table_suffix(path)

    def separated(text: TextIO, source: str, layout: Layout) -> Table:
        separator = layout.separator or one_column.find_separator(text, source, suffix, column)
        if not separator:
            return one_column.read_one_column(text, source, suffix, layout, column)
        layout = dataclasses.replace(layout, separator=separator)
        first = one_column.first_row(text, source, separator)
        return _headed(lambda layout: read_delimited(text, source, layout), first, layout, column)

    def sheet(rows: Iterator[Row], source: str, layout: Layout) -> Table:
        top = list(itertools.islice(rows, 1))
        read = functools.partial(read_grid, itertools.chain(top, rows), source)
        return _headed(read, top[0][1] if top else [], layout, column)

    return tables.open_table(path, layout, separated=separated, sheet=sheet)


def _headed(
    read: Callable[[Layout], Table], first: list[str], layout: Layout, column: str | None
) -> Table:
    """Reads a table, with its first row as the header if that names a list's columns."""
    if layout.header is False or not one_column.is_header(first, column):
        return read(layout)
    if len(first) == 1 or sum(map(bool, first)) > 1:
        return read(dataclasses.replace(layout, header=True))
    # One name beside pandas' unnamed index would pass for a title.
    table = read(dataclasses.replace(layout, header=False))
    if len(table.sample) == 1:
        raise InputError(f"{table.source} has a header but no rows.")
    return dataclasses.replace(table, header=next(table.rows)[1], sample=table.sample[1:])


def _text_column(table: Table, choice: str | None, flag: str, or_else: str | None) -> int:
    header, every = table.header or [], list(range(len(table.sample[0])))
    if choice is None and or_else and names.name_key(or_else) in map(names.name_key, header):
        choice = or_else
    found = [] if (given := columns.resolve(table, choice, flag)) is None else [given]
    if not found:
        found = every if len(every) == 1 else columns.texts_by_content(table, every, 1)
        found = [i for i in every if header and i == usual_column(header)] or found
    if len(found) != 1 or (columns.has_namesake(table, found[0]) and not str(choice).isdecimal()):
        raise InputError(
            f"{table.source}: cannot tell which one column holds the texts to compare. Choose it "
            f"with {flag}. {columns.listing(table)}"
        )
    if choice is None and len(every) > 1:
        chosen = columns.describe(table, found[0])
        _log.info("%s: the texts are %s (%s chooses).", table.source, chosen, flag)
    return found[0]


def usual_column(header: list[str]) -> int | None:
    """The one column with a usual name for texts, such as `question` beside `answer`."""
    usual = [i for i, name in enumerate(header) if names.name_key(name) in one_column.TEXT_NAMES]
    return usual[0] if len(usual) == 1 else None
