"""Queries for a prepared list: their candidates, the rules on those, and their scores."""

import hashlib
import math
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from smd_jax.base import StrPath
from smd_jax.conflicts.records import fields_of
from smd_jax.conflicts.repeats import repeat_key
from smd_jax.data.text_lists import TextList
from smd_jax.data.truth import read_labels
from smd_jax.inference.neighbours import UnitVectors
from smd_jax.matching import boilerplate, constraints, nearby, scoring, work
from smd_jax.matching.constraints import Constraints
from smd_jax.matching.prepared import Prepared, embedded
from smd_jax.matching.records import BLANK, first_rows, warn_of_blanks
from smd_jax.matching.scorer import ListScorer
from smd_jax.matching.scoring import MODEL, SCORE, Parts
from smd_jax.matching.spelling import Search as BySpelling
from smd_jax.matching.work import Held
from smd_jax.text.postings import IndexPairs, Indices, distinct, ranks

_WEIGHED = 16  # Of a query's candidates, those that may get a confidence.


class Scored(NamedTuple):
    """Pairs of a query and a text of the list, from the best score down.

    What is `said` of one is 1 if a label joins it, -1 if a rule forbids it, and otherwise 0.
    """

    pairs: IndexPairs
    parts: Parts
    repeats: Bool[np.ndarray, " pairs"]
    said: Int[np.ndarray, " pairs"]

    def take(self, chosen: np.ndarray) -> "Scored":
        return Scored(*(values[chosen] for values in self))

    def first(self, count: int) -> "Scored":
        """So many for each query, in order of the queries."""
        order = np.argsort(self.pairs[:, 0], kind="stable")
        return self.take(order[ranks(self.pairs[order, 0]) < count])


class Request(NamedTuple):
    """The arguments of `match`."""

    top_k: int
    threshold: float | None
    neighbours: int | None
    one_to_one: bool
    guards: bool
    keep_unmatched: bool
    truth: Any
    review: StrPath | None
    confidence: float | None = None
    must_agree: Any = None
    labels: Any = None


class Search:
    """Scores each query's candidates once. With none `asked`, the list's own rows are sought.

    Attributes:
        count, of_row: The number of different queries, and each row's.
        texts: Those queries, and then the texts of the list that they met.
        labels: By their rows.
    """

    def __init__(
        self, prepared: Prepared, scorer: ListScorer, asked: TextList | None, request: Request
    ) -> None:
        self.prepared, self.scorer, self.asked, self.request = prepared, scorer, asked, request
        self.labels, by_row, keys = dict[tuple[int, int], bool](), None, None
        if request.labels is not None or request.must_agree:
            lists = [*filter(None, [asked]), prepared.records.listed()]
            self.labels = {} if request.labels is None else read_labels(request.labels, *lists)
            if request.must_agree:
                by_row = constraints.keys_of(request.must_agree, *lists)
                self.prepared, keys, origins = constraints.parted(prepared, by_row[-1], scorer)
        queries, repeats = self._read(by_row[0] if by_row else None)
        records, self.count = self.prepared.records, len(queries)
        own, job = asked is None or not len(queries), work.of(queries)
        vectors = self.prepared.vectors[: self.count]
        vectors = vectors if own else embedded(queries, scorer, prepared.for_one_job)
        given = queries, vectors, asked is None, request.top_k, request.neighbours
        pairs = candidates(self.prepared, scorer, *given)
        if by_row and keys is not None and asked:
            pairs = constraints.with_all_forms(np.concatenate([pairs, _with(repeats)]), origins)
            keys = np.concatenate([by_row[0][first_rows(self.of_row)], keys])
        # The rules number the texts of a second list after the queries.
        self._shift = np.array([0, 0 if asked is None else len(queries)])
        self.rules = Constraints(keys)
        if self.labels:
            theirs = np.where(records.of_row < 0, BLANK, records.of_row + self._shift[1])
            self.rules = Constraints(keys, constraints.of_texts(self.labels, self.of_row, theirs))
            known = [self.rules.pairs - self._shift, *[self.rules.pairs[:, ::-1]] * (not asked)]
            pairs = np.unique(np.concatenate([pairs, *known]), axis=0)
        pairs = pairs[pairs[:, 1] != (repeats[pairs[:, 0]] if asked else pairs[:, 0])]
        self._met = distinct(np.append(pairs[:, 1], repeats[repeats >= 0]))
        self.texts = job.joined(queries, records.texts(self._met))
        wordy = self.prepared.statistics.keywords.say
        every = job.joined(vectors, self.prepared.vectors[self._met]) if wordy else None
        self.scored = self._scored(pairs, _with(repeats), every)

    def local(self, pairs: IndexPairs) -> IndexPairs:
        """As indices into `texts`."""
        return np.stack([pairs[:, 0], self.count + self._met.searchsorted(pairs[:, 1])], axis=1)

    def labelled(self) -> IndexPairs:
        return self.rules.pairs - self._shift

    def weighed(self) -> Scored:
        """Each query's best few, and all that have a label."""
        pairs, best = self.scored.pairs, np.zeros(len(self.scored.pairs), bool)
        order = np.lexsort((self.scored.said < 0, pairs[:, 0]))
        best[order] = ranks(pairs[order, 0]) < max(_WEIGHED, self.request.top_k)
        return self.scored.take(best | self.rules.labelled(pairs + self._shift))

    def _read(self, keys: constraints.Keys | None) -> tuple[Held, Indices]:
        """The different queries, and each one's exact repeat in the list. It sets `of_row`."""
        records = self.prepared.records
        if self.asked is None:
            self.of_row, texts = records.of_row, records.texts()
            sizes = np.bincount(self.of_row[self.of_row >= 0], minlength=len(texts))
            return texts, np.where(sizes > 1, np.arange(len(texts)), BLANK)
        digests = np.concatenate(list(work.by_blocks(_digests, self.asked.texts)))
        rows = np.flatnonzero(digests != b"")
        marks = np.unique(digests[rows], return_inverse=True)[1]
        if keys is not None:
            marks = np.unique(np.column_stack([marks, keys[rows]]), return_inverse=True, axis=0)[1]
        firsts = rows[first_rows(marks)]
        self.of_row = np.full(len(digests), BLANK)
        self.of_row[rows] = np.argsort(np.argsort(firsts))[marks]
        warn_of_blanks(self.of_row, self.asked.source)
        texts = work.taken(self.asked.texts, np.sort(firsts))
        boilerplate.warn_of_own(texts, self.prepared.statistics.runs, self.scorer.policy)
        return texts, records.find(texts)

    def _scored(
        self, pairs: IndexPairs, repeats: IndexPairs, vectors: UnitVectors | None
    ) -> Scored:
        scorer, statistics = self.scorer, self.prepared.statistics
        found = scoring.parts(
            scorer, statistics, self.texts, self.local(pairs), query=True, vectors=vectors
        )
        tops = scoring.of_repeats(scorer, self.count)
        if math.isinf(scorer.top):  # On an unknown scale, a repeat is as good as the query's best.
            np.maximum.at(tops[:, SCORE], pairs[:, 0], found[:, SCORE])
            tops[:, MODEL] = tops[:, SCORE]
        found, pairs = np.concatenate([tops[repeats[:, 0]], found]), np.vstack([repeats, pairs])
        others, said = np.arange(len(pairs)) >= len(repeats), self.rules.said(pairs + self._shift)
        # A label comes first, but for a repeat within one list, which `_matches` looks for there.
        rows, late = (
            self.prepared.records.firsts[pairs[:, 1]],
            (said <= 0) & (others | bool(self.asked)),
        )
        order = np.lexsort((rows, pairs[:, 0], others, -found[:, SCORE], late))
        return Scored(pairs, found, ~others, said).take(order)


def candidates(
    prepared: Prepared,
    scorer: ListScorer,
    queries: Held,
    vectors: Held,
    own: bool,
    least: int,
    total: int | None,
) -> IndexPairs:
    """Each query with some texts of the list, in order. The queries may be the list's `own`."""
    policy, size = scorer.policy, len(prepared.vectors)
    if not (len(queries) and size):
        return np.zeros((0, 2), np.int64)
    if size <= (total or policy.short_list):
        return np.argwhere(np.ones((len(queries), size), bool))
    total = total or sum(policy.candidates)
    spelt_alike = total * policy.candidates[1] // sum(policy.candidates)
    k = min(max(total - spelt_alike, least) + own, size)
    every = np.arange(len(queries))
    found = nearby.by_meaning(prepared, vectors, every, k, policy.probes[1])
    indices = np.concatenate([indices for *_, indices in found])
    rows, places = np.nonzero(indices >= 0)
    visits = max(policy.visits, int(policy.visit_share * size))
    search = BySpelling(spelt_alike + own, policy, visits, second_share=policy.target_share)
    spelt = nearby.by_letters(prepared, queries, every, search)
    if prepared.statistics.keywords.say:
        worded = nearby.by_keywords(prepared, queries, every, k + spelt_alike)
        spelt = np.concatenate([spelt, worded])
    codes = np.append(rows << 32 | indices[rows, places], spelt[:, 0] << 32 | spelt[:, 1])
    return np.stack(np.divmod(distinct(codes), 2**32), axis=1)


def _digests(texts: list[str]) -> np.ndarray:
    """One for each text, which equal texts share. That of a blank is empty."""
    written = {x: ascii(fields_of(x)).encode() for x in dict.fromkeys(texts) if repeat_key(x)}
    found = {text: hashlib.blake2b(x, digest_size=16).digest() for text, x in written.items()}
    return np.array([found.get(text, b"") for text in texts], "S16")


def _with(texts: Indices) -> IndexPairs:
    """Each query with its text, if it has one."""
    return np.stack([queries := np.flatnonzero(texts >= 0), texts[queries]], axis=1)
