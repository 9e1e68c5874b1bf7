"""Which conflicts a list excuses: those that its own copies are seen to have.

Twins, a product's sizes and a ledger's monthly entries also differ in one column and agree in the
rest. But nobody typed those twice. So a kind of difference is excused only if it comes with a
harmless one, such as a typo, an abbreviation or another format, as often as other copies do. And
some copies must agree in that column, or else the "copies" may all be of such a series.
"""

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
# Of the sure pairs with a kind of difference, so many and such a share must be retyped. That share
# must also be near that of the other sure pairs.
_FEWEST, _LEAST_SHARE, _NEAR = 5, 0.2, 0.8
_AGREEING, _FEW_VALUES = (0.125, 0.04), 0.2
_CARELESS, _ADDED = 0.5, (cells.BLANK, cells.WITHIN)
_NEVER_EXCUSED = kinds.CASE, kinds.NEGATION, kinds.OPPOSITE
# What tells a son from his father, one size from the next, or a charge from its refund.
_MARKS_ANOTHER = re.compile(
    r"""\b(?: [js]n?r | junior | senior | iii? | iv | x{1,3}[sl] | refund\w* | revers\w+
        | credit | debit | deposit | cancel\w* | void\w* | return\w* | vat | tax | correction
        | erratum | reply )\b""",
    re.IGNORECASE | re.VERBOSE,
)
_NEGATIVE = re.compile(r"\W{0,2}[-−]\W?\d[\d.,]*|\(\W?[\d.,]+\)|[\d.,]+-")
_MOST_KINDS = 30  # A column of words with more values than this names things.
_MISTYPED, _MOVED = cells.SAME + 1, cells.SAME + 2  # Further levels. A debit may move to a credit.
# A blank, more words or other marks need only have been seen, in rows that were typed twice.
_SLIGHT = cells.BLANK, cells.WITHIN, cells.SAME

Kind = tuple[int, int]  # A column, and its level of agreement.


class _Differences(NamedTuple):
    """A conflict with no kind is never excused. The `retyped` columns differ harmlessly."""

    conflicts: list[tuple[Kind | None, Conflict]]
    retyped: set[int]


class Excuses:
    def __init__(self, judge: Judge) -> None:
        self._judge, self._texts = judge, judge.witness.texts
        self._columns = [column for _, column in judge.witness.aligned]
        self._known: dict[tuple[int, int], _Differences] = {}

    def unexcused(self, first: int, second: int, levels: np.ndarray) -> list[Conflict]:
        """Of two texts whose columns agree by these `levels`."""
        (conflicts, retyped), (usual, seen) = self._differences(first, second, levels), self._kinds
        has_blank = any(kind and kind[1] == cells.BLANK for kind, _ in conflicts)

        def is_excused(column: int, level: int) -> bool:
            # A blank may hide the one thing that would tell two of a household apart.
            if has_blank and level == cells.DIFFERENT and self._has_names(column):
                return False
            slight = level in _SLIGHT and bool(has_blank or retyped - {column})
            return (column, level) in (seen if slight else usual)

        return [conflict for kind, conflict in conflicts if not (kind and is_excused(*kind))]

    def columns(self) -> list[int]:
        """Those in which it excuses more than a blank."""
        return sorted({column for column, level in set.union(*self._kinds) if level != cells.BLANK})

    @functools.cached_property
    def _kinds(self) -> tuple[set[Kind], set[Kind]]:
        """Those that are usual for the list's copies, and those that they are seen with at all."""
        pairs, judged = self._judge.pairs, self._judge.judged
        sure = np.flatnonzero((judged.chances >= STRICT) & self._judge.sampled[pairs].any(axis=1))
        sure = sure[:: len(sure) // _SAMPLE + 1]
        rows = zip(pairs[sure].tolist(), judged.levels[sure], strict=True)
        every = [self._differences(a, b, levels) for (a, b), levels in rows]
        own = [{kind for kind, _ in x.conflicts if kind} for x in every]
        harmless = [
            x.retyped | {i for i, level in y if level in _ADDED}
            for x, y in zip(every, own, strict=True)
        ]
        usual, seen = set[Kind](), set[Kind]()
        for kind in set[Kind]().union(*own):
            (column, level), has = kind, np.array([kind in x for x in own])
            retyped = np.array([bool(x.retyped - {column}) for x in every])
            if level == _MISTYPED:  # It is enough that other columns have slips too.
                usual |= {kind} if min(has.sum(), retyped.sum()) >= _FEWEST else set()
                continue
            levels = judged.levels[sure, self._columns.index(column)]
            agree = (levels == cells.SAME) | [column in x.retyped for x in every]
            agreeing = agree.sum() / max((levels != cells.BLANK).sum(), 1)
            # Where few agree, they may be a series, unless most differ in other ways too.
            is_careless = np.mean([len(x - {column}) > 1 for x in harmless], where=has) >= _CARELESS
            least = _AGREEING[bool(is_careless)] * (not is_careless or level != cells.BLANK)
            # Most copies do not have another size or month.
            is_series = (
                level == cells.DIFFERENT and has.mean() > 0.5 and self._has_few_values(column)
            )
            if retyped[has].sum() >= _FEWEST and agreeing >= least and not is_series:
                seen.add(kind)
                least = max(_LEAST_SHARE, _NEAR * retyped[~has].sum() / max((~has).sum(), 1))
                usual |= {kind} if retyped[has].mean() >= least else set()
        return usual, seen

    def _has_names(self, column: int) -> bool:
        counts = self._judge.witness.prepared.columns[column]
        return len(counts.keys.keys) > _MOST_KINDS and 10 * len(counts.numbers) < counts.filled

    def _has_few_values(self, column: int) -> bool:
        counts = self._judge.witness.prepared.columns[column]
        return len(counts.keys.keys) < _FEW_VALUES * counts.filled

    def _differences(self, first: int, second: int, levels: np.ndarray) -> _Differences:
        if known := self._known.get((first, second)):
            return known
        left, right = self._texts[first], self._texts[second]
        by_column, found = (
            dict(zip(self._columns, levels.tolist(), strict=True)),
            _Differences([], set()),
        )
        sides = [[str(x)] if WHOLE in by_column else fields_of(x) for x in (left, right)]
        conflicts = account(left, right, False).conflicts
        stuck = {conflict.field for conflict in conflicts}
        for column, (a, b) in enumerate(zip(*sides, strict=False)):
            if a == b or None in stuck:
                continue
            if column in stuck:
                if column in by_column and _is_mistyped(a, b):
                    found.retyped.add(column)
                    by_column[column] = _MISTYPED
                elif column in by_column and not (a and b) and (a or b) in sides[bool(a)]:
                    by_column[column] = _MOVED
            elif _is_harmless(a, b, by_column.get(column, cells.DIFFERENT)):
                found.retyped.add(column)
            else:  # Only the score could vouch for another wording, and it did not.
                conflicts.append(Conflict(kinds.WORDING, a, b, column if sides[0][1:] else None))
        for x in conflicts:
            field = x.field if x.field in by_column and not _is_never_excused(x) else None
            found.conflicts.append((None if field is None else (field, by_column[field]), x))
        return self._known.setdefault((first, second), found)


def _is_never_excused(conflict: Conflict) -> bool:
    kind, left, right, _ = conflict
    signs = {bool(_NEGATIVE.fullmatch(x)) for x in (left, right) if x}
    return (
        kind in _NEVER_EXCUSED or len(signs) > 1 or bool(_MARKS_ANOTHER.search(f"{left} {right}"))
    )


def _is_harmless(left: str, right: str, level: int) -> bool:
    """Of two cells with no conflict: whether no word is left for the model to judge."""
    found = account(left, right)
    return found.same or (level >= cells.CLOSE and not (found.reworded or found.passages))


def _is_mistyped(left: str, right: str) -> bool:
    """Whether one slip lies well within a long word. An ending may make another name of it."""
    from rapidfuzz.distance import OSA, Postfix

    if OSA.distance(left, right, score_cutoff=1) != 1:
        return False
    ours, theirs = (_WORD.findall(x) for x in (left, right))
    changed = [(a, b) for a, b in zip(ours, theirs, strict=False) if a != b]
    return any(a[0] == b[0] and Postfix.similarity(a, b) > 1 for a, b in changed)
