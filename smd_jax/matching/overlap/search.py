"""From queries and a list, which may come in parts, to their `Overlaps`."""

import collections
import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from smd_jax.base import InputError, option
from smd_jax.base.progress import progress
from smd_jax.conflicts.records import is_blank
from smd_jax.data.text_lists import TextList
from smd_jax.matching.overlap.candidates import Part, Sieve, worth_reading
from smd_jax.matching.overlap.covering import Cover, covers
from smd_jax.matching.prepared import Prepared
from smd_jax.matching.records import REMOVED
from smd_jax.matching.results import Overlaps
from smd_jax.tables.cells import as_written
from smd_jax.tables.stored_rows import Rows, SomeRows
from smd_jax.text.passages import check_length
from smd_jax.text.postings import Postings

_ROWS_AT_ONCE = 4096


class Request(NamedTuple):
    """The arguments of `match` that go with `overlap`."""

    top_k: int
    threshold: float | None
    keep_unmatched: bool

    @classmethod
    def of(cls, top_k: int, threshold: Any, keep_unmatched: bool, **others: Any) -> "Request":
        """None of the `others` may be given."""
        if given := [name for name, x in others.items() if x is not None and x is not False]:
            raise InputError(
                f"{option('overlap')} goes by shared words alone. Leave {option(given[0])} out."
            )
        if top_k < 1:
            raise InputError(f"{option('top_k')} must be at least 1, not {top_k}.")
        if threshold is not None and not (
            isinstance(threshold, Real) and 0 <= float(threshold) <= 1
        ):
            raise InputError(
                f"With {option('overlap')}, {option('threshold', threshold)} is a share of a text. "
                "Give one from 0 to 1."
            )
        return cls(top_k, None if threshold is None else float(threshold), keep_unmatched)


def in_parts(asked: TextList, parts: Iterable[TextList], request: Request) -> Overlaps:
    """Of the list it keeps only the rows that share words with a query."""
    sieve, kept, start = Sieve(queries := _checked(asked.written), request.top_k), SomeRows(), 0
    with progress("Searching", None, "rows") as advance:
        for part in parts:
            places = sieve.pour(Part(range(start, start + len(part.rows)), _checked(part.written)))
            kept.add([start + place for place in places], part.table, places)
            start += len(part.rows)
            advance(len(part.rows))
    return _result(covers(queries, sieve.texts, sieve.pairs, start), asked.table, kept, request)


def in_index(
    asked: TextList | None, prepared: Prepared, known: Postings | None, request: Request
) -> Overlaps:
    """With none `asked`, its own rows are sought. `known` has the `keys` of its texts."""
    records = prepared.records
    if asked is None:
        gone = np.flatnonzero(records.of_row == REMOVED).tolist()
        return within(_written(prepared, range(len(records.of_row))), records.table, request, gone)
    sieve, size = Sieve(queries := _checked(asked.written), request.top_k), len(records.firsts)
    chosen = np.arange(size) if known is None else worth_reading(known, queries, request.top_k)
    with progress("Searching", len(chosen), "texts") as advance:
        for some in np.split(chosen, range(_ROWS_AT_ONCE, len(chosen), _ROWS_AT_ONCE)):
            sieve.pour(Part(records.firsts[some].tolist(), records.texts(some)))
            advance(len(some))
    texts = dict(zip(sieve.texts, _written(prepared, [*sieve.texts]), strict=True))
    return _result(covers(queries, texts, sieve.pairs, size), asked.table, records.table, request)


def within(
    texts: Sequence[str], table: Rows, request: Request, gone: Sequence[int] = ()
) -> Overlaps:
    """Each row among the others of its list. The first of some repeats finds the second."""
    by_text = collections.defaultdict(list)
    for row, text in enumerate(_checked(list(texts))):
        by_text[text].append(row)
    different, rows = list(by_text), list(by_text.values())
    sieve = Sieve(different, request.top_k + 1)
    with progress("Searching", len(different), "texts") as advance:
        for start in range(0, len(different), _ROWS_AT_ONCE):
            some = different[start : start + _ROWS_AT_ONCE]
            sieve.pour(Part(range(start, start + len(some)), some))
            advance(len(some))
    pairs, repeated = sieve.pairs, np.array([len(x) > 1 for x in rows], bool)
    pairs = pairs[np.not_equal(*pairs.T) | repeated[pairs[:, 0]]]

    def of_rows() -> Iterator[Cover]:
        for cover in covers(different, sieve.texts, pairs, len(different)):
            for row in rows[cover.query]:
                other = next(x for x in rows[cover.text] if x != row)
                yield cover._replace(query=row, text=other)

    found = _result(of_rows(), table, table, request)
    return dataclasses.replace(found, _unmatched=tuple(sorted({*found._unmatched} - {*gone})))


def _written(prepared: Prepared, rows: Sequence[int]) -> list[str]:
    """As `TextList.written`, of some rows of an index."""
    (table, texts, *_), columns = prepared.records, prepared.rule.columns or []
    if len(columns) != 1 or columns[0] not in table.names:
        return [texts[row] for row in rows]
    cells = (x[table.names.index(columns[0])] for x in table.take(rows))
    return [as_written(x) if x == texts[i] else texts[i] for i, x in zip(rows, cells, strict=True)]


def _checked(texts: Sequence[str]) -> list[str]:
    """A placeholder matches nothing."""
    check_length(max(texts, key=len, default=""))
    return ["" if len(text) < 20 and is_blank(text) else text for text in texts]


def _result(found: Iterable[Cover], left: Rows, right: Any, request: Request) -> Overlaps:
    by_row: list[list[Cover]] = [[] for _ in range(len(left))]
    for cover in found:
        if cover.enough if request.threshold is None else max(cover.shares) >= request.threshold:
            by_row[cover.query].append(cover)
    for some in by_row:
        some.sort(key=lambda x: (-max(x.shares), -min(x.shares), x.text))
        del some[request.top_k :]
    fields = (
        (x.text, max(x.shares), *x.shares, *x.spans) for x in itertools.chain.from_iterable(by_row)
    )
    columns = [iter(column) for column in zip(*fields, strict=True)] or [iter(())] * 6
    rows, scores, *rest = ([list(itertools.islice(x, len(y))) for y in by_row] for x in columns)
    unmatched = [row for row, some in enumerate(by_row) if request.keep_unmatched and not some]
    more: Any = dict(zip(("shares", "match_shares", "spans", "match_spans"), rest, strict=True))
    return Overlaps(rows, scores, _tables=(left, right), _unmatched=tuple(unmatched), **more)
