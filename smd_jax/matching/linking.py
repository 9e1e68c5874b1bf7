"""Duplicates within a list: which pairs are worth scoring, which are links, and their groups."""

import collections
import copy
import functools
import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from smd_jax.inference.neighbours import nearest
from smd_jax.matching import nearby, scoring, sieve, work
from smd_jax.matching.candidates import Candidates
from smd_jax.matching.confidence import judge as judges
from smd_jax.matching.constraints import Constraints
from smd_jax.matching.grouping import Group, Grouping
from smd_jax.matching.guard import Guard
from smd_jax.matching.prepared import Groups, Prepared
from smd_jax.matching.scorer import ListScorer, Scores
from smd_jax.matching.scoring import SCORE
from smd_jax.matching.spelling import Search
from smd_jax.models.readout import SAFE_SCORE
from smd_jax.text.postings import IndexPairs, Indices

_SETTLED = 4  # The size of a group whose texts need no spare candidates.
_MOST_SEARCHES = 4
_DEMANDED = 1e30  # Above any score, so that labelled pairs are joined first.


class Linker:
    """Finds the groups of a list's texts that are not yet settled, at any threshold.

    Pairs are indices into `texts`. With `remember`, none is scored twice.

    Attributes:
        touched: The links that `grouped` last found from new texts to settled ones.
        apart: The pairs that a conflict kept apart in `settled`, as in `Guard`.
    """

    by_confidence = False  # Whether its thresholds and its links' scores are confidences.
    reported = False  # Whether `apart` is to have all of each pair's conflicts.

    def __init__(
        self,
        prepared: Prepared,
        scorer: ListScorer,
        guards: bool,
        k: int | None,
        remember: bool,
        constraints: Constraints | None = None,
    ) -> None:
        self.prepared, self.scorer, self.texts = prepared, scorer, prepared.texts()
        self._k, self._new = k or scorer.policy.neighbours, np.flatnonzero(~prepared.groups.settled)
        remember, self.constraints = (
            remember or len(self._new) < len(self.texts),
            constraints or Constraints(),
        )
        self._guard = Guard(self.texts, scorer, guards, remember)
        self._seen: dict[int, float] | None = {} if remember else None
        self._found: dict[int, list[Any]] | None = {} if remember else None
        self._parts, self._scores = (
            functools.partial(x, scorer, prepared.statistics, self.texts, vectors=prepared.vectors)
            for x in (scoring.parts, scoring.scores)
        )
        self._symmetric = bool(scorer.network and scorer.network.module.symmetric)
        self.touched, self.apart = np.zeros((0, 2), np.int64), self._guard.apart

    def grouped(self, threshold: float) -> list[Group]:
        """The groups that hold a new text or a link to one."""
        links, before = functools.partial(self.links, threshold=threshold), self.prepared.groups
        grouping = Grouping(len(self.texts), links, self.constraints.clash)
        grouping.add(self.constraints.pairs[self.constraints.same])
        found, crowded = self._candidates(threshold), np.zeros(len(self.texts), bool)
        crowded[found.only(found.spare).pairs] = True
        far, found = found.only(found.far), found.only(~found.far)
        found = self._hopeful(found, threshold)
        old = found.touching(before.settled).pairs
        self.touched = old[np.isfinite(links(old))]
        for group in self._earlier(self.touched):
            grouping.take_up(group)
        pairs, spare = found.only(~found.spare).pairs, found.only(found.spare).pairs
        if len(far.codes):  # Hardly any text has a link among its further candidates alone.
            scores, alike = links(pairs), np.zeros(len(self.texts), bool)
            alike[pairs[np.isfinite(scores)]] = alike[np.array([*self._guard.apart], int)] = True
            found = self._hopeful(far.touching(alike), threshold)
            more, spare = (
                found.only(~found.spare).pairs,
                np.vstack([spare, found.only(found.spare).pairs]),
            )
            # In one go, since the order of the links decides the groups.
            grouping.add(np.vstack([pairs, more]), np.append(scores, links(more)))
        else:
            grouping.add(pairs)
        if len(spare):  # Texts that are in groups by now need no more links.
            grouping.add(spare[grouping.sizes()[spare].min(axis=1) < _SETTLED])
        # A large group fills its texts' lists of neighbours, and may so hide a part of itself.
        for _ in range(_MOST_SEARCHES):
            centres = np.array(grouping.centres(least=min(_SETTLED, self._k // 2)), int)
            centres = centres[crowded[centres] | (grouping.sizes()[centres] >= self._k // 2)]
            if len(centres) < 2 or not grouping.add(self._among(centres, threshold)):
                break
        return grouping.groups()

    def rows_at(self, threshold: float) -> list[list[int]]:
        """Those of each group, in a list with no settled texts."""
        ids = np.arange(len(self.texts))
        for members, keeper, _ in self.grouped(threshold):
            ids[members] = keeper
        return rows_by_group(ids, self.prepared.records.of_row)

    def settled(self, threshold: float) -> Groups:
        """The earlier groups, with every new text in its place."""
        if not len(self._new):
            return self.prepared.groups
        found, self.apart = self.grouped(threshold), dict(self._guard.apart)
        (ids, keeps, _, parts, chances, next_id), changed = copy.deepcopy(self.prepared.groups), []
        before = chances if self.by_confidence else parts[:, SCORE]
        for members, keeper, scores in found:
            new = ((x, y) for x, y in scores.items() if keeps[x] or before[x] != y)
            changed += [(keeper, *both) for both in new]
            ids[members], keeps[members], keeps[keeper] = ids[members].min(), False, True
        table = np.array(changed).reshape(-1, 3)
        pairs = table[:, :2].astype(np.int64)
        known = self.prepared.for_one_job and not (
            self.by_confidence or self.constraints.same.any()
        )
        parts[pairs[:, 1]] = np.nan if known else self.parts(pairs)
        if known:  # The other parts are worked out if they are asked for.
            parts[pairs[:, 1], SCORE] = table[:, 2]
        chances[pairs[:, 1]] = table[:, 2].clip(max=1) if self.by_confidence else np.nan
        parts[keeps], chances[keeps] = scoring.of_repeats(self.scorer, 1), 1
        return Groups(ids, keeps, np.ones_like(keeps), parts, chances, next_id)

    def parts(self, pairs: IndexPairs) -> scoring.Parts:
        """Those of the order that scores lower."""
        first = self._parts(pairs)
        second = first if self._symmetric else self._parts(pairs[:, ::-1])
        return np.where(first[:, [SCORE]] <= second[:, [SCORE]], first, second)

    def candidates(self, threshold: float) -> IndexPairs:
        """The pairs that may be scored."""
        return self._candidates(threshold).pairs

    def _candidates(self, threshold: float) -> Candidates:
        if len(self.texts) < 2 or not len(self._new):
            return Candidates()
        policy, codes, crowded = self.scorer.policy, [], np.zeros(len(self.texts), bool)
        probes = policy.safe_probes if self._only_safe(threshold) else policy.probes[0]
        # A link to a settled text must be found from the new one alone.
        afresh = self._sifts(threshold) and len(self._new) == len(self.texts)
        near = policy.sieve.near * self._k / policy.neighbours if afresh else self._k
        for texts, cosines, indices in self._by_meaning(probes):
            rows, ranks = np.nonzero((cosines >= self._floors(cosines, threshold)) & (indices >= 0))
            crowded[texts] = (cosines[:, -1] >= policy.crowd) & (len(self.texts) > self._k)
            spare = crowded[texts[rows]] & (ranks >= _SETTLED)
            codes.append(Candidates.of(texts[rows], indices[rows, ranks], spare, ranks > near))
        # Safe duplicates have near vectors: by a bound, or because those hold the spelling too.
        least = policy.least_cosine if threshold >= SAFE_SCORE else None
        if not (self._only_safe(threshold) or (least and least(threshold) > 0)):
            texts = self._new[self._by_spelling[:, 0]]
            codes.append(Candidates.of(texts, self._by_spelling[:, 1], crowded[texts]))
        return Candidates.merged(codes)

    def scores(self, pairs: IndexPairs, only_safe: bool = False) -> Scores:
        if (seen := self._seen) is None:
            return self._scores(pairs, only_safe=only_safe)
        keys = (pairs[:, 0] << 32 | pairs[:, 1]).tolist()
        new = [i for i, key in enumerate(keys) if key not in seen]
        scores = self._scores(pairs[new], only_safe=False).tolist()
        seen.update(zip((keys[i] for i in new), scores, strict=True))
        return np.array([seen[key] for key in keys])

    def links(self, pairs: IndexPairs, threshold: float) -> Scores:
        """The score of each pair of duplicates, and -inf for any other pair."""
        said = self.constraints.said(pairs)
        found, free = np.where(said > 0, _DEMANDED, -np.inf), said == 0
        found[free] = self._links(pairs[free], threshold)
        return found

    @functools.cached_property
    def judge(self) -> judges.Judge:
        """That of the new texts."""
        wanted = self._new if 2 * len(self._new) < len(self.texts) else None
        return judges.of_list(self.prepared, self.scorer, self.constraints.labels, wanted)

    def _earlier(self, pairs: IndexPairs) -> list[Group]:
        """The settled groups that these pairs touch."""
        before, found = self.prepared.groups, []
        known = before.confidences if self.by_confidence else before.parts[:, SCORE]
        members = np.flatnonzero(np.isin(before.ids, before.ids[pairs]) & before.settled)
        members = members[np.argsort(before.ids[members], kind="stable")].tolist()
        for texts in (list(x) for _, x in itertools.groupby(members, before.ids.__getitem__)):
            scores = {x: float(known[x]) for x in texts if not before.keeps[x]}
            found.append(Group(texts, next(x for x in texts if x not in scores), scores))
        return found

    def _links(self, pairs: IndexPairs, threshold: float) -> Scores:
        scores = self.scores(pairs, self._only_safe(threshold))
        if not self._symmetric:  # Each text must stand for the other.
            passed = np.flatnonzero(scores >= threshold)
            scores[passed] = np.minimum(scores[passed], self.scores(pairs[passed, ::-1]))
        return np.where(self._guard.passes(pairs, scores, threshold), scores, -np.inf)

    def _only_safe(self, threshold: float) -> bool:
        return self.scorer.pretrained and threshold >= SAFE_SCORE

    def _sifts(self, threshold: float) -> bool:
        long = len(self.texts) > self.scorer.policy.sieve.texts
        return long and self._only_safe(threshold) and not self.by_confidence

    def _hopeful(self, found: Candidates, threshold: float) -> Candidates:
        """Those that are worth the model's time."""
        found = found.by_cells(self.prepared.cells)
        if not (self._sifts(threshold) and len(found.codes)):
            return found
        function, vectors = functools.partial(sieve.hopeful, self.scorer), self.prepared.vectors
        return found.only(
            work.by_pairs("Sifting", function, self.texts, found.pairs, vectors=vectors)
        )

    def _by_meaning(self, probes: int) -> Iterable[tuple[Indices, np.ndarray, np.ndarray]]:
        prepared, k, cells = self.prepared, min(self._k + 1, len(self.texts)), self.prepared.cells
        rows = (
            self._new if cells is None else cells.members[~prepared.groups.settled[cells.members]]
        )
        found = nearby.by_meaning(prepared, prepared.vectors, rows, k, probes)
        if self._found is None:
            return found
        if (key := probes if cells else 0) not in self._found:
            self._found[key] = list(found)
        return self._found[key]

    @functools.cached_property
    def _by_spelling(self) -> IndexPairs:
        policy = self.scorer.policy
        search = Search(self._k // 4 + 1, policy, policy.visits, policy.least_overlap)
        return nearby.by_letters(self.prepared, self.texts, self._new, search)

    def _among(self, texts: Indices, threshold: float) -> IndexPairs:
        job = work.of(self.texts)
        asked = job.call(_nearest_among, job.take(self.prepared.vectors, texts), self._k + 1)
        [(cosines, indices)] = job.results([asked])
        rows, ranks = np.nonzero((cosines >= self._floors(cosines, threshold)) & (indices >= 0))
        found = Candidates.merged([Candidates.of(texts[rows], texts[indices[rows, ranks]])])
        return self._hopeful(found, threshold).pairs

    def _floors(self, cosines: np.ndarray, threshold: float) -> np.ndarray:
        """A text's nearest has none: a lone word with a typo has a low cosine with any text."""
        policy, ranks = self.scorer.policy, np.arange(cosines.shape[1])
        floors = np.where(ranks < 2, -2, policy.floor + policy.floor_slope * np.log(ranks.clip(1)))
        if policy.least_cosine is None:
            return floors
        return np.maximum(np.minimum(floors, threshold), policy.least_cosine(threshold))


def rows_by_group(ids: Indices, of_row: Indices, least: Indices | int = 2) -> list[list[int]]:
    """Those of each group that has at `least` so many rows. `ids` and `least` are by the text."""
    rows, members = np.flatnonzero(of_row >= 0), collections.defaultdict(list)
    groups = ids[of_row[rows]]
    shared = np.bincount(groups)[groups] >= np.broadcast_to(least, len(ids))[of_row[rows]]
    for row, group in zip(rows[shared].tolist(), groups[shared].tolist(), strict=True):
        members[group].append(row)
    return list(members.values())


def _nearest_among(vectors: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    return nearest(vectors, vectors, min(k, len(vectors)))
