"""Each query's nearest texts in a prepared list: by meaning, by spelling and by keywords.

A list that no one process should hold is searched a shelf at a time, with the same result.
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from smd_jax.base.progress import progress
from smd_jax.inference import neighbours
from smd_jax.inference.neighbours import Cells, Found, UnitVectors
from smd_jax.matching import work as works
from smd_jax.matching.keywords import Keywords
from smd_jax.matching.prepared import Prepared
from smd_jax.matching.spelling import Search, Spellings
from smd_jax.matching.work import Held, Later, Work
from smd_jax.text.postings import IndexPairs, Indices

_QUERIES_AT_ONCE, _SHELF = 32_768, 65_536
_TIES = 3  # So many more are sought, so that the order of the search does not choose among equals.
_MOST_SHELVES, _VECTORS_ON_A_SHELF = 128, 2**20


def by_meaning(
    prepared: Prepared, queries: Held, rows: Indices, k: int, probes: int
) -> Iterator[tuple[Indices, np.ndarray, np.ndarray]]:
    """Some of these `rows` of the queries' vectors at a time, with what `search` finds for them."""
    vectors, cells, work = prepared.vectors, prepared.cells, works.of(prepared.vectors)
    size = max(_QUERIES_AT_ONCE, 0 if cells is None else 32 * len(cells.centres))
    parts = [rows[some] for some in works.slices(len(rows), size)]
    found: Iterator[Found]
    if work is works.HERE:
        found = (neighbours.search(queries[x], vectors, k + _TIES, cells, probes) for x in parts)
    else:
        order = np.arange(len(vectors)) if cells is None else cells.members
        ask = functools.partial(_with_cells, None if cells is None else cells.centres, probes)
        ranges = works.slices(len(vectors), min(-(-len(vectors) // 4), _VECTORS_ON_A_SHELF))
        shelves = (
            (work.take(vectors, order[x]), order[x], cells and cells.between(x.start, x.stop))
            for x in ranges
        )
        answer = functools.partial(_by_meaning, k + _TIES)
        found = _across(work, ask, queries, parts, answer, shelves)
    with progress("Finding neighbours", len(rows), "texts") as advance:
        for some, (cosines, indices) in zip(parts, found, strict=True):
            advance(len(some))
            tied = np.flatnonzero(
                ((cosines[:, 1:] == cosines[:, :-1]) & (indices[:, 1:] >= 0)).any(axis=1)
            )
            cosines[tied], indices[tied] = _in_order(cosines[tied], indices[tied], k + _TIES)
            yield some, cosines[:, :k], indices[:, :k]


def by_letters(prepared: Prepared, queries: Held, rows: Indices, search: Search) -> IndexPairs:
    """Each of these `rows` of the queries, by its place in them, with its nearest, best first."""
    spellings = prepared.statistics.spellings
    ask = functools.partial(Spellings.asked, spellings, search)
    shelve = functools.partial(Spellings.shelf, spellings, search.policy)
    answer = functools.partial(Spellings.nearest, search=search)
    return _of_texts(prepared, queries, rows, ask, answer, spellings.whole or shelve)


def by_keywords(prepared: Prepared, queries: Held, rows: Indices, k: int) -> IndexPairs:
    """As `by_letters`."""
    keywords = prepared.statistics.keywords.counted()
    ask = functools.partial(Keywords.vectors, keywords)
    shelve = functools.partial(Keywords.shelf, keywords)
    answer = functools.partial(Keywords.nearest, k=k)
    return _of_texts(prepared, queries, rows, ask, answer, keywords.whole or shelve)


def _of_texts(
    prepared: Prepared,
    queries: Held,
    rows: Indices,
    ask: Callable[..., Any],
    answer: Callable[..., Found],
    shelf: Any,
) -> IndexPairs:
    """`shelf` is that of the whole list, or a function that makes one of some texts."""
    size, work = max(_QUERIES_AT_ONCE // 4, len(rows) // _MOST_SHELVES), works.of(queries)
    parts = [rows[some] for some in works.slices(len(rows), size)]
    if callable(shelf):
        texts = prepared.records.texts()
        ranges = works.slices(len(texts), max(_SHELF, len(texts) // _MOST_SHELVES))
        made = (work.later([work.call(shelf, work.take(texts, x))]) for x in ranges)
        shelves = ((one, x.start) for [one], x in zip(made, ranges, strict=True))
        found = _across(work, ask, queries, parts, functools.partial(_from, answer), shelves)
    else:
        found = work.results(
            work.call(lambda x: answer(shelf, ask(x)), work.take(queries, x)) for x in parts
        )
    indices = np.concatenate([indices for _, indices in found])
    places = np.nonzero(indices >= 0)
    return np.stack([places[0], indices[places]], axis=1)


def _across(
    work: Work,
    ask: Callable[..., Any],
    queries: Held,
    parts: list[Indices],
    answer: Callable[..., Found],
    shelves: Iterable[tuple[Later, ...]],
) -> Iterator[Found]:
    """For each part of the queries, the best of `answer(*shelf, ask(part))` over the shelves."""
    asked = work.later(work.call(ask, work.take(queries, rows)) for rows in parts)
    best: list[Later] = [None] * len(parts)
    for shelf in shelves:
        answers = work.later(work.call(answer, *shelf, one) for one in asked)
        best = work.later(work.call(_better, *both) for both in zip(best, answers, strict=True))
    return work.results(work.call(_better, None, one) for one in best)


def _better(first: Found | None, second: Found) -> Found:
    if first is None:
        return second
    values, indices = (np.hstack(both) for both in zip(first, second, strict=True))
    return _in_order(values, indices, first[0].shape[1])


def _in_order(values: np.ndarray, indices: np.ndarray, k: int) -> Found:
    """The best `k`. Of equals, the earlier text comes first."""
    best = np.lexsort((indices, -values))[:, :k]
    return np.take_along_axis(values, best, 1), np.take_along_axis(indices, best, 1)


def _with_cells(centres: UnitVectors | None, probes: int, queries: UnitVectors) -> tuple[Any, Any]:
    return queries, None if centres is None else neighbours.probed(centres, queries, probes)


def _by_meaning(
    k: int, vectors: UnitVectors, texts: Indices, cells: Cells | None, asked: tuple[Any, Any]
) -> Found:
    cosines, indices = neighbours.best(asked[0], vectors, k, cells and cells.tiles(asked[1]))
    return cosines, np.where(indices < 0, -1, texts[indices]).astype(np.int32)


def _from(answer: Callable[..., Found], shelf: Any, first: int, asked: Any) -> Found:
    values, indices = answer(shelf, asked)
    return values, np.where(indices < 0, -1, indices + first)
