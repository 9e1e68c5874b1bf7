"""Parquet files, read and written a batch at a time."""

import collections
import contextlib
import dataclasses
import itertools
import json
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from smd_jax.base import InputError
from smd_jax.storage.compression import check_expansion
from smd_jax.tables import cells, names
from smd_jax.tables.arrow_cells import MISFITS, array_of, as_texts, cells_of, take, with_origins
from smd_jax.tables.rows import Row, Table, characters
from smd_jax.tables.spelling import show
from smd_jax.tables.streams import MAX_ROW_CHARACTERS, Source

_READ_ROWS, _WRITTEN_ROWS = 512, 16_384
_DEEPEST = 60  # Arrow's own format stops at 64.


def read_parquet(file: IO[bytes], source: Source) -> Table:
    """A row's line is its number, from 1. One that holds only nulls is blank, and is skipped."""
    with _damage(source):
        reader = _open(file)
        header, metadata = reader.schema_arrow.names, reader.metadata
        sizes = (metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
        check_expansion(source.name, source.size, sum(sizes))
        ids = _range_index(reader) if source.whole else None
    for field in reader.schema_arrow if source.whole else ():
        if _depth(field.type) > _DEEPEST:
            fault = f"is nested over {_DEEPEST} deep, which is too deep to write out again"
            raise InputError(f"{source.name}: the column {show(field.name)} {fault}.")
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
    codec = codec.replace("UNKNOWN", "LZ4")  # Arrow reads Hadoop's LZ4, but writes only the plain.
    pq.write_table(
        pa.Table.from_arrays([take(column, kept) for column in table.columns], schema=table.schema),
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
            part = pa.table([array_of(column) for column in zip(*batch, strict=True)], list(header))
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


def misfits(files: Sequence[Path]) -> Iterator[tuple[Path, Any]]:
    """Those of our files that need another schema for a column to have one type in all, with it."""
    schemas, seen = [], collections.defaultdict[str, set[Any]](set)
    for about in map(pq.read_metadata, files):
        schemas.append(schema := about.schema.to_arrow_schema())
        groups = map(about.row_group, range(about.num_row_groups))
        nulls = collections.Counter[str]()
        for part in (group.column(i) for group in groups for i in range(group.num_columns)):
            nulls[part.path_in_schema] += part.statistics.null_count if part.statistics else 0
        for field in schema:  # A column of nulls was written as text, for want of a type.
            if field.type != pa.string() or nulls[field.name] < about.num_rows:
                seen[field.name].add(field.type)
    kinds = {name: _common_type(x) if len(x) > 1 else x.pop() for name, x in seen.items()}
    for file, schema in zip(files, schemas, strict=True):
        if (wanted := [kinds.get(x.name, x.type) for x in schema]) != schema.types:
            yield file, pa.schema(zip(schema.names, wanted, strict=True))


def retype(source: Path, path: Path, schema: Any) -> None:
    with pq.ParquetFile(source) as reader, pq.ParquetWriter(path, schema) as writer:
        for batch in reader.iter_batches(_WRITTEN_ROWS):
            writer.write(pa.table(list(map(_cast, batch.columns, schema.types)), schema=schema))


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


def _depth(kind: Any) -> int:
    return 1 + max((_depth(kind.field(i).type) for i in range(kind.num_fields)), default=0)


def _int96_columns(reader: Any) -> list[str]:
    return [x.path for x in reader.schema if x.physical_type == "INT96" and x.path == x.name]


@contextlib.contextmanager
def _damage(source: Source) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, *MISFITS) as error:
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
            columns = map(with_origins if source.whole else cells_of, batch.columns)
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


def _common_type(types: set[Any]) -> Any:
    schemas = [pa.schema({"column": kind}) for kind in types]
    with contextlib.suppress(*MISFITS):
        kind = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        if not pa.types.is_null(kind) and "struct<>" not in str(kind):  # Parquet has neither.
            return kind
    return pa.string()


def _cast(column: Any, kind: Any) -> Any:
    if column.type == kind:
        return column
    if column.null_count == len(column):
        return pa.nulls(len(column), kind)
    if kind == pa.string():
        return as_texts(column.to_pylist())
    nested = pa.types.is_nested(kind)
    return pa.array(column.to_pylist(), kind) if nested else column.cast(kind, False)
