"""The one way in for tables, whatever their format."""

import contextlib
import re
from collections.abc import Iterator

from smd_jax.base import StrPath
from smd_jax.tables.delimited import read_delimited
from smd_jax.tables.grids import read_grid
from smd_jax.tables.layout import Layout
from smd_jax.tables.records import read_records
from smd_jax.tables.rows import Table
from smd_jax.tables.streams import PARQUET, ZIP, open_source, table_suffix

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
SUFFIXES = (".csv", ".tsv", ".tab", ".txt", *JSON_SUFFIXES, ".xlsx", ".xlsm", ".parquet", ".pq")
_JSON_START = re.compile(r'\s*(?:\[\s*)?(?:\{\s*"[^"\n]*"\s*:|\[\s*"[^"\n]*"\s*,\s*")')


@contextlib.contextmanager
def open_table(path: StrPath, layout: Layout, texts: int = 2) -> Iterator[Table]:
    """Opens a file, or standard input for `-`. The table has at least one row.

    Separated text, sheets and JSON lists do not state their shape, so it helps to know how many
    columns of `texts` are wanted. If that is one, the file may have no others.
    """
    with open_source(path, layout.encoding) as source:
        if source.block().startswith(ZIP):
            from smd_jax.tables.workbooks import read_sheet

            with source.random_access() as file:
                yield read_grid(read_sheet(file, source, layout), source.name, layout, texts)
        elif source.block().startswith(PARQUET):
            from smd_jax.tables.parquet import read_parquet

            with source.random_access() as file:
                yield read_parquet(file, source)
        else:
            is_json = table_suffix(path) in JSON_SUFFIXES or _JSON_START.match(next(source.text()))
            read = read_records if is_json and not layout.separator else read_delimited
            yield read(source, layout, texts)
