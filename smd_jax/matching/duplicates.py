"""One job of `dedupe`: from a prepared list to the groups of its rows, and to what shows them."""

import collections
import dataclasses
import functools
import itertools
import logging
from typing import Any, NamedTuple

import numpy as np

from smd_jax.base import InputError, StrPath, option
from smd_jax.data.text_lists import TextList
from smd_jax.data.truth import read_labels, read_truth
from smd_jax.matching import arrivals, constraints, evaluation, scoring, showing
from smd_jax.matching.confidence import judge
from smd_jax.matching.confident import LikelyLinker, StrictLinker
from smd_jax.matching.doubts import Doubts
from smd_jax.matching.linking import Linker, rows_by_group
from smd_jax.matching.prepared import Groups, Prepared, Rule
from smd_jax.matching.records import REMOVED
from smd_jax.matching.results import Duplicates
from smd_jax.matching.scorer import ListScorer
from smd_jax.reports import pages
from smd_jax.reports import review as reviews
from smd_jax.tables.layout import each_of
from smd_jax.text.postings import Indices

_log = logging.getLogger(__name__)


class Request(NamedTuple):
    """The arguments of `find_duplicates`. None is the index's own rule.

    A list that has `arrived` is added first, and the result is of its rows alone. Ids that need not
    be `lasting` count the groups from 0.
    """

    threshold: float | None = None
    neighbours: int | None = None
    guards: bool | None = None
    truth: Any = None
    review: StrPath | None = None
    report: StrPath | None = None
    confidence: float | None = None
    must_agree: Any = None
    labels: Any = None
    merge: bool = False
    arrived: TextList | None = None
    lasting: bool = True

    def check(self, scorer: ListScorer) -> None:
        scorer.check(self.threshold, neighbours=self.neighbours)
        judge.check(self.confidence)
        if self.confidence is not None and self.threshold is not None:
            raise InputError(f"Give {option('confidence')} or {option('threshold')}, but not both.")
        reviews.check_path(self.review)
        if self.report is not None:
            pages.check_path(self.report)


def find_groups(
    prepared: Prepared, scorer: ListScorer, request: Request
) -> tuple[Prepared, Duplicates]:
    """The result, and the list with its groups settled unless the request is for other ones."""
    arrived, labels, whole = request.arrived, {}, prepared
    rule, other = _rule(prepared, request)
    if arrived:
        prepared, of_row, before = arrivals.taken_in(prepared, arrived, scorer)
    else:
        of_row, before = prepared.records.of_row, 0
    sweeps = request.truth is not None or request.review is not None
    afresh = sweeps or request.labels is not None or (other and not arrived)
    if rule.threshold is None and rule.confidence is None:
        varied = len(prepared.rule.columns or ()) > 1 or request.labels is not None
        strict = scorer.pretrained and rule.guards and varied
        rule = rule._replace(threshold=scorer.default_threshold(), strict=strict)
    rule = rule._replace(columns=prepared.rule.columns, additions=prepared.rule.additions)
    if not afresh and prepared.rule.columns:
        constraints.check_lasting(rule.must_agree, prepared.rule.columns)
    if afresh:
        prepared = prepared._replace(groups=Groups().added(len(prepared.records.firsts), scorer))
    listed, keys = functools.cache(prepared.records.listed), None
    truth = None if request.truth is None else read_truth(request.truth, listed())
    if request.labels is not None:
        labels = read_labels(request.labels, listed())
    if rule.must_agree and len(prepared.records.firsts):
        [by_row] = constraints.keys_of(rule.must_agree, listed())
        prepared, keys, _ = constraints.parted(prepared, by_row, scorer)
        of_row = of_row if arrived else prepared.records.of_row
    rules = constraints.Constraints(keys, constraints.of_texts(labels, of_row, of_row))
    if rules.overruled:
        _log.warning(
            "%d pair(s) that are labelled 1 stay apart, since a label of 0 or %s parts them.",
            rules.overruled,
            option("must_agree"),
        )

    given = prepared, scorer, rule.guards, request.neighbours, sweeps, rules
    cut = judge.STRICT if rule.strict else rule.confidence
    kind = StrictLinker if rule.strict else Linker if cut is None else LikelyLinker
    linker, old = kind(*given), prepared.groups
    groups = linker.settled(rule.threshold if cut is None else cut)
    found = _of_rows(groups, of_row, prepared.records.firsts < before, rule.threshold, scorer)
    found = found if request.lasting else _numbered(found)
    _note_joins(found, of_row, old, groups, linker)
    doubts = Doubts(
        linker,
        groups,
        found.groups,
        of_row,
        request.review is not None or request.report is not None,
    )
    metrics = None
    if truth is not None:  # The strict default is measured beside the scores' thresholds.
        at = None if rule.strict else rule.threshold if cut is None else cut
        metrics = evaluation.of_groups(
            truth, Linker(*given) if rule.strict else linker, at, found.groups
        )
    shown = rule.confidence is not None or request.labels is not None
    more: Any = {"_doubts": doubts, "_shown": shown, "_merge": request.merge, "confidence": cut}
    found = dataclasses.replace(
        found, metrics=metrics, _table=(arrived or prepared.records).table, **more
    )
    if request.review is not None:
        showing.write_review(request.review, linker, doubts, request.threshold, labels)
    if request.report is not None:
        showing.write_report(
            request.report, found, arrived or listed(), of_row, groups, linker, labels
        )
    elif apart := len(linker.apart):
        message = "%s pair(s) are alike enough, but a difference keeps them apart. %s shows it."
        _log.info(message, f"{apart:,}", option("report"))
    if afresh or (groups is old and rule == prepared.rule):
        return whole if afresh else prepared, found
    return prepared._replace(groups=groups, rule=rule), found


def _rule(prepared: Prepared, request: Request) -> tuple[Rule, bool]:
    """The rule that is asked for, and whether that is another than the list's own."""
    rule = prepared.rule
    asked: Any = {x: getattr(request, x) for x in ("threshold", "confidence", "guards")}
    asked["must_agree"] = list(map(str, each_of(request.must_agree))) or None
    own = rule._replace(threshold=None) if rule.strict else rule
    given = {name: x for name, x in asked.items() if x not in (None, getattr(own, name))}
    if given and request.arrived and prepared.groups.settled.any():
        made = [option(x, getattr(own, x)) for x in asked if getattr(own, x) != getattr(Rule(), x)]
        raise InputError(
            f"The index was grouped with {' and '.join(made) or 'the default rule'}. Give the "
            "same, or make a new one."
        )
    if given.keys() & {"threshold", "confidence"} or (rule.strict and "guards" in given):
        rule = rule._replace(threshold=None, confidence=None, strict=False)
    return rule._replace(**given), bool(given)


def _of_rows(
    groups: Groups, of_row: Indices, earlier: np.ndarray, cut: float | None, scorer: ListScorer
) -> Duplicates:
    """`earlier` marks the texts that were delivered before these rows came."""
    keepers, texts, by_text = groups.keepers(), of_row.tolist(), groups.ids.tolist()
    found, kept = rows_by_group(groups.ids, of_row, 2 - earlier[keepers]), []
    for rows in found:
        text = keepers[texts[rows[0]]]
        kept.append(None if earlier[text] else next((x for x in rows if texts[x] == text), None))

    def values(part: int) -> list[list[Any]]:
        column = groups.parts[:, part].tolist()  # An earlier release's index has no parts.
        return [[x if (x := column[texts[row]]) == x else None for row in rows] for rows in found]

    ids = [by_text[text] if text >= 0 else None for text in texts]
    result = Duplicates(found, kept, values(scoring.SCORE), len(ids), cut, ids=ids)
    result.parts.update((scoring.PARTS[part], values(part)) for part in scoring.used(scorer))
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
