"""One job of `dedupe`: from a prepared list to the groups of its rows, and to what shows them."""

import collections
import dataclasses
import itertools
import logging
from typing import Any, NamedTuple

import numpy as np

from smd_jax.base import InputError, StrPath, option
from smd_jax.data.text_lists import TextList
from smd_jax.data.truth import read_truth
from smd_jax.matching import arrivals, evaluation, scoring
from smd_jax.matching.linking import Linker, rows_by_group
from smd_jax.matching.prepared import Groups, Prepared
from smd_jax.matching.records import REMOVED
from smd_jax.matching.results import Duplicates
from smd_jax.matching.scorer import ListScorer
from smd_jax.reports import groups_page, pages
from smd_jax.reports import review as reviews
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
    arrived: TextList | None = None
    lasting: bool = True

    def check(self, scorer: ListScorer) -> None:
        scorer.check(self.threshold, neighbours=self.neighbours)
        reviews.check_path(self.review)
        if self.report is not None:
            pages.check_path(self.report)


def find_groups(
    prepared: Prepared, scorer: ListScorer, request: Request
) -> tuple[Prepared, Duplicates]:
    """The result, and the list with its groups settled unless the request is for other ones."""
    rule, arrived, given = prepared.rule, request.arrived, request._asdict()
    given = {
        x: given[x] for x in ("guards", "threshold") if given[x] not in (None, getattr(rule, x))
    }
    if given and arrived and prepared.groups.settled.any():
        made = option(name := max(given), getattr(rule, name))
        raise InputError(
            f"The index's groups were made with {made}. Give the same, or make a new index."
        )
    if (rule := rule._replace(**given)).threshold is None:
        rule = rule._replace(threshold=scorer.default_threshold())
    sweeps, cut = (
        request.truth is not None or request.review is not None,
        float(rule.threshold or 0),
    )
    afresh, of_row, before = sweeps or (given and not arrived), prepared.records.of_row, 0
    if not afresh and rule != prepared.rule:
        prepared = prepared._replace(rule=rule._replace(threshold=cut))
    if arrived:
        prepared, of_row, before = arrivals.taken_in(prepared, arrived, scorer)
    records = prepared.records
    truth = None if request.truth is None else read_truth(request.truth, records.listed())
    start = Groups().added(len(records.firsts), scorer) if afresh else prepared.groups
    linker = Linker(
        prepared._replace(groups=start), scorer, rule.guards, request.neighbours, sweeps
    )
    groups = linker.settled(cut)
    found = _of_rows(groups, of_row, records.firsts < before, cut, scorer, request.lasting)
    _note_joins(found, of_row, start, groups, linker)
    metrics = evaluation.of_groups(truth, request.review, linker, cut) if sweeps else None
    found = dataclasses.replace(found, metrics=metrics, _table=(arrived or records).table)
    if request.report is not None:
        kept = [linker.texts[x] for x in groups.keepers()[of_row[[x[0] for x in found.groups]]]]
        first = {text: row for row, text in reversed(list(enumerate(of_row.tolist())))}
        apart = [
            (*x, *((first.get(i), linker.texts[i]) for i in pair))
            for pair, x in linker.apart.items()
        ]
        listed = arrived or records.listed()
        groups_page.write_groups(
            request.report, found, listed, kept, apart, prepared.rule.columns or []
        )
    elif linker.apart:
        message = (
            "%s pair(s) reach the threshold, but a difference keeps them apart. %s names each."
        )
        _log.info(message, f"{len(linker.apart):,}", option("report"))
    return prepared if afresh or groups is start else prepared._replace(groups=groups), found


def _of_rows(
    groups: Groups,
    of_row: Indices,
    earlier: np.ndarray,
    cut: float,
    scorer: ListScorer,
    lasting: bool,
) -> Duplicates:
    """`earlier` marks the texts that were delivered before these rows came."""
    keepers, texts = groups.keepers(), of_row.tolist()
    found, kept = rows_by_group(groups.ids, of_row, 2 - earlier[keepers]), []
    for rows in found:
        text = keepers[texts[rows[0]]]
        kept.append(None if earlier[text] else next((x for x in rows if texts[x] == text), None))
    ids = [
        x if text >= 0 else None
        for x, text in zip(np.append(groups.ids, [0, 0])[of_row].tolist(), texts, strict=True)
    ]
    if not lasting:
        homes, more = (
            {row: i for i, rows in enumerate(found) for row in rows},
            itertools.count(len(found)),
        )
        ids = [homes[row] if row in homes else next(more) for row in range(len(texts))]

    def values(part: int) -> list[list[Any]]:
        column = groups.parts[:, part].tolist()  # An earlier release's index has no parts.
        return [[x if (x := column[texts[row]]) == x else None for row in rows] for rows in found]

    parts = {scoring.PARTS[part]: values(part) for part in scoring.used(scorer)}
    more_fields: Any = {
        "_removed": tuple(np.flatnonzero(of_row == REMOVED).tolist()),
        "_lasting": lasting,
    }
    return Duplicates(
        found, kept, values(scoring.SCORE), len(ids), cut, None, ids, parts=parts, **more_fields
    )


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
