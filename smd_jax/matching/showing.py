"""What a person reads of `dedupe`'s work: the pairs to review, and the page of the groups."""

import math
from collections.abc import Mapping

import numpy as np

from smd_jax.base import StrPath
from smd_jax.data.text_lists import TextList
from smd_jax.matching.doubts import Doubts
from smd_jax.matching.linking import Linker
from smd_jax.matching.prepared import Groups
from smd_jax.matching.results import Duplicates
from smd_jax.reports import groups_page, review
from smd_jax.reports.cards import Card, Member
from smd_jax.text.postings import IndexPairs, Indices

Labels = Mapping[tuple[int, int], bool]
_MOST_APART, _WORTH_A_LOOK = 500, 0.01


def write_review(
    path: StrPath, linker: Linker, doubts: Doubts, threshold: float | None, labels: Labels
) -> None:
    """It starts where the confidence is in doubt or, given a `threshold`, at that score."""
    if threshold is None:
        pairs, chances = doubts.to_review()
    else:
        pairs = linker.candidates(-math.inf)
        pairs = pairs[linker.constraints.said(pairs) == 0]
        pairs = pairs[review.around(linker.scores(pairs), threshold)]
        chances = doubts.judge(pairs).chances
    records = linker.prepared.records
    texts = records.row_texts, records.row_texts
    review.write(path, texts, records.firsts[pairs], linker.scores(pairs), chances, labels)


def write_report(
    path: StrPath,
    found: Duplicates,
    listed: TextList,
    of_row: Indices,
    new: Groups,
    linker: Linker,
    labels: Labels,
) -> None:
    texts, doubts = linker.texts, found._doubts
    first = {text: row for row, text in reversed(list(enumerate(of_row.tolist())))}
    kept, groups = new.keepers()[of_row[[rows[0] for rows in found.groups]]], []
    for number, rows in enumerate(found.groups):
        values = (x[number] for x in (found.scores, found.confidences, *found.evidence.values()))
        members = (
            Member(row, listed.texts[row], x, y, z)
            for row, x, y, *z in zip(rows, *values, strict=True)
        )
        others = [member for member in members if member.row != found.keepers[number]]
        title = f"Group {(found.ids or [])[rows[0]]}: {len(others) + 1:,} rows"
        groups.append(Card(title, Member(found.keepers[number], texts[kept[number]]), others))

    def cards(pairs: IndexPairs) -> list[Card]:
        evidence = np.transpose([*doubts.judge.evidence(pairs).values()])
        values = pairs, linker.scores(pairs), doubts.judge(pairs).chances, evidence
        return [
            Card("", Member(first.get(a), texts[a]), [Member(first.get(b), texts[b], *rest)])
            for (a, b), *rest in zip(*(x.tolist() for x in values), strict=True)
        ]

    apart = sorted(linker.apart, key=lambda pair: -linker.apart[pair][0])[:_MOST_APART]
    shown = zip(cards(np.sort(np.array(apart, np.int64).reshape(-1, 2))), apart, strict=True)
    near_misses = [(card, linker.apart[pair][1]) for card, pair in shown]
    known = {pair: (*(listed.texts[row] for row in pair), same) for pair, same in labels.items()}
    doubtful, chances = doubts.to_review()
    content = groups_page.Content(
        groups, cards(doubtful[chances >= _WORTH_A_LOOK]), near_misses, len(linker.apart), known
    )
    groups_page.write_groups(
        path, found, listed.source, linker.prepared.rule.columns or [], content
    )
