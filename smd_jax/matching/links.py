"""Which pairs of a list's texts are worth scoring, and which of those are duplicates."""

import functools
import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from smd_jax.inference.neighbours import Found, nearest
from smd_jax.matching import guards
from smd_jax.matching.duplicate_scorer import DuplicateScorer, IndexPairs, Scores
from smd_jax.matching.embeddings import TextEmbeddings
from smd_jax.matching.exact import differ_in_form
from smd_jax.matching.grouping import Group, Grouping
from smd_jax.matching.pair_scores import PairScores, in_turn
from smd_jax.models.readout import SAFE_SCORE

_log = logging.getLogger(__name__)

# A neighbour is a candidate from this cosine up, plus this much times the log of its rank. On
# Quora dev, that needed fewer pairs than any one floor to keep 96% of the duplicates.
_FLOOR, _FLOOR_SLOPE = 0.45, 0.06
_LEAST_OVERLAP = 0.3
_SETTLED = 4  # The size of a group whose texts need no spare candidates.
_CROWD = 0.85  # The cosine of a text's furthest neighbour.
SPELT_SHARE = 4  # For so many neighbours by meaning, there may be one by spelling.
_MOST_SEARCHES = 4


class Candidates(NamedTuple):
    """`spare` marks the further neighbours of texts that lie in a crowd of near copies."""

    pairs: IndexPairs
    spare: Bool[np.ndarray, " pairs"]


class LinkFinder:
    """Different texts, and the scorer that compares them. Pairs are indices into the texts.

    `threshold` may be changed between calls. With `remember`, nothing is then searched for or
    scored twice. `known` has the embeddings of the first texts, if they were saved. `second` is
    the position at which a second list starts, if there are two.
    """

    def __init__(
        self,
        texts: Sequence[str],
        scorer: DuplicateScorer,
        threshold: float,
        guarded: bool,
        *,
        known: TextEmbeddings | None = None,
        remember: bool = False,
        second: int | None = None,
    ) -> None:
        self._texts, self._scorer, self.threshold = texts, scorer, threshold
        self._guarded = guarded and scorer.network is not None
        new = TextEmbeddings.of(texts[len(known.fill) if known else 0 :], scorer.network)
        self.embeddings = known.followed_by(new) if known else new
        self.scores = PairScores(texts, scorer, self.embeddings.fill, second, remember)
        if remember:
            self._neighbours = functools.cache(self._neighbours)  # type: ignore[method-assign]
            self._spelt_alike = functools.cache(self._spelt_alike)  # type: ignore[method-assign]
            self._differ = functools.cache(self._differ)  # type: ignore[method-assign]
        if long := int(np.sum(new.fill > 1)):
            _log.warning(
                "%s text(s) are too long for the model, so they are compared piece by piece.",
                f"{long:,}",
            )

    def candidates(
        self, neighbours: int, among: Int[np.ndarray, " texts"] | None = None, start: int = 0
    ) -> Candidates:
        """Each text from `start` on, with those of its neighbours that may be its duplicates."""
        vectors = self.embeddings.vectors if among is None else self.embeddings.vectors[among]
        if (k := min(neighbours + 1, len(vectors))) < 2:
            return Candidates(np.zeros((0, 2), np.int64), np.zeros(0, bool))
        cosines, indices = (
            self._neighbours(k, start) if among is None else nearest(vectors, vectors, k)
        )
        rows, ranks = np.nonzero((cosines >= self._floors(k)) & (indices >= 0))
        crowded = (cosines[:, -1] >= _CROWD) & (among is None and k > neighbours)
        pairs, spare = np.stack([rows + start, indices[rows, ranks]]), crowded[rows] & (ranks > 3)
        # Safe duplicates are near in the default model's vectors, which hold the spelling too.
        if among is None and not self._only_safe:
            spelt = self._spelt_alike(neighbours // SPELT_SHARE, start).T
            pairs, spare = np.hstack([pairs, spelt]), np.append(spare, crowded[spelt[0] - start])
        codes = 2 * (pairs.min(axis=0) * len(vectors) + pairs.max(axis=0)) + spare
        codes, spare = np.divmod(np.sort(codes[pairs[0] != pairs[1]]), 2)
        first = np.diff(codes, prepend=-1) > 0
        pairs = np.stack(np.divmod(codes[first], len(vectors)), axis=1)
        return Candidates(pairs if among is None else among[pairs], spare[first] > 0)

    def links(self, pairs: IndexPairs) -> Scores:
        """The score of each pair of duplicates, and -inf for any other pair."""
        scores = self.scores(pairs, only_safe=self._only_safe)
        if not self._scorer.symmetric:  # Each text must stand for the other.
            passed = np.flatnonzero(scores >= self.threshold)
            scores[passed] = np.minimum(scores[passed], self.scores(pairs[passed, ::-1]))
        return np.where(self.passes(pairs, scores), scores, -np.inf)

    def passes(self, pairs: IndexPairs, scores: Scores) -> Bool[np.ndarray, " pairs"]:
        """Whether each pair reaches the threshold, and no guard keeps it apart."""
        passed = scores >= self.threshold
        if self._guarded:
            lenient = self._scorer.pretrained or self.scores.shares.records
            lenient = lenient and not self._only_safe
            passed[passed] = [not self._differ(a, b, lenient) for a, b in pairs[passed].tolist()]
        if self._guarded and not self._scorer.only_default:
            chosen = np.flatnonzero(passed)
            for rows, cores in self.scores.boilerplate.cores(pairs[chosen]):
                passed[chosen[rows]] = self._scorer.score(cores, in_turn(cores)) >= self.threshold
        return passed

    @property
    def _only_safe(self) -> bool:
        return self._scorer.pretrained and self.threshold >= SAFE_SCORE

    def _neighbours(self, k: int, start: int) -> Found:
        return nearest(self.embeddings.vectors[start:], self.embeddings.vectors, k)

    def _spelt_alike(self, k: int, start: int) -> IndexPairs:
        return self.scores.rarity.nearest(slice(start, None), slice(None), k, _LEAST_OVERLAP)

    def _floors(self, k: int) -> np.ndarray:
        if (network := self._scorer.network) is None:
            return np.full(k, -2.0)  # It may find texts alike whose vectors are not.
        floors = _FLOOR + _FLOOR_SLOPE * np.log(np.maximum(np.arange(k), 1))
        if network.reader.by_spelling:  # A lone word with a typo has a low cosine with any text.
            floors[:2] = 0
        if (least := network.family.least_cosine) is None:
            return floors
        return np.maximum(np.minimum(floors, self.threshold), least(self.threshold))

    def _differ(self, first: int, second: int, lenient: bool) -> bool:
        """`lenient` allows for the prices and pages that true copies of a record disagree on."""
        texts, unreadable = (self._texts[first], self._texts[second]), self.embeddings.unreadable
        assert self._scorer.network is not None
        if differ_in_form(*texts):
            return True
        if (reader := self._scorer.network.reader).by_spelling:
            # It sees a changed number too, but one miss in a thousand would delete many orders.
            if not all(map(guards.may_hold_number, texts)):
                return False
            if not lenient and guards.number_fields_swapped(*texts):
                return True
            read = map(guards.without_number_fields, texts) if lenient else texts
            alone = lenient and self.scores.shares.records
            return guards.values_conflict(*map(reader.prepare, read), alone=alone)
        return (
            guards.numbers_conflict(*texts)
            or (self._scorer.untrained and guards.only_one_denies(*texts))
            or ((unreadable[first] or unreadable[second]) and guards.spelt_apart(*texts))
        )


def group_texts(
    finder: LinkFinder, grouping: Grouping, candidates: Candidates, neighbours: int
) -> list[Group]:
    pairs, spare = candidates
    grouping.add(pairs[~spare])
    if spare.any():  # Texts that are in groups by now need no more links.
        grouping.add(pairs[spare & (grouping.sizes()[pairs].min(axis=1) < _SETTLED)])
    crowded = np.bincount(pairs[spare].ravel(), minlength=len(grouping.sizes())) > 0
    # A large group fills its texts' lists of neighbours, and so may hide another part of itself.
    for _ in range(_MOST_SEARCHES):
        centres = np.array(grouping.centres(least=min(_SETTLED, neighbours // 2)), int)
        centres = centres[crowded[centres] | (grouping.sizes()[centres] >= neighbours // 2)]
        if len(centres) < 2 or not grouping.add(finder.candidates(neighbours, centres).pairs):
            break
    return grouping.groups()
