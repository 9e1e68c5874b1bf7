"""Excel's xlsx files."""

import contextlib
import datetime
import decimal
import functools
import itertools
import logging
import math
import os
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any

from smd_jax.base import InputError, option
from smd_jax.tables import cells, grids, headers
from smd_jax.tables.layout import Layout
from smd_jax.tables.rows import NoRows, Row, Tally
from smd_jax.tables.sheet_scan import NumberFormats, Scanner
from smd_jax.tables.spelling import show
from smd_jax.tables.streams import Source

_log = logging.getLogger(__name__)

# Excel's own limits.
_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT, _DIGITS = 1 << 20, 1 << 14, 32_767, 15
_DATE_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def read_sheet(file: IO[bytes], source: Source, layout: Layout) -> tuple[str, Iterator[Row]]:
    """The sheet that was asked for, or else the only one that can be meant, and its rows."""
    import python_calamine as calamine

    with blaming_damage(source.name), zipfile.ZipFile(file) as archive:
        scanner = Scanner(archive, source)
        file.seek(0)
        book = calamine.CalamineWorkbook.from_filelike(file)
        sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
        names = [s.name for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible]
        if layout.sheet is not None:
            names = [_named(layout.sheet, [s.name for s in sheets], names, source.name)]

        def read(name: str) -> Iterator[Row]:
            odd = scanner.scan(name)
            return _rows(book.get_sheet_by_name(name), odd, source)

        name = names[0] if len(names) == 1 else _choose(names, read, source.name, layout)
        rows = read(name)
        return name, _with_formats(rows, scanner.number_formats(name)) if source.whole else rows


def write_workbook(
    path: str, header: Sequence[str] | None, rows: Iterable[Sequence[Any]], shown: str
) -> None:
    """Takes cells, and leaves working files beside `path`. No text becomes a formula."""
    import xlsxwriter

    book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": os.path.dirname(path)})
    book.use_zip64()
    sheet = book.add_worksheet()
    if header:
        sheet.freeze_panes(1, 0)
        rows = itertools.chain([header], rows)
    style = functools.cache(lambda code: book.add_format({"num_format": code}))
    try:
        for line, row in enumerate(rows):
            if line == _MOST_ROWS or len(row) > _MOST_COLUMNS:
                fault = f"{_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns"
                raise InputError(f"Cannot write {shown}: a sheet holds {fault}. Choose .csv.")
            for column, cell in enumerate(row):
                if not _write_cell(sheet, line, column, cell, style):
                    raise InputError(
                        f"Cannot write {shown}: line {line + 1} has a text of over "
                        f"{_LONGEST_TEXT:,} characters, which no cell holds. Choose .csv."
                    )
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None
    finally:
        with contextlib.suppress(OSError):
            sheet.row_data_fh.close()


@contextlib.contextmanager
def blaming_damage(source: str) -> Iterator[None]:
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # Three parsers' errors, and Rust's panics, share no base.
        cause = ascii(str(error)[:200])[1:-1] or type(error).__name__
        raise InputError(f"{source} is a cut or damaged workbook: {cause}.") from None


def _named(choice: str | int, names: list[str], visible: list[str], source: str) -> str:
    for name in names:
        if isinstance(choice, str) and name.strip().casefold() == choice.strip().casefold():
            return name
    if str(choice).isdecimal() and 1 <= int(choice) <= len(visible):
        return visible[int(choice) - 1]
    raise InputError(f"{source} has no sheet {choice!r}. Its sheets are {_listing(names)}.")


def _choose(
    names: list[str], read: Callable[[str], Iterator[Row]], source: str, layout: Layout
) -> str:
    """The one sheet that is not empty, or else the one whose header names a pair of texts."""
    tops = {n: [row for _, row in itertools.islice(read(n), grids.SNIFFED_ROWS)] for n in names}
    filled = [name for name in names if tops[name]]
    if not filled:
        raise NoRows(f"{source} is empty.")
    if len(filled) == 1:
        return filled[0]
    known = [name for name in filled if headers.find_named_header(tops[name], layout) is not None]
    sheet = option("Layout.sheet")
    if len(known) != 1:
        raise InputError(f"{source} has the sheets {_listing(filled)}. Choose one with {sheet}.")
    filled.remove(known[0])
    read_one, others = show(known[0]), _listing(filled)
    _log.warning("%s: read the sheet %s, not %s. %s chooses.", source, read_one, others, sheet)
    return known[0]


def _listing(names: list[str]) -> str:
    return ", ".join(map(show, names))


def _rows(sheet: Any, odd: dict[int, dict[int, str]], source: Source) -> Iterator[Row]:
    """The rows that are not blank, from column A, with the sheet's own row numbers."""
    if sheet.start is None and not odd:
        return
    first = (sheet.start or (0, 0))[1]
    width = max([first + sheet.width, *(column + 1 for row in odd.values() for column in row)])
    merged = _merged_rows(sheet)
    tops: dict[tuple[int, int], str] = {}
    strange = Tally("a cell holds an error, or a formula with no saved result, and is read as text")
    with blaming_damage(source.name):
        values = iter(sheet.iter_rows() if sheet.start else ())
        for line in range(1, max([sheet.end[0] + 1 if sheet.end else 0, *odd]) + 1):
            row = [cells.NULL] * first + list(map(_cell, next(values, ())))
            row += [cells.NULL] * (width - len(row))
            if line in odd:
                strange.add(line)
                row = [odd[line].get(column, cell) for column, cell in enumerate(row)]
            if not "".join(row).strip():
                continue
            for column, top in merged.get(line, ()):
                if column < width:
                    row[column] = tops.setdefault((top, column), row[column])
            yield line, row
    strange.warn(source.name)


def _with_formats(rows: Iterator[Row], formats: NumberFormats) -> Iterator[Row]:
    for line, row in rows:
        for column, cell in enumerate(row):
            if cell and type(cell) is not str:
                row[column] = typed = cells.Typed.of(cell, cells.value_of(cell))
                typed.number_format = formats.get(line, {}).get(column, 0)
        yield line, row


def _merged_rows(sheet: Any) -> dict[int, list[tuple[int, int]]]:
    """For each line, its columns that are merged down several rows, and where those start."""
    merged: dict[int, list[tuple[int, int]]] = {}
    last = sheet.end[0] if sheet.end else 0
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in range(top, min(bottom, last) + 1) if bottom > top else ():
            merged.setdefault(row + 1, []).append((column, top))
    return merged


def _cell(value: Any) -> str:
    """As Excel would show it in a wide column with no format."""
    if isinstance(value, str):
        return value or cells.NULL
    if isinstance(value, bool):
        return cells.Typed.of(str(value).upper(), value)
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return cells.Number(int(value))
    return cells.Typed.of(f"{value:.{_DIGITS}g}" if isinstance(value, float) else str(value), value)


class _AllDigits(float):
    """XlsxWriter formats a number to 16 digits, and a float may need 17."""

    def __format__(self, spec: str) -> str:
        return repr(self).removesuffix(".0").upper()


def _write_cell(sheet: Any, line: int, column: int, cell: Any, style: Callable[..., Any]) -> bool:
    """False if it is too long."""
    value, code = cells.value_of(cell), getattr(cell, "number_format", None)
    if isinstance(value, bool):
        sheet.write_boolean(line, column, value)
    elif _is_excel_number(value) or (code is not None and isinstance(value, int)):
        sheet.write_number(line, column, _AllDigits(value), style(code) if code else None)
    elif type(value) in _DATE_FORMATS and (code or _is_excel_date(value)):
        sheet.write_datetime(line, column, value, style(code or _DATE_FORMATS[type(value)]))
    elif text := cells.spell(value).encode(errors="backslashreplace").decode():
        if len(text.encode("utf-16-le")) > 2 * _LONGEST_TEXT:
            return False
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for XML.
            sheet.write_rich_string(line, column, text[0], text[1:-1], text[-1])
        else:
            sheet.write_string(line, column, text)
    return True


def _is_excel_number(value: Any) -> bool:
    if isinstance(value, decimal.Decimal):
        return len(str(value).replace(".", "").strip("-0")) <= _DIGITS and abs(value) < 10**_DIGITS
    if isinstance(value, int):
        return abs(value) < 10**_DIGITS
    return isinstance(value, float) and math.isfinite(value)


def _is_excel_date(value: Any) -> bool:
    exact = getattr(value, "tzinfo", None) is None and getattr(value, "microsecond", 0) % 1000 == 0
    return exact and getattr(value, "year", 2000) > 1900
