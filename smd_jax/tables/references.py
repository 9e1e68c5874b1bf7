"""References to the cells of a sheet, such as `$B$2:C9`, when rows are removed or cells copied."""

import bisect
import re
from collections.abc import Iterable

BROKEN = "#REF!"

_LAST_ROW = 1 << 20
_COLUMN, _ROW, _QUOTED = r"\$?[A-Z]{1,3}", r"\$?\d+", r"'(?:[^']|'')+'"
_TOKEN = re.compile(
    rf"""
      "(?:[^"]|"")*"
    | (?P<sheet>(?:{_QUOTED}|(?:\[\d+\])?[\w.]+(?::[\w.]+)?)!)?
      (?<![\w.$])
      (?P<area>{_COLUMN}{_ROW}(?::(?P=sheet)?{_COLUMN}{_ROW})?|{_ROW}:{_ROW}|{_COLUMN}:{_COLUMN})
      (?![\w.(!\[])
    | \[[^\]]*\] | {_QUOTED}  # A table's column, or a sheet before a name.
    """,
    re.VERBOSE,
)
_DIGITS = re.compile(r"\d+")
_RELATIVE = re.compile(r"(?<![$A-Z])[A-Z]+|(?<![$\d])\d+")


class Removal:
    """Rows that are taken out of a sheet, so that those below them move up. They count from 1.

    Attributes:
        shrunk: How many ranges in formulas have lost rows so far.
    """

    def __init__(self, sheet: str, rows: Iterable[int]) -> None:
        self.sheet, self._rows, self.shrunk = sheet, sorted(rows), 0

    def removes(self, first: int, last: int | None = None) -> bool:
        """Whether this row goes, or all those up to `last`."""
        return self.moved((last or first) + 1) == self.moved(first)

    def moved(self, row: int) -> int:
        """A row's new number or, if it is removed, that of the next one which stays."""
        return row - bisect.bisect_left(self._rows, row)

    def removes_area(self, area: str) -> bool:
        rows = rows_of(area)
        return bool(rows) and self.removes(min(rows), max(rows))

    def moved_area(self, area: str) -> str:
        """One that is wholly removed becomes the row that takes its place."""
        if not (rows := rows_of(area)):
            return area
        first = self.moved(min(rows))
        last = _LAST_ROW if max(rows) == _LAST_ROW else max(self.moved(max(rows) + 1) - 1, first)
        ends = iter((first, last))
        return _DIGITS.sub(lambda _: str(next(ends)), area, count=2)

    def formula(self, text: str, *, on_sheet: bool, rule: bool = False) -> str:
        """With its references moved. Those to removed rows become `BROKEN`.

        A `rule`, such as a conditional format, is written for the first row of a range, and so
        passes to the next.
        """

        def move(token: re.Match[str]) -> str:
            prefix, area = token["sheet"] or "", token["area"]
            if not (area and (self._is_named(prefix) if prefix else on_sheet)):
                return token[0]
            area, relative = (
                area.replace(f":{prefix}", ":"),
                not prefix and not re.search(r"\$\d", area),
            )
            if self.removes_area(area) and not (rule and relative):
                return prefix + BROKEN
            if len(rows := rows_of(area)) > 1:
                self.shrunk += self.moved(rows[1] + 1) - self.moved(rows[0]) <= rows[1] - rows[0]
            self.shrunk += not rows  # Whole columns.
            return prefix + self.moved_area(area)

        return _TOKEN.sub(move, text)

    def _is_named(self, prefix: str) -> bool:
        name = prefix[1:-2].replace("''", "'") if prefix.startswith("'") else prefix[:-1]
        return name.casefold() == self.sheet.casefold()


def copied(formula: str, down: int, right: int) -> str:
    """The formula as it reads when it is copied to another cell."""

    def shift(part: re.Match[str]) -> str:
        if part[0].isdecimal():
            return str(int(part[0]) + down)
        return column_letters(column_number(part[0]) + right)

    def move(token: re.Match[str]) -> str:
        prefix, area = token["sheet"] or "", token["area"]
        return prefix + _RELATIVE.sub(shift, area.replace(f":{prefix}", ":")) if area else token[0]

    return _TOKEN.sub(move, formula)


def rows_of(area: str) -> list[int]:
    return list(map(int, _DIGITS.findall(area)))


def column_number(letters: str) -> int:
    """1 for A, and 27 for AA."""
    return sum((ord(x) - 64) * 26**place for place, x in enumerate(reversed(letters[-9:])))


def column_letters(number: int) -> str:
    rest, last = divmod(number - 1, 26)
    return column_letters(rest) + chr(65 + last) if number > 0 else ""
