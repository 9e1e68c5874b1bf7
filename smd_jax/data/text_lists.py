"""A file that holds a list of texts, with all its other columns."""

import dataclasses
import logging
import os
import sys
from collections.abc import Iterable

from smd_jax.base import InputError, StrPath, option
from smd_jax.data import columns
from smd_jax.data.datasets import load_split
from smd_jax.data.named import NAMED
from smd_jax.storage.atomic import atomic_file
from smd_jax.tables import names, opening
from smd_jax.tables.cells import NotText
from smd_jax.tables.escaping import escape, unescape
from smd_jax.tables.layout import DETECT, Layout
from smd_jax.tables.rows import Table
from smd_jax.tables.streams import table_suffix
from smd_jax.tables.writing import write_table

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
        if table_suffix(path or "") in opening.JSON_SUFFIXES:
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
    path: StrPath,
    column: str | None = None,
    layout: Layout = DETECT,
    *,
    argument: str = "column",
    or_else: str | None = None,
) -> TextList:
    """A table, a file with a text on each line, or the texts of a named set's test pairs.

    `column` is a name or a number from 1, and `argument` is what set it. With no `column`, one that
    is named `or_else` comes first.
    """
    if (isinstance(path, str) and path in NAMED) or os.path.isdir(path):
        return _of_test_pairs(path, layout)
    with opening.open_table(path, dataclasses.replace(layout, left=column or or_else), 1) as table:
        position = text_column(table, column, option(argument), or_else)
        return TextList(table.header, rows(table, position), position)


def rows(table: Table, *texts: int) -> list[list[str]]:
    """Every row's cells. Those in the columns `texts` must be texts."""
    found = []
    for line, cells in table.rows:
        for position in texts:
            if isinstance(cells[position], NotText):
                name = columns.describe(table, position)
                raise InputError(f"{table.source}, line {line}: {name} is missing or not a text.")
        found.append(list(map(unescape, cells)) if table.escaped else cells)
    return found


def _of_test_pairs(path: StrPath, layout: Layout) -> TextList:
    pairs = load_split(path, "test", layout)
    _log.info("%s: the list is both texts of each of its test pairs.", os.fspath(path))
    rows = [[str(i), text] for i, pair in enumerate(pairs.texts) for text in pair]
    return TextList(["pair", "text"], rows, 1)


def text_column(table: Table, choice: str | None, flag: str, or_else: str | None) -> int:
    header, every = table.header or [], list(range(len(table.sample[0])))
    if choice is None and or_else and names.name_key(or_else) in map(names.name_key, header):
        choice = or_else
    found = [] if (given := columns.resolve(table, choice, flag)) is None else [given]
    if not found:
        found = every if len(every) == 1 else columns.texts_by_content(table, every, 1)
        found = [i for i in every if header and i == names.text_column(header)] or found
    if len(found) != 1 or (columns.has_namesake(table, found[0]) and not str(choice).isdecimal()):
        raise InputError(
            f"{table.source}: cannot tell which one column holds the texts to compare. Choose it "
            f"with {flag}. {columns.listing(table)}"
        )
    if choice is None and len(every) > 1:
        chosen = columns.describe(table, found[0])
        _log.info("%s: the texts are %s (%s chooses).", table.source, chosen, flag)
    return found[0]
