"""One pass over a list of any length, which keeps the texts that share shingles with a query."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from smd_jax.batching.encoded import in_parts
from smd_jax.text.postings import IndexPairs, Indices, Postings, distinct, opens, owners, ranks
from smd_jax.text.shingles import WORDS, shingles
from smd_jax.text.tokens import Tokens

HOLDERS = 32  # A shingle leads to the first so many texts that have it.
_FEWEST = 3  # Shingles that a pair must share, unless a text has fewer.
_CHARACTERS_AT_ONCE = 250_000  # So that the arrays stay in the processor's cache.


class Part(NamedTuple):
    """Some rows of a list: their numbers, and their texts."""

    rows: Sequence[int]
    texts: Sequence[str]


class Sieve:
    """It holds the queries' shingles, and nothing that grows with the list.

    Attributes:
        texts: Those that it has kept, by their rows. Of exact repeats it keeps the first.
    """

    def __init__(self, queries: Sequence[str], most: int = HOLDERS) -> None:
        self._asked, self._most = Postings().added(keys, queries, 0), max(most, HOLDERS)
        self._sizes = np.bincount(self._asked.texts, minlength=len(queries))
        self._held = np.zeros(len(self._asked.keys), np.int64)
        # Most of a list's shingles are in no query, and one look at a table says so.
        self._shift = 32 - min((16 * len(self._held)).bit_length(), 27)
        self._may_have = np.zeros(2**32 >> self._shift, bool)
        self._may_have[self._asked.keys[:-1] >> self._shift] = True
        self._pairs, self._seen = [np.zeros((0, 2), np.int64)], set[int]()
        self.texts: dict[int, str] = {}

    @property
    def pairs(self) -> IndexPairs:
        """Of a query and a row."""
        return np.concatenate(self._pairs)

    def pour(self, part: Part) -> list[int]:
        """Takes the next rows of the list, and returns the places of those that it keeps."""
        kept = []
        for places in _by_size(part.texts):
            texts = [part.texts[place] for place in places.tolist()]
            pairs = self._among(texts)
            pairs[:, 1] = places[pairs[:, 1]]
            kept += distinct(pairs[:, 1]).tolist()
            pairs[:, 1] = [part.rows[place] for place in pairs[:, 1].tolist()]
            self._pairs.append(pairs)
        self.texts.update((part.rows[place], part.texts[place]) for place in kept)
        return kept

    def _among(self, texts: list[str]) -> IndexPairs:
        found = shingles(texts)
        own = (found.hashes >> 32).astype(np.uint32)
        hits = np.flatnonzero(self._may_have.take(own >> self._shift) & (own > 0))
        holders = found.offsets.searchsorted(hits, "right") - 1
        asked, holders = np.divmod(distinct(own[hits].astype(np.int64) << 31 | holders), 2**31)
        places, counts = self._asked.find(asked.astype(np.uint32))
        chosen = (counts > 0) & (self._held[places] < self._most)
        chosen[chosen] = self._are_new(texts, holders[chosen])
        places, holders = places[chosen], holders[chosen]
        chosen = self._held[places] + ranks(places) < self._most
        np.add.at(self._held, places, 1)

        queries = self._asked.holders(places[chosen])
        codes = np.sort(queries.ids.astype(np.int64) << 32 | holders[chosen][owners(queries)])
        firsts = np.flatnonzero(opens(codes))
        pairs = np.stack(np.divmod(codes[firsts], 2**32), axis=1)
        sizes = (np.diff(found.offsets) - WORDS + 1).clip(1)
        least = np.minimum(self._sizes[pairs[:, 0]], sizes[pairs[:, 1]]).clip(max=_FEWEST)
        return pairs[np.diff(firsts, append=len(codes)) >= least]

    def _are_new(self, texts: list[str], holders: Indices) -> Bool[np.ndarray, " holders"]:
        new = np.zeros(len(texts), bool)
        for text in distinct(holders).tolist():
            new[text] = (key := hash(texts[text])) not in self._seen
            self._seen.add(key)
        return new[holders]


def keys(texts: Sequence[str]) -> Tokens:
    """The first half of each shingle's hash, as `Postings` takes it."""
    parts = [shingles([texts[i] for i in some.tolist()]) for some in _by_size(texts)]
    own = np.concatenate([(x.hashes >> 32).astype(np.uint32) for x in parts])
    offsets = np.cumsum(np.concatenate([[0], *(np.diff(x.offsets) for x in parts)]))
    return Tokens(own[own > 0], np.append(0, np.cumsum(own > 0))[offsets])


def worth_reading(known: Postings, queries: Sequence[str], most: int) -> Indices:
    """The texts of a list, whose `keys` are `known`, that a `Sieve` would count."""
    if not queries:
        return np.zeros(0, np.int64)
    places, counts = known.find(distinct(keys(queries).ids))
    # With room to spare for texts that differ only where a list's repeats may.
    counts = counts.clip(max=2 * max(most, HOLDERS))
    firsts = (known.starts[places] - counts.cumsum() + counts).repeat(counts)
    return distinct(known.texts[firsts + np.arange(counts.sum())])


def _by_size(texts: Sequence[str]) -> Iterable[Indices]:
    return in_parts(np.array([len(text) + 1 for text in texts]), _CHARACTERS_AT_ONCE)
