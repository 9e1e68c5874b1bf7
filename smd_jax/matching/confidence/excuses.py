"""Which conflicts a list excuses: those that its own copies are seen to have.

Twins, a product's sizes and a ledger's monthly entries also differ in one column and agree in the
rest. But nobody typed those twice. So a kind of difference is excused only if it comes with a
harmless one, such as a typo, an abbreviation or another format, as often as other copies do. And
some copies must agree in that column, or else the "copies" may all be of such a series.
"""

import functools

import numpy as np

from smd_jax.base import parallel
from smd_jax.base.progress import Advance
from smd_jax.conflicts.accounting import MANY_PAIRS
from smd_jax.conflicts.kinds import Conflict
from smd_jax.matching import work
from smd_jax.matching.confidence import differences, people
from smd_jax.matching.confidence.differences import MISTYPED, Differences, Kind
from smd_jax.matching.confidence.judge import STRICT, Judge
from smd_jax.matching.confidence.levels import BLANK, DIFFERENT, SAME, WHOLE, WITHIN
from smd_jax.matching.confidence.values import cells_of
from smd_jax.text.postings import IndexPairs

_SAMPLE, _CELLS, _PAIRS_AT_ONCE = 2000, 500, 65_536
# Of the sure pairs with a kind of difference, so many and such a share must be retyped. That share
# must also be near that of the other sure pairs.
_FEWEST, _LEAST_SHARE, _NEAR = 5, 0.2, 0.8
_AGREEING, _FEW_VALUES = (0.125, 0.04), 0.2
_CARELESS, _ADDED = 0.5, (BLANK, WITHIN)
_MOST_KINDS = 30  # A column of words with more values than this names things.
# A blank, more words or other marks need only have been seen, in rows that were typed twice.
_SLIGHT = BLANK, WITHIN, SAME


class Excuses:
    def __init__(self, judge: Judge) -> None:
        self._judge, self._texts = judge, judge.witness.texts
        self._columns = [column for _, column in judge.witness.aligned]

    def unexcused(self, pairs: IndexPairs, levels: np.ndarray, every: bool) -> list[list[Conflict]]:
        """Of pairs whose columns agree by these `levels`. Unless `every` is wanted, one will do."""
        if not len(pairs):
            return []
        excusable = None if every else set.union(*self._kinds)
        found = self._differences(pairs, levels, self._of_people, excusable)
        return list(map(self._unexcused, found))

    def _unexcused(self, found: Differences) -> list[Conflict]:
        (conflicts, retyped, renamed), (usual, seen) = found, self._kinds
        has_blank = any(kind and kind[1] == BLANK for kind, _ in conflicts)

        def is_excused(column: int, level: int) -> bool:
            if column in renamed:
                return False
            # A blank may hide the one thing that would tell two of a household apart.
            if has_blank and level == DIFFERENT and self._has_many_words(column):
                return False
            slight = level in _SLIGHT and bool(has_blank or retyped - {column})
            return (column, level) in (seen if slight else usual)

        return [conflict for kind, conflict in conflicts if not (kind and is_excused(*kind))]

    def columns(self) -> list[int]:
        """Those in which it excuses more than a blank."""
        return sorted({column for column, level in set.union(*self._kinds) if level != BLANK})

    @functools.cached_property
    def _kinds(self) -> tuple[set[Kind], set[Kind]]:
        """Those that are usual for the list's copies, and those that they are seen with at all."""
        pairs, judged = self._judge.pairs, self._judge.judged
        sure = np.flatnonzero((judged.chances >= STRICT) & self._judge.sampled[pairs].any(axis=1))
        sure = sure[:: len(sure) // _SAMPLE + 1]
        every = self._differences(pairs[sure], judged.levels[sure], of_people=set())
        own = [{kind for kind, _ in x.conflicts if kind} for x in every]
        harmless = [
            x.retyped | {i for i, level in y if level in _ADDED}
            for x, y in zip(every, own, strict=True)
        ]
        usual, seen = set[Kind](), set[Kind]()
        for kind in set[Kind]().union(*own):
            (column, level), has = kind, np.array([kind in x for x in own])
            retyped = np.array([bool(x.retyped - {column}) for x in every])
            if level == MISTYPED:  # It is enough that other columns have slips too.
                usual |= {kind} if min(has.sum(), retyped.sum()) >= _FEWEST else set()
                continue
            levels = judged.levels[sure, self._columns.index(column)]
            agree = (levels == SAME) | [column in x.retyped for x in every]
            agreeing = agree.sum() / max((levels != BLANK).sum(), 1)
            # Where few agree, they may be a series, unless most differ in other ways too.
            is_careless = np.mean([len(x - {column}) > 1 for x in harmless], where=has) >= _CARELESS
            least = _AGREEING[bool(is_careless)] * (not is_careless or level != BLANK)
            # Most copies do not have another size or month.
            is_series = level == DIFFERENT and has.mean() > 0.5 and self._has_few_values(column)
            if retyped[has].sum() >= _FEWEST and agreeing >= least and not is_series:
                seen.add(kind)
                least = max(_LEAST_SHARE, _NEAR * retyped[~has].sum() / max((~has).sum(), 1))
                usual |= {kind} if retyped[has].mean() >= least else set()
        return usual, seen

    @functools.cached_property
    def _of_people(self) -> set[int]:
        """The columns that may hold people's names."""
        some = list(work.taken(self._texts, slice(None, None, len(self._texts) // _CELLS + 1)))
        return people.columns_of_names({i: cells_of(some, i) for i in self._columns if i != WHOLE})

    def _has_many_words(self, column: int) -> bool:
        counts = self._judge.witness.prepared.columns[column]
        return len(counts.keys.keys) > _MOST_KINDS and 10 * len(counts.numbers) < counts.filled

    def _has_few_values(self, column: int) -> bool:
        counts = self._judge.witness.prepared.columns[column]
        return len(counts.keys.keys) < _FEW_VALUES * counts.filled

    def _differences(
        self,
        pairs: IndexPairs,
        levels: np.ndarray,
        of_people: set[int],
        excusable: set[Kind] | None = None,
    ) -> list[Differences]:
        function = functools.partial(_of_pairs, self._columns, of_people, excusable)
        return work.by_pairs("Checking", function, self._texts, pairs, levels, most=_PAIRS_AT_ONCE)


def _of_pairs(
    columns: list[int],
    of_people: set[int],
    excusable: set[Kind] | None,
    texts: list[str],
    pairs: IndexPairs,
    levels: np.ndarray,
    advance: Advance,
) -> list[Differences]:
    both = zip(pairs.tolist(), levels.tolist(), strict=True)
    asked = [
        (texts[a], texts[b], dict(zip(columns, x, strict=True)), of_people, excusable)
        for (a, b), x in both
    ]
    found = parallel.in_processes(differences.of, asked, 2 * MANY_PAIRS // (len(columns) + 1))
    advance(len(pairs))
    return found
