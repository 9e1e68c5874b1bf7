"""Makes a cell harmless to spreadsheets and terminals, in a way that can be undone."""

import re

from smd_jax.tables.spelling import number

# Apostrophes are part of the pattern so that a text which starts with one survives a round trip.
_FORMULA = re.compile(r"[\s']*[=+\-@]")
# `_x001B_` is how Excel's own files spell a control character.
_CODE = r"x00(?:[0189][0-9A-F]|[57]F)"
_UNSAFE = re.compile(rf"[\x00-\x08\x0b-\x1f\x7f-\x9f]|_(?={_CODE})")
_ESCAPED = re.compile(rf"_({_CODE})_")


def escape(text: str) -> str:
    text = _UNSAFE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
    return f"'{text}" if _FORMULA.match(text) and number(text) is None else text


def unescape(cell: str) -> str:
    if cell[:1] == "'" and _FORMULA.match(cell):
        cell = cell[1:]
    if "_x00" in cell:
        cell = _ESCAPED.sub(lambda match: chr(int(match[1][1:], 16)), cell)
    return cell
