"""Writes results as a table that is safe to open in a spreadsheet or print in a terminal."""

import contextlib
import gzip
import io
import json
import math
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from smd_jax.data.escaping import escape
from smd_jax.data.sources import table_suffix
from smd_jax.errors import InputError
from smd_jax.storage.atomic import atomic_file

_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json")
# A spreadsheet set up for another country would split a bare text at a semicolon.
_NEEDS_QUOTES = {",": re.compile(r'[,;\t\n"]|^[ \ufeff]'), "\t": re.compile(r'[\t\n"]')}
_JSON_LEAVES_BARE = re.compile(r"[\x7f-\x9f\u2028\u2029]")

Rows = Iterable[Sequence[Any]]


def write_table(path: str | os.PathLike[str] | None, header: Sequence[str], rows: Rows) -> None:
    """Streams rows to a file that appears only when whole. With no path, prints them as TSV.

    The suffix chooses CSV, TSV, JSON Lines or JSON; `.gz` after it compresses. Cells are
    strings, numbers, booleans or None.
    """
    if path is None or path == "-":
        if isinstance(sys.stdout, io.TextIOWrapper):  # The locale's encoding may lack characters.
            sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
        sys.stdout.writelines(_separated(header, rows, "\t"))
        return
    suffix = _format(path)
    if suffix in (".jsonl", ".ndjson"):
        lines: Iterable[str] = (f"{record}\n" for record in _records(header, rows))
    elif suffix == ".json":
        lines = _array(_records(header, rows))
    else:
        lines = _separated(header, rows, "," if suffix == ".csv" else "\t")
    # Without a byte-order mark, Excel reads a CSV file in the machine's legacy encoding.
    with _create(path, "utf-8-sig" if suffix == ".csv" else "utf-8") as file:
        file.writelines(lines)


def refuse_overwrite(
    out: str | os.PathLike[str] | None, *inputs: str | os.PathLike[str] | None
) -> None:
    """Refuses an output that is an input under any name, or an existing file in an input folder."""
    if out is None or not Path(out).is_file():
        return
    places = (Path(out), *Path(out).resolve().parents[:1])
    for given in inputs:
        if given and Path(given).exists() and any(place.samefile(given) for place in places):
            raise InputError(f"Writing {out} would overwrite the input {given}. Change --out.")


def _format(path: str | os.PathLike[str]) -> str:
    suffix = table_suffix(path)
    if suffix and suffix not in _SUFFIXES:
        raise InputError(f"Cannot write {path}: end its name in .csv, .tsv, .jsonl or .json.")
    return suffix


@contextlib.contextmanager
def _create(path: str | os.PathLike[str], encoding: str) -> Iterator[TextIO]:
    opener: Any = gzip.open if os.fspath(path).lower().endswith(".gz") else open
    with atomic_file(path) as draft, opener(draft, "wt", encoding=encoding, newline="") as file:
        yield file


def _separated(header: Sequence[str], rows: Rows, separator: str) -> Iterator[str]:
    needs_quotes = _NEEDS_QUOTES[separator].search

    def spell(value: Any) -> str:
        if not isinstance(value, str):
            return "" if value is None else str(value)
        text = escape(value)
        return '"' + text.replace('"', '""') + '"' if needs_quotes(text) else text

    # The header waits for the first row, so that an input which cannot be read prints nothing.
    pending = separator.join(map(spell, header)) + "\n"
    for row in rows:
        yield pending + separator.join(map(spell, row)) + "\n"
        pending = ""
    yield pending


def _records(header: Sequence[str], rows: Rows) -> Iterator[str]:
    for row in rows:
        record = json.dumps(dict(zip(header, map(_plain, row), strict=True)), ensure_ascii=False)
        yield _JSON_LEAVES_BARE.sub(lambda match: f"\\u{ord(match[0]):04x}", record)


def _plain(value: Any) -> Any:
    if isinstance(value, float | np.floating):
        # By way of `str`, a float32 keeps its short spelling. JSON has no NaN.
        return float(str(value)) if math.isfinite(value) else None
    return value.item() if isinstance(value, np.generic) else value


def _array(records: Iterable[str]) -> Iterator[str]:
    yield "["
    for index, record in enumerate(records):
        yield f"{',' if index else ''}\n  {record}"
    yield "\n]\n"
