"""The one way in for tables, whatever their format."""

import contextlib
import dataclasses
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
def open_table(
    path: StrPath, layout: Layout, texts: int = 2, *, whole: bool = False
) -> Iterator[Table]:
    """Opens a file, or standard input for `-`. The table has at least one row.

    Separated text, sheets and JSON lists do not state their shape, so it helps to know how many
    columns of `texts` are wanted. If that is one, the file may have no others. With `whole`, it
    takes longer, and keeps all that is needed to write the cells out again.
    """
    with open_source(path, layout.encoding) as source, contextlib.ExitStack() as stack:
        source.whole = whole
        if source.block().startswith(ZIP):
            from smd_jax.tables.workbooks import read_sheet

            sheet, rows = read_sheet(stack.enter_context(source.random_access()), source, layout)
            table = read_grid(rows, source.name, layout, texts)
            table = dataclasses.replace(table, kind=".xlsx", sheet=sheet)
        elif source.block().startswith(PARQUET):
            from smd_jax.tables.parquet import read_parquet

            table = read_parquet(stack.enter_context(source.random_access()), source)
        else:
            is_json = table_suffix(path) in JSON_SUFFIXES or _JSON_START.match(next(source.text()))
            read = read_records if is_json and not layout.separator else read_delimited
            table = read(source, layout, texts)
        yield dataclasses.replace(table, file=source)
