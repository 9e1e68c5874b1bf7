"""From Arrow's arrays to cells, and back to arrays of the same types."""

import contextlib
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from smd_jax.tables import cells

MISFITS = (pa.ArrowException, OverflowError, TypeError, ValueError)


def cells_of(column: Any) -> list[str]:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if "uuid" in str(column.type):
        return [cells.NULL if value is None else str(value) for value in column.to_pylist()]
    try:
        spellings = column.cast(pa.large_string()).to_pylist()
    except MISFITS:  # Lists, structures and bytes that are not text.
        return [cells.NotText.of("", value) for value in column.to_pylist()]
    if "string" in str(column.type) or "binary" in str(column.type):
        return [cells.NULL if text is None else text for text in spellings]
    if pa.types.is_integer(column.type):
        return [cells.NULL if text is None else cells.Number(text) for text in spellings]
    values: list[Any] = spellings
    if pa.types.is_floating(column.type):  # By its spelling, a float32 3.8 stays 3.8.
        values = [None if text is None else float(text) for text in spellings]
        spellings = ["" if text == "nan" else text for text in spellings]
    elif pa.types.is_duration(column.type):
        spellings = values = [text and f"{text} {column.type.unit}" for text in spellings]
        with contextlib.suppress(*MISFITS):
            values = column.to_pylist()
    elif column.type != pa.time64("ns"):
        with contextlib.suppress(*MISFITS):  # Python has no nanoseconds, and no year 10000.
            values = column.to_pylist()
    return [
        cells.NULL if value is None else cells.Typed.of(text, value)
        for text, value in zip(spellings, values, strict=True)
    ]


def with_origins(column: Any) -> list[str]:
    """Python has no type for many of Arrow's, so such cells are written from the array itself."""
    found = cells_of(column)
    for position, cell in enumerate(found if column.type != pa.string() else ()):
        if cell is cells.NULL or not isinstance(cell, cells.Typed):
            found[position] = cell = cells.Typed.of(cell, cells.value_of(cell))
        cell.origin = column, position
    return found


def take(column: Any, rows: np.ndarray) -> Any:
    try:
        return column.take(rows)
    except pa.ArrowNotImplementedError:  # Views of strings can only be sliced.
        runs = np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1)
        parts = (column.slice(run[0], len(run)).chunks for run in runs if len(run))
        return pa.chunked_array(itertools.chain(*parts), column.type)


def array_of(column: Sequence[Any]) -> Any:
    """Values of several kinds become text, where Arrow would make 1.0 of True."""
    origins = [getattr(cell, "origin", None) for cell in column]
    arrays = {id(origin[0]): origin[0] for origin in origins if origin}
    others = (cell for cell, origin in zip(column, origins, strict=True) if not origin)
    types = {array.type for array in arrays.values()}
    if len(types) == 1 and all(cells.value_of(cell) is None for cell in others):
        *starts, end = np.cumsum([0, *map(len, arrays.values())]).tolist()
        start = dict(zip(arrays, starts, strict=True))
        rows = [start[id(origin[0])] + origin[1] if origin else end for origin in origins]
        null = [] if all(origins) else [pa.nulls(1, *types)]
        return take(pa.chunked_array([*arrays.values(), *null]), np.array(rows))
    values = list(map(cells.value_of, column))
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) <= 1 or kinds == {int, float}:
        with contextlib.suppress(*MISFITS):
            return pa.array(values)
    return as_texts(values)


def as_texts(values: Iterable[Any]) -> Any:
    spelt = (v if v is None else cells.spell(v).encode(errors="backslashreplace") for v in values)
    return pa.array(spelt, pa.string())


def unpacked(content: bytes) -> Any:
    table = pa.ipc.open_stream(content).read_all()
    table.validate(full=True)
    return table.column(0).combine_chunks()
