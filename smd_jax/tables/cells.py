"""Every cell is read as a string. Some remember their type, so that a writer can give it back."""

import json
import math
from typing import Any, Self

import numpy as np

_FLOAT_DIGITS = 17
_DEEPEST = 30


class Number(str):
    """A number, spelt as JSON spells it."""

    __slots__ = ()


class Json(str):
    """The JSON of a list or an object that is nested too deeply to be handled as a value."""

    __slots__ = ()


class Typed(str):
    """How a number, a date, a boolean or a null would be spelt in a CSV file.

    Attributes:
        origin: If it is from Parquet, its Arrow array and its position there.
        number_format: If it is from a sheet, its format there, or the number of a built-in one.
    """

    value: Any
    origin: tuple[Any, int] | None = None
    number_format: str | int | None = None

    @classmethod
    def of(cls, spelling: str, value: Any) -> Self:
        cell = cls(spelling)
        cell.value = value
        return cell

    def __reduce_ex__(self, protocol: Any) -> Any:
        return "ABSENT" if self is ABSENT else super().__reduce_ex__(protocol)


class NotText(Typed):
    """Empty, in place of a list, an object or bytes, or of a key that a record lacks."""


class AsWritten(Typed):
    """A text whose `value` still has the leading spaces, line ends and guard of its CSV file."""


NULL = Typed.of("", None)
ABSENT = NotText.of("", None)  # For a key that a JSON record lacks.


def value_of(cell: Any) -> Any:
    """The plain Python value behind a cell, or behind a result that is to be written."""
    if type(cell) is str:
        return cell
    if isinstance(cell, Typed):
        return cell.value if isinstance(cell.value, float) else value_of(cell.value)
    if isinstance(cell, Json):
        return str(cell)
    if isinstance(cell, Number):
        return _number(str(cell))
    if isinstance(cell, float | np.floating):
        # By way of `str`, a float32 keeps its short spelling. A result of NaN is a blank.
        return float(str(cell)) if math.isfinite(cell) else None
    if isinstance(cell, list | tuple):
        return [value_of(item) for item in cell]
    if isinstance(cell, dict):
        return {key: value_of(item) for key, item in cell.items()}
    return cell.item() if isinstance(cell, np.generic) else cell


def as_written(cell: str) -> str:
    return cell.value if isinstance(cell, AsWritten) else str(cell)


def spell(value: Any) -> str:
    """A plain value for a format that has no type for it."""
    if isinstance(value, list | dict):
        return to_json(value)
    return "" if value is None else value.hex() if isinstance(value, bytes) else str(value)


_encode = json.JSONEncoder(ensure_ascii=False, default=spell).encode


def to_json(cell: Any) -> str:
    """A number that was read from JSON keeps its spelling, at any depth."""
    if isinstance(cell, Number | Json):
        return str(cell)
    if isinstance(cell, Typed):
        return to_json(cell.value)
    if isinstance(cell, list | tuple):
        return f"[{', '.join(map(to_json, cell))}]"
    if isinstance(cell, dict):
        members = (f"{_encode(key)}: {to_json(x)}" for key, x in cell.items() if x is not ABSENT)
        return f"{{{', '.join(members)}}}"
    return _encode(value_of(cell))


def bounded(value: Any) -> Any:
    """The value itself, or its `Json` if Python's stack or Parquet's readers may not hold it."""
    level = [value]
    for _ in range(_DEEPEST):
        parts = (x.values() if isinstance(x, dict) else x for x in level)
        if not (level := [x for part in parts for x in part if isinstance(x, list | dict)]):
            return value
    pieces, waiting = [], [value]
    while waiting:
        if not isinstance(item := waiting.pop(), list | dict):
            pieces.append(to_json(item))
            continue
        keys = [f"{_encode(key)}: " for key in item] if isinstance(item, dict) else [""] * len(item)
        members, (start, end) = (item.values(), "{}") if isinstance(item, dict) else (item, "[]")
        inner: list[Any] = [Json(start)]
        for i, (key, member) in enumerate(zip(keys, members, strict=True)):
            inner += Json(", " * bool(i) + key), member
        waiting += reversed([*inner, Json(end)])
    return Json("".join(pieces))


def _number(spelling: str) -> int | float | str:
    """One that a float would round or overflow stays text."""
    if spelling.lstrip("-").isdecimal():
        return int(spelling) if len(spelling) <= 100 else spelling
    if not spelling[-1].isdecimal():  # NaN or Infinity.
        return float(spelling)
    digits = spelling.lower().partition("e")[0].replace(".", "").strip("-0")
    value = float(spelling)
    fits = len(digits) <= _FLOAT_DIGITS and math.isfinite(value) and bool(value) == bool(digits)
    return value if fits else spelling
