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
    rule, arrived = prepared.rule, request.arrived
    given: Any = {"threshold": request.threshold, "guards": request.guards}
    given = {name: x for name, x in given.items() if x not in (None, getattr(rule, name))}
    if given and arrived and prepared.groups.settled.any():
        made = option(name := max(given), getattr(rule, name))
        raise InputError(f"The index was grouped with {made}. Give the same, or make a new one.")
    rule = rule._replace(**given)
    cut = scorer.default_threshold() if rule.threshold is None else float(rule.threshold)
    sweeps = request.truth is not None or request.review is not None
    afresh, of_row, before = sweeps or (given and not arrived), prepared.records.of_row, 0
    if not afresh and (given or rule.threshold is None):
        prepared = prepared._replace(rule=rule._replace(threshold=cut))
    if arrived:
        prepared, of_row, before = arrivals.taken_in(prepared, arrived, scorer)
    records = prepared.records
    truth = None if request.truth is None else read_truth(request.truth, records.listed())
    old = Groups().added(len(records.firsts), scorer) if afresh else prepared.groups
    linker = Linker(prepared._replace(groups=old), scorer, rule.guards, request.neighbours, sweeps)
    groups = linker.settled(cut)
    found = _of_rows(groups, of_row, records.firsts < before, cut, scorer)
    found = found if request.lasting else _numbered(found)
    _note_joins(found, of_row, old, groups, linker)
    metrics = evaluation.of_groups(truth, request.review, linker, cut) if sweeps else None
    found = dataclasses.replace(found, metrics=metrics, _table=(arrived or records).table)
    if request.report is not None:
        _report(request.report, found, arrived or records.listed(), of_row, groups, linker)
    elif apart := len(linker.apart):
        message = "%s pair(s) reach the threshold, but a difference keeps them apart. %s shows it."
        _log.info(message, f"{apart:,}", option("report"))
    return prepared if afresh or groups is old else prepared._replace(groups=groups), found


def _of_rows(
    groups: Groups, of_row: Indices, earlier: np.ndarray, cut: float, scorer: ListScorer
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


def _report(
    path: StrPath, found: Duplicates, listed: TextList, of_row: Indices, new: Groups, linker: Linker
) -> None:
    texts, columns = linker.texts, linker.prepared.rule.columns or []
    kept = [texts[x] for x in new.keepers()[of_row[[rows[0] for rows in found.groups]]]]
    first = {text: row for row, text in reversed(list(enumerate(of_row.tolist())))}
    apart = [(*x, *((first.get(i), texts[i]) for i in pair)) for pair, x in linker.apart.items()]
    groups_page.write_groups(path, found, listed, kept, apart, columns)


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
