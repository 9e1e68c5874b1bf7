"""Makes a cell harmless to spreadsheets and terminals, in a way that can be undone."""

import re

from smd_jax.tables.cells import AsWritten, value_of
from smd_jax.tables.spelling import number

# Apostrophes are part of the pattern so that a text which starts with one survives a round trip.
_GUARDED = re.compile(r"[\s']*(?=[=+\-@])")
_FORMULA = re.compile(r'"?\s*[=+\-@]\s*\S')
# `_x001B_` is how Excel's own files spell a control character.
_CODE = r"x00(?:[0189][0-9A-F]|[57]F)"
_CONTROLS = r"\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f"
_UNSAFE = re.compile(rf"[{_CONTROLS}\r]|_(?={_CODE})")
_UNSAFE_IN_FILE, _UNSAFE_TO_PRINT = re.compile(f"[{_CONTROLS}]"), re.compile(rf"[{_CONTROLS}\r]")
_ESCAPED = re.compile(rf"_({_CODE})_")


def escape(text: str) -> str:
    text = _UNSAFE.sub(_code, text)
    return f"'{text}" if _needs_guard(text) else text


def escape_once(text: str, *, printed: bool) -> str:
    """For a cell as a CSV file had it, which may have its guard already."""
    text = (_UNSAFE_TO_PRINT if printed else _UNSAFE_IN_FILE).sub(_code, text)
    return f"'{text}" if text[:1] != "'" and _needs_guard(text) else text


def unescape(cell: str) -> str:
    if cell[:1] == "'" and _needs_guard(cell[1:]):
        cell = cell[1:]
    if "_x00" in cell:
        cell = _ESCAPED.sub(lambda match: chr(int(match[1][1:], 16)), cell)
    return cell


def restore(cell: str, keep_guard: bool = False) -> str:
    """As `unescape`, but it remembers what the file had, for when the cell is written again."""
    if (read := unescape(cell)) is cell:
        return cell
    written = value_of(cell) if keep_guard else unescape(value_of(cell))
    return read if read == written else AsWritten.of(read, written)


def is_formula(cell: str) -> bool:
    """Whether a spreadsheet would run this cell of a CSV file."""
    return bool(_FORMULA.match(cell)) and number(cell) is None


def _needs_guard(text: str) -> bool:
    start = _GUARDED.match(text)
    return start is not None and number(text[start.end() :]) is None


def _code(match: re.Match[str]) -> str:
    return f"_x{ord(match[0]):04X}_"
