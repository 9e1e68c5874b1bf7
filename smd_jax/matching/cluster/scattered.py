"""Texts, vectors and rows that lie with a cluster's workers."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed

from smd_jax.data.text_lists import TextList
from smd_jax.tables.stored_rows import Rows, SomeRows
from smd_jax.text.postings import Indices


@dataclasses.dataclass(frozen=True, eq=False)
class Scattered:
    """Some `rows` of a Dask array. Indexing moves nothing, and iterating fetches them."""

    work: Any
    whole: da.Array
    rows: Indices | range

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Indices | slice) -> "Scattered":
        rows: Any = self.rows
        if isinstance(rows, range) and not isinstance(chosen, slice):
            return Scattered(self.work, self.whole, rows.start + rows.step * chosen)
        return Scattered(self.work, self.whole, rows[chosen])

    def __iter__(self) -> Iterator[Any]:
        return iter(self.work.fetch(self.later()))

    def __reduce__(self) -> tuple[Any, ...]:
        """A task that is given the list's statistics does not get its texts with them."""
        return tuple, ()

    def later(self) -> Any:
        """Them in one array, for a task. Dask gathers it."""
        if not len(rows := self.rows):
            return np.zeros((0, *self.whole.shape[1:]), self.whole.dtype)
        chosen = slice(rows.start, rows.stop, rows.step) if isinstance(rows, range) else rows
        return delayed(np.concatenate, pure=False)(self.whole[chosen].to_delayed().ravel().tolist())

    def followed_by(self, other: "Scattered") -> "Scattered":
        rows = np.append(self.rows, len(self.whole) + np.asarray(other.rows)).astype(np.int64)
        return Scattered(self.work, da.concatenate([self.whole, other.whole]), rows)


class ScatteredRows:
    """As `Rows`. `read` gives each shard's, for tasks. Their first rows are the `starts`."""

    def __init__(
        self, work: Any, names: list[str], starts: Indices, read: Callable[[], list[Any]]
    ) -> None:
        self.work, self.names, self._starts, self._parts = (
            work,
            names,
            starts,
            functools.cache(read),
        )

    def __len__(self) -> int:
        return int(self._starts[-1])

    def take(self, rows: Sequence[int]) -> list[list[str]]:
        return self.work.fetch(self.later(rows)) if len(rows) else []

    def later(self, rows: Sequence[int]) -> Any:
        """What `take` gives, for a task."""
        wanted, found = np.unique(np.array(rows, np.int64)), []
        for shard, some in enumerate(np.split(wanted, wanted.searchsorted(self._starts[1:-1]))):
            if len(some):
                only = delayed(Rows.only, pure=False)
                found.append(only(self._parts()[shard], some - self._starts[shard]))
        return delayed(_cells, pure=False)(self.names, wanted, np.array(rows, np.int64), *found)


@dataclasses.dataclass(frozen=True, repr=False)
class ScatteredList(TextList):
    """Its `rows` have only their number."""

    scattered: Any = None

    @property
    def texts(self) -> Any:  # type: ignore[override]
        return self.scattered

    def column(self, name: str, flag: str) -> list[str]:
        place = TextList(self.header, [], []).place_of(name, flag)
        parts = (range(i, min(i + 2**18, len(self.rows))) for i in range(0, len(self.rows), 2**18))
        table: Any = self.typed
        picked = (delayed(_column, pure=False)(table.later(rows), place) for rows in parts)
        return [cell for part in picked for cell in table.work.fetch(part)]


def _cells(names: list[str], wanted: Indices, rows: Indices, *parts: Rows) -> list[list[str]]:
    found, numbers = SomeRows(), iter(wanted.tolist())
    found.names = names
    for part in parts:
        found.add([next(numbers) for _ in range(len(part))], part, range(len(part)))
    return found.take(rows.tolist())


def _column(rows: list[list[str]], place: int) -> list[str]:
    return [str(row[place]) for row in rows]
