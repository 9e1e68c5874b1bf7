"""Parquet files, read and written a batch at a time."""

import contextlib
import dataclasses
import itertools
import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from smd_jax.base import InputError
from smd_jax.storage.compression import check_expansion
from smd_jax.tables import cells, names
from smd_jax.tables.rows import Row, Table, characters
from smd_jax.tables.streams import MAX_ROW_CHARACTERS, Source

_READ_ROWS, _WRITTEN_ROWS = 512, 16_384
_MISFITS = (pa.ArrowException, OverflowError, TypeError, ValueError)


def read_parquet(file: IO[bytes], source: Source) -> Table:
    """A row's line is its number, from 1. One that holds only nulls is blank, and is skipped."""
    with _damage(source):
        reader = _open(file)
        header, metadata = reader.schema_arrow.names, reader.metadata
        sizes = (metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
        check_expansion(source.name, source.size, sum(sizes))
        ids = _range_index(reader) if source.whole else None
    header += [ids[0]] if ids else []
    table = Table.of(source.name, header, _rows(reader, source, ids and ids[1]), "has no rows")
    known = names.class_names(reader.schema_arrow.metadata)
    classes = {column: known[name] for column, name in enumerate(header) if name in known}
    return dataclasses.replace(table, kind=".parquet", classes=classes)


def filtered(content: bytes, lines: Collection[int]) -> bytes:
    """The file less these rows, with its own types, metadata and compression."""
    reader = _open(pa.BufferReader(content))
    table, first = reader.read(), reader.metadata.row_group(0)
    if ids := _range_index(reader):
        table = _with_index(table, *ids)
    kept = np.setdiff1d(np.arange(len(table)), np.array(list(lines)) - 1)
    codec = first.column(0).compression.replace("UNCOMPRESSED", "NONE").removesuffix("_RAW")
    pq.write_table(
        pa.Table.from_arrays(
            [_take(column, kept) for column in table.columns], schema=table.schema
        ),
        written := pa.BufferOutputStream(),
        compression=codec,
        use_deprecated_int96_timestamps=bool(_int96_columns(reader)),
    )
    return bytes(written.getvalue())


def write_parquet(path: str, header: Sequence[str], rows: Iterator[Sequence[Any]]) -> None:
    """Takes cells. A column's type depends on them all, so the batches first wait beside `path`."""
    types: list[set[Any]] = [set() for _ in header]
    with open(f"{path}.batches", "w+b") as waiting:
        count, from_arrow = 0, set[int]()
        while batch := list(itertools.islice(rows, _WRITTEN_ROWS)):
            part = pa.table([_array(column) for column in zip(*batch, strict=True)], list(header))
            with pa.ipc.new_stream(waiting, part.schema) as stream:
                stream.write(part)
            for seen, kind in zip(types, part.schema.types, strict=True):
                seen.add(kind)
            from_arrow |= {i for i, cell in enumerate(batch[0]) if getattr(cell, "origin", None)}
            count += 1
        waiting.seek(0)
        kinds = (
            x.pop() if i in from_arrow and len(x) == 1 else _common_type(x)
            for i, x in enumerate(types)
        )
        schema = pa.schema(zip(header, kinds, strict=True))
        with open(path, "wb") as file, pq.ParquetWriter(file, schema) as writer:
            for _ in range(count):
                columns = pa.ipc.open_stream(waiting).read_all().columns
                writer.write(pa.table(list(map(_cast, columns, schema.types)), schema=schema))


def _open(file: Any) -> Any:
    """Spark's INT96 times are read in nanoseconds, unless one is too late or too early for that."""
    options = {"buffer_size": 1 << 20, "pre_buffer": False}
    reader = pq.ParquetFile(file, **options)
    if times := _int96_columns(reader):
        coarse = pq.ParquetFile(file, coerce_int96_timestamp_unit="us", **options)
        try:
            for batch in coarse.iter_batches(columns=times):
                batch.cast(pa.schema(map(reader.schema_arrow.field, batch.schema.names)))
        except pa.ArrowInvalid:
            return coarse
    return reader


def _range_index(reader: Any) -> tuple[str, range] | None:
    """pandas keeps an index of consecutive ids in the metadata alone."""
    with contextlib.suppress(LookupError, TypeError, ValueError):
        [index] = reader.schema_arrow.pandas_metadata["index_columns"]
        ids, rows = range(index["start"], index["stop"], index["step"]), reader.metadata.num_rows
        if len(ids) == rows and (index["name"] or ids != range(rows)):
            taken = index["name"] is None or index["name"] in reader.schema_arrow.names
            return "__index_level_0__" if taken else str(index["name"]), ids
    return None


def _with_index(table: Any, column: str, ids: range) -> Any:
    """As a column, which is how pandas keeps ids that have gaps."""
    layout = table.schema.pandas_metadata
    entry = {"name": layout["index_columns"][0]["name"], "field_name": column, "metadata": None}
    layout["columns"].append(entry | {"pandas_type": "int64", "numpy_type": "int64"})
    metadata = table.schema.metadata | {b"pandas": json.dumps(layout | {"index_columns": [column]})}
    return table.append_column(column, pa.array(ids, pa.int64())).replace_schema_metadata(metadata)


def _int96_columns(reader: Any) -> list[str]:
    return [x.path for x in reader.schema if x.physical_type == "INT96" and x.path == x.name]


@contextlib.contextmanager
def _damage(source: Source) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, *_MISFITS) as error:
        cause = ascii(str(error).partition("\n")[0])[1:-1].rstrip(". ")
        raise InputError(f"{source.name} is a cut or damaged Parquet file: {cause}.") from None


def _rows(reader: Any, source: Source, ids: range | None) -> Iterator[Row]:
    line = size = 0
    with _damage(source):
        for batch in reader.iter_batches(_READ_ROWS, use_threads=False):
            batch.validate(full=True)
            batch_size = batch.nbytes
            size += batch_size  # A dictionary can expand further than the metadata says.
            check_expansion(source.name, source.size, size)
            columns = map(_with_origins if source.whole else _cells, batch.columns)
            for row in map(list, zip(*columns, strict=True)):
                line += 1
                if batch_size > MAX_ROW_CHARACTERS and characters(row) > MAX_ROW_CHARACTERS:
                    limit = f"{MAX_ROW_CHARACTERS:,} characters"
                    raise InputError(f"{source.name}, line {line}: over the limit of {limit}.")
                if any(row) or not all(map(_is_null, row)):
                    yield line, [*row, cells.Number(ids[line - 1])] if ids else row
        if line != reader.metadata.num_rows:
            raise ValueError(f"it has {line:,} of its {reader.metadata.num_rows:,} rows")


def _is_null(cell: str) -> bool:
    if type(cell) is not cells.Typed:
        return False
    return cell.value is None or cell.value != cell.value


def _cells(column: Any) -> list[str]:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if "uuid" in str(column.type):
        return [cells.NULL if value is None else str(value) for value in column.to_pylist()]
    try:
        spellings = column.cast(pa.large_string()).to_pylist()
    except _MISFITS:  # Lists, structures and bytes that are not text.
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
        with contextlib.suppress(*_MISFITS):
            values = column.to_pylist()
    elif column.type != pa.time64("ns"):
        with contextlib.suppress(*_MISFITS):  # Python has no nanoseconds, and no year 10000.
            values = column.to_pylist()
    return [
        cells.NULL if value is None else cells.Typed.of(text, value)
        for text, value in zip(spellings, values, strict=True)
    ]


def _with_origins(column: Any) -> list[str]:
    """Python has no type for many of Arrow's, so such cells are written from the array itself."""
    found = _cells(column)
    for position, cell in enumerate(found if column.type != pa.string() else ()):
        if cell is cells.NULL or not isinstance(cell, cells.Typed):
            found[position] = cell = cells.Typed.of(cell, cells.value_of(cell))
        cell.origin = column, position
    return found


def _take(column: Any, rows: np.ndarray) -> Any:
    try:
        return column.take(rows)
    except pa.ArrowNotImplementedError:  # Views of strings can only be sliced.
        runs = np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1)
        parts = (column.slice(run[0], len(run)).chunks for run in runs if len(run))
        return pa.chunked_array(itertools.chain(*parts), column.type)


def _array(column: Sequence[Any]) -> Any:
    """Values of several kinds become text, where Arrow would make 1.0 of True."""
    if all(getattr(cell, "origin", None) for cell in column):
        arrays = {id(cell.origin[0]): cell.origin[0] for cell in column}
        starts = dict(zip(arrays, np.cumsum([0, *map(len, arrays.values())]), strict=False))
        rows = [starts[id(cell.origin[0])] + cell.origin[1] for cell in column]
        return _take(pa.chunked_array(arrays.values()), np.array(rows))
    values = list(map(cells.value_of, column))
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) <= 1 or kinds == {int, float}:
        with contextlib.suppress(*_MISFITS):
            return pa.array(values)
    return _texts(values)


def _texts(values: Iterable[Any]) -> Any:
    spelt = (v if v is None else cells.spell(v).encode(errors="backslashreplace") for v in values)
    return pa.array(spelt, pa.string())


def _common_type(types: set[Any]) -> Any:
    schemas = [pa.schema({"column": kind}) for kind in types]
    with contextlib.suppress(*_MISFITS):
        kind = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        if not pa.types.is_null(kind) and "struct<>" not in str(kind):  # Parquet has neither.
            return kind
    return pa.string()


def _cast(column: Any, kind: Any) -> Any:
    if column.type == kind:
        return column
    if kind == pa.string():
        return _texts(column.to_pylist())
    nested = pa.types.is_nested(kind)
    return pa.array(column.to_pylist(), kind) if nested else column.cast(kind, False)
