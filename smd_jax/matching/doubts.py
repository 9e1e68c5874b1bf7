"""How sure the groups of `dedupe` are, and what else is likely. Each is worked out on demand."""

import functools
from typing import Any

import numpy as np

from smd_jax.matching import scoring
from smd_jax.matching.confidence import judge as judges
from smd_jax.matching.confidence.judge import LIKELY, Judge
from smd_jax.matching.linking import Linker
from smd_jax.matching.prepared import Groups
from smd_jax.matching.scoring import MODEL, PARTS, SCORE
from smd_jax.models.readout import SAFE_SCORE
from smd_jax.reports import review
from smd_jax.text.postings import IndexPairs, Indices, distinct


class Doubts:
    """`rows` are those of each group, and `of_row` has their texts.

    Unless it is `thorough`, a long list that was grouped by its scores is judged from a sample.
    """

    def __init__(
        self, linker: Linker, groups: Groups, rows: list[list[int]], of_row: Indices, thorough: bool
    ) -> None:
        self._linker, self._groups, self._rows, self._of_row = linker, groups, rows, of_row
        self._thorough = thorough or linker.by_confidence
        texts = distinct(of_row[[row for group in rows for row in group]])
        texts = texts[~groups.keeps[texts]]
        self._joined, self._links = texts, np.sort([groups.keepers()[texts], texts], axis=0).T

    @functools.cached_property
    def judge(self) -> Judge:
        linker = self._linker
        if self._thorough:
            return linker.judge
        unsafe = self._links[~(self._groups.parts[self._joined, SCORE] >= SAFE_SCORE)]
        return judges.of_list(
            linker.prepared, linker.scorer, linker.constraints.labels, self._joined[:0], unsafe
        )

    @functools.cached_property
    def parts(self) -> dict[str, list[list[float | None]]]:
        """An earlier release's index has none."""
        linker, found = self._linker, self._groups.parts
        if linker.prepared.for_one_job and np.isnan(found[self._joined, MODEL]).any():
            found = found.copy()
            found[self._joined] = linker.parts(self._links)
        each = {PARTS[i]: self._by_row(found[:, i]) for i in scoring.used(linker.scorer)}
        return {
            name: [[x if x == x else None for x in row] for row in rows]
            for name, rows in each.items()
        }

    @functools.cached_property
    def confidences(self) -> list[list[float]]:
        found = np.array(self._groups.confidences)
        if (unknown := np.isnan(found[self._joined])).any():
            links = self._links[unknown]
            demanded = self._linker.constraints.said(links) > 0
            found[self._joined[unknown]] = np.where(demanded, 1, self.judge(links).chances)
        return self._by_row(found.round(4))

    @functools.cached_property
    def evidence(self) -> dict[str, list[list[float | None]]]:
        found = judges.spread(self.judge.evidence(self._links), self._joined, len(self._groups.ids))
        return {name: self._by_row(values) for name, values in found.items()}

    @functools.cached_property
    def columns(self) -> dict[str, dict[str, Any]]:
        return self.judge.learnt()

    @functools.cached_property
    def likely(self) -> int:
        """Of each set of groups that are likely to be one, all but one would go."""
        judge, ids = self.judge, self._groups.ids
        pairs = judge.pairs[judge.judged.chances >= LIKELY]
        pairs = pairs[np.not_equal(*ids[pairs.T]) & (self._linker.constraints.said(pairs) == 0)]
        pairs = np.concatenate([pairs, pairs[:, ::-1]])
        others = np.bincount(
            distinct(pairs[:, 0] << 32 | ids[pairs[:, 1]]) >> 32, minlength=len(ids)
        )
        shares = (others / (others + 1) * self._groups.keeps)[judge.sampled]
        return round(shares.sum() * len(ids) / max(len(shares), 1))

    def to_review(self) -> tuple[IndexPairs, np.ndarray]:
        """The pairs of texts whose labels would teach most, best first, and their confidences."""
        judge, constraints = self.judge, self._linker.constraints
        free = constraints.said(judge.pairs) == 0
        pairs, chances = judge.pairs[free], judge.judged.chances[free]
        chosen = review.in_doubt(pairs, chances)
        return pairs[chosen], chances[chosen]

    def _by_row(self, values: np.ndarray) -> list[list[Any]]:
        return [values[self._of_row[rows]].tolist() for rows in self._rows]
