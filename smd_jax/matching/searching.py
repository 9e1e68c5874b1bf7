"""The best matches in a prepared list for each of some queries."""

import collections
import dataclasses
import functools
import itertools
import logging
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from smd_jax.base import InputError, StrPath, option
from smd_jax.conflicts.repeats import repeat_key
from smd_jax.data.text_lists import TextList
from smd_jax.data.truth import read_labels, read_truth
from smd_jax.inference.neighbours import search
from smd_jax.matching import boilerplate, constraints, evaluation, scoring
from smd_jax.matching.confidence import gathering
from smd_jax.matching.confidence import judge as judges
from smd_jax.matching.confidence.judge import Judge
from smd_jax.matching.constraints import Constraints
from smd_jax.matching.guard import Guard
from smd_jax.matching.prepared import Prepared, embedded
from smd_jax.matching.records import BLANK, REMOVED, first_rows, warn_of_blanks
from smd_jax.matching.results import Matches
from smd_jax.matching.scorer import ListScorer, Scores
from smd_jax.matching.scoring import MODEL, SCORE, Parts
from smd_jax.reports import review as reviews
from smd_jax.text.postings import IndexPairs, Indices, distinct, ranks

_log = logging.getLogger(__name__)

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


def find_matches(
    prepared: Prepared, scorer: ListScorer, asked: TextList | None, request: Request
) -> Matches:
    """With none `asked`, the list's own rows are sought."""
    records, (top_k, threshold, neighbours, one_to_one) = prepared.records, request[:4]
    truth, review = request.truth, request.review
    scorer.check(threshold, top_k=top_k, neighbours=neighbours)
    judges.check(request.confidence)
    if asked is None and (one_to_one or truth is not None):
        name = option("one_to_one" if one_to_one else "truth")
        raise InputError(f"{name} needs two lists. Within one, look for duplicates.")
    truth = asked and truth is not None and read_truth(truth, asked, records.listed())
    reviews.check_path(review)
    search = _Search(prepared, scorer, asked, request)
    found = search.matches(threshold, request.confidence)
    if apart := len(search.guard.apart):
        _log.info(
            "The guards left out %s pair(s) that reach the threshold, but differ in a name, a "
            "number or the like. %s keeps them.",
            *(f"{apart:,}", option("guards", False)),
        )
    if review is not None:
        search.write_review(review)
    if not truth:
        return found
    most, given = 1 if one_to_one else top_k, (truth, records, found)
    if (confidence := request.confidence) is None:
        metrics, measure = evaluation.of_matches(*given, most, search.matches)
        steps = evaluation.thresholds(scorer, search.scored.parts[:, SCORE])
        metrics |= evaluation.over_cuts(measure, steps, threshold)
    else:
        metrics, measure = evaluation.of_matches(
            *given, most, lambda x: search.matches(threshold, x)
        )
        metrics |= evaluation.over_cuts(measure, evaluation.CONFIDENCES, confidence, "confidence")
    return dataclasses.replace(found, metrics=metrics)


class _Search:
    """Scores each query's candidates once, and gives the matches at any cut."""

    def __init__(
        self, prepared: Prepared, scorer: ListScorer, asked: TextList | None, request: Request
    ) -> None:
        self.scorer, self.asked, self.request = scorer, asked, request
        self.labels, keys, origins = dict[tuple[int, int], bool](), None, np.zeros(0, np.int64)
        marks: Iterable[Any] = itertools.repeat(())
        if request.labels is not None or request.must_agree:
            lists = [*filter(None, [asked]), prepared.records.listed()]
            self.labels = {} if request.labels is None else read_labels(request.labels, *lists)
            if request.must_agree:
                by_row = constraints.keys_of(request.must_agree, *lists)
                prepared, keys, origins = constraints.parted(prepared, by_row[-1], scorer)
                marks = map(tuple, by_row[0].tolist())
        self.prepared, records = prepared, prepared.records
        if asked is None:
            queries, self.of_row, own_keys = records.texts(), records.of_row, keys
            sizes = np.bincount(self.of_row[self.of_row >= 0], minlength=len(queries))
            repeats = np.where(sizes > 1, own := np.arange(len(queries)), BLANK)
        else:
            marked = list(zip(asked.texts, marks, strict=False))
            numbers = {
                x: i for i, x in enumerate(x for x in dict.fromkeys(marked) if repeat_key(x[0]))
            }
            queries, own_keys = (
                [text for text, _ in numbers],
                np.array([x for _, x in numbers], int),
            )
            self.of_row = np.array([numbers.get(x, BLANK) for x in marked], np.int64)
            repeats = own = records.find(queries)
            warn_of_blanks(self.of_row)
            boilerplate.warn_of_own(queries, prepared.statistics.runs, scorer.policy)
        self._queries = len(queries)
        pairs = candidates(
            prepared, scorer, queries, asked is None, request.top_k, request.neighbours
        )
        if keys is not None and asked is not None:
            pairs = constraints.with_all_forms(np.concatenate([pairs, _with(repeats)]), origins)
            keys = np.concatenate([own_keys.reshape(-1, keys.shape[1]), keys])  # type: ignore[union-attr]
        # Within one list, the queries are its texts. Otherwise its texts are numbered after them.
        self._shift = np.array([0, 0 if asked is None else len(queries)])
        theirs = np.where(records.of_row < 0, BLANK, records.of_row + self._shift[1])
        self._rules = Constraints(
            keys, constraints.of_texts(self.labels, self.of_row, theirs) if self.labels else None
        )
        if len(known := self._rules.pairs - self._shift):
            pairs = np.unique(
                np.concatenate([pairs, known, *[known[:, ::-1]] * (asked is None)]), axis=0
            )
        pairs = pairs[pairs[:, 1] != own[pairs[:, 0]]]
        self._met = distinct(np.append(pairs[:, 1], repeats[repeats >= 0]))
        self._texts = queries + records.texts(self._met)
        statistics, repeated = prepared.statistics, np.flatnonzero(repeats >= 0)
        found = scoring.parts(scorer, statistics, self._texts, self._local(pairs), query=True)
        tops = scoring.of_repeats(scorer, len(queries))
        if math.isinf(scorer.top):  # On an unknown scale, a repeat is as good as the query's best.
            np.maximum.at(tops[:, SCORE], pairs[:, 0], found[:, SCORE])
            tops[:, MODEL] = tops[:, SCORE]
        pairs, found = (
            np.concatenate([_with(repeats), pairs]),
            np.concatenate([tops[repeated], found]),
        )
        others = np.arange(len(pairs)) >= len(repeated)
        said = self._rules.said(pairs + self._shift)
        order = np.lexsort(
            (records.firsts[pairs[:, 1]], pairs[:, 0], others, -found[:, SCORE], said <= 0)
        )
        self.scored = Scored(pairs, found, ~others, said).take(order)
        self.guard = Guard(self._texts, scorer, request.guards, request.truth is not None)

    @functools.cached_property
    def judge(self) -> Judge:
        """It weighs each query's best candidates."""
        given = self.prepared, self.scorer
        if self.asked is None:
            return judges.of_list(*given, self._rules.labels, None)
        weighed = self._weighed()
        weighed = weighed.take(np.lexsort(weighed.pairs.T[::-1]))
        pairs, names = self._local(weighed.pairs), [self.asked.names[i] for i in self.asked.fields]
        witness, _ = gathering.between(*given, self._texts, self._queries, pairs, names)
        sampled = np.arange(len(self._texts)) < self._queries
        web = gathering.web_of(witness, pairs, sampled, self.request.one_to_one, weighed.parts)
        return Judge(witness, web, (self._local(self._rules.pairs - self._shift), self._rules.same))

    def to_judge(self, scored: Scored) -> IndexPairs:
        """The pairs as the `judge` knows them, but for any exact repeats."""
        pairs = scored.pairs[~scored.repeats]
        return np.sort(pairs, axis=1) if self.asked is None else self._local(pairs)

    def chances(self, scored: Scored) -> Scores:
        found = np.ones(len(scored.pairs))
        if not scored.repeats.all():
            found[~scored.repeats] = self.judge(self.to_judge(scored)).chances
        return np.where(scored.said > 0, 1, found)

    def write_review(self, path: StrPath) -> None:
        request, records = self.request, self.prepared.records
        some = self._weighed() if request.threshold is None else self.scored
        some = some.take(~some.repeats & (some.said == 0))
        if request.threshold is None:
            some = some.take(reviews.in_doubt(self.to_judge(some), self.chances(some)))
        else:
            some = some.first(request.top_k)
            some = some.take(reviews.around(some.parts[:, SCORE], request.threshold))
        rows = np.stack(
            [first_rows(self.of_row)[some.pairs[:, 0]], records.firsts[some.pairs[:, 1]]], 1
        )
        texts = self.asked.texts if self.asked else records.row_texts, records.row_texts
        reviews.write(path, texts, rows, some.parts[:, SCORE], self.chances(some), self.labels)

    def _weighed(self) -> Scored:
        """Each query's best few, and all that have a label. From the best score down."""
        order = np.argsort(self.scored.pairs[:, 0], kind="stable")
        best = np.zeros(len(order), bool)
        best[order] = ranks(self.scored.pairs[order, 0]) < max(_WEIGHED, self.request.top_k)
        return self.scored.take(best | self._rules.labelled(self.scored.pairs + self._shift))

    def matches(self, threshold: float | None, confidence: float | None = None) -> Matches:
        records = self.prepared.records
        kept = self.scored if confidence is None else self._weighed()
        kept = kept.take(kept.said >= 0)
        if threshold is not None:
            scores, others = kept.parts[:, SCORE], ~kept.repeats & (kept.said == 0)
            passed, pairs = (scores >= threshold) | (kept.said > 0), self._local(kept.pairs[others])
            passed[others] = self.guard.passes(pairs, scores[others], threshold)
            kept = kept.take(passed)
        if confidence is not None:
            order = np.argsort(-(chances := self.chances(kept)), kind="stable")
            kept = kept.take(order[chances[order] >= confidence])
        if self.request.one_to_one:
            places, rows = _one_to_one(kept.pairs, self.of_row, records.of_row)
        else:
            kept = kept.first(self.request.top_k)
            ends = kept.pairs[:, 0].searchsorted(np.arange(self._queries + 1)).tolist()
            places = [slice(*ends[x : x + 2]) if x >= 0 else slice(0) for x in self.of_row.tolist()]
            firsts = records.firsts[kept.pairs[:, 1]].tolist()
            rows = [firsts[place] for place in places]
        if self.asked is None:  # The first of some repeats finds the second.
            later = np.setdiff1d(np.flatnonzero(self.of_row >= 0), records.firsts)
            for row in later[first_rows(self.of_row[later])].tolist():
                rows[records.firsts[self.of_row[row]]][0] = row

        def by_row(values: np.ndarray) -> list[list[Any]]:
            return list(map(values.tolist().__getitem__, places))

        named = {scoring.PARTS[i]: by_row(kept.parts[:, i]) for i in scoring.used(self.scorer)}
        groups = self.prepared.groups
        ids = by_row(groups.ids[kept.pairs[:, 1]]) if groups.settled[:1].any() else None
        tables, unmatched = ((self.asked or records).table, records.table), []
        if self.request.keep_unmatched:
            unmatched = [x for x in np.flatnonzero(self.of_row != REMOVED).tolist() if not rows[x]]
        more: Any = {"ids": ids, "parts": named, "_tables": tables, "_unmatched": tuple(unmatched)}
        more["_shown"] = confidence is not None or bool(self.labels)
        more["_doubts"] = _Doubts(self, kept, places)
        return Matches(rows, by_row(kept.parts[:, SCORE]), **more)

    def _local(self, pairs: IndexPairs) -> IndexPairs:
        return np.stack([pairs[:, 0], self._queries + self._met.searchsorted(pairs[:, 1])], axis=1)


@dataclasses.dataclass
class _Doubts:
    """As `doubts.Doubts`. `places` has each row's among the `kept` pairs."""

    search: _Search
    kept: Scored
    places: list[slice]

    @functools.cached_property
    def confidences(self) -> list[list[float]]:
        return self._by_row(self.search.chances(self.kept))

    @functools.cached_property
    def evidence(self) -> dict[str, list[list[Any]]]:
        kept, search = self.kept, self.search
        found = judges.spread(search.judge.evidence(search.to_judge(kept)), ~kept.repeats, len(kept.pairs))
        return {name: self._by_row(values) for name, values in found.items()}

    @functools.cached_property
    def columns(self) -> dict[str, dict[str, Any]]:
        return self.search.judge.learnt()

    def _by_row(self, values: np.ndarray) -> list[list[Any]]:
        return list(map(values.tolist().__getitem__, self.places))


def _with(texts: Indices) -> IndexPairs:
    """Each query with its text, if it has one."""
    return np.stack([queries := np.flatnonzero(texts >= 0), texts[queries]], axis=1)


def candidates(
    prepared: Prepared,
    scorer: ListScorer,
    queries: list[str],
    own: bool,
    least: int,
    total: int | None,
) -> IndexPairs:
    """Each query with some texts of the list, in order. The queries may be the list's `own`."""
    policy, size = scorer.policy, len(prepared.vectors)
    if not (queries and size):
        return np.zeros((0, 2), np.int64)
    vectors = prepared.vectors if own else embedded(queries, scorer)
    if size <= (total or policy.short_list):
        return np.argwhere(np.ones((len(queries), size), bool))
    total = total or sum(policy.candidates)
    spelt_alike = total * policy.candidates[1] // sum(policy.candidates)
    k = min(max(total - spelt_alike, least) + own, size)
    _, indices = search(vectors, prepared.vectors, k, prepared.cells, policy.probes[1])
    rows, places = np.nonzero(indices >= 0)
    visits = max(policy.visits, int(policy.visit_share * size))
    spelt = prepared.statistics.spellings.nearest(queries, spelt_alike + own, policy, visits)
    codes = np.append(rows << 32 | indices[rows, places], spelt[:, 0] << 32 | spelt[:, 1])
    return np.stack(np.divmod(distinct(codes), 2**32), axis=1)


def _one_to_one(
    pairs: IndexPairs, left: Indices, right: Indices
) -> tuple[list[slice], list[list[int]]]:
    """Each row's place among the pairs, and its match. No two rows would rather have each other."""
    free = [collections.defaultdict[int, list[int]](list) for _ in range(2)]
    for rows, side in zip(free, (left, right), strict=True):
        for row, text in reversed(list(enumerate(side.tolist()))):
            rows[text].append(row)
    places, matches = [slice(0)] * len(left), [list[int]() for _ in left]
    for place, (text, other) in enumerate(pairs.tolist()):
        while free[0][text] and free[1][other]:
            row = free[0][text].pop()
            places[row], matches[row] = slice(place, place + 1), [free[1][other].pop()]
    return places, matches
