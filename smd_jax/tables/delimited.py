"""CSV, TSV and their kin: finds the separator and the quoting."""

import collections
import contextlib
import csv
import dataclasses
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any

from smd_jax.base import InputError, option
from smd_jax.tables import grids, headers, names
from smd_jax.tables.cells import AsWritten
from smd_jax.tables.layout import Layout, each_of
from smd_jax.tables.rows import (
    SAMPLE_CHARACTERS,
    NoRows,
    Row,
    Table,
    Tally,
    characters,
    take_sample,
)
from smd_jax.tables.streams import MAX_ROW_CHARACTERS, Source, table_suffix

_SEPARATORS = "\t;|,"  # Ties go to the one that is least likely to be part of a text.
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_LINE_END = re.compile(r"\r\n?")


class _QuotingError(InputError):
    pass


@dataclasses.dataclass(frozen=True)
class _Dialect:
    separator: str
    quoted: bool

    @property
    def options(self) -> dict[str, Any]:
        quoting = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        return {"delimiter": self.separator, "quoting": quoting}


def read_delimited(source: Source, layout: Layout, texts: int) -> Table:
    # The module's limit is global and only 128 kB. It is raised here and never lowered.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    separator = _find_separator(source, layout, texts)
    if separator is None:
        return _one_column(source, layout)
    if separator == "\t" and layout.quoted is None:
        rows = _parse_tabs(source, layout, texts)
    else:
        rows = _read(source, _Dialect(separator, layout.quoted is not False))
    table = grids.read_grid(rows, source.name, layout, texts, tabs=separator == "\t")
    return dataclasses.replace(table, escaped=True, kind=".tsv" if separator == "\t" else ".csv")


def _one_column(source: Source, layout: Layout) -> Table:
    """A table's texts may be in quotes. In a plain file every line, even a blank one, is a row."""
    is_table = table_suffix(source.name) in _TABLE_SUFFIXES
    rows: Iterator[Row] = ((i, [line.rstrip("\n")]) for i, line in enumerate(source.lines(), 1))
    rows = (row for row in rows if not is_table or row[1][0].strip())
    if layout.quoted or (is_table and layout.quoted is None):
        # Unless told otherwise, quotes that are not those of a CSV file are text.
        with contextlib.suppress(*[] if layout.quoted else [_QuotingError]):
            collections.deque(
                _parse(source.lines(), source.name, dialect := _Dialect("\0", True)), 0
            )
            rows = _read(source, dialect)
    rows = _without_last_blanks(rows)
    if not (start := list(itertools.islice(rows, 200))):
        raise NoRows(f"{source.name} is empty.")
    top = headers.find_top_of_column([cells for _, cells in start], layout, guess=is_table)
    header, body = grids.split_top(start + take_sample(rows), top, source.name)
    sample = [cells for _, cells in take_sample(iter(body))]
    kind = ".csv" if is_table else ".txt"
    return Table(source.name, header, sample, itertools.chain(body, rows), is_table, kind)


def _without_last_blanks(rows: Iterator[Row]) -> Iterator[Row]:
    held = []
    for row in rows:
        held.append(row)
        if row[1][0].strip():
            yield from held
            held.clear()


def _parse_tabs(source: Source, layout: Layout, texts: int) -> Iterator[Row]:
    """Looks ahead to settle the quoting only at the first field that starts with a quote."""
    lines, held, count = source.lines(own_ends=source.whole), [], 0

    def until_a_quote() -> Iterator[str]:
        nonlocal count
        for line in lines:
            if '"' in line and (line[0] == '"' or '\t"' in line):
                held.append(line)
                return
            count += 1
            yield line

    yield from _parse(until_a_quote(), source.name, _Dialect("\t", False))
    if held:
        dialect = _Dialect("\t", _is_quoted(source, layout, texts))
        parse = _parse_exactly if source.whole else _parse
        yield from parse(itertools.chain(held, lines), source.name, dialect, first=count + 1)


def _read(source: Source, dialect: _Dialect) -> Iterator[Row]:
    parse = _parse_exactly if source.whole else _parse
    return parse(source.lines(own_ends=source.whole), source.name, dialect)


def _parse_exactly(
    lines: Iterable[str], source: str, dialect: _Dialect, first: int = 1
) -> Iterator[Row]:
    """As `_parse`, but cells remember their leading spaces and their own line ends.

    Spaces do not count if the first row has one after each separator.
    """
    taken: list[str] = []

    def noted() -> Iterator[str]:
        for text in lines:
            taken.append(text)
            yield text

    spaced = None
    for line, cells in _parse(noted(), source, dialect, first):
        record, joined, written = "".join(taken[line - first :]), "".join(cells), cells
        first += len(taken)
        taken.clear()
        skipped = record.count(" ") - joined.count(" ")
        if spaced is None and len(cells) > 1:
            spaced = min(record.count(f"{dialect.separator} "), skipped) >= len(cells) - 1
        if skipped and not spaced:
            again = next(csv.reader(io.StringIO(record, newline=""), **dialect.options))
            if [cell.lstrip(" ") for cell in again] == [cell.lstrip(" ") for cell in cells]:
                written = again
        if written is not cells or "\r" in joined:
            plain = (_LINE_END.sub("\n", cell) for cell in cells)
            both = zip(plain, written, strict=True)
            cells = [cell if cell == own else AsWritten.of(cell, own) for cell, own in both]
        yield line, cells


def _parse(lines: Iterable[str], source: str, dialect: _Dialect, first: int = 1) -> Iterator[Row]:
    """The rows that are not blank."""
    skips = dialect.separator not in "\t\0"
    reader = csv.reader(lines, skipinitialspace=skips, strict=True, **dialect.options)
    line = first
    try:
        for cells in reader:
            hint = line == 1 and _EXCEL_HINT.fullmatch(dialect.separator.join(cells))
            if cells and (cells[0].strip() or "".join(cells).strip()) and not hint:
                yield line, cells
            line = reader.line_num + first
    except csv.Error as error:
        fault = "has text after its closing quote" if "expected after" in str(error) else ""
        if "field limit" in str(error):
            fault = f"is never closed, or is over the limit of {MAX_ROW_CHARACTERS:,} characters"
        raise _QuotingError(
            f"{source}, line {line}: a field that starts with a quote {fault or 'is never closed'}"
            '. Double the quotes inside quoted fields (""), or pass '
            f"{option('Layout.quoted', False)} if all are text."
        ) from None


def _find_separator(source: Source, layout: Layout, texts: int) -> str | None:
    """None if one column of texts is wanted, and the file has no other."""
    hint = _EXCEL_HINT.fullmatch(next(source.lines(), ""))
    if separator := layout.separator or (hint and hint[1].strip('"')):
        return separator
    merits = {each: _merit(source, each, layout, texts) for each in _SEPARATORS}
    best = max(merits, key=merits.__getitem__)
    return best if texts > 1 or merits[best][1] else None


def _merit(source: Source, separator: str, layout: Layout, texts: int) -> tuple[bool, float]:
    """Whether this separator gives a known header, and the share of rows that it splits alike."""
    best = (False, 0.0)
    for quoted in (True, False):
        rows, broken = _first_rows(source, _Dialect(separator, quoted))
        if not rows and not broken:  # There is nothing but this separator.
            return True, 1.0
        # A tab is hardly ever text, so it counts even where the rows are uneven.
        widths = [2 if separator == "\t" else len(row) for row in rows if len(row) > 1]
        share = widths.count(grids.commonest(widths)) / (len(rows) + broken) if widths else 0.0
        named = headers.find_named_header(rows, layout, texts) is not None
        telling = len(rows) > 2 or not broken
        if texts > 1 or (telling and not _is_prose(source, rows, separator, named, layout)):
            best = max(best, (named, share))
        if not broken:
            break
    return best


def _is_prose(
    source: Source, rows: list[list[str]], separator: str, named: bool, layout: Layout
) -> bool:
    """Whether the marks that split these rows are more likely part of a text on each line."""
    widths, tab = list(map(len, rows)), separator == "\t"
    usual = grids.commonest(widths)
    top = next((i for i, width in enumerate(widths[: headers.MAX_TITLES]) if width > 1), None)
    if top is None or (top and (widths[top] != usual or names.is_text_name(rows[0][0]))):
        return True
    even = usual > 1 and widths.count(usual) >= 0.9 * (len(rows) - top)
    is_table = table_suffix(source.name) in _TABLE_SUFFIXES
    # Prose has a space after a comma, and tables seldom do.
    line = next(itertools.islice(filter(str.strip, source.lines()), top, None))
    spaced = not tab and line.count(separator) == line.count(f"{separator} ")
    if named or spaced:
        alike = len({cell[:1].isupper() for cell in rows[top]}) == 1  # Unlike `Question, please`.
        return not (named and (is_table or (even and alike) or not spaced))
    short = all(map(headers.is_short, rows[top]))
    asked = layout.header or any(str(column).isdecimal() for column in each_of(layout.left))
    tabular = is_table or (tab and table_suffix(source.name) != ".log")
    if not (tabular or asked or _shows_columns(source, rows[top:], separator)):
        return True
    if even and (is_table or tab or len(rows) > 2):
        return not (top == 0 or short)
    return not (is_table and top == 0 and (short or tab))


def _shows_columns(source: Source, rows: list[list[str]], separator: str) -> bool:
    """For a file whose name does not say that it is a table.

    To split a line in error would hide the part in which it differs from another. So a text file
    needs a header above sentences, and a pipe must not be split within numbers or times.
    """
    if headers.names_sentences(rows):
        return True
    within_number = re.compile(rf"\d{re.escape(separator)}\d")
    split = sum(bool(within_number.search(separator.join(row))) for row in rows)
    return not table_suffix(source.name) and 2 * split < len(rows)


def _first_rows(source: Source, dialect: _Dialect) -> tuple[list[list[str]], bool]:
    """The first rows, and whether a fault in the quoting cut them short."""
    rows: list[list[str]] = []
    with contextlib.suppress(_QuotingError):
        parsed, size = _parse(source.lines(), source.name, dialect), 0
        for _, cells in itertools.islice(parsed, grids.SNIFFED_ROWS):
            rows.append(cells)
            if (size := size + characters(cells)) > SAMPLE_CHARACTERS and len(rows) > 2:
                break
        return rows, False
    return rows, True


def _is_quoted(source: Source, layout: Layout, texts: int) -> bool:
    """Whether the whole of a tab file parses strictly as quoted fields, into even rows."""
    dialect = _Dialect("\t", True)
    start, broken = _first_rows(source, dialect)
    if broken or not start:
        return False
    top = headers.find_top(start, layout, texts)
    header, body = start[top.titles] if top.header else None, start[top.titles + top.header :]
    _, shape = grids.find_shape(header, body or start, tabs=True)
    unquoted = option("Layout.quoted", False)
    swallowed = Tally(f"a quoted field holds what look like rows. If they are, pass {unquoted}")
    try:
        rows = _parse(source.lines(), source.name, dialect)
        for line, cells in itertools.islice(rows, top.titles + top.header, None):
            if len(cells) != shape.width and (shape.ragged or not shape.fits(cells)):
                return False
            joined = "".join(cells)
            if "\n" in joined and joined.count("\t") >= shape.width - 1:
                swallowed.add(line)
    except _QuotingError:
        return False
    swallowed.warn(source.name)
    return True
