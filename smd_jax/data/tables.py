"""The one way in for tables, whatever their format."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from typing import TextIO

from smd_jax.data.decoding import BLOCK
from smd_jax.data.delimited import read_delimited
from smd_jax.data.grids import read_grid
from smd_jax.data.layout import Layout
from smd_jax.data.records import read_records
from smd_jax.data.rows import Row, Table
from smd_jax.data.sources import PARQUET, ZIP, open_source, rewind, table_suffix

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
SUFFIXES = (".csv", ".tsv", ".tab", ".txt", *JSON_SUFFIXES, ".xlsx", ".xlsm", ".parquet", ".pq")
_JSON_START = re.compile(r'\s*(?:\[\s*)?(?:\{\s*"[^"\n]*"\s*:|\[\s*"[^"\n]*"\s*,\s*")')


@contextlib.contextmanager
def open_table(
    path: str | os.PathLike[str],
    layout: Layout,
    *,
    separated: Callable[[TextIO, str, Layout], Table] = read_delimited,
    sheet: Callable[[Iterator[Row], str, Layout], Table] = read_grid,
) -> Iterator[Table]:
    """Opens a file, or standard input for `-`. The table has at least one row.

    Separated text and sheets do not state their shape. By default it is taken to be that of pairs.
    """
    with open_source(path, layout.encoding) as source:
        if source.starts_with(ZIP):
            from smd_jax.data.workbooks import read_sheet

            with source.random_access() as file:
                yield sheet(read_sheet(file, source, layout), source.name, layout)
        elif source.starts_with(PARQUET):
            from smd_jax.data.parquet import read_parquet

            with source.random_access() as file:
                yield read_parquet(file, source)
        else:
            with source.text() as text:
                rewind(text)
                is_json = table_suffix(path) in JSON_SUFFIXES or _JSON_START.match(text.read(BLOCK))
                read = read_records if is_json and not layout.separator else separated
                yield read(text, source.name, layout)
