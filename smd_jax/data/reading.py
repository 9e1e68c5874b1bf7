"""Reads a file of pairs, whole or in chunks."""

import dataclasses
import itertools
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from smd_jax.base import InputError, StrPath
from smd_jax.data.columns import Columns, describe, find_columns, record
from smd_jax.data.nesting import flattened
from smd_jax.data.pairs import Pairs
from smd_jax.tables.cells import NotText
from smd_jax.tables.escaping import restore, unescape
from smd_jax.tables.layout import DETECT, Layout
from smd_jax.tables.names import beside, is_own_header, name_key
from smd_jax.tables.opening import open_table
from smd_jax.tables.rows import Table, Tally, characters
from smd_jax.tables.spelling import clean_label
from smd_jax.tables.streams import MAX_ROW_CHARACTERS, open_source

# SemEval's organisers publish STS2016.input.headlines.txt beside STS2016.gs.headlines.txt.
ORGANISERS_NAME = re.compile(r"(?P<task>STS[^.]*)\.(?P<role>input|gs)\.(?P<set>.+)")
_ORGANISERS_LAYOUT = {"left": 1, "right": 2, "separator": "\t", "header": False, "quoted": False}
_RULE = re.compile(r" *:?-{3,}:? *")  # As in a Markdown table.
_TOTAL = re.compile(r"(?i)\s*(?:(?:grand |sub-?)?totals?|sum|summe|gesamt|average|mean):?\s*")


class _Faults(NamedTuple):
    empty: Tally
    totals: Tally
    rules: Tally


@dataclasses.dataclass(frozen=True)
class Chunk:
    """Some pairs of a file, as `iter_split` yields them.

    Attributes:
        pairs: The texts, with any labels.
        names: The names of the file's other columns.
        others: For each pair, its row's cells in those columns.
    """

    pairs: Pairs
    names: list[str]
    others: list[list[str]]

    def header(self, *own: str) -> list[str]:
        """The given names, then those of the other columns, changed where they would clash."""
        return beside(own, self.names, name_key)


def read_pairs(path: StrPath, layout: Layout = DETECT) -> Pairs:
    """Reads every pair of a CSV, TSV, JSON, JSON Lines, xlsx or Parquet file, gzipped or not.

    Args:
        path: The file, or `-` for standard input.
        layout: Whatever is not to be detected, such as the columns or the encoding.

    Raises:
        InputError: If a row cannot be read. The message names its line.
    """
    first, *rest = iter_pairs(path, layout, chunk_size=sys.maxsize)
    for more in rest:
        for name in ("texts", "labels", "lines"):
            if (values := getattr(first, name)) is not None:
                values += getattr(more, name)
    return first


def iter_pairs(path: StrPath, layout: Layout = DETECT, chunk_size: int = 8192) -> Iterator[Pairs]:
    """Like `read_pairs`, but `chunk_size` pairs at a time, or fewer if they are very long."""
    return (chunk.pairs for chunk in iter_chunks(path, layout, chunk_size, others=False))


def iter_chunks(
    path: StrPath, layout: Layout, chunk_size: int, *, others: bool, whole: bool = False
) -> Iterator[Chunk]:
    """With `others`, each pair comes with the rest of its row. `whole` is as in `open_table`."""
    if chunk_size < 1:
        raise InputError(f"`chunk_size` must be at least 1, not {chunk_size}.")
    name = ORGANISERS_NAME.fullmatch(Path(path).name)
    if name is None or layout.label is not None:
        return _chunks(path, layout, chunk_size, others, whole)
    if name["role"] == "gs":
        partner = f"{name['task']}.input.{name['set']}"
        raise InputError(f"{path} holds only scores. Give {partner}, with this file beside it.")
    unset = {key: v for key, v in _ORGANISERS_LAYOUT.items() if getattr(layout, key) is None}
    layout = dataclasses.replace(layout, **unset)  # type: ignore[arg-type]
    chunks = _chunks(path, layout, chunk_size, others, whole, labelled=False)
    return _with_gold(chunks, gold) if (gold := gold_file(path)) else chunks


def gold_file(path: StrPath) -> Path | None:
    """The scores that lie beside one of the organisers' input files."""
    name = ORGANISERS_NAME.fullmatch(Path(path).name)
    gold = name and Path(path).with_name(f"{name['task']}.gs.{name['set']}")
    return gold if gold and gold.is_file() else None


def _chunks(
    path: StrPath, layout: Layout, size: int, others: bool, whole: bool, *, labelled: bool = True
) -> Iterator[Chunk]:
    with open_table(path, layout, whole=whole) as opened:
        table = flattened(opened)
        columns = find_columns(table, layout, labelled=labelled)
        kept = _other_columns(table, columns) if others else {}
        if others:  # Each row is to give one pair.
            columns = dataclasses.replace(columns, negatives=None)
        faults = _Faults(
            Tally("a text is empty"),
            Tally("skipped as a row of totals"),
            Tally("skipped as a rule under the header"),
        )
        chunk = _collect(table, size, columns, kept, faults)
        if not chunk.pairs:
            raise InputError(f"{table.source} has only a row of totals.")
        while chunk.pairs:
            yield chunk
            chunk = _collect(table, size, columns, kept, faults)
        for tally in faults:
            tally.warn(table.source)


def _other_columns(table: Table, columns: Columns) -> dict[int, str]:
    names = table.header or [""] * len(table.sample[0])
    texts = [side[0] for side in (columns.left, columns.right) if len(side) == 1]
    return {i: name.strip() or f"column{i + 1}" for i, name in enumerate(names) if i not in texts}


def _collect(
    table: Table, most: int, columns: Columns, kept: dict[int, str], faults: _Faults
) -> Chunk:
    texts, labels, lines, others, size = [], [], [], [], 0
    read = (restore if table.file and table.file.whole else unescape) if table.escaped else str
    keep_guard = not is_own_header(table.header or [])
    classes = None if columns.label is None else table.classes.get(columns.label)
    sides = (first, *_), (second, *_) = columns.left, columns.right
    of_records = len(columns.left + columns.right) > 2
    for line, cells in table.rows:
        if of_records:
            left, right = (record(read(cells[i]) for i in side) for side in sides)
        else:
            left, right = read(cells[first]), read(cells[second])
        if not (left.strip() and right.strip()):
            for column in () if of_records else (first, second):
                if isinstance(cells[column], NotText):
                    key = describe(table, column)
                    raise InputError(
                        f"{table.source}, line {line}: {key} is missing or is not a text."
                    )
            if _is_total(cells, left + right):
                faults.totals.add(line)
                continue
            faults.empty.add(line)
        if not size and all(map(_RULE.fullmatch, (left, right))):
            faults.rules.add(line)
            continue
        texts.append((left, right))
        lines.append(line)
        if columns.negatives is not None:
            wrong = [read(cells[i]) for i in columns.negatives if cells[i].strip()]
            texts += ((left, text) for text in wrong)
            lines += [line] * len(wrong)
            labels += ["1", *"0" * len(wrong)]
        if columns.label is not None:
            label = clean_label(str(read(cells[columns.label])))
            labels.append(label if classes is None else _class(label, classes, table, line))
        if kept:
            others.append(
                [restore(cells[i], keep_guard) if table.escaped else cells[i] for i in kept]
            )
        size += characters(cells) if kept else len(left) + len(right)
        if len(lines) >= most or size > MAX_ROW_CHARACTERS:
            break
    labelled = columns.label is not None or columns.negatives is not None
    name = table.header[columns.label] if table.header and columns.label is not None else None
    named: dict[str, Any] = {"label_column": name, "class_names": tuple(classes or ()) or None}
    pairs = Pairs(texts, labels if labelled else None, table.source, lines, **named)
    return Chunk(pairs, list(kept.values()), others or [[]] * len(pairs))


def _class(label: str | None, names: list[str], table: Table, line: int) -> str | None:
    """The name that the file gives to a class number."""
    if label is None or label == "-1":
        return None
    if names and not (label.isdecimal() and int(label) < len(names)):
        fault = f"the label is {label}, but the file names only {len(names)} classes, from 0"
        raise InputError(f"{table.source}, line {line}: {fault}.")
    return names[int(label)] if names else label


def _is_total(cells: list[str], text: str) -> bool:
    """Whether a row that lacks a text sums up the others. Its sum would pass for a label."""
    return bool(_TOTAL.fullmatch(text) if text.strip() else any(map(_TOTAL.fullmatch, cells)))


def _with_gold(chunks: Iterable[Chunk], gold: Path) -> Iterator[Chunk]:
    """Gives each pair the score on the same line of the `gs` file."""
    with open_source(gold, None) as source:
        scores = map(clean_label, source.lines())
        used = 0
        for chunk in chunks:
            pairs, lines = chunk.pairs, chunk.pairs.lines or []
            span = list(itertools.islice(scores, lines[-1] - used))
            if len(span) < lines[-1] - used:
                raise InputError(
                    f"{gold} ends at line {used + len(span)}, before {pairs.source} does. It needs "
                    "a score or a blank on each line."
                )
            labels = [span[line - used - 1] for line in lines]
            yield dataclasses.replace(chunk, pairs=dataclasses.replace(pairs, labels=labels))
            used = lines[-1]
        if any(scores):
            raise InputError(f"{gold} has scores after line {used}, where its input file ends.")
