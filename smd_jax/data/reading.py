"""Reads a file of pairs, whole or in chunks."""

import dataclasses
import itertools
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from smd_jax.data.columns import Columns, describe, find_columns
from smd_jax.data.escaping import unescape
from smd_jax.data.layout import DETECT, Layout
from smd_jax.data.pairs import Pairs
from smd_jax.data.rows import NOT_TEXT, Row, Table, Tally
from smd_jax.data.sources import open_text, read_lines
from smd_jax.data.spelling import clean_label
from smd_jax.data.tables import open_table
from smd_jax.errors import InputError

# SemEval's organisers publish STS2016.input.headlines.txt beside STS2016.gs.headlines.txt.
ORGANISERS_NAME = re.compile(r"(?P<task>STS[^.]*)\.(?P<role>input|gs)\.(?P<set>.+)")
_ORGANISERS_LAYOUT = {"left": 1, "right": 2, "separator": "\t", "header": False, "quoted": False}


def read_pairs(path: str | os.PathLike[str], layout: Layout = DETECT) -> Pairs:
    """Every pair of a CSV, TSV, JSON or JSON Lines file, gzipped or not. `-` is standard input."""
    [pairs] = iter_pairs(path, layout, chunk_size=sys.maxsize)
    return pairs


def iter_pairs(
    path: str | os.PathLike[str], layout: Layout = DETECT, chunk_size: int = 8192
) -> Iterator[Pairs]:
    """Like `read_pairs`, but up to `chunk_size` pairs at a time, in constant memory."""
    if chunk_size < 1:
        raise InputError(f"chunk_size must be at least 1, not {chunk_size}.")
    name = ORGANISERS_NAME.fullmatch(Path(path).name)
    if name is None or layout.label is not None:
        return _chunks(path, layout, chunk_size)
    if name["role"] == "gs":
        partner = f"{name['task']}.input.{name['set']}"
        raise InputError(f"{path} holds only scores. Give {partner}, with this file beside it.")
    unset = {key: v for key, v in _ORGANISERS_LAYOUT.items() if getattr(layout, key) is None}
    layout = dataclasses.replace(layout, **unset)  # type: ignore[arg-type]
    gold = Path(path).with_name(f"{name['task']}.gs.{name['set']}")
    chunks = _chunks(path, layout, chunk_size, labelled=False)
    return _with_gold(chunks, gold) if gold.is_file() else chunks


def _chunks(
    path: str | os.PathLike[str], layout: Layout, size: int, *, labelled: bool = True
) -> Iterator[Pairs]:
    with open_table(path, layout) as table:
        columns = find_columns(table, layout, labelled=labelled)
        empty = Tally("a text is empty")
        while pairs := _collect(itertools.islice(table.rows, size), table, columns, empty):
            yield pairs
        empty.warn(table.source)


def _collect(rows: Iterable[Row], table: Table, columns: Columns, empty: Tally) -> Pairs:
    texts, labels, lines = [], [], []
    restore = unescape if table.escaped else str
    for line, cells in rows:
        left, right = cells[columns.left], cells[columns.right]
        if not (left.strip() and right.strip()):
            if left is NOT_TEXT or right is NOT_TEXT:
                key = describe(table, columns.left if left is NOT_TEXT else columns.right)
                raise InputError(f"{table.source}, line {line}: {key} is missing or is not a text.")
            empty.add(line)
        texts.append((restore(left), restore(right)))
        lines.append(line)
        if columns.label is not None:
            labels.append(clean_label(restore(cells[columns.label])))
    return Pairs(texts, None if columns.label is None else labels, table.source, lines)


def _with_gold(chunks: Iterable[Pairs], gold: Path) -> Iterator[Pairs]:
    """Gives each pair the score on the same line of the `gs` file."""
    with open_text(gold, None) as text:
        scores = map(clean_label, read_lines(text, str(gold)))
        used = 0
        for pairs in chunks:
            lines = pairs.lines or []
            span = list(itertools.islice(scores, lines[-1] - used))
            if len(span) < lines[-1] - used:
                raise InputError(
                    f"{gold} ends at line {used + len(span)}, before {pairs.source} does. It needs "
                    "a score or a blank on each line."
                )
            yield dataclasses.replace(pairs, labels=[span[line - used - 1] for line in lines])
            used = lines[-1]
        if any(scores):
            raise InputError(f"{gold} has scores after line {used}, where its input file ends.")
