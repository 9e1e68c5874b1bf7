"""The candidate pairs of a list, weighed in rounds. Each round learns from the last one's odds."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from smd_jax.base import parallel
from smd_jax.matching.confidence import cells, context, network
from smd_jax.matching.confidence.context import NEVER, Learnt
from smd_jax.matching.confidence.levels import BLANK, WITHIN
from smd_jax.matching.confidence.network import Inputs, Params, Weighed
from smd_jax.text.postings import IndexPairs, Indices, ranks

HOPELESS = -7.5  # A pair with lower odds is not weighed again.
_SLOTS, _LEADING = 12, 3
_FEW = 3  # The first features of a cell: edits, overlap and the gap between numbers.
_CELLS_AT_ONCE = 16_384


class Evidence(NamedTuple):
    """All that is known of some pairs by themselves. `read` is what the model makes of each."""

    whole: Float[np.ndarray, "pairs features"]
    cells: Float[np.ndarray, "pairs columns features"]
    levels: Int[np.ndarray, "pairs columns"]
    lone: Int[np.ndarray, " pairs"]
    read: Float[np.ndarray, "pairs values"]

    def take(self, chosen: np.ndarray) -> "Evidence":
        return Evidence(*(values[chosen] for values in self))

    def start(self) -> Weighed:
        """Before the first round, rare spellings alone count."""
        odds = 10 * self.whole[:, cells.OVERLAP].astype(np.float32) - 6
        return Weighed(
            odds, np.zeros(self.levels.shape, np.float32), odds, np.zeros((len(odds), 0))
        )

    def agreeing(self) -> np.ndarray:
        """A bit for each column in which they agree, or nearly do."""
        return (self.levels >= WITHIN) @ (1 << np.arange(self.levels.shape[1]))


class Job(NamedTuple):
    """The size of the list, and that of the queries if there are two lists."""

    size: int
    queries: int = 0
    one_to_one: bool = False


class Round(NamedTuple):
    """The odds of the candidates before it, with `NEVER` last, and what they show."""

    odds: Float[np.ndarray, " pairs_and_one"]
    learnt: Learnt


class Web:
    """The candidates, each with the lower row first, in order.

    The rows that are `sampled` have all of theirs among them, and stand for the list.
    """

    def __init__(
        self, pairs: IndexPairs, evidence: Evidence, sampled: Bool[np.ndarray, " rows"], job: Job
    ) -> None:
        self.pairs, self.evidence, self.sampled, self.job = pairs, evidence, sampled, job
        self._codes = np.append(pairs[:, 0] << 32 | pairs[:, 1], 2**62)
        self._agreeing = np.append(evidence.agreeing(), 0)
        # Each row's most alike pairs are the rivals of any other that it is in.
        rows, overlaps = pairs.ravel(), evidence.whole[:, cells.OVERLAP].repeat(2)
        order = np.lexsort((-overlaps, rows))
        order, places = order[(places := ranks(rows[order])) < _SLOTS], places[places < _SLOTS]
        self._slots = np.full((len(sampled), _SLOTS), len(pairs), np.int32)
        self._partners = np.full((len(sampled), _SLOTS), -1, np.int32)
        self._slots[rows[order], places], self._partners[rows[order], places] = (
            order // 2,
            rows[order ^ 1],
        )

    def find(self, first: np.ndarray, second: np.ndarray) -> Indices:
        """The place of each pair of rows among the candidates, or else their number."""
        codes = np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second)
        places = self._codes.searchsorted(codes)
        return np.where(self._codes[places] == codes, places, len(self.pairs))

    def round_after(self, weighed: Weighed) -> Round:
        odds = np.append(weighed.odds, np.float32(NEVER))
        slots = self._slots[self.sampled]
        slots = np.take_along_axis(slots, np.argsort(-odds[slots], axis=1, kind="stable"), 1)
        leading = np.zeros(len(odds), bool)
        leading[slots[:, :_LEADING]] = True
        counted = self.sampled[self.pairs].any(axis=1) & (leading | (odds > HOPELESS))[:-1]
        rows, found = np.flatnonzero(counted), self.evidence
        whole = np.hstack([found.whole[rows, :2], found.read[rows, :2]], dtype=np.float32)
        few = found.cells[rows, :, :_FEW].astype(np.float32)
        given = odds[rows], weighed.columns[rows], found.levels[rows], few, whole, leading[rows]
        learnt = context.learn(*given, odds[slots])
        return Round(odds, Learnt(*(x.astype(np.float32) for x in learnt)))

    def inputs(
        self, pairs: IndexPairs, found: Evidence, odds: Float[np.ndarray, " pairs"], last: Round
    ) -> Inputs:
        """For any pairs, candidates or not, which had these `odds` after the last round."""
        job, partners, others = self.job, self._partners[pairs], pairs[:, ::-1, None]
        real = (partners != others) & (partners >= 0)
        slots = np.where(real, self._slots[pairs], len(self.pairs))
        rivals, across = last.odds[slots], np.full(slots.shape, NEVER, np.float32)
        thirds = np.nonzero((rivals > HOPELESS / 2) & (not job.queries))
        across[thirds] = last.odds[self.find(partners[thirds], others[*thirds[:2], 0])]
        # Columns that move together count once, since as many rivals agree in one as in both.
        lacking = np.where(real, found.agreeing()[:, None, None] & ~self._agreeing[slots], -1)
        crowd, bits = (lacking == 0).sum(axis=2), 1 << np.arange(found.levels.shape[1])
        narrowed = (lacking.reshape(len(pairs), 1, -1) == bits[:, None]).sum(axis=2)

        values = found.cells.astype(np.float32)
        learnt = context.of_cells(last.learnt, found.levels, values[..., :_FEW])
        filled = found.levels != BLANK
        counts = np.log1p(
            [*(crowd if job.queries else np.sort(crowd)).T, filled.sum(1), found.lone]
        )
        among = context.of_rivals(odds, rivals, across, job.queries > 0)
        sizes = np.log1p([job.size, job.queries]).clip(max=[11, 8]) / 5
        listed = np.array([*last.learnt.overall, *sizes, job.queries > 0, job.one_to_one], "f4")
        return Inputs(
            np.concatenate([values, learnt, np.log1p(narrowed)[..., None]], -1, dtype=np.float32),
            filled,
            np.hstack([found.whole, found.read, counts.T / 2, among], dtype=np.float32),
            np.broadcast_to(listed, (len(pairs), len(listed))),
        )

    def weigh(
        self, params: Params, pairs: IndexPairs, found: Evidence, before: Weighed, last: Round
    ) -> Weighed:
        """One round for these pairs."""
        size = params["odds/kernel"].shape[0]
        summary = before.summary if before.summary.shape[1] else np.zeros((len(pairs), size), "f2")
        after = Weighed(*(x.copy() for x in (*before[:3], summary)))

        def fill(rows: Indices) -> None:
            inputs = self.inputs(pairs[rows], found.take(rows), before.odds[rows], last)
            for values, new in zip(after, network.weigh(params, inputs), strict=True):
                values[rows] = new

        parts = in_parts(np.flatnonzero(before.odds > HOPELESS), found)
        list(parallel.in_threads(functools.partial(fill, rows) for rows in parts))
        return after


def in_parts(rows: Indices, found: Evidence) -> Iterator[Indices]:
    size = max(_CELLS_AT_ONCE // max(found.levels.shape[1], 4), 1)
    return (rows[start : start + size] for start in range(0, len(rows), size))
