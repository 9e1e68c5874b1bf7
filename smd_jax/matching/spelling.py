"""How alike two texts are spelt, when what is rare in the list counts for most."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float

from smd_jax.models.policy import Policy
from smd_jax.text import characters, vocabulary
from smd_jax.text.postings import IndexPairs, Postings, distinct, opens, owners, ranks, shared
from smd_jax.text.tokens import Tokens, normalise

_PAIRS_AT_ONCE, _QUERIES_AT_ONCE = 8192, 512
_MOST_VISITS = 2**20 - 1  # In one go. The fields of the sorted codes have room for no more.
_MARKS = re.compile(r"[^\w\s]|_")
_IN_ASCII = bytes(code for code in range(128) if _MARKS.match(chr(code)))  # Far quicker to delete.


class Search(NamedTuple):
    """For the `k` texts that overlap most with a query, and by at `least` so much.

    Only its rarest pieces are followed, as long as they lead to at most `budget` texts.
    """

    k: int
    policy: Policy
    budget: int
    least: float = 0
    second_share: float = 0.5


class Shelf(NamedTuple):
    """Which of some texts have each of the `pieces`, and what each text's weigh together."""

    postings: Postings
    totals: Float[np.ndarray, " texts"]


class _Asked(NamedTuple):
    """The pieces that each query follows, their weights, and those of all of its pieces."""

    followed: Tokens
    weights: Float[np.ndarray, " pieces"]
    totals: Float[np.ndarray, " queries"]


class Spellings(NamedTuple):
    """Of a list of `size` texts. If its `postings` only count, it has no `totals`."""

    postings: Postings = Postings()
    totals: Float[np.ndarray, " texts"] = np.zeros(0)
    size: int = 0

    @classmethod
    def of(cls, postings: Postings, size: int, policy: Policy) -> Self:
        found = cls(postings, size=size)
        return found._replace(totals=found._totals(postings, size, policy))

    @property
    def whole(self) -> Shelf | None:
        return Shelf(self.postings, self.totals) if len(self.totals) == self.size else None

    def shelf(self, policy: Policy, texts: Sequence[str]) -> Shelf:
        """That of some of the list's texts."""
        postings = Postings().added(pieces, texts, 0)
        return Shelf(postings, self._totals(postings, len(texts), policy))

    def weights(self, keys: np.ndarray, counts: np.ndarray, policy: Policy) -> np.ndarray:
        """Of pieces that so many texts have. One that is in fewer than two counts as if in two."""
        idf = np.log((self.size + 3) / (np.maximum(counts, 2) + 0.5))
        return idf**policy.rarity_power * np.where(keys & 1, policy.digit_weight, 1)

    def overlap(
        self, texts: Sequence[str], pairs: IndexPairs, policy: Policy, second_share: float
    ) -> Float[np.ndarray, " pairs"]:
        """The weight of the pieces that two texts share, over a geometric mean of their totals."""
        found = pieces(texts)
        weights = self.weights(found.ids, self.postings.find(found.ids)[1], policy)
        totals, both = np.bincount(owners(found), weights, len(texts)) + 1e-12, []
        for some in np.split(pairs, range(_PAIRS_AT_ONCE, len(pairs), _PAIRS_AT_ONCE)):
            rows, positions = shared(found, some)
            both.append(np.bincount(rows, weights[positions], len(some)))
        first, second = totals[pairs.T]
        return np.concatenate(both) / (first ** (1 - second_share) * second**second_share)

    def asked(self, search: Search, queries: Sequence[str]) -> _Asked:
        found = pieces(queries)
        counts, rows = self.postings.find(found.ids)[1], owners(found)
        weights = self.weights(found.ids, counts, search.policy)
        order = np.argsort(rows << 32 | counts, kind="stable")
        visits = np.append(0, counts[order].cumsum())
        order = order[visits[1:] - visits[found.offsets[rows]] <= min(search.budget, _MOST_VISITS)]
        order = order[counts[order] > 0]
        followed = Tokens(found.ids[order], rows[order].searchsorted(np.arange(len(found) + 1)))
        return _Asked(followed, weights[order], np.bincount(rows, weights, len(found)))

    @staticmethod
    def nearest(shelf: Shelf, asked: _Asked, search: Search) -> tuple[np.ndarray, np.ndarray]:
        """As `neighbours.search`, with a value that rises with the overlap."""
        k, count, share = search.k, len(asked.totals), search.second_share
        values, found = np.full((count, k), -np.inf), np.full((count, k), -1, np.int32)
        size = min(_QUERIES_AT_ONCE, max(_MOST_VISITS // search.budget, 1))
        for start in range(0, count if k else 0, size):
            some, positions = asked.followed.take(np.arange(start, min(start + size, count)))
            met = shelf.postings.holders(shelf.postings.find(some.ids)[0])
            # Each visit's query, text and piece, sorted in one go.
            codes = (owners(some) << 52 | np.arange(len(positions))).repeat(met.lengths)
            codes = np.sort(codes | met.ids.astype(np.int64) << 20)
            firsts = np.flatnonzero(opens(codes >> 20))
            rows, texts = codes[firsts] >> 52, codes[firsts] >> 20 & 2**32 - 1
            sums = np.add.reduceat(asked.weights[positions][codes & _MOST_VISITS], firsts)
            own = asked.totals[start : start + size] ** (1 - share)
            overlaps = sums / (own[rows] * shelf.totals[texts] ** share)
            gaps = (2**30 / (1 + overlaps)).astype(np.int64)
            best = np.sort((rows << 31 | gaps) << 20 | np.arange(len(rows)))
            places = ranks(rows)
            best, places = best[places < k] & _MOST_VISITS, places[places < k]
            enough = overlaps[best] >= search.least
            best, places = best[enough], places[enough]
            values[rows[best] + start, places], found[rows[best] + start, places] = (
                -gaps[best],
                texts[best],
            )
        return values, found

    def _totals(self, postings: Postings, size: int, policy: Policy) -> Float[np.ndarray, " texts"]:
        counts = np.diff(postings.starts)
        listed = counts if postings is self.postings else self.postings.find(postings.keys)[1]
        weights, totals = self.weights(postings.keys, listed, policy), np.full(size, 1e-12, "f4")
        np.add.at(totals, postings.texts, weights.astype(np.float32).repeat(counts))
        return totals


def pieces(texts: Sequence[str]) -> Tokens:
    """Hashes of 3 and of 4 characters of a word with its edges, and of 4 with no regard to spaces.

    Marks are left out, so that `KX-TG6700`, `KXTG6700` and `KX TG 6700` share most of theirs.
    """
    plain = (text.lower() for text in map(normalise, texts))
    plain = (text if text.isascii() else vocabulary.without_accents(text) for text in plain)
    spaced = [f" {_without_marks(text)} " for text in plain]
    codes, starts = characters.code_points("".join(spaced)), np.arange(len(texts) + 1) << 32
    homes, solid = starts[:-1].repeat(list(map(len, spaced))), codes != ord(" ")
    threes, fours = _hashes(codes)
    found = [(homes[2:] | threes)[solid[1:-1]], (homes[3:] | fours ^ 2)[solid[1:-2] & solid[2:-1]]]
    homes, (_, fours) = homes[solid], _hashes(codes[solid])
    every = distinct(np.concatenate([*found, (homes[3:] | fours)[homes[3:] == homes[:-3]]]))
    return Tokens(every.astype(np.uint32), every.searchsorted(starts))


def _without_marks(text: str) -> str:
    return (
        text.encode().translate(None, _IN_ASCII).decode()
        if text.isascii()
        else _MARKS.sub("", text)
    )


def _hashes(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each three and each four characters. The last bit says whether one is a digit."""
    base, digits = np.uint32(characters.BASE), codes - np.uint32(ord("0")) < 10
    threes = ((codes[:-2] * base + codes[1:-1]) * base + codes[2:]) * base
    fours, some = (threes[:-1] + codes[3:]) * base, digits[:-2] | digits[1:-1] | digits[2:]
    return threes << 1 | some, fours << 1 | some[:-1] | digits[3:]
