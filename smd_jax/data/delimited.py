"""CSV, TSV and their kin: finds the separator and the quoting, and checks each row's width."""

import collections
import contextlib
import csv
import dataclasses
import itertools
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from smd_jax.data import headers
from smd_jax.data.layout import Layout
from smd_jax.data.rows import Row, Table, Tally, take_sample
from smd_jax.data.sources import MAX_ROW_CHARACTERS, read_lines
from smd_jax.data.spelling import show
from smd_jax.errors import InputError

_log = logging.getLogger(__name__)

_SEPARATORS = "\t;|,"  # Ties go to the one that is least likely to be part of a text.
_SNIFFED_ROWS = 100
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
# The STS Benchmark has no header, and adds notes on its sources to some rows only.
_STSB_GENRE = re.compile(r"main-(?:captions|news|forums?)")
_STSB_HEADER = ["genre", "file", "year", "id", "score", "sentence1", "sentence2"]


class _QuotingError(InputError):
    pass


@dataclasses.dataclass(frozen=True)
class _Dialect:
    separator: str
    quoted: bool


@dataclasses.dataclass(frozen=True)
class _Shape:
    """The fields that a row must have, and those that it may have."""

    width: int
    least: int  # Fewer than `width` if the header ends in separators.
    most: int  # More than `width` if the rows do.
    ragged: bool = False

    def fits(self, cells: list[str]) -> bool:
        if self.ragged:
            return len(cells) >= self.least
        return self.least <= len(cells) <= self.most and not "".join(cells[self.width :]).strip()


def read_delimited(text: TextIO, source: str, layout: Layout) -> Table:
    # The module's limit is global and only 128 kB. It is raised here and never lowered.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    dialect = _find_dialect(text, source, layout)
    rows = _parse(text, source, dialect)
    sample = take_sample(rows)
    if not sample:
        raise InputError(f"{source} is empty.")
    header, body = _split_top(sample, source, layout)
    if not body:
        raise InputError(f"{source} has a header but no rows. If that is data, pass --noheader.")
    header, shape = _find_shape(header, [cells for _, cells in body], dialect)
    even = _even_rows(itertools.chain(body, rows), header, shape, source, layout)
    start = take_sample(even)
    if not start:
        raise InputError(f"{source} has no rows that match its header.")
    cells = [cells for _, cells in start]
    return Table(source, header, cells, itertools.chain(start, even), escaped=True)


def _parse(text: TextIO, source: str, dialect: _Dialect) -> Iterator[Row]:
    """The rows that are not blank, from the start of the file."""
    reader = csv.reader(
        read_lines(text, source),
        delimiter=dialect.separator,
        quoting=csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE,
        skipinitialspace=dialect.separator != "\t",
        strict=True,
    )
    line = 1
    try:
        for cells in reader:
            hint = line == 1 and _EXCEL_HINT.fullmatch(dialect.separator.join(cells))
            if cells and (cells[0].strip() or "".join(cells).strip()) and not hint:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        fault = "has text after its closing quote" if "expected after" in str(error) else ""
        raise _QuotingError(
            f"{source}, line {line}: a field that starts with a quote {fault or 'is never closed'}"
            '. Double the quotes inside quoted fields (""), or pass --noquoted if all are text.'
        ) from None


def _find_dialect(text: TextIO, source: str, layout: Layout) -> _Dialect:
    hint = _EXCEL_HINT.fullmatch(next(read_lines(text, source), ""))
    separator = layout.separator or (hint[1] if hint and hint[1] != '"' else None)
    if separator is None:
        merits = {each: _merit(text, source, each, layout) for each in _SEPARATORS}
        separator = max(merits, key=merits.__getitem__)
    if layout.quoted is not None:
        return _Dialect(separator, layout.quoted)
    return _Dialect(separator, separator != "\t" or _is_quoted(text, source, layout))


def _merit(text: TextIO, source: str, separator: str, layout: Layout) -> tuple[bool, float]:
    """Whether this separator gives a known header, and the share of rows that it splits alike."""
    best = (False, 0.0)
    for quoted in (True, False):
        rows, broken = _first_rows(text, source, _Dialect(separator, quoted))
        if not rows and not broken:  # There is nothing but this separator.
            return True, 1.0
        # A tab is hardly ever text, so it counts even where the rows are uneven.
        widths = [2 if separator == "\t" else len(row) for row in rows if len(row) > 1]
        share = widths.count(_commonest(widths)) / (len(rows) + broken) if widths else 0.0
        best = max(best, (headers.find_named_header(rows, layout) is not None, share))
        if not broken:
            break
    return best


def _first_rows(text: TextIO, source: str, dialect: _Dialect) -> tuple[list[list[str]], bool]:
    """The first rows, and whether a fault in the quoting cut them short."""
    rows: list[list[str]] = []
    with contextlib.suppress(_QuotingError):
        for _, cells in itertools.islice(_parse(text, source, dialect), _SNIFFED_ROWS):
            rows.append(cells)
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
    _, shape = _find_shape(header, body or start, dialect)
    swallowed = Tally("a quoted field holds what look like rows. If they are, pass --noquoted")
    try:
        rows = _parse(text, source, dialect)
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


def _split_top(
    sample: list[Row], source: str, layout: Layout
) -> tuple[list[str] | None, list[Row]]:
    top = headers.find_top([cells for _, cells in sample[:_SNIFFED_ROWS]], layout)
    titles = Tally("skipped as a title")
    for line, _ in sample[: top.titles]:
        titles.add(line)
    titles.warn(source)
    line, first = sample[top.titles]
    if top.guessed and len(first) > 1:
        taken, flag = ("a header", "--noheader") if top.header else ("data", "--header")
        shown = show(", ".join(first))
        _log.warning(
            "%s, line %d: took %s for %s. If not, pass %s.", source, line, shown, taken, flag
        )
    return (first if top.header else None), sample[top.titles + top.header :]


def _find_shape(
    header: list[str] | None, body: Sequence[list[str]], dialect: _Dialect
) -> tuple[list[str] | None, _Shape]:
    """The shape of the rows, and the header with any names that the file leaves out."""
    usual = _commonest([len(cells) for cells in body])
    if header is None and usual >= len(_STSB_HEADER) and _STSB_GENRE.fullmatch(body[0][0]):
        width = len(_STSB_HEADER)
        return _STSB_HEADER, _Shape(width, width, width, ragged=True)
    if header and usual == len(header) + 1 and _has_row_names(body):
        header = ["", *header]
    width = len(header) if header else usual
    least = max(i + 1 for i, name in enumerate(header) if name.strip()) if header else width
    # One blank field too many can come from a stray comma in a text, so it passes only as a habit.
    # A text hardly ever holds a tab, so blank fields after the last tab always pass.
    habit = usual if len(body) > 1 else width
    most = MAX_ROW_CHARACTERS if dialect.separator == "\t" else max(width, habit)
    return header, _Shape(width, least, most)


def _has_row_names(body: Sequence[list[str]]) -> bool:
    """R's `write.table` numbers the rows, and gives that column no place in the header."""
    numbers = {cells[0] for cells in body if cells[0].isdecimal()}
    return len(numbers) == len(body) > 2 and any(cells[-1].strip() for cells in body)


def _even_rows(
    rows: Iterable[Row], header: list[str] | None, shape: _Shape, source: str, layout: Layout
) -> Iterator[Row]:
    skipped = Tally("skipped for its number of fields")
    repeats = Tally("skipped as a repeat of the header")
    width, last_name = shape.width, header[-1] if header else None
    for line, cells in rows:
        if len(cells) != width:
            if shape.fits(cells):
                cells = cells[:width] + [""] * (width - len(cells))
            elif layout.skip_bad_rows:
                skipped.add(line)
                continue
            else:
                raise InputError(f"{source}, line {line}: {_misfit(cells, width)}")
        if cells[-1] == last_name and [cells[0].lstrip("\ufeff"), *cells[1:]] == header:
            repeats.add(line)
        else:
            yield line, cells
    skipped.warn(source)
    repeats.warn(source)


def _misfit(cells: list[str], width: int) -> str:
    if len(cells) > width:
        fault = f"an extra field, {show(cells[width])}"
        mend = "Put quotes around a text that holds the separator"
    else:
        fault = f"a field is missing after {show(cells[-1])}"
        mend = "Complete the row"
    return (
        f"{fault} ({len(cells)} where {width} are expected). {mend}, set --separator if that was "
        "misjudged, or pass --skip_bad_rows."
    )


def _commonest(widths: list[int]) -> int:
    return collections.Counter(widths).most_common(1)[0][0]
