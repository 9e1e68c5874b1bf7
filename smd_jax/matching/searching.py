"""The best matches in a prepared list for each of some queries."""

import collections
import dataclasses
import logging
import math
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool

from smd_jax.base import InputError, StrPath, option
from smd_jax.conflicts.repeats import repeat_key
from smd_jax.data.text_lists import TextList
from smd_jax.data.truth import read_truth
from smd_jax.inference.neighbours import search
from smd_jax.matching import boilerplate, evaluation, scoring
from smd_jax.matching.guard import Guard
from smd_jax.matching.prepared import Prepared, embedded
from smd_jax.matching.records import BLANK, REMOVED, first_rows, warn_of_blanks
from smd_jax.matching.results import Matches
from smd_jax.matching.scorer import ListScorer
from smd_jax.matching.scoring import MODEL, SCORE, Parts
from smd_jax.reports import review as reviews
from smd_jax.text.postings import IndexPairs, Indices, distinct, ranks

_log = logging.getLogger(__name__)


class Scored(NamedTuple):
    """Pairs of a query and a text of the list, from the best score down."""

    pairs: IndexPairs
    parts: Parts
    repeats: Bool[np.ndarray, " pairs"]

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


def find_matches(
    prepared: Prepared, scorer: ListScorer, asked: TextList | None, request: Request
) -> Matches:
    """With none `asked`, the list's own rows are sought."""
    records, (top_k, threshold, neighbours, one_to_one) = prepared.records, request[:4]
    truth, review = request.truth, request.review
    scorer.check(threshold, top_k=top_k, neighbours=neighbours)
    if asked is None and (one_to_one or truth is not None):
        name = option("one_to_one" if one_to_one else "truth")
        raise InputError(f"{name} needs two lists. Within one, look for duplicates.")
    truth = asked and truth is not None and read_truth(truth, asked, records.listed())
    reviews.check_path(review)
    found = (search := _Search(prepared, scorer, asked, request)).matches(threshold)
    if apart := len(search.guard.apart):
        _log.info(
            "The guards left out %s pair(s) that reach the threshold, but differ in a name, a "
            "number or the like. %s keeps them.",
            *(f"{apart:,}", option("guards", False)),
        )
    if review is not None:
        pairs, parts, _ = search.scored.take(~search.scored.repeats).first(top_k)
        rows = np.stack([first_rows(search.of_row)[pairs[:, 0]], records.firsts[pairs[:, 1]]], 1)
        texts = asked.texts if asked else records.row_texts
        reviews.write(review, texts, records.row_texts, rows, parts[:, SCORE], threshold)
    if not truth:
        return found
    most = 1 if one_to_one else top_k
    metrics, measure = evaluation.of_matches(truth, records, found, most, search.matches)
    metrics |= evaluation.over_thresholds(measure, scorer, search.scored.parts[:, SCORE], threshold)
    return dataclasses.replace(found, metrics=metrics)


class _Search:
    """Scores each query's candidates once, and gives the matches at any threshold."""

    def __init__(
        self, prepared: Prepared, scorer: ListScorer, asked: TextList | None, request: Request
    ) -> None:
        self.prepared, self.scorer, self.asked, self.request = prepared, scorer, asked, request
        records = prepared.records
        if asked is None:
            queries, self.of_row = records.texts(), records.of_row
            sizes = np.bincount(self.of_row[self.of_row >= 0], minlength=len(queries))
            repeats = np.where(sizes > 1, own := np.arange(len(queries)), BLANK)
        else:
            queries = list(filter(repeat_key, dict.fromkeys(asked.texts)))
            numbers = {text: number for number, text in enumerate(queries)}
            self.of_row = np.array([numbers.get(text, BLANK) for text in asked.texts], np.int64)
            repeats = own = records.find(queries)
            warn_of_blanks(self.of_row)
            boilerplate.warn_of_own(queries, self.prepared.statistics.runs, scorer.policy)
        pairs = self._candidates(queries)
        pairs = pairs[pairs[:, 1] != own[pairs[:, 0]]]
        self._met = distinct(pairs[:, 1])
        self._texts, self._queries = queries + records.texts(self._met), len(queries)
        statistics, repeated = self.prepared.statistics, np.flatnonzero(repeats >= 0)
        found = scoring.parts(scorer, statistics, self._texts, self._local(pairs), query=True)
        tops = scoring.of_repeats(scorer, len(queries))
        if math.isinf(scorer.top):  # On an unknown scale, a repeat is as good as the query's best.
            np.maximum.at(tops[:, SCORE], pairs[:, 0], found[:, SCORE])
            tops[:, MODEL] = tops[:, SCORE]
        pairs = np.concatenate([np.stack([repeated, repeats[repeated]], axis=1), pairs])
        found = np.concatenate([tops[repeated], found])
        others = np.arange(len(pairs)) >= len(repeated)
        order = np.lexsort((records.firsts[pairs[:, 1]], pairs[:, 0], others, -found[:, SCORE]))
        self.scored = Scored(pairs, found, ~others).take(order)
        self.guard = Guard(self._texts, scorer, request.guards, request.truth is not None)

    def matches(self, threshold: float | None) -> Matches:
        kept, records = self.scored, self.prepared.records
        if threshold is not None:
            scores, others = kept.parts[:, SCORE], ~kept.repeats
            passed, pairs = scores >= threshold, self._local(kept.pairs[others])
            passed[others] = self.guard.passes(pairs, scores[others], threshold)
            kept = kept.take(passed)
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
        return Matches(rows, by_row(kept.parts[:, SCORE]), **more)

    def _candidates(self, queries: list[str]) -> IndexPairs:
        prepared, policy, size = self.prepared, self.scorer.policy, len(self.prepared.vectors)
        if not (queries and size):
            return np.zeros((0, 2), np.int64)
        vectors = prepared.vectors if self.asked is None else embedded(queries, self.scorer)
        if size <= (self.request.neighbours or policy.short_list):
            return np.argwhere(np.ones((len(queries), size), bool))
        total, own = self.request.neighbours or sum(policy.candidates), self.asked is None
        spelt_alike = total * policy.candidates[1] // sum(policy.candidates)
        k = min(max(total - spelt_alike, self.request.top_k) + own, size)
        _, indices = search(vectors, prepared.vectors, k, prepared.cells, policy.probes[1])
        rows, places = np.nonzero(indices >= 0)
        visits = max(policy.visits, int(policy.visit_share * size))
        spelt = prepared.statistics.spellings.nearest(queries, spelt_alike + own, policy, visits)
        codes = np.append(rows << 32 | indices[rows, places], spelt[:, 0] << 32 | spelt[:, 1])
        return np.stack(np.divmod(distinct(codes), 2**32), axis=1)

    def _local(self, pairs: IndexPairs) -> IndexPairs:
        return np.stack([pairs[:, 0], self._queries + self._met.searchsorted(pairs[:, 1])], axis=1)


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
