"""From a prepared list, or from queries and a list, to the `Web` of their candidates."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float

from smd_jax.base import parallel
from smd_jax.base.progress import Advance
from smd_jax.conflicts import verdicts
from smd_jax.conflicts.accounting import MANY_PAIRS, account
from smd_jax.matching import nearby, scoring, work
from smd_jax.matching.confidence import aligning, cells
from smd_jax.matching.confidence.cells import Aligned
from smd_jax.matching.confidence.levels import BLANK, CLOSE, SAME, WHOLE
from smd_jax.matching.confidence.rounds import Evidence, Job, Web
from smd_jax.matching.confidence.values import Columns
from smd_jax.matching.prepared import Prepared
from smd_jax.matching.scorer import ListScorer
from smd_jax.matching.scoring import Parts
from smd_jax.matching.spelling import Search, Spellings
from smd_jax.models.policy import Policy
from smd_jax.models.readout import SAFE_SCORE
from smd_jax.text.postings import IndexPairs, Indices, distinct, numbered, ranks

# The columns of `Evidence.read`.
MODEL, TOPIC, IS_READ, IS_CHECKED, NO_CONFLICT, NEAR_MISS = range(6)
_BY_MEANING, _BY_SPELLING, _VISITS = 4, 10, 1500
_NARROW = 2  # The model reads rows of up to so many columns. It adds little to wider ones.
_ALIKE = 0.25  # From this overlap up, wide rows may be safe though two columns are reworded.
_SAMPLED, _WHOLE, _FOLLOWED = 300, 1000, 2
_CHECKED = 0.8  # From this score up, a pair's conflicts are sought.
_PAIRS_AT_ONCE, _ALIGNED_BY, _ENOUGH = 500_000, 1000, 40
_CHECKED_AT_ONCE = 65_536


@dataclasses.dataclass
class Witness:
    """Gives the evidence for pairs of `texts`. The first of those may be `queries` for the list.

    A model of the user's says in which order the pairs stand, and the default one how high.
    `reads` says whether any model does.
    """

    prepared: Prepared
    scorer: ListScorer
    texts: Sequence[str]
    aligned: Aligned
    reads: bool
    queries: int = 0
    _scale: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        prepared: Prepared,
        scorer: ListScorer,
        texts: Sequence[str],
        aligned: Aligned,
        queries: int = 0,
    ) -> "Witness":
        reads = len(aligned) <= _NARROW or not scorer.pretrained
        return cls(prepared, scorer, texts, aligned, reads, queries)

    def __call__(self, pairs: IndexPairs, scored: Parts | None = None) -> Evidence:
        """The pairs may have been `scored` already."""
        prepared = self.prepared
        columns = prepared.columns.ready([WHOLE, *(column for _, column in self.aligned)])
        given = self.aligned, columns, prepared.statistics.spellings, self.scorer.policy
        function = functools.partial(_compared, self.queries > 0, *given)
        compared = work.by_pairs(
            "Comparing columns", function, self.texts, pairs, most=_PAIRS_AT_ONCE
        )
        read = (
            self.read(pairs, scored)
            if self.reads
            else np.zeros((len(pairs), NEAR_MISS + 1), np.float32)
        )
        return Evidence(*compared, read)  # type: ignore[call-arg]

    def read(
        self, pairs: IndexPairs, scored: Parts | None = None
    ) -> Float[np.ndarray, "pairs values"]:
        """What the model makes of each pair, and whether anything in it is a conflict."""
        default = self.scorer if self.scorer.pretrained else ListScorer.of(None)
        given, query = (self.prepared.statistics, self.texts, pairs), self.queries > 0
        if scored is None:
            vectors, only_safe = None if query else self.prepared.vectors, default is self.scorer
            scored = scoring.parts(
                self.scorer, *given, query=query, only_safe=only_safe, vectors=vectors
            )
        parts = (
            scored
            if default is self.scorer
            else scoring.parts(default, *given, query=query, only_safe=True)
        )
        found = np.zeros((len(pairs), NEAR_MISS + 1), np.float32)
        found[:, MODEL] = np.maximum(parts[:, scoring.MODEL], parts[:, scoring.COPY])
        found[:, TOPIC], found[:, IS_READ] = parts[:, scoring.TOPIC], 1
        if default is not self.scorer and len(pairs):
            own = scored[:, scoring.SCORE]
            if self._scale is None:
                self._scale = np.sort([own, *found[:, :IS_READ].T], axis=1)
            for part in MODEL, TOPIC:
                found[:, part] = np.interp(own, self._scale[0], self._scale[1 + part])
        rows = np.flatnonzero(found[:, MODEL] >= _CHECKED)
        found[rows, IS_CHECKED:] = work.by_pairs(
            "Checking", _checked, self.texts, pairs[rows], most=_CHECKED_AT_ONCE
        )
        return found

    def safe(self, pairs: IndexPairs, found: Evidence) -> Bool[np.ndarray, " pairs"]:
        """Whether each pair is safe to join by itself. The model reads only those that may be."""
        read = found.read
        if not self.reads:
            unlike = (found.levels != BLANK) & (found.levels != SAME)
            numbers_differ = (unlike & (found.cells[..., cells.GAP] > 0)).any(axis=1)
            far = (unlike & (found.levels < CLOSE)).sum(axis=1)
            few = far <= 1 + (found.whole[:, cells.OVERLAP] >= _ALIKE)
            rows, read = np.flatnonzero(few & (found.lone == 0) & ~numbers_differ), read.copy()
            read[rows] = self.read(pairs[rows])
        return (read[:, MODEL] >= np.float32(SAFE_SCORE)) & (read[:, NO_CONFLICT] > 0)


def within(
    prepared: Prepared, scorer: ListScorer, wanted: Indices | None, more: IndexPairs
) -> tuple[Witness, IndexPairs, Bool[np.ndarray, " texts"]]:
    """The candidates of a list, any `more` pairs, and which texts stand for the list.

    If only some texts are `wanted`, a long list gives theirs, a sample's, and their rivals.
    """
    texts = prepared.texts()
    sampled = np.full(len(texts), wanted is None or len(texts) <= _WHOLE)
    sampled[np.random.default_rng(0).permutation(len(texts))[:_SAMPLED]] = True
    rows = np.union1d(np.flatnonzero(sampled), more[:0] if wanted is None else wanted)
    pairs, near = _neighbours(prepared, scorer, texts, rows)
    rivals, _ = _neighbours(prepared, scorer, texts, np.setdiff1d(np.append(near, more), rows))
    aligned = [(column, column) for column in prepared.columns.weighed]
    pairs = in_order(np.concatenate([pairs, rivals, more]))
    return Witness.of(prepared, scorer, texts, aligned), pairs, sampled


def between(
    prepared: Prepared,
    scorer: ListScorer,
    texts: Sequence[str],
    queries: int,
    pairs: IndexPairs,
    names: Sequence[str],
) -> Witness:
    """For the candidate `pairs` of some queries, whose columns have these `names`."""
    weighed, both = prepared.columns.weighed, (names, prepared.rule.columns or [])
    used, some = numbered(pairs[pairs[:, 0] % (queries // _ALIGNED_BY + 1) == 0])
    met, best = list(work.taken(texts, used)), some
    if len(some) and len(weighed) > 1:
        overlaps = prepared.statistics.spellings.overlap(met, some, scorer.policy, 0.5)
        best = some[np.argsort(-overlaps, kind="stable")]
    best = best[np.sort(np.unique(best[:, 0], return_index=True)[1])]
    likely = [(met[a], met[b]) for a, b in best[: max(len(best) // 2, _ENOUGH)].tolist()]
    aligned = aligning.align(likely, both, weighed)
    return Witness.of(prepared, scorer, texts, aligned, queries)


def web_of(
    witness: Witness,
    pairs: IndexPairs,
    sampled: Bool[np.ndarray, " texts"],
    one_to_one: bool = False,
    scored: Parts | None = None,
) -> Web:
    job = Job(witness.prepared.statistics.size, witness.queries, one_to_one)
    return Web(pairs, witness(pairs, scored), sampled, job)


def in_order(pairs: IndexPairs) -> IndexPairs:
    """Each pair of different texts once, with the lower one first."""
    pairs = np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1)
    return np.stack(np.divmod(distinct(pairs[:, 0] << 32 | pairs[:, 1]), 2**32), axis=1)


def _compared(
    two: bool,
    aligned: Aligned,
    columns: Columns,
    spellings: Spellings,
    policy: Policy,
    texts: list[str],
    pairs: IndexPairs,
    advance: Advance,
) -> cells.Compared:
    """If there are `two` lists, the queries come first among the texts."""
    first = pairs[:, 0].max(initial=-1) + 1 if two else 0
    sides = (texts[:first], texts[first:]) if two else (texts, texts)
    found = cells.compare(sides, pairs - [0, first], aligned, columns, spellings, policy)
    advance(len(pairs))
    return found


def _checked(texts: list[str], pairs: IndexPairs, advance: Advance) -> Bool[np.ndarray, "pairs 3"]:
    """The last columns of `Witness.read`."""
    both = [(texts[a], texts[b], True) for a, b in pairs.tolist()]
    accounts = parallel.in_processes(account, both, MANY_PAIRS)
    advance(len(pairs))
    found = [(True, not x.conflicts, verdicts.differ_only_in_conflict(x)) for x in accounts]
    return np.array(found, bool).reshape(-1, 3)


def _neighbours(
    prepared: Prepared, scorer: ListScorer, texts: list[str], rows: Indices
) -> tuple[IndexPairs, Indices]:
    """The pairs of these rows with their candidates, and the nearest of those candidates."""
    if not len(rows):
        return np.zeros((0, 2), np.int64), rows
    # Long texts cost most to compare, and their nearest stand out clearly.
    fewer = 2 if prepared.statistics.keywords.say == 1 else 1
    policy, k = scorer.policy, min(_BY_MEANING // fewer + 1, len(texts))
    found = nearby.by_meaning(prepared, prepared.vectors, rows, k, policy.probes[0])
    near = np.concatenate([indices for *_, indices in found])
    spelt = nearby.by_letters(
        prepared, texts, rows, Search(_BY_SPELLING // fewer + 1, policy, _VISITS)
    )
    first = np.append(np.nonzero(near >= 0)[0], spelt[:, 0])
    pairs = np.stack([rows[first], np.append(near[near >= 0], spelt[:, 1])], axis=1)
    nearest = np.append(near[:, : _FOLLOWED + 1], spelt[ranks(spelt[:, 0]) <= _FOLLOWED + 1, 1])
    return pairs, nearest[nearest >= 0]
