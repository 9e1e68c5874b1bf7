"""Every cell is read as a string. Some remember their type, so that a writer can give it back."""

import json
import math
from typing import Any, Self

import numpy as np


class Number(str):
    """A number whose spelling gives its value."""

    __slots__ = ()


class Typed(str):
    """How a number, a date, a boolean or a null would be spelt in a CSV file."""

    value: Any

    @classmethod
    def of(cls, spelling: str, value: Any) -> Self:
        cell = cls(spelling)
        cell.value = value
        return cell


class NotText(Typed):
    """Empty, in place of a list, an object or bytes, or of a key that a record lacks."""


NULL = Typed.of("", None)


def value_of(cell: Any) -> Any:
    """The plain Python value behind a cell, or behind a result that is to be written."""
    if type(cell) is str:
        return cell
    if isinstance(cell, Typed):
        return value_of(cell.value)
    if isinstance(cell, Number):
        whole = cell.lstrip("-").isdecimal()
        return str(cell) if len(cell) > 100 else int(cell) if whole else value_of(float(cell))
    if isinstance(cell, float | np.floating):
        # By way of `str`, a float32 keeps its short spelling. JSON and Excel have no NaN.
        return float(str(cell)) if math.isfinite(cell) else None
    if isinstance(cell, list | tuple):
        return [value_of(item) for item in cell]
    if isinstance(cell, dict):
        return {key: value_of(item) for key, item in cell.items()}
    return cell.item() if isinstance(cell, np.generic) else cell


def spell(value: Any) -> str:
    """A plain value for a format that has no type for it."""
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=spell)
    return "" if value is None else value.hex() if isinstance(value, bytes) else str(value)
