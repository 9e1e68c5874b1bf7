"""One job of `dedupe`: from a prepared list to the groups of its rows, and to what shows them."""

import collections
import dataclasses
import functools
import itertools
import logging
from typing import Any

import numpy as np

from smd_jax.base import option
from smd_jax.data.truth import read_labels, read_truth
from smd_jax.matching import arrivals, constraints, evaluation, scoring, showing, work
from smd_jax.matching.confidence.judge import STRICT
from smd_jax.matching.confident import LikelyLinker, StrictLinker
from smd_jax.matching.doubts import Doubts
from smd_jax.matching.linking import Linker, rows_by_group
from smd_jax.matching.prepared import Groups, Prepared
from smd_jax.matching.records import REMOVED
from smd_jax.matching.results import Duplicates
from smd_jax.matching.rules import Request, rule_for
from smd_jax.matching.scorer import ListScorer
from smd_jax.text.postings import Indices

_log = logging.getLogger(__name__)


def find_groups(
    prepared: Prepared, scorer: ListScorer, request: Request
) -> tuple[Prepared, Duplicates]:
    """The result, and the list with its groups settled unless the request is for other ones."""
    (rule, other), arrived, as_given = (
        rule_for(request, prepared, scorer),
        request.arrived,
        prepared,
    )
    sweeps = request.truth is not None or request.review is not None
    afresh, before = sweeps or request.labels is not None or (other and not arrived), 0
    if arrived:
        prepared, of_row, before = arrivals.taken_in(prepared, arrived, scorer)
        rule = rule._replace(columns=prepared.rule.columns, additions=prepared.rule.additions)
    if afresh:
        prepared = prepared._replace(groups=Groups().added(len(prepared.records.firsts), scorer))
    elif rule.columns:
        constraints.check_lasting(rule.must_agree, rule.columns)
    listed = functools.cache(prepared.records.listed)
    truth = None if request.truth is None else read_truth(request.truth, listed())
    labels = {} if request.labels is None else read_labels(request.labels, listed())
    prepared, rules = constraints.of_list(
        prepared, listed, rule.must_agree, labels, scorer, not afresh
    )
    if not arrived:
        of_row = prepared.records.of_row

    given = prepared, scorer, rule.guards, request.neighbours, sweeps, rules
    confidence = STRICT if rule.strict else rule.confidence
    linker = (StrictLinker if rule.strict else Linker if confidence is None else LikelyLinker)(
        *given
    )
    linker.reported = request.report is not None
    cut = float(rule.threshold or 0) if confidence is None else float(confidence)
    old, groups = prepared.groups, linker.settled(cut)
    threshold = None if rule.threshold is None else float(rule.threshold)
    found = _of_rows(groups, of_row, prepared.records.firsts < before, threshold)
    found = found if request.lasting else _numbered(found)
    _note_joins(found, of_row, old, groups, linker)
    thorough = request.review is not None or request.report is not None
    more: Any = {"_doubts": Doubts(linker, groups, found.groups, of_row, thorough)}
    more |= {"_table": (arrived or prepared.records).table, "_merge": request.merge}
    more |= {"confidence": confidence, "_shown": rule.confidence is not None or bool(labels)}
    if truth is not None:  # The strict default is measured beside the scores' thresholds.
        swept, at = (Linker(*given), None) if rule.strict else (linker, cut)
        more["metrics"] = evaluation.of_groups(truth, swept, at, found.groups)
    found = dataclasses.replace(found, **more)
    if request.review is not None:
        showing.write_review(request.review, linker, found._doubts, request.threshold, labels)
    if (page := request.report) is not None:
        showing.write_report(page, found, arrived or listed(), of_row, groups, linker, labels)
    elif apart := len(linker.apart):
        where = "" if work.of(linker.texts) is work.HERE else "On one machine, "
        message = "%s pair(s) are alike enough, but a difference keeps them apart. %s%s shows it."
        _log.info(message, f"{apart:,}", where, option("report"))
    if afresh or not rule.columns:
        return as_given, found
    unchanged = groups is old and rule == prepared.rule
    return prepared if unchanged else prepared._replace(groups=groups, rule=rule), found


def _of_rows(groups: Groups, of_row: Indices, earlier: np.ndarray, cut: float | None) -> Duplicates:
    """`earlier` marks the texts that were delivered before these rows came."""
    keepers, texts, by_text = groups.keepers(), of_row.tolist(), groups.ids.tolist()
    found, kept = rows_by_group(groups.ids, of_row, 2 - earlier[keepers]), []
    for rows in found:
        text = keepers[texts[rows[0]]]
        kept.append(None if earlier[text] else next((x for x in rows if texts[x] == text), None))

    scores = [groups.parts[of_row[rows], scoring.SCORE].tolist() for rows in found]
    ids = [by_text[text] if text >= 0 else None for text in texts]
    result = Duplicates(found, kept, scores, len(ids), cut, ids=ids)
    return dataclasses.replace(result, _removed=tuple(np.flatnonzero(of_row == REMOVED).tolist()))


def _numbered(found: Duplicates) -> Duplicates:
    homes = {row: number for number, rows in enumerate(found.groups) for row in rows}
    more = itertools.count(len(found.groups))
    ids = [homes[row] if row in homes else next(more) for row in range(found.rows)]
    return dataclasses.replace(found, ids=[*ids], _lasting=False)


def _note_joins(
    found: Duplicates, of_row: Indices, old: Groups, new: Groups, linker: Linker
) -> None:
    """Fills in, and warns of, the earlier groups that new rows joined or only bridged."""
    moved, touched = old.settled & (old.ids != new.ids), collections.defaultdict(set)
    found.merged.update(zip(old.ids[moved].tolist(), new.ids[moved].tolist(), strict=True))
    for text, earlier in (sorted(x, key=old.settled.__getitem__) for x in linker.touched.tolist()):
        touched[text].add(int(new.ids[earlier]))
    rows = enumerate(map(touched.get, of_row.tolist()))
    found.bridges.update((row, sorted(ids)) for row, ids in rows if ids and len(ids) > 1)
    joins = [f"{before} is now {after}" for before, after in found.merged.items()]
    links = [f"row {row} ({' and '.join(map(str, ids))})" for row, ids in found.bridges.items()]
    _warn("New rows joined %d earlier group(s) to others: %s.", joins)
    _warn("%d new row(s) link earlier groups that stay apart: %s.", links)


def _warn(message: str, items: list[str]) -> None:
    if items:
        _log.warning(message, len(items), ", ".join(items[:10]) + ", ..." * (len(items) > 10))
