"""From links between texts to groups that a chain of weak links cannot join.

Links are taken from the strongest down, and each merges its two groups if both of these hold:

- Most pairs between the groups are links. Of a large group, a few members stand for the rest.
- One text, a centre, is linked to every other. That is the one to keep.

Pairs that these rules need, but that were no candidates, are scored in rounds. So a group can be
far larger than any text's list of neighbours, at a cost that grows about as its size does.
"""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from smd_jax.matching.scorer import Scores
from smd_jax.text.postings import IndexPairs

_SAMPLE = 5  # The members that stand for a large group.
# Around groups of more than a few texts, the work for each newcomer is bounded.
_FEW, _MOST_REFUSALS = 32, 3
_MOST_ROUNDS = 40

_Pair = tuple[int, int]
Clash = Callable[[Sequence[int], Sequence[int]], bool]  # Whether two groups must stay apart.


class Group(NamedTuple):
    """Texts in order, the one to keep, and the score of each of the others against it."""

    members: list[int]
    keeper: int
    scores: dict[int, float]


@dataclasses.dataclass(eq=False)
class _Cluster:
    members: list[int]
    centres: list[int]
    refusals: int = 0  # By large groups.


class Grouping:
    """`compare` gives the score of each pair that is a link, and -inf for any other."""

    def __init__(
        self, count: int, compare: Callable[[IndexPairs], Scores], clash: Clash = lambda *_: False
    ) -> None:
        self._count, self._compare, self._clash = count, compare, clash
        self._known: dict[int, float] = {}
        self._clusters: dict[int, _Cluster] = {}  # By member, for the texts that have a link.
        self._open: list[tuple[float, int, int]] = []  # Links that may yet merge two clusters.

    def take_up(self, group: Group) -> None:
        """Starts from a group that was formed earlier."""
        cluster = _Cluster(list(group.members), [group.keeper])
        self._clusters.update(dict.fromkeys(group.members, cluster))
        self._known.update((self._code(group.keeper, m), x) for m, x in group.scores.items())

    def add(self, candidates: IndexPairs, scores: Scores | None = None) -> int:
        """Scores these pairs if need be, merges what it can, and returns the number of merges."""
        if self._known and scores is None:
            fresh = [self._score(*pair) is None for pair in candidates.tolist()]
            candidates = candidates[np.array(fresh, bool)]
        scores = self._compare(candidates) if scores is None else scores
        is_link = np.isfinite(scores)
        linked = np.zeros(self._count, bool)
        linked[candidates[is_link]] = linked[list(self._clusters)] = True
        useful = linked[candidates].all(axis=1)
        self._remember(candidates[useful], scores[useful])
        for text in np.flatnonzero(linked).tolist():
            self._clusters.setdefault(text, _Cluster([text], [text]))
        self._open += zip((-scores[is_link]).tolist(), *candidates[is_link].T.tolist(), strict=True)
        self._open.sort()
        before = len(self._distinct())
        for rounds_left in reversed(range(_MOST_ROUNDS)):
            if not (wanted := self._merge_round(may_wait=rounds_left > 0)):
                break
            self._learn(wanted)
        return before - len(self._distinct())

    def centres(self, least: int) -> list[int]:
        """A centre of each group that has at least this many texts."""
        return sorted(c.centres[0] for c in self._distinct() if len(c.members) >= least)

    def sizes(self) -> Int[np.ndarray, " texts"]:
        """That of each text's group."""
        sizes = np.ones(self._count, int)
        sizes[list(self._clusters)] = [len(cluster.members) for cluster in self._clusters.values()]
        return sizes

    def groups(self) -> list[Group]:
        """Each keeps its first text if that is a centre, and otherwise its first known centre."""
        clusters = [cluster for cluster in self._distinct() if len(cluster.members) > 1]
        self._learn(pair for c in clusters for pair in self._unknown([min(c.members)], c.members))
        groups = []
        for cluster in clusters:
            members = sorted(cluster.members)
            keeper = members[0] if self._reaches(members[0], members) else cluster.centres[0]
            scores = {m: self._known[self._code(keeper, m)] for m in members if m != keeper}
            groups.append(Group(members, keeper, scores))
        return sorted(groups)

    def _merge_round(self, may_wait: bool) -> list[_Pair]:
        """One pass over the open links. Returns the pairs that some of them wait for."""
        wanted: list[_Pair] = []
        waiting: set[_Cluster] = set()
        refused: set[tuple[_Cluster, _Cluster]] = set()
        links, self._open = self._open, []
        for link in links:
            large, small = self._clusters[link[1]], self._clusters[link[2]]
            if (len(small.members), large.centres[0]) > (len(large.members), small.centres[0]):
                large, small = small, large
            is_large = len(large.members) > _FEW
            if large is small or (large, small) in refused:
                continue
            if is_large and small.refusals >= _MOST_REFUSALS:
                continue
            if small in waiting:
                self._open.append(link)
                continue
            verdict = not self._clash(large.members, small.members) and self._verdict(large, small)
            if verdict is True:
                self._merge(large, small)
            elif verdict is False or not may_wait:
                refused.add((large, small))
                small.refusals += is_large
            else:
                wanted += verdict
                waiting.add(small)
                self._open.append(link)
        return wanted

    def _verdict(self, large: _Cluster, small: _Cluster) -> bool | list[_Pair]:
        """Whether they merge, or the pairs that would tell."""
        few, others = large.members[:_SAMPLE], small.members[:_SAMPLE]
        votes = [self._score(*pair) for pair in itertools.product(few, others)]
        against = votes.count(-math.inf)
        if 2 * against >= len(votes):
            return False
        lacking = len(votes) // 2 + 1 - (len(votes) - against - votes.count(None))
        wanted = self._unknown(few, others)[: max(lacking, 0)]
        choices = [(centre, small.members) for centre in large.centres]
        # Trying each newcomer as the centre of a large group would take quadratic time.
        if len(large.members) <= max(_FEW, 2 * len(small.members)):
            choices += [(centre, large.members) for centre in small.centres]
        choices = choices if len(small.members) <= _FEW else choices[:_SAMPLE]
        if any(self._reaches(*choice) for choice in choices):
            return wanted or True
        for centre, members in choices:
            if all(self._score(centre, member) != -math.inf for member in members):
                unknown = self._unknown([centre], members)  # A poor centre soon fails.
                unknown = unknown[: max(_FEW // 4, 8 * (len(members) - len(unknown)))]
                return unknown if len(large.members) > _FEW else wanted + unknown
        return False

    def _merge(self, large: _Cluster, small: _Cluster) -> None:
        centres = [centre for centre in large.centres if self._reaches(centre, small.members)]
        centres += [centre for centre in small.centres if self._reaches(centre, large.members)]
        large.centres = sorted(centres)
        large.members += small.members
        self._clusters.update(dict.fromkeys(small.members, large))

    def _reaches(self, centre: int, members: list[int]) -> bool:
        return all(self._score(centre, m) not in (None, -math.inf) for m in members if m != centre)

    def _unknown(self, texts: list[int], others: list[int]) -> list[_Pair]:
        pairs = itertools.product(texts, others)
        return [(a, b) for a, b in pairs if a != b and self._score(a, b) is None]

    def _learn(self, wanted: Iterable[_Pair]) -> None:
        if distinct := sorted({(min(pair), max(pair)) for pair in wanted}):
            pairs = np.array(distinct)
            self._remember(pairs, self._compare(pairs))

    def _remember(self, pairs: IndexPairs, scores: Scores) -> None:
        codes = pairs.min(axis=1) * self._count + pairs.max(axis=1)
        self._known.update(zip(codes.tolist(), scores.tolist(), strict=True))

    def _score(self, first: int, second: int) -> float | None:
        return self._known.get(self._code(first, second))

    def _code(self, first: int, second: int) -> int:
        return first * self._count + second if first < second else second * self._count + first

    def _distinct(self) -> list[_Cluster]:
        return list(dict.fromkeys(self._clusters.values()))
