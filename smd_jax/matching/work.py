"""How a step runs over a list: a block of its texts at a time, or a part of some pairs of them.

`Work` runs the steps on this machine. A list that lies on a cluster brings a `work` of its own,
with the same methods, so each step is written once.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from smd_jax.base import heap, parallel
from smd_jax.base.progress import Advance, progress
from smd_jax.models import compiling
from smd_jax.text.postings import IndexPairs, Indices, numbered
from smd_jax.text.readings import ReadTexts

Held = Any  # Texts or their vectors: a sequence, an array, or their like on a cluster.
Later = Any  # What stands for a value in a `Work.call`. On this machine it is the value.
Call = Any

_BLOCK, _MANY_BLOCKS, _MOST_BLOCKS = 16_384, 4, 256
# Each text is read once for a part of the pairs, so parts are as large as memory allows.
_PAIRS_AT_ONCE, _CHARACTERS_AT_ONCE = 1_000_000, 8_000_000


class Work:
    def take(self, held: Held, rows: Indices | slice) -> Later:
        if isinstance(held, ReadTexts):
            return held.only(
                np.arange(*rows.indices(len(held))) if isinstance(rows, slice) else rows
            )
        if isinstance(held, np.ndarray) or (isinstance(rows, slice) and isinstance(held, list)):
            return held[rows]
        return [
            held[i] for i in (range(len(held))[rows] if isinstance(rows, slice) else rows.tolist())
        ]

    def call(self, function: Callable[..., Any], *arguments: Later) -> Call:
        """Whatever many calls share, such as a model, belongs in a `functools.partial`."""
        return compiling.for_any_thread(function, *arguments)

    def results(self, calls: Iterable[Call]) -> Iterator[Any]:
        """In order."""
        return parallel.in_threads(calls)

    def later(self, calls: Iterable[Call]) -> list[Later]:
        """Their results, for further calls."""
        return list(self.results(calls))

    def stacked(
        self, function: Callable[..., np.ndarray], texts: Held, size: int | None, advance: Advance
    ) -> Held:
        """The rows that a function gives for the texts. A slow one gets `size` at a time."""
        found, parts = np.zeros(0), slices(len(texts), size or _BLOCK)
        calls = (self.call(function, self.take(texts, rows)) for rows in parts)
        for rows, some in zip(parts, parallel.in_threads(calls, 1 if size else 4), strict=True):
            found = found if rows.start else np.empty((len(texts), *some.shape[1:]), some.dtype)
            found[rows] = some
            advance(len(some))
        return found

    def joined(self, first: Held, second: Held) -> Held:
        return joined([first, second])

    def by_pairs(
        self,
        function: Callable[..., Any],
        held: tuple[Held, Held | None],
        pairs: IndexPairs,
        beside: Sequence[np.ndarray],
        most: int,
        advance: Advance,
    ) -> Any:
        """See the function of this name."""
        (texts, vectors), found = held, []
        for rows, used, local in _parts(texts, pairs, most):
            near = () if vectors is None else (vectors[used],)
            given = self.take(texts, used), local, *near, *(x[rows] for x in beside)
            found.append(function(*given, advance=advance))
            if len(local) < len(pairs):
                heap.give_back_pages()
        return joined(found)


HERE = Work()


def of(held: Held) -> Work:
    return getattr(held, "work", HERE)


def taken(held: Held, rows: Indices | slice) -> Held:
    """Those rows, which stay where they are."""
    return HERE.take(held, rows) if of(held) is HERE else held[rows]


def slices(count: int, size: int) -> list[slice]:
    """There is at least one."""
    return [slice(start, min(start + size, count)) for start in range(0, max(count, 1), size)]


def blocks(count: int) -> list[slice]:
    """They depend on the list's size alone, so that sums over them are the same anywhere."""
    return slices(count, max(_BLOCK, count // _MOST_BLOCKS))


def by_blocks(function: Callable[[Any], Any], held: Held, light: bool = False) -> Iterable[Any]:
    """A `light` function is plain Python that imports no JAX, so processes may share it."""
    if (work := of(held)) is HERE and light:
        return parallel.in_processes(
            function, [(held[x],) for x in blocks(len(held))], _MANY_BLOCKS
        )
    return work.results(work.call(function, work.take(held, x)) for x in blocks(len(held)))


def by_pairs(
    title: str,
    function: Callable[..., Any],
    texts: Held,
    pairs: IndexPairs,
    *beside: np.ndarray,
    vectors: Held | None = None,
    most: int = _PAIRS_AT_ONCE,
) -> Any:
    """The joined results of `function(texts, pairs, *beside, advance=)` on parts of the pairs.

    It gets only the texts that the part holds, in order. Any `vectors` of those follow the pairs.
    The arrays `beside` have a row for each pair.
    """
    with progress(title, len(pairs), "pairs") as advance:
        return of(texts).by_pairs(function, (texts, vectors), pairs, beside, most, advance)


def joined(parts: Sequence[Any]) -> Any:
    """Of arrays, of lists, or of named tuples of those."""
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], tuple):
        return type(parts[0])(*map(joined, zip(*parts, strict=True)))
    return [*itertools.chain(*parts)] if isinstance(parts[0], list) else np.concatenate(parts)


def _parts(
    texts: Sequence[str], pairs: IndexPairs, most: int
) -> Iterator[tuple[slice, Indices, IndexPairs]]:
    """Some rows of the pairs, their texts, and those pairs as indices into these."""
    start = 0
    while True:
        used, local = numbered(pairs[start : start + most])
        lengths = np.fromiter(map(len, map(texts.__getitem__, used.tolist())), int, len(used))
        if lengths.sum() > _CHARACTERS_AT_ONCE:
            np.minimum.at(
                first := np.full(len(used), most), local.ravel(), np.arange(local.size) // 2
            )
            read = np.bincount(first, lengths).cumsum()
            size = max(1, int(read.searchsorted(_CHARACTERS_AT_ONCE)))
            used, local = numbered(pairs[start : start + size])
        yield slice(start, start := start + len(local)), used, local
        if start >= len(pairs):
            return
