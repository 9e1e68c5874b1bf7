"""For `dedupe --index`: which rows of a list an index lacks. Equal rows are held once."""

import hashlib
import json
from typing import Any

import numpy as np

from smd_jax.data.text_lists import TextList
from smd_jax.matching.prepared import Prepared
from smd_jax.matching.records import warn_of_blanks
from smd_jax.matching.scorer import ListScorer
from smd_jax.tables import cells
from smd_jax.tables.names import distinct
from smd_jax.tables.stored_cells import identity
from smd_jax.tables.stored_rows import Rows
from smd_jax.text.postings import Indices


def taken_in(
    prepared: Prepared, listed: TextList, scorer: ListScorer
) -> tuple[Prepared, Indices, int]:
    """The index with the list's new rows, each row's text, and how many rows came before the list.

    A list that was added before changes nothing, and gets the same answer again.
    """
    prepared, records, known = prepared.checked(listed), prepared.records, prepared.rule.additions
    warn_of_blanks(numbers := records.find(listed.texts, adding=True), listed.source)
    if (digest := _digest(listed.rows, listed.fields)) not in known:  # Format 1 had no types.
        digest = _digest(listed.rows, listed.fields, [list(map(identity, x)) for x in listed.rows])
    if digest in known and numbers.max(initial=-1) < len(records.firsts):
        return prepared, numbers, known[digest]
    held = np.flatnonzero(np.isin(records.of_row, numbers[numbers >= 0])).tolist()
    filled = np.flatnonzero(numbers >= 0).tolist()
    firsts = dict(zip(_keys(listed.table, filled, listed.texts)[::-1], filled[::-1], strict=True))
    new = sorted(firsts[x] for x in firsts.keys() - _keys(records.table, held, records.row_texts))
    before = known.get(digest, len(records.of_row))
    prepared = prepared._replace(rule=prepared.rule._replace(additions={**known, digest: before}))
    more = records.added(listed.only(new), numbers[new]) if new else None
    return prepared.changed(more, scorer) if more else prepared, numbers, before


def _keys(table: Rows, rows: list[int], texts: Any) -> list[tuple[Any, ...]]:
    """What equal rows share, whatever the order of their columns."""
    names, found = distinct(table.names), []
    for row, values in zip(rows, table.take(rows), strict=True):
        named = ((name, x) for name, x in zip(names, values, strict=True) if x is not cells.ABSENT)
        found.append((texts[row], *((name, _spelt(x), identity(x)) for name, x in sorted(named))))
    return found


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _spelt(cell: str) -> str:
    return cells.spell(cell.value) if isinstance(cell, cells.NotText) else str(cell)
