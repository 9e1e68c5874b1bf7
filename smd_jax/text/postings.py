"""An inverted index of features, which are `Tokens` whose ids are hashes."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Int, UInt32, UInt64

from smd_jax.text.tokens import Tokens

Indices = Int[np.ndarray, " some"]
IndexPairs = Int[np.ndarray, "pairs 2"]

_TEXTS_AT_ONCE = 8192
_LAST = 2**32 - 1


class Postings(NamedTuple):
    """`keys[i]` is in `texts[starts[i] : starts[i + 1]]`. The last key is in no text.

    One that was `summed` only counts: it has no `texts`.
    """

    keys: UInt32[np.ndarray, " keys"] = np.array([_LAST], np.uint32)
    starts: Int[np.ndarray, " keys_and_one"] = np.zeros(2, np.int64)
    texts: Int[np.ndarray, " postings"] = np.zeros(0, np.int32)

    def added(
        self, features: Callable[[Sequence[str]], Tokens], texts: Sequence[str], first: int
    ) -> Self:
        """With more texts, which are numbered from `first`."""
        codes = [np.repeat(self.keys, np.diff(self.starts)).astype(np.uint64) << 32]
        codes[0] |= self.texts.astype(np.uint32)
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            found = features(texts[start : start + _TEXTS_AT_ONCE])
            holders = (owners(found) + first + start).astype(np.uint32)
            codes.append(distinct(found.ids.astype(np.uint64) << 32 | holders))
        every = np.empty(end := sum(map(len, codes)), "<u8")
        while codes:  # Each part is freed as it is copied, which halves the memory.
            part = codes.pop()
            every[end - len(part) : end] = part
            end -= len(part)
        every.sort()
        holders, keys = every.view("<u4").reshape(-1, 2).T
        return self._of(keys, holders)

    def tally(self) -> UInt64[np.ndarray, " keys"]:
        """Each key, and then how many texts have it, in one number."""
        return self.keys[:-1].astype(np.uint64) << 32 | np.diff(self.starts[:-1]).astype(np.uint64)

    @classmethod
    def summed(cls, tallies: Iterable[UInt64[np.ndarray, " keys"]], least: int = 1) -> Self:
        """For a list whose parts have these. A key that fewer than the `least` have is left out."""
        every = np.concatenate(list(tallies)).astype("<u8", copy=False)
        every.sort()
        counts, keys = every.view("<u4").reshape(-1, 2).T
        if not len(firsts := np.flatnonzero(opens(keys))):
            return cls()
        sums = np.add.reduceat(counts, firsts, dtype=np.uint32)
        kept = np.flatnonzero(sums >= least)
        starts = np.cumsum(np.concatenate([[0], sums[kept], [0]]), dtype=np.int64)
        return cls(np.append(keys[firsts[kept]], np.uint32(_LAST)), starts)

    def only(self, kept: Bool[np.ndarray, " texts"]) -> Self:
        """With some of its texts, which are numbered anew."""
        stay, numbers = kept[self.texts], np.cumsum(kept, dtype=np.int32) - 1
        return self._of(np.repeat(self.keys, np.diff(self.starts))[stay], numbers[self.texts[stay]])

    def find(self, keys: UInt32[np.ndarray, " some"]) -> tuple[Indices, Indices]:
        """Each key's place for `holders`, and how many texts have it."""
        places = self.keys.searchsorted(keys)
        places[self.keys[places] != keys] = len(self.keys) - 1
        return places, self.starts[places + 1] - self.starts[places]

    def holders(self, places: Indices) -> Tokens:
        return Tokens(self.texts, self.starts).take(places)[0]

    @classmethod
    def _of(cls, keys: np.ndarray, holders: np.ndarray) -> Self:
        firsts = np.flatnonzero(opens(keys))
        starts, last = np.append(firsts, [len(keys)] * 2), np.uint32(_LAST)
        return cls(np.append(keys[firsts], last), starts, holders.astype(np.int32))


def tally(features: Callable[[Sequence[str]], Tokens], texts: Sequence[str]) -> np.ndarray:
    return Postings().added(features, texts, 0).tally()


def shared(features: Tokens, pairs: IndexPairs) -> tuple[Indices, Indices]:
    """Each feature of a pair's first text that the second has too: its pair, and its position."""
    (ours, positions), (theirs, _) = features.take(pairs[:, 0]), features.take(pairs[:, 1])
    rows, known = owners(ours), np.append(owners(theirs) << 32 | theirs.ids, 2**62)
    known.sort()
    found = known[known.searchsorted(codes := rows << 32 | ours.ids)] == codes
    return rows[found], positions[found]


def owners(features: Tokens) -> Indices:
    """The text of each."""
    return np.arange(len(features)).repeat(features.lengths)


def opens(ordered: np.ndarray) -> Bool[np.ndarray, " items"]:
    """Where each value of a sorted array first stands."""
    return np.concatenate([[True], ordered[1:] != ordered[:-1]])[: len(ordered)]


def distinct(values: np.ndarray) -> np.ndarray:
    """As `np.unique`, which is many times slower on large integers."""
    return (ordered := np.sort(values))[opens(ordered)]


def numbered(indices: Int[np.ndarray, "*shape"]) -> tuple[Indices, Int[np.ndarray, "*shape"]]:
    """The different ones in order, and the place of each among those."""
    if 4 * indices.size < (count := indices.max(initial=-1) + 1):
        return (used := distinct(indices.ravel())), used.searchsorted(indices)
    present = np.zeros(count, bool)
    present[indices] = True
    return np.flatnonzero(present), (np.cumsum(present) - 1)[indices]


def ranks(ordered: Indices) -> Indices:
    """How many equal values stand before each, in a sorted array."""
    firsts = np.flatnonzero(opens(ordered))
    return np.arange(len(ordered)) - firsts.repeat(np.diff(firsts, append=len(ordered)))
