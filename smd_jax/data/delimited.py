"""CSV, TSV and their kin: finds the separator and the quoting."""

import contextlib
import csv
import dataclasses
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import TextIO

from smd_jax.data import grids, headers
from smd_jax.data.layout import Layout
from smd_jax.data.rows import SAMPLE_CHARACTERS, Row, Table, Tally, characters
from smd_jax.data.sources import MAX_ROW_CHARACTERS, read_lines
from smd_jax.errors import InputError

_SEPARATORS = "\t;|,"  # Ties go to the one that is least likely to be part of a text.
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)


class _QuotingError(InputError):
    pass


@dataclasses.dataclass(frozen=True)
class _Dialect:
    separator: str
    quoted: bool


def read_delimited(text: TextIO, source: str, layout: Layout) -> Table:
    # The module's limit is global and only 128 kB. It is raised here and never lowered.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    separator = _find_separator(text, source, layout)
    if separator == "\t" and layout.quoted is None:
        rows = _parse_tabs(text, source, layout)
    else:
        dialect = _Dialect(separator, layout.quoted is not False)
        rows = _parse(read_lines(text, source), source, dialect)
    table = grids.read_grid(rows, source, layout, tabs=separator == "\t")
    return dataclasses.replace(table, escaped=True)


def _parse_tabs(text: TextIO, source: str, layout: Layout) -> Iterator[Row]:
    """Looks ahead to settle the quoting only at the first field that starts with a quote."""
    lines, held, count = read_lines(text, source), [], 0

    def until_a_quote() -> Iterator[str]:
        nonlocal count
        for line in lines:
            if '"' in line and (line[0] == '"' or '\t"' in line):
                held.append(line)
                return
            count += 1
            yield line

    yield from _parse(until_a_quote(), source, _Dialect("\t", False))
    if held:
        position = text.tell()
        dialect = _Dialect("\t", _is_quoted(text, source, layout))
        text.seek(position)
        yield from _parse(itertools.chain(held, lines), source, dialect, first=count + 1)


def _parse(lines: Iterable[str], source: str, dialect: _Dialect, first: int = 1) -> Iterator[Row]:
    """The rows that are not blank."""
    reader = csv.reader(
        lines,
        delimiter=dialect.separator,
        quoting=csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE,
        skipinitialspace=dialect.separator != "\t",
        strict=True,
    )
    line = first
    try:
        for cells in reader:
            hint = line == 1 and _EXCEL_HINT.fullmatch(dialect.separator.join(cells))
            if cells and (cells[0].strip() or "".join(cells).strip()) and not hint:
                yield line, cells
            line = reader.line_num + first
    except csv.Error as error:
        if "field limit" in str(error):
            raise _QuotingError(
                f"{source}, line {line}: a quote is never closed, or its field is longer than the "
                f"limit of {MAX_ROW_CHARACTERS:,} characters. If quotes are text, pass --noquoted."
            ) from None
        fault = "has text after its closing quote" if "expected after" in str(error) else ""
        raise _QuotingError(
            f"{source}, line {line}: a field that starts with a quote {fault or 'is never closed'}"
            '. Double the quotes inside quoted fields (""), or pass --noquoted if all are text.'
        ) from None


def _find_separator(text: TextIO, source: str, layout: Layout) -> str:
    hint = _EXCEL_HINT.fullmatch(next(read_lines(text, source), ""))
    separator = layout.separator or (hint[1] if hint and hint[1] != '"' else None)
    if separator is None:
        merits = {each: _merit(text, source, each, layout) for each in _SEPARATORS}
        separator = max(merits, key=merits.__getitem__)
    return separator


def _merit(text: TextIO, source: str, separator: str, layout: Layout) -> tuple[bool, float]:
    """Whether this separator gives a known header, and the share of rows that it splits alike."""
    best = (False, 0.0)
    for quoted in (True, False):
        rows, broken = _first_rows(text, source, _Dialect(separator, quoted))
        if not rows and not broken:  # There is nothing but this separator.
            return True, 1.0
        # A tab is hardly ever text, so it counts even where the rows are uneven.
        widths = [2 if separator == "\t" else len(row) for row in rows if len(row) > 1]
        share = widths.count(grids.commonest(widths)) / (len(rows) + broken) if widths else 0.0
        best = max(best, (headers.find_named_header(rows, layout) is not None, share))
        if not broken:
            break
    return best


def _first_rows(text: TextIO, source: str, dialect: _Dialect) -> tuple[list[list[str]], bool]:
    """The first rows, and whether a fault in the quoting cut them short."""
    rows: list[list[str]] = []
    with contextlib.suppress(_QuotingError):
        parsed, size = _parse(read_lines(text, source), source, dialect), 0
        for _, cells in itertools.islice(parsed, grids.SNIFFED_ROWS):
            rows.append(cells)
            if (size := size + characters(cells)) > SAMPLE_CHARACTERS and len(rows) > 2:
                break
        return rows, False
    return rows, True


def _is_quoted(text: TextIO, source: str, layout: Layout) -> bool:
    """Whether the whole of a tab file parses strictly as quoted fields, into even rows."""
    dialect = _Dialect("\t", True)
    start, broken = _first_rows(text, source, dialect)
    if broken or not start:
        return False
    top = headers.find_top(start, layout)
    header, body = start[top.titles] if top.header else None, start[top.titles + top.header :]
    _, shape = grids.find_shape(header, body or start, tabs=True)
    swallowed = Tally("a quoted field holds what look like rows. If they are, pass --noquoted")
    try:
        rows = _parse(read_lines(text, source), source, dialect)
        for line, cells in itertools.islice(rows, top.titles + top.header, None):
            if len(cells) != shape.width and (shape.ragged or not shape.fits(cells)):
                return False
            joined = "".join(cells)
            if "\n" in joined and joined.count("\t") >= shape.width - 1:
                swallowed.add(line)
    except _QuotingError:
        return False
    swallowed.warn(source)
    return True
