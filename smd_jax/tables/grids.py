"""From the raw rows of a separated file or a sheet to a table: titles, header and even rows."""

import collections
import dataclasses
import itertools
import logging
import re
from collections.abc import Iterable, Iterator, Sequence

from smd_jax.base import InputError, option
from smd_jax.tables import headers
from smd_jax.tables.layout import Layout
from smd_jax.tables.rows import NoRows, Row, Table, Tally, check_width, take_sample
from smd_jax.tables.spelling import show
from smd_jax.tables.streams import MAX_ROW_CHARACTERS

_log = logging.getLogger(__name__)

SNIFFED_ROWS = 100
# The STS Benchmark has no header, and adds notes on its sources to some rows only.
_STSB_GENRE = re.compile(r"main-(?:captions|news|forums?)")
_STSB_HEADER = ["genre", "file", "year", "id", "score", "sentence1", "sentence2"]


@dataclasses.dataclass(frozen=True)
class Shape:
    """The fields that a row must have, and those that it may have."""

    width: int
    least: int  # Fewer than `width` if the header ends in separators.
    most: int  # More than `width` if the rows do.
    ragged: bool = False

    def fits(self, cells: list[str]) -> bool:
        if self.ragged:
            return len(cells) >= self.least
        return self.least <= len(cells) <= self.most and not "".join(cells[self.width :]).strip()


def read_grid(
    rows: Iterator[Row], source: str, layout: Layout, texts: int, *, tabs: bool = False
) -> Table:
    """Takes the rows that are not blank."""
    sample = take_sample(rows)
    if not sample:
        raise NoRows(f"{source} is empty.")
    check_width(commonest([len(cells) for _, cells in sample]), source)
    top = headers.find_top([cells for _, cells in sample[:SNIFFED_ROWS]], layout, texts)
    header, body = split_top(sample, top, source)
    header, shape = find_shape(header, [cells for _, cells in body], tabs=tabs)
    even = _even_rows(itertools.chain(body, rows), header, shape, source, layout)
    return Table.of(source, header, even, "has no rows that match its header")


def split_top(
    sample: list[Row], top: headers.Top, source: str
) -> tuple[list[str] | None, list[Row]]:
    """The header and the rows below it. Warns of what is skipped or guessed."""
    titles = Tally("skipped as a title")
    for line, _ in sample[: top.titles]:
        titles.add(line)
    titles.warn(source)
    line, first = sample[top.titles]
    if top.guessed and (top.header or len(first) > 1):
        taken = f"took {show(', '.join(first))} for {'a header' if top.header else 'data'}"
        other = option("Layout.header", not top.header)
        _log.warning("%s, line %d: %s. If not, pass %s.", source, line, taken, other)
    if not (body := sample[top.titles + top.header :]):
        other = option("Layout.header", False)
        raise NoRows(f"{source} has a header but no rows. If that is data, pass {other}.")
    return (first if top.header else None), body


def find_shape(
    header: list[str] | None, body: Sequence[list[str]], *, tabs: bool
) -> tuple[list[str] | None, Shape]:
    """The shape of the rows, and the header with any names that the file leaves out."""
    usual = commonest([len(cells) for cells in body])
    if header is None and usual >= len(_STSB_HEADER) and _STSB_GENRE.fullmatch(body[0][0]):
        width = len(_STSB_HEADER)
        return _STSB_HEADER, Shape(width, width, width, ragged=True)
    if header and usual == len(header) + 1 and _has_row_names(body):
        header = ["", *header]
    width = len(header) if header else usual
    least = max(i + 1 for i, name in enumerate(header) if name.strip()) if header else width
    # One blank field too many can come from a stray comma in a text, so it passes only as a habit.
    # A text hardly ever holds a tab, so blank fields after the last tab always pass.
    habit = usual if len(body) > 1 else width
    most = MAX_ROW_CHARACTERS if tabs else max(width, habit)
    return header, Shape(width, least, most)


def _has_row_names(body: Sequence[list[str]]) -> bool:
    """R's `write.table` numbers the rows, and gives that column no place in the header."""
    numbers = {cells[0] for cells in body if cells[0].isdecimal()}
    return len(numbers) == len(body) > 2 and any(cells[-1].strip() for cells in body)


def _even_rows(
    rows: Iterable[Row], header: list[str] | None, shape: Shape, source: str, layout: Layout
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
        f"{fault} ({len(cells)} where {width} are expected). {mend}, set "
        f"{option('Layout.separator')} if that was misjudged, or pass "
        f"{option('Layout.skip_bad_rows', True)}."
    )


def commonest(widths: list[int]) -> int:
    return collections.Counter(widths).most_common(1)[0][0]
