"""Rows that keep their cells' types, in memory and in a file that opens by mapping.

They are held as Arrow tables, one for each run of rows that came with the same columns. A column
that came from Arrow stays as it is. Any other holds each cell's text, or else the cell as JSON.
"""

import contextlib
import dataclasses
import functools
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from smd_jax.base.imports import require
from smd_jax.conflicts.records import Record, fields_of
from smd_jax.tables import cells
from smd_jax.tables.names import distinct
from smd_jax.tables.stored_cells import cell_of, entry_of

_CELLS, _BYTES = {b"holds": b"cells"}, {b"holds": b"bytes"}  # The metadata of a column.
_NOT_UTF_8 = b"\xff"  # It stands before JSON, and between the fields of a record.
_SHARES_VALUES = re.compile("dictionary|view|run_end")  # Types that keep what no row refers to.


@dataclasses.dataclass(frozen=True)
class _Listed:
    """Rows as a reader gave them. A job that stores nothing never turns them into Arrow's form."""

    column_names: list[str]
    rows: list[list[str]]

    def __len__(self) -> int:
        return len(self.rows)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Rows:
    """They never change: each method gives new ones. A row lacks the columns that its table did."""

    parts: tuple[Any, ...] = ()

    @classmethod
    def of(cls, names: list[str], rows: list[list[str]]) -> Self:
        return cls((_Listed(names, rows),))

    @classmethod
    def of_columns(cls, names: list[str], columns: Sequence[Any]) -> Self:
        """From the columns of any library, or from lists of Python's values."""
        return cls((_table(names, list(map(_from_python, columns))),))

    @classmethod
    def read(cls, file: Path) -> Self:
        import pyarrow as pa

        source, parts = pa.memory_map(str(file)), []
        while source.tell() < source.size():
            parts.append(pa.ipc.open_stream(source).read_all())
        return cls(tuple(parts))

    def write(self, file: Path) -> None:
        import pyarrow as pa

        with file.open("wb") as out:
            for table in map(_packed, self.parts):
                # A table that was filtered may still hold the values of the rows that it lost.
                none = np.zeros(len(table), bool)
                own = [_erased(x, none) if _SHARES_VALUES.search(str(x.type)) else x for x in table]
                with pa.ipc.new_stream(out, table.schema) as stream:
                    stream.write(table.from_arrays(own, schema=table.schema).combine_chunks())

    @functools.cached_property
    def names(self) -> list[str]:
        if len(self.parts) == 1:
            return list(self.parts[0].column_names)
        return list(dict.fromkeys(name for part in self.parts for name in part.column_names))

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    def __add__(self, other: "Rows") -> "Rows":
        import pyarrow as pa

        if not (len(self) and len(other)):
            return self if len(self) else other
        parts = [_packed(part) for part in self.parts + other.parts]
        if parts[-2].schema.equals(parts[-1].schema, check_metadata=True):
            with contextlib.suppress(pa.ArrowException):  # Some types cannot be joined.
                parts[-2:] = [pa.concat_tables(parts[-2:]).combine_chunks()]
        return Rows(tuple(parts))

    def take(self, rows: Sequence[int]) -> list[list[str]]:
        """Each row's cells, in the order of `names`."""
        if len(self.parts) == 1 and isinstance(self.parts[0], _Listed):
            return [self.parts[0].rows[row] for row in rows]
        wanted, found = np.array(rows, np.int64), dict[int, list[str]]()
        for part, start in zip(self.parts, self._starts(), strict=False):
            chosen = np.unique(wanted[(wanted >= start) & (wanted < start + len(part))])
            if len(chosen):
                taken = _take(part, chosen - start)
                own = dict(zip(taken.column_names, map(_cells, taken.schema, taken), strict=True))
                columns = (own.get(name, [cells.ABSENT] * len(chosen)) for name in self.names)
                found.update(
                    zip(chosen.tolist(), map(list, zip(*columns, strict=True)), strict=True)
                )
        return [found[row] for row in wanted.tolist()]

    def only(self, rows: Sequence[int]) -> "Rows":
        """Some of the rows of one table."""
        return Rows((_take(_packed(self.parts[0]), np.array(rows, np.int64)),))

    def erased(self, rows: np.ndarray) -> "Rows":
        """With nothing left of these rows. They keep their places."""
        parts = []
        for part, start in zip(map(_packed, self.parts), self._starts(), strict=False):
            gone = np.isin(np.arange(len(part)) + start, rows)
            columns = [_erased(column, gone) for column in part] if gone.any() else part.columns
            parts.append(type(part).from_arrays(columns, schema=part.schema))
        return Rows(tuple(parts))

    def _starts(self) -> list[int]:
        return [0, *itertools.accumulate(map(len, self.parts))]


class SomeRows:
    """A few rows of a table that is read in parts. `names` and `take` are as in `Rows`."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self._cells: dict[int, dict[str, str]] = {}

    def add(self, rows: Sequence[int], part: Rows, places: Sequence[int]) -> None:
        """The `rows` of the table are at these `places` in the part."""
        self.names = list(dict.fromkeys([*self.names, *(names := distinct(part.names))]))
        for row, found in zip(rows, part.take(places), strict=True):
            self._cells[row] = dict(zip(names, found, strict=True))

    def take(self, rows: Sequence[int]) -> list[list[str]]:
        return [[self._cells[row].get(name, cells.ABSENT) for name in self.names] for row in rows]


class StoredTexts(Sequence[str]):
    """Texts and `Record`s in a mapped file. Each is decoded when it is asked for."""

    def __init__(self, file: Path) -> None:
        self._texts = Rows.read(file).parts[0].column(0).chunk(0)

    @staticmethod
    def write(file: Path, texts: Sequence[str]) -> None:
        import pyarrow as pa

        stored = [_NOT_UTF_8.join(map(_encoded, fields_of(text))) for text in texts]
        Rows((pa.table([pa.array([*stored, b""], pa.large_binary())], ["texts"]),)).write(file)

    def __len__(self) -> int:
        return len(self._texts) - 1  # With one more, even an empty list has an array.

    def __getitem__(self, row: Any) -> Any:
        return _text(self._texts[row].as_py())

    def __iter__(self) -> Iterator[str]:
        return map(_text, self._texts[:-1].to_pylist())


def to_frame(header: Sequence[str], lines: Iterable[Sequence[Any]]) -> Any:
    """A pandas frame of what `write_table` takes. Each value keeps its type."""
    pandas, rows = require("pandas", "`to_frame`"), list(lines)
    columns = ([row[place] for row in rows] for place in range(len(header)))
    return pandas.DataFrame({x: _series(y, pandas) for x, y in zip(header, columns, strict=True)})


def _series(column: list[Any], pandas: Any) -> Any:
    import pyarrow as pa

    from smd_jax.tables.arrow_cells import MISFITS, array_of

    array, values = array_of(column), list(map(cells.value_of, column))
    mixed = array.type == pa.string() and not set(map(type, values)) <= {str, type(None)}
    if not (mixed or pa.types.is_nested(array.type)):
        # Beside a null, pandas would round whole numbers to floats, and make up an interval.
        exact = array.null_count and re.match(r"u?int|extension<pandas.interval", str(array.type))
        with contextlib.suppress(*MISFITS):
            return array.to_pandas(types_mapper=pandas.ArrowDtype if exact else None)
    return pandas.Series(values, dtype=object)


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _text(stored: bytes) -> str:
    fields = [field.decode(errors="surrogatepass") for field in stored.split(_NOT_UTF_8)]
    return Record(fields) if len(fields) > 1 else fields[0]


def _table(names: list[str], columns: list[tuple[Any, dict[bytes, bytes] | None]]) -> Any:
    import pyarrow as pa

    shown = (name.encode(errors="backslashreplace").decode() for name in names)
    both = zip(distinct(list(shown)), columns, strict=True)
    schema = pa.schema([pa.field(name, x.type, metadata=holds) for name, (x, holds) in both])
    return pa.Table.from_arrays([array for array, _ in columns], schema=schema)


def _packed(part: Any) -> Any:
    if not isinstance(part, _Listed):
        return part
    places = range(len(part.column_names))
    return _table(part.column_names, [_from_cells([row[i] for row in part.rows]) for i in places])


def _from_cells(column: list[str]) -> tuple[Any, dict[bytes, bytes] | None]:
    import pyarrow as pa

    from smd_jax.tables.arrow_cells import array_of

    if column and getattr(column[0], "origin", None):
        opaque = any(isinstance(cell, cells.NotText) for cell in column)
        return pa.chunked_array(array_of(column)).combine_chunks(), _BYTES if opaque else None
    stored = [
        _NOT_UTF_8 + json.dumps([entry, cell]).encode()
        if type(cell) is not str and (entry := entry_of(cell))
        else _encoded(cell)
        for cell in column
    ]
    return pa.array(stored, pa.large_binary()), _CELLS


def _from_python(column: Any) -> tuple[Any, dict[bytes, bytes] | None]:
    import pyarrow as pa

    from smd_jax.tables.arrow_cells import MISFITS

    with contextlib.suppress(*MISFITS):
        own = isinstance(column, pa.Array | pa.ChunkedArray)
        array = column if own else pa.array(column, from_pandas=True)
        if pa.types.is_dictionary(kind := array.type) and kind.value_type == pa.string_view():
            array = pa.chunked_array(array).combine_chunks()
            array = array.from_arrays(
                array.indices, array.dictionary.cast("large_string"), ordered=kind.ordered
            )
        if own or "struct<" not in str(kind):  # Every dict would get the keys of all the others.
            return array, None
    return _from_cells(list(map(_as_cell, column)))


def _as_cell(value: Any) -> str:
    """For a column of several types, or of one that Arrow lacks. What JSON lacks too is spelt."""
    with contextlib.suppress(TypeError, ValueError, RecursionError):
        if not isinstance(value, str) and json.loads(json.dumps(value)) == value:
            return cells.Typed.of(cells.spell(value), value)
    return cells.NULL if isinstance(value, float) else str(value)


def _take(table: Any, rows: np.ndarray) -> Any:
    from smd_jax.tables.arrow_cells import take

    return type(table).from_arrays([take(column, rows) for column in table], schema=table.schema)


def _cells(field: Any, column: Any) -> list[str]:
    from smd_jax.tables.arrow_cells import with_origins

    if field.metadata == _CELLS:
        return [
            cell_of(*json.loads(x[1:])) if x[:1] == _NOT_UTF_8 else _text(x)
            for x in (value or b"" for value in column.to_pylist())
        ]
    found = with_origins(array := column.combine_chunks())
    # Bytes are text only if all that were read with them are.
    if field.metadata == _BYTES and "binary" in str(array.type):
        for place, value in enumerate(array.to_pylist()):
            found[place] = cell = cells.NotText.of("", value)
            cell.origin = array, place
    return found


def _erased(column: Any, gone: np.ndarray) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    array, kind = column.combine_chunks(), column.type
    if pa.types.is_dictionary(kind):  # Its values keep their order.
        codes = _erased(pa.chunked_array([array.indices]), gone)
        used = pc.unique(codes.drop_null()).sort()
        values = pa.array([array.dictionary[i].as_py() for i in used.to_pylist()], kind.value_type)
        codes = pc.index_in(codes, used).cast(kind.index_type)
        return pa.DictionaryArray.from_arrays(codes, values, ordered=kind.ordered)
    if _SHARES_VALUES.search(str(kind)):
        return pa.array(
            [None if x else y for x, y in zip(gone, array.to_pylist(), strict=True)], kind
        )
    # Kept apart first, since a null that takes a value's place need not overwrite its bytes.
    return array.filter(pa.array(~gone)).take(pa.array(np.cumsum(~gone) - 1, mask=gone))
