"""How alike two texts are spelt, when what is rare in their own lists counts for most."""

import functools
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float, Int

from smd_jax.matching.duplicate_scorer import IndexPairs, Scores
from smd_jax.text import characters, vocabulary
from smd_jax.text.tokens import normalise

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_BITS = 22  # N-grams are hashed to this many.
_POWER = 2.5  # Of the idf. One shared model code should outweigh several shared words.
_UNSHARED = 0.2  # The weight that is left to an n-gram which no text on the other side has.
_TEXTS_AT_ONCE, _PAIRS_AT_ONCE = 8192, 16_384
# A search follows the rarest n-grams, until it has met this many texts for each query, and more.
_VISITS, _MORE_VISITS = 200, 10_000_000
_MARKS = re.compile(r"[^\w\s]|_")


class Rarity:
    """The cosine of two texts' sets of character n-grams, each weighted by its idf.

    The texts are one list or, if `second` is the position at which it starts, two.
    """

    def __init__(self, texts: Sequence[str], second: int | None = None) -> None:
        self._texts, self._second = texts, second

    def overlap(self, pairs: IndexPairs) -> Scores:
        """From 0 to 1."""
        shared = np.zeros(len(pairs))
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            left, right = pairs[start : start + _PAIRS_AT_ONCE].T
            shared[start : start + len(left)] = (self._has[left] * self._has[right]) @ self._weights
        return shared / self._lengths[pairs].prod(axis=1)

    def nearest(self, queries: slice, targets: slice, k: int, least: float) -> IndexPairs:
        """Each query with up to `k` other texts whose overlap is at `least` this, best first.

        In long lists, what is shared in the commonest n-grams is not counted.
        """
        asking, known = self._has[queries], self._has[targets]
        visits = _counts(asking) * _counts(known)
        grams = np.flatnonzero(visits)
        grams = grams[np.argsort(visits[grams], kind="stable")]
        grams = grams[np.cumsum(visits[grams]) <= _VISITS * asking.shape[0] + _MORE_VISITS]
        asking, known = asking[:, grams], (known[:, grams] * self._weights[grams]).T.tocsr()
        rows, others = (np.arange(len(self._texts))[part] for part in (queries, targets))
        found = [np.zeros((0, 2), np.int64)]
        for start in range(0, len(rows), _TEXTS_AT_ONCE):
            met = (asking[start : start + _TEXTS_AT_ONCE] @ known).tocoo()
            left, right = rows[start + met.row], others[met.col]
            overlaps = met.data / (self._lengths[left] * self._lengths[right])
            kept = np.flatnonzero((overlaps >= least) & (left != right))
            kept = kept[np.argsort(2.0 * left[kept] - overlaps[kept], kind="stable")]
            kept = kept[ranks(left[kept]) < k]
            found.append(np.stack([left[kept], right[kept]], axis=1))
        return np.concatenate(found)

    @functools.cached_property
    def _has(self) -> "csr_array":
        from scipy.sparse import vstack

        starts = range(0, len(self._texts), _TEXTS_AT_ONCE)
        return vstack([_grams(self._texts[i : i + _TEXTS_AT_ONCE]) for i in starts], "csr")

    @functools.cached_property
    def _weights(self) -> Float[np.ndarray, " grams"]:
        counts = _counts(self._has)
        grams, weights = np.flatnonzero(counts), np.zeros(len(counts), np.float32)
        counts = counts[grams]
        first = 1 if self._second is None else _counts(self._has[: self._second])[grams]
        idf = np.log((len(self._texts) + 1) / (counts + 0.5))
        weights[grams] = idf**_POWER * np.where((first == 0) | (first == counts), _UNSHARED, 1)
        return weights

    @functools.cached_property
    def _lengths(self) -> Float[np.ndarray, " texts"]:
        return np.sqrt(np.maximum(self._has @ self._weights, 1e-12))


def ranks(ordered: Int[np.ndarray, " items"]) -> Int[np.ndarray, " items"]:
    """How many equal values stand before each, in a sorted array."""
    return np.arange(len(ordered)) - np.searchsorted(ordered, ordered)


def _counts(has: "csr_array") -> Int[np.ndarray, " grams"]:
    counts = np.zeros(has.shape[1], np.int64)
    np.add.at(counts, has.indices, 1)
    return counts


def _grams(texts: Sequence[str]) -> "csr_array":
    """Which texts have which: 3 and 4 characters of a word with its edges, and 4 across words.

    Marks are left out, so that `KX-TG6700`, `KXTG6700` and `KX TG 6700` share most of theirs.
    """
    from scipy.sparse import csr_array

    plain = (text.lower() for text in map(normalise, texts))
    plain = (text if text.isascii() else vocabulary.without_accents(text) for text in plain)
    spaced = characters.code_points(_MARKS.sub("", "".join(f" {text} \n" for text in plain)))
    keys: list[np.ndarray] = []
    for codes, size in (spaced, 3), (spaced, 4), (spaced[spaced != ord(" ")], 4):
        count, ends = max(len(codes) - size + 1, 0), codes == ord("\n")
        hashes, whole = np.full(count, len(keys) + 1, np.uint32), np.ones(count, bool)
        for place in range(size):
            part = codes[place : place + count]
            hashes = (hashes ^ hashes >> 15 ^ part) * np.uint32(0x9E3779B1)
            whole &= part != ord("\n")
            if 0 < place < size - 1:
                whole &= part != ord(" ")
        keys.append((np.cumsum(ends[:count]) << _BITS | hashes >> 32 - _BITS)[whole])
    found = np.sort(np.concatenate(keys))
    found = found[np.diff(found, prepend=-1) > 0]
    starts = np.searchsorted(found, np.arange(len(texts) + 1) << _BITS).astype(np.int32)
    grams = (found & 2**_BITS - 1).astype(np.int32)
    return csr_array((np.ones(len(grams), bool), grams, starts), shape=(len(texts), 2**_BITS))
