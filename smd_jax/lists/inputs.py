"""A list of texts as Python users hold one."""

import sys
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

from smd_jax.data import in_memory
from smd_jax.data.lists import usual_column
from smd_jax.errors import InputError

Column = str | int | None


def texts_of(
    data: Any, column: Column, argument: str = "column", or_else: Column = None
) -> list[str]:
    """The texts of a sequence, or of one column of a table. A missing value is a blank text.

    `argument` is what set `column`. With no `column`, one that is named `or_else` comes first.
    """
    if in_memory.has_splits(data):
        raise InputError(f"Choose one split of the data set, such as data[{next(iter(data))!r}].")
    names = _column_names(data)
    if names is None:
        data = _as_list(data)
        if data and all(isinstance(record, Mapping) for record in data):
            name = _choose(list(data[0]), column, argument, or_else)
            data = [record.get(name) for record in data]
    else:
        data = _as_list(data[_choose(names, column, argument, or_else)])
    return [_text(item, row) for row, item in enumerate(data)]


def _column_names(data: Any) -> list[Any] | None:
    if isinstance(data, Mapping):
        return list(data)
    for attribute in ("column_names", "columns"):  # Data sets and Arrow; then pandas and Polars.
        if (names := getattr(type(data), attribute, None) and getattr(data, attribute)) is not None:
            return list(names)
    return None


def _choose(names: list[Any], column: Column, argument: str, or_else: Column) -> Any:
    if column is None and or_else in names:
        column = or_else
    if column is None:
        usual = 0 if len(names) == 1 else usual_column(list(map(str, names)))
        column = None if usual is None else names[usual]
    if names.count(column) != 1:
        fault = "" if column is None else f"There is no one column {column!r}. "
        shown = ", ".join(map(repr, names[:20]))
        raise InputError(f"{fault}Say which holds the texts with {argument}=. There are: {shown}.")
    return column


def _as_list(values: Any) -> list[Any]:
    if isinstance(values, str | bytes | Set | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"Expected a list of texts, but got {type(values).__name__}.")
    if hasattr(values, "to_pylist"):
        return values.to_pylist()
    if isinstance(values, np.ndarray) and values.shape[1:] == (1,):
        values = values[:, 0]
    return list(values)


def _text(item: Any, row: int) -> str:
    if isinstance(item, str):
        return str(item)
    missing = item is None or item is getattr(sys.modules.get("pandas"), "NA", None)
    if missing or (isinstance(item, float | np.floating) and np.isnan(item)):
        return ""
    raise InputError(f"Row {row} holds {item!r:.60} where one text should be.")
