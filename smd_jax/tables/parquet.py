"""Parquet files, read and written a batch at a time."""

import contextlib
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from smd_jax.base import InputError
from smd_jax.storage.compression import check_expansion
from smd_jax.tables import cells
from smd_jax.tables.rows import Row, Table, characters
from smd_jax.tables.streams import MAX_ROW_CHARACTERS, Source

_READ_ROWS, _WRITTEN_ROWS = 512, 16_384
_MISFITS = (pa.ArrowException, OverflowError, TypeError, ValueError)


def read_parquet(file: IO[bytes], source: Source) -> Table:
    """A row's line is its number, from 1. One that holds only nulls is blank, and is skipped."""
    with _damage(source):
        reader = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        header, metadata = reader.schema_arrow.names, reader.metadata
        sizes = (metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
        check_expansion(source.name, source.size, sum(sizes))
    return Table.of(source.name, header, _rows(reader, source), "has no rows")


def write_parquet(path: str, header: Sequence[str], rows: Iterator[Sequence[Any]]) -> None:
    """A column's type depends on all its values, so the batches first wait beside `path`."""
    types: list[set[Any]] = [set() for _ in header]
    with open(f"{path}.batches", "w+b") as waiting:
        count = 0
        while batch := list(itertools.islice(rows, _WRITTEN_ROWS)):
            part = pa.table([_array(column) for column in zip(*batch, strict=True)], list(header))
            with pa.ipc.new_stream(waiting, part.schema) as stream:
                stream.write(part)
            for seen, kind in zip(types, part.schema.types, strict=True):
                seen.add(kind)
            count += 1
        waiting.seek(0)
        schema = pa.schema(zip(header, map(_common_type, types), strict=True))
        with open(path, "wb") as file, pq.ParquetWriter(file, schema) as writer:
            for _ in range(count):
                columns = pa.ipc.open_stream(waiting).read_all().columns
                writer.write(pa.table(list(map(_cast, columns, schema.types)), schema=schema))


@contextlib.contextmanager
def _damage(source: Source) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, *_MISFITS) as error:
        cause = ascii(str(error).partition("\n")[0])[1:-1].rstrip(". ")
        raise InputError(f"{source.name} is a cut or damaged Parquet file: {cause}.") from None


def _rows(reader: Any, source: Source) -> Iterator[Row]:
    line = size = 0
    with _damage(source):
        classes = _class_columns(reader.schema_arrow)
        for batch in reader.iter_batches(_READ_ROWS, use_threads=False):
            batch.validate(full=True)
            batch_size = batch.nbytes
            size += batch_size  # A dictionary can expand further than the metadata says.
            check_expansion(source.name, source.size, size)
            columns = map(_cells, batch.columns, (name in classes for name in batch.schema.names))
            for row in map(list, zip(*columns, strict=True)):
                line += 1
                if batch_size > MAX_ROW_CHARACTERS and characters(row) > MAX_ROW_CHARACTERS:
                    limit = f"{MAX_ROW_CHARACTERS:,} characters"
                    raise InputError(f"{source.name}, line {line}: over the limit of {limit}.")
                if any(row) or any(cell is not cells.NULL for cell in row):
                    yield line, row
        if line != reader.metadata.num_rows:
            raise ValueError(f"it has {line:,} of its {reader.metadata.num_rows:,} rows")


def _class_columns(schema: Any) -> set[str]:
    """The columns that Hugging Face Datasets marks as classes, in which -1 means no label."""
    with contextlib.suppress(AttributeError, LookupError, TypeError, ValueError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        kinds = {name: kind for name, kind in features.items() if isinstance(kind, dict)}
        return {name for name, kind in kinds.items() if kind.get("_type") == "ClassLabel"}
    return set()


def _cells(column: Any, holds_classes: bool) -> list[str]:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    try:
        spellings = column.cast(pa.large_string()).to_pylist()
    except _MISFITS:  # Lists, structures and bytes that are not text.
        return [cells.NotText.of("", value) for value in column.to_pylist()]
    if "string" in str(column.type) or "binary" in str(column.type):
        return [cells.NULL if text is None else text for text in spellings]
    if pa.types.is_integer(column.type):
        blanks = {None: cells.NULL} | ({"-1": cells.Typed.of("", -1)} if holds_classes else {})
        return [blanks[text] if text in blanks else cells.Number(text) for text in spellings]
    values: list[Any] = spellings
    if pa.types.is_floating(column.type):  # By its spelling, a float32 3.8 stays 3.8.
        values = [None if text in (None, "nan") else float(text) for text in spellings]
    else:
        with contextlib.suppress(*_MISFITS):  # Python has no nanoseconds, and no year 10000.
            values = column.to_pylist()
    return [
        cells.NULL if value is None else cells.Typed.of(text, value)
        for text, value in zip(spellings, values, strict=True)
    ]


def _array(values: Sequence[Any]) -> Any:
    """Values of several kinds become text, where Arrow would make 1.0 of True."""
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
