"""Which conflicts a list excuses: those that its own copies are seen to have.

Twins, a product's sizes and a ledger's monthly entries also differ in one column and agree in the
rest. But nobody typed those twice. So a kind of difference is excused only if it often comes with a
harmless one, such as a typo, an abbreviation or another format.
"""

import collections
import functools
import re
from typing import NamedTuple

import numpy as np

from smd_jax.conflicts import kinds
from smd_jax.conflicts.accounting import account
from smd_jax.conflicts.kinds import Conflict
from smd_jax.conflicts.records import fields_of
from smd_jax.matching.confidence import cells
from smd_jax.matching.confidence.judge import STRICT, Judge
from smd_jax.matching.confidence.values import WHOLE

_WORD = re.compile(r"[^\W\d_]{5,}")
_SAMPLE = 2000
_FEWEST, _LEAST_SHARE = 5, 0.2  # Of the sure pairs with a kind of difference, those also retyped.
_NEVER_EXCUSED = kinds.CASE, kinds.NEGATION, kinds.OPPOSITE

Kind = tuple[int, int]  # A column, and its level of agreement.


class _Differences(NamedTuple):
    conflicts: list[tuple[Kind | None, Conflict]]
    retyped: bool


class Excuses:
    def __init__(self, judge: Judge) -> None:
        self._judge, self._texts = judge, judge.witness.texts
        self._columns = [column for _, column in judge.witness.aligned]
        self._known: dict[tuple[int, int], _Differences] = {}

    def unexcused(self, first: int, second: int, levels: np.ndarray) -> list[Conflict]:
        """Of two texts whose columns agree by these `levels`."""
        found = self._differences(first, second, levels).conflicts
        return [conflict for kind, conflict in found if kind not in self._excused]

    @functools.cached_property
    def _excused(self) -> set[Kind | None]:
        pairs, judged = self._judge.pairs, self._judge.judged
        sure = np.flatnonzero((judged.chances >= STRICT) & self._judge.sampled[pairs].any(axis=1))
        seen, retyped = collections.Counter[Kind | None](), collections.Counter[Kind | None]()
        for row in sure[:: len(sure) // _SAMPLE + 1].tolist():
            found = self._differences(*pairs[row].tolist(), judged.levels[row])  # type: ignore[call-arg]
            seen.update(own := {kind for kind, _ in found.conflicts if kind})
            retyped.update(own if found.retyped else ())
        return {x for x, count in retyped.items() if count >= max(_FEWEST, _LEAST_SHARE * seen[x])}

    def _differences(self, first: int, second: int, levels: np.ndarray) -> _Differences:
        if known := self._known.get((first, second)):
            return known
        left, right = self._texts[first], self._texts[second]
        conflicts = account(left, right, False).conflicts
        by_column = dict(zip(self._columns, levels.tolist(), strict=True))
        retyped, stuck = False, {conflict.field for conflict in conflicts}
        sides = [[str(x)] if WHOLE in by_column else fields_of(x) for x in (left, right)]
        for column, (a, b) in enumerate(zip(*sides, strict=False)):
            if a == b or column in stuck:
                retyped |= _is_mistyped(a, b)
            elif by_column.get(column, cells.DIFFERENT) >= cells.CLOSE or account(a, b).same:
                retyped = True
            else:  # Only the score could vouch for another wording, and it did not.
                conflicts.append(Conflict(kinds.WORDING, a, b, column if sides[0][1:] else None))
        found = [
            (
                None
                if x.kind in _NEVER_EXCUSED or x.field not in by_column
                else (x.field, by_column[x.field]),
                x,
            )
            for x in conflicts
        ]
        return self._known.setdefault((first, second), _Differences(found, retyped))  # type: ignore[arg-type]


def _is_mistyped(left: str, right: str) -> bool:
    """Whether one slip lies well within a long word. An ending may make another name of it."""
    from rapidfuzz.distance import OSA, Postfix

    if OSA.distance(left, right, score_cutoff=1) != 1:
        return False
    ours, theirs = (_WORD.findall(x) for x in (left, right))
    changed = [(a, b) for a, b in zip(ours, theirs, strict=False) if a != b]
    return any(a[0] == b[0] and Postfix.similarity(a, b) > 1 for a, b in changed)
