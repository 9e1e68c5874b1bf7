"""Which pairs of a list's texts are worth scoring, and which of those are duplicates."""

import logging
import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

from smd_jax.inference.neighbours import nearest
from smd_jax.matching import guards
from smd_jax.matching.duplicate_scorer import DuplicateScorer, IndexPairs, Scores
from smd_jax.matching.embeddings import TextEmbeddings

_log = logging.getLogger(__name__)

# A neighbour is a candidate from this cosine up, plus this much times the log of its rank. On
# Quora dev, that needed fewer pairs than any one floor to keep 96% of the duplicates.
_FLOOR, _FLOOR_SLOPE = 0.45, 0.06
_PIECE_FILL = 0.7  # Pieces are cut by characters, so they need room for denser stretches.


class LinkFinder:
    """Different texts, and the scorer that compares them. Pairs are indices into the texts."""

    def __init__(
        self, texts: Sequence[str], scorer: DuplicateScorer, threshold: float, guarded: bool
    ) -> None:
        self._texts, self._scorer, self._threshold = texts, scorer, threshold
        self._guarded = guarded and scorer.network is not None
        self._embeddings = TextEmbeddings.of(texts, scorer.network)
        if long := int(np.sum(self._embeddings.fill > 1)):
            _log.warning(
                "%s text(s) are too long for the model, so they are compared piece by piece.",
                f"{long:,}",
            )

    def candidates(
        self, neighbours: int, among: Int[np.ndarray, " texts"] | None = None
    ) -> IndexPairs:
        """Each text with those of its nearest neighbours that may be its duplicates, once each."""
        vectors = self._embeddings.vectors if among is None else self._embeddings.vectors[among]
        k = min(neighbours + 1, len(vectors))
        cosines, indices = nearest(vectors, vectors, k)
        rows, ranks = np.nonzero((cosines >= self._floors(k)) & (indices >= 0))
        others = indices[rows, ranks]
        codes = np.minimum(rows, others) * len(vectors) + np.maximum(rows, others)
        codes = np.sort(codes[rows != others])
        pairs = np.stack(np.divmod(codes[np.diff(codes, prepend=-1) > 0], len(vectors)), axis=1)
        return pairs if among is None else among[pairs]

    def links(self, pairs: IndexPairs) -> Scores:
        """The score of each pair of duplicates, and -inf for any other pair."""
        scores = self._scores(pairs)
        if not self._scorer.symmetric:  # Each text must stand for the other.
            passed = np.flatnonzero(scores >= self._threshold)
            scores[passed] = np.minimum(scores[passed], self._scores(pairs[passed, ::-1]))
        scores[scores < self._threshold] = -np.inf
        if self._guarded:
            passed = np.flatnonzero(np.isfinite(scores))
            differ = np.array([self._differ(*pair) for pair in pairs[passed].tolist()], bool)
            scores[passed[differ]] = -np.inf
        return scores

    def _floors(self, k: int) -> np.ndarray:
        if (network := self._scorer.network) is None:
            return np.full(k, -2.0)  # It may find texts alike whose vectors are not.
        floors = _FLOOR + _FLOOR_SLOPE * np.log(np.maximum(np.arange(k), 1))
        if network.reader.by_spelling:  # A lone word with a typo has a low cosine with any text.
            floors[:2] = 0
        if (least := network.family.least_cosine) is None:
            return floors
        return np.maximum(np.minimum(floors, self._threshold), least(self._threshold))

    def _scores(self, pairs: IndexPairs) -> Scores:
        """A pair that the model would cut gets the score of its least alike pieces."""
        fill = self._embeddings.fill[pairs].max(axis=1)
        scores = np.empty(len(pairs))
        scores[fill <= 1] = self._scorer.score(self._texts, pairs[fill <= 1])
        long = np.flatnonzero(fill > 1)
        for start in range(0, len(long), 1024):
            rows = long[start : start + 1024]
            counts = [math.ceil(share / _PIECE_FILL) for share in fill[rows]]
            pieces = [
                piece
                for pair, count in zip(pairs[rows], counts, strict=True)
                for couple in zip(*(_pieces(self._texts[i], count) for i in pair), strict=True)
                for piece in couple
            ]
            parts = self._scorer.score(pieces, np.arange(len(pieces)).reshape(-1, 2))
            scores[rows] = np.minimum.reduceat(parts, np.cumsum([0, *counts[:-1]]))
        return scores

    def _differ(self, first: int, second: int) -> bool:
        texts, unreadable = (self._texts[first], self._texts[second]), self._embeddings.unreadable
        assert self._scorer.network is not None
        if (reader := self._scorer.network.reader).by_spelling:
            # It sees a changed number too, but one miss in a thousand would delete many orders.
            return guards.values_conflict(*map(reader.prepare, texts))
        return (
            guards.numbers_conflict(*texts)
            or (self._scorer.untrained and guards.only_one_denies(*texts))
            or ((unreadable[first] or unreadable[second]) and guards.spelt_apart(*texts))
        )


def _pieces(text: str, count: int) -> list[str]:
    """About equal parts, cut at a space if one is near."""
    cuts = [len(text) * part // count for part in range(1, count)]
    cuts = [cut + max(text[cut : cut + 20].find(" "), 0) for cut in cuts]
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
