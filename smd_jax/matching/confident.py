"""Duplicates by their confidence: at any cut, or by the strict default for records."""

import functools
import logging

import numpy as np

from smd_jax.base import option
from smd_jax.matching import hierarchy
from smd_jax.matching.candidates import Candidates
from smd_jax.matching.confidence import gathering
from smd_jax.matching.confidence.excuses import Excuses
from smd_jax.matching.confidence.judge import LIKELY
from smd_jax.matching.grouping import Group
from smd_jax.matching.linking import Linker
from smd_jax.matching.scorer import Scores
from smd_jax.models.readout import SAFE_SCORE
from smd_jax.text.postings import IndexPairs, owners, ranks
from smd_jax.text.tokens import Tokens

_log = logging.getLogger(__name__)

_ENOUGH, _NEARLY_ALL = 10, 0.9
_FOLLOWED = 8  # Of a text's likely partners, those that are also compared with each other.


class StrictLinker(Linker):
    """A link has a high confidence, and no conflict that the list fails to excuse."""

    by_confidence = True

    def _candidates(self, threshold: float) -> Candidates:
        pairs = self.judge.pairs[self.judge.judged.chances >= threshold]
        pairs = pairs[~self.prepared.groups.settled[pairs].all(axis=1)]
        return Candidates.of(*pairs.T)

    def grouped(self, threshold: float) -> list[Group]:
        found, names = super().grouped(threshold), self.prepared.rule.columns or []
        if found and (excused := [repr(names[column]) for column in self._excuses.columns()]):
            message = "The list's copies often differ in %s, so rows may too. %s forbids that."
            _log.info(message, ", ".join(excused), option("must_agree"))
        return found

    def _links(self, pairs: IndexPairs, threshold: float) -> Scores:
        found = self.judge(pairs := np.sort(pairs, axis=1))
        passed = found.chances >= threshold
        safe = passed & found.safe  # The guard also reads the changed passages of a long text.
        passed[safe] = self._guard.passes(pairs[safe], np.ones(safe.sum()), SAFE_SCORE)
        rows = np.flatnonzero(passed & ~found.safe)
        unexcused = self._excuses.unexcused(pairs[rows], found.levels[rows], self.reported)
        for row, (a, b), conflicts in zip(rows, pairs[rows].tolist(), unexcused, strict=True):
            if conflicts:
                passed[row], self._guard.apart[a, b] = False, (found.chances[row], conflicts)
        return np.where(passed, found.chances, -np.inf)

    @functools.cached_property
    def _excuses(self) -> Excuses:
        return Excuses(self.judge)


class LikelyLinker(Linker):
    """Conflicts are only evidence, and a group is as likely as its pairs are on average."""

    by_confidence = True

    def grouped(self, threshold: float) -> list[Group]:
        (pairs, chances), settled = self._chances, self.prepared.groups.settled
        self.touched = pairs[(chances >= threshold) & settled[pairs].any(axis=1)]
        earlier = self._earlier(pairs[chances > 0]) + self.constraints.groups()
        return hierarchy.groups(pairs, chances, threshold, earlier, self.constraints.clash)

    @functools.cached_property
    def _chances(self) -> tuple[IndexPairs, Scores]:
        """Of the candidates that have a new text, and of the pairs that a likely partner links."""
        judge, likely = self.judge, self.judge.judged.chances >= LIKELY
        for name, column in judge.learnt().items():
            if column["copies"] >= _ENOUGH and column["different"] >= _NEARLY_ALL:
                _log.warning(
                    "Nearly all likely copies differ in %r, so it is taken to tell only of the "
                    "row. If it tells things apart, as a size does, give %s.",
                    *(name, option("must_agree", name)),
                )
        both = np.concatenate([judge.pairs[likely], judge.pairs[likely, ::-1]])
        both = both[np.lexsort((-np.tile(judge.judged.chances[likely], 2), both[:, 0]))]
        texts, partners = both[ranks(both[:, 0]) < _FOLLOWED].T
        others, _ = Tokens(partners, texts.searchsorted(np.arange(len(self.texts) + 1))).take(texts)
        linked = np.stack([partners[owners(others)], others.ids], axis=1)
        pairs = gathering.in_order(np.concatenate([judge.pairs, linked]))
        pairs = pairs[~self.prepared.groups.settled[pairs].all(axis=1)]
        return pairs, np.where(self.constraints.said(pairs) < 0, 0, judge(pairs).chances)
