"""The best matches in a prepared list for each of some queries."""

import collections
import dataclasses
import functools
import logging
from typing import Any

import numpy as np

from smd_jax.base import InputError, option
from smd_jax.data.text_lists import TextList
from smd_jax.data.truth import read_truth
from smd_jax.matching import evaluation, scoring
from smd_jax.matching.confidence import judge as judges
from smd_jax.matching.guard import Guard
from smd_jax.matching.prepared import Prepared
from smd_jax.matching.queries import Request, Search
from smd_jax.matching.records import REMOVED, first_rows
from smd_jax.matching.results import Matches
from smd_jax.matching.scorer import ListScorer
from smd_jax.matching.scoring import SCORE
from smd_jax.matching.weighing import MatchDoubts, Weighing
from smd_jax.reports import review as reviews
from smd_jax.text.postings import IndexPairs, Indices

_log = logging.getLogger(__name__)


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
    weighing = Weighing(search := Search(prepared, scorer, asked, request))
    guard = Guard(search.texts, scorer, request.guards, request.truth is not None)
    at = functools.partial(_matches, weighing, guard)
    found = at(threshold, confidence := request.confidence)
    if apart := len(guard.apart):
        _log.info(
            "The guards left out %s pair(s) that reach the threshold, but differ in a name, a "
            "number or the like. %s keeps them.",
            *(f"{apart:,}", option("guards", False)),
        )
    if review is not None:
        weighing.write_review(review)
    if not truth:
        return found
    given = truth, records, found, 1 if one_to_one else top_k
    if confidence is None:
        metrics, measure = evaluation.of_matches(*given, lambda cut: at(cut, None))
        steps = evaluation.thresholds(scorer, search.scored.parts[:, SCORE])
        metrics |= evaluation.over_cuts(measure, steps, threshold)
    else:
        metrics, measure = evaluation.of_matches(*given, lambda cut: at(threshold, cut))
        metrics |= evaluation.over_cuts(measure, evaluation.CONFIDENCES, confidence, "confidence")
    return dataclasses.replace(found, metrics=metrics)


def _matches(
    weighing: Weighing, guard: Guard, threshold: float | None, confidence: float | None
) -> Matches:
    search, records = weighing.search, weighing.search.prepared.records
    kept = search.scored if confidence is None else search.weighed()
    kept = kept.take(kept.said >= 0)
    if threshold is not None:
        scores, others = kept.parts[:, SCORE], ~kept.repeats & (kept.said == 0)
        passed, pairs = (scores >= threshold) | (kept.said > 0), search.local(kept.pairs[others])
        passed[others] = guard.passes(pairs, scores[others], threshold)
        kept = kept.take(passed)
    if confidence is not None:
        order = np.argsort(-(chances := weighing.chances(kept)), kind="stable")
        kept = kept.take(order[chances[order] >= confidence])
    if search.request.one_to_one:
        places, rows = _one_to_one(kept.pairs, search.of_row, records.of_row)
    else:
        kept = kept.first(search.request.top_k)
        ends = kept.pairs[:, 0].searchsorted(np.arange(search.count + 1)).tolist()
        places = [slice(*ends[x : x + 2]) if x >= 0 else slice(0) for x in search.of_row.tolist()]
        firsts = records.firsts[kept.pairs[:, 1]].tolist()
        rows = [firsts[place] for place in places]
    if search.asked is None:  # The first of some repeats finds the second.
        later = np.setdiff1d(np.flatnonzero(search.of_row >= 0), records.firsts)
        for row in later[first_rows(search.of_row[later])].tolist():
            rows[records.firsts[search.of_row[row]]][0] = row

    by_row = (doubts := MatchDoubts(weighing, kept, places)).by_row
    named = {scoring.PARTS[i]: by_row(kept.parts[:, i]) for i in scoring.used(search.scorer)}
    groups = search.prepared.groups
    ids = by_row(groups.ids[kept.pairs[:, 1]]) if groups.settled[:1].any() else None
    tables, unmatched = ((search.asked or records).table, records.table), []
    if search.request.keep_unmatched:
        unmatched = [x for x in np.flatnonzero(search.of_row != REMOVED).tolist() if not rows[x]]
    more: Any = {"ids": ids, "parts": named, "_tables": tables, "_unmatched": tuple(unmatched)}
    more["_shown"] = confidence is not None or bool(search.labels)
    more["_doubts"] = doubts
    return Matches(rows, by_row(kept.parts[:, SCORE]), **more)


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
