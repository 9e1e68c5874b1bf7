"""Files that hold one text a line, whose commas and semicolons are part of the texts."""

import collections
import csv
import itertools
import logging
import re
import statistics
from collections.abc import Iterator
from typing import TextIO

from smd_jax.data import names
from smd_jax.data.layout import Layout
from smd_jax.data.rows import Row, Table, take_sample
from smd_jax.data.sources import MAX_ROW_CHARACTERS, read_lines
from smd_jax.data.spelling import show
from smd_jax.errors import InputError

_log = logging.getLogger(__name__)

TEXT_NAMES = (
    *("text", "texts", "question", "questions", "sentence", "sentences", "query", "queries"),
    *("utterance", "prompt", "message", "content"),
)
_WEAKER_NAMES = ("title", "name", "description", "comment", "body", "subject", "answer", "review")
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab")

_SNIFFED_LINES, _MAX_TITLES = 200, 20
_SHORT_NAME = re.compile(r"\S+(?: \S+)?(?<![.?!。？])")


def find_separator(text: TextIO, source: str, suffix: str, column: str | None) -> str | None:
    """What separates the columns, or None if there is only one."""
    lines = list(itertools.islice(filter(str.strip, read_lines(text, source)), _SNIFFED_LINES))
    if not lines:
        raise InputError(f"{source} is empty.")
    if hint := re.fullmatch(r'"?sep=(.)"?\s*', lines[0], re.IGNORECASE):
        return hint[1]
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    merits = {each: _merit(lines, each, suffix in _TABLE_SUFFIXES, column) for each in "\t;|,"}
    best = max(merits, key=merits.__getitem__)
    return best if merits[best] else None


def _merit(lines: list[str], separator: str, named_as_table: bool, column: str | None) -> int:
    """3 for a known header, 2 for even rows, 1 for what may be a header, and 0 for prose."""
    rows = list(
        csv.reader(lines, delimiter=separator, quotechar=None if separator == "\t" else '"')
    )
    width, count = collections.Counter(map(len, rows)).most_common(1)[0]
    top = next((i for i, row in enumerate(rows[:_MAX_TITLES]) if len(row) > 1), None)
    if top is None or (top and (len(rows[top]) != width or _is_name(rows[0][0], column))):
        return 0
    even = width > 1 and count >= 0.9 * (len(rows) - top)
    # Prose has a space after a comma, and tables seldom do.
    spaced = separator != "\t" and all(cell[:1] == " " for cell in rows[top][1:])
    if is_header(rows[top], column) and (named_as_table or even or not spaced):
        return 3
    short = all(_SHORT_NAME.fullmatch(cell.strip()) for cell in rows[top])
    if even and not spaced and (named_as_table or separator == "\t" or len(rows) > 2):
        return 2 if top == 0 or short else 0
    return int(named_as_table and top == 0 and not spaced and (short or separator == "\t"))


def _is_name(cell: str, column: str | None) -> bool:
    """Whether a cell is the name that was asked for, or a usual one for a column of texts."""
    asked = [names.name_key(column)] if column and not column.isdecimal() else []
    return names.name_key(cell) in (*asked, *TEXT_NAMES, *_WEAKER_NAMES) and cell[-1:] not in "?!."


def first_row(text: TextIO, source: str, separator: str) -> list[str]:
    line = next(filter(str.strip, read_lines(text, source)), "")
    return next(csv.reader([line], delimiter=separator), [])


def is_header(row: list[str], column: str | None) -> bool:
    if len(row) == 2 and not row[0] and len(row[1].split()) == 1:  # How pandas saves a series.
        return True
    # `No` may number the rows, but it more often starts a sentence.
    ids = [names.name_key(cell) not in ("", "no") and names.is_id_name(cell) for cell in row]
    known = [is_id or _is_name(cell, column) for cell, is_id in zip(row, ids, strict=True)]
    if not any(known) and not names.text_columns(row):
        return False
    return all(len(cell.split()) <= 4 and not cell.endswith(("?", "!", ".")) for cell in row)


def read_one_column(
    text: TextIO, source: str, suffix: str, layout: Layout, column: str | None
) -> Table:
    """A table's texts may be in quotes. In a plain file every line, even a blank one, is a row."""
    is_table = suffix in _TABLE_SUFFIXES
    rows = None
    if layout.quoted or (is_table and layout.quoted is None):
        rows = _unquoted(text, source, strict=bool(layout.quoted))
    if rows is None:
        lines = enumerate(read_lines(text, source), 1)
        rows = [(n, [line.rstrip("\n")]) for n, line in lines if line.strip() or not is_table]
    while rows and not is_table and not rows[-1][1][0].strip():
        rows.pop()
    header = layout.header
    if header is None:
        header = _is_name(rows[0][1][0], column) or (is_table and _is_odd_top(rows, source))
    if header and len(rows) == 1:
        raise InputError(f"{source} has a header but no rows. If that is data, pass --noheader.")
    body = rows[1:] if header else rows
    sample = [cells for _, cells in take_sample(iter(body))]
    return Table(source, rows[0][1] if header else None, sample, iter(body), escaped=is_table)


def _unquoted(text: TextIO, source: str, *, strict: bool) -> list[Row] | None:
    """None if the quotes are not those of a CSV file, and so are text."""
    reader = csv.reader(read_lines(text, source), delimiter="\0", strict=True)

    def numbered() -> Iterator[Row]:
        line = 1
        for cells in reader:
            if cells:
                yield line, cells
            line = reader.line_num + 1

    try:
        return list(numbered())
    except csv.Error:
        if not strict:
            return None
        raise InputError(
            f"{source}, line {reader.line_num}: the quotes do not pair up. Leave --quoted out if "
            "they are text."
        ) from None


def _is_odd_top(rows: list[Row], source: str) -> bool:
    """Whether the first row is a word or two above sentences."""
    line, [first] = rows[0]
    words = [len(cells[0].split()) for _, cells in rows[1:_SNIFFED_LINES]]
    if not (words and _SHORT_NAME.fullmatch(first) and statistics.median(words) > 3):
        return False
    _log.warning(
        "%s, line %d: took %s for a header. If not, pass --noheader.", source, line, show(first)
    )
    return True
