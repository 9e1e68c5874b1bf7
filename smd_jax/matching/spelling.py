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


class Spellings(NamedTuple):
    """Which of a list's texts have each of the `pieces`, and what each text's weigh together."""

    postings: Postings = Postings()
    totals: Float[np.ndarray, " texts"] = np.zeros(0)

    @classmethod
    def of(cls, postings: Postings, size: int, policy: Policy) -> Self:
        found, counts = cls(postings, np.full(size, 1e-12, "f4")), np.diff(postings.starts)
        weights = found.weights(postings.keys, counts, policy).astype(np.float32)
        np.add.at(found.totals, postings.texts, weights.repeat(counts))
        return found

    def weights(self, keys: np.ndarray, counts: np.ndarray, policy: Policy) -> np.ndarray:
        """Of pieces that so many texts have. One that is in fewer than two counts as if in two."""
        idf = np.log((len(self.totals) + 3) / (np.maximum(counts, 2) + 0.5))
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

    def nearest(
        self,
        queries: Sequence[str],
        k: int,
        policy: Policy,
        budget: int,
        least: float = 0,
        second_share: float = 0.5,
    ) -> IndexPairs:
        """Each query with the `k` texts that overlap most with it, and by at `least` so much.

        Only its rarest pieces are followed, as long as they lead to at most `budget` texts.
        """
        found, budget = [np.zeros((0, 2), np.int64)], min(budget, _MOST_VISITS)
        size = min(_QUERIES_AT_ONCE, _MOST_VISITS // budget)
        for start in range(0, len(queries) if k else 0, size):
            asked = pieces(queries[start : start + size])
            (places, counts), rows = self.postings.find(asked.ids), owners(asked)
            own = np.bincount(rows, weights := self.weights(asked.ids, counts, policy), len(asked))
            order = np.argsort(rows << 32 | counts, kind="stable")
            visits = np.append(0, counts[order].cumsum())
            order = order[visits[1:] - visits[asked.offsets[rows]] <= budget]
            order = order[counts[order] > 0]
            met = self.postings.holders(places[order])
            # Each visit's query, text and piece, sorted in one go.
            codes = (rows[order] << 52 | np.arange(len(order))).repeat(met.lengths)
            codes = np.sort(codes | met.ids.astype(np.int64) << 20)
            firsts = np.flatnonzero(opens(codes >> 20))
            rows, texts = np.divmod(codes[firsts] >> 20, 2**32)
            sums = np.add.reduceat(weights[order][codes & _MOST_VISITS], firsts)
            overlaps = sums / (own[rows] ** (1 - second_share) * self.totals[texts] ** second_share)
            gaps = (2**30 / (1 + overlaps)).astype(np.int64)
            best = np.sort((rows << 31 | gaps) << 20 | np.arange(len(rows)))
            best = best[ranks(rows) < k] & _MOST_VISITS
            best = best[overlaps[best] >= least]
            found.append(np.stack([rows[best] + start, texts[best]], axis=1))
        return np.concatenate(found)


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
