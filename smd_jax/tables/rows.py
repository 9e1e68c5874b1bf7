"""What every table format is turned into: column names, and a stream of rows of equal width."""

import dataclasses
import itertools
import logging
from collections.abc import Callable, Iterator
from typing import Any

from smd_jax.base import InputError
from smd_jax.tables.streams import Source

Row = tuple[int, list[str]]  # The line on which it starts, and its cells.

MAX_COLUMNS = 1 << 14
SAMPLE_ROWS = 1000
SAMPLE_CHARACTERS = 1 << 22

_log = logging.getLogger(__name__)


class NoRows(InputError):
    """A table is empty, as one shard of many may well be."""


@dataclasses.dataclass(frozen=True)
class Table:
    """An open table.

    Attributes:
        sample: The first of `rows` again, for telling the columns apart.
        escaped: Whether cells may have been through `escaping.escape`.
        kind: The usual suffix of a file with such content, whatever this one's name is.
        sheet: The name of the sheet, if it is in a workbook.
        classes: For each column of class numbers, the names that the file gives them.
    """

    source: str
    header: list[str] | None
    sample: list[list[str]]
    rows: Iterator[Row]
    escaped: bool = False
    kind: str = ""
    sheet: str = ""
    classes: dict[int, list[str]] = dataclasses.field(default_factory=dict)
    file: Source | None = None

    @classmethod
    def of(cls, source: str, header: list[str] | None, rows: Iterator[Row], fault: str) -> "Table":
        """`fault` says what is wrong if there are no rows."""
        if not (start := take_sample(rows)):
            raise NoRows(f"{source} {fault}.")
        check_width(len(start[0][1]), source)
        return cls(source, header, [cells for _, cells in start], itertools.chain(start, rows))


def check_width(width: int, source: str) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{source} has {width:,} columns, past the limit of {MAX_COLUMNS:,}.")


def characters(cells: list[str]) -> int:
    return sum(map(len, cells)) + len(cells)


def take_sample(rows: Iterator[Row], measure: Callable[[Any], int] = characters) -> list[Row]:
    """Consumes the first rows: fewer of them when they are very long."""
    sample, size = [], 0
    for row in rows:
        sample.append(row)
        size += measure(row[1])
        if len(sample) == SAMPLE_ROWS or (size > SAMPLE_CHARACTERS and len(sample) >= 5):
            break
    return sample


@dataclasses.dataclass
class Tally:
    """Counts the rows with one kind of fault, so that they draw one warning between them."""

    fault: str
    count: int = 0
    first_line: int = 0

    def add(self, line: int) -> None:
        self.count += 1
        self.first_line = self.first_line or line

    def warn(self, source: str) -> None:
        if self.count == 1:
            _log.warning("%s, line %d: %s.", source, self.first_line, self.fault)
        elif self.count:
            more = f"{self.count:,} rows in all"
            _log.warning("%s, line %d: %s (%s).", source, self.first_line, self.fault, more)
