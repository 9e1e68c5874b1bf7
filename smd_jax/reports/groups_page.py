"""The page that `smd dedupe --report` writes."""

import difflib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from smd_jax.base import StrPath
from smd_jax.conflicts.kinds import Conflict
from smd_jax.data.text_lists import TextList
from smd_jax.explaining import wording
from smd_jax.explaining.markup import isolated, section, text
from smd_jax.reports.pages import write_page

_MOST_GROUPS, _MOST_TEXTS, _TEXT_WIDTH = 500, 12, 2000
_WORD = re.compile(r"(\w+(?:[.,'’]\w+)*|\S)")
_STYLES = """
.smd article table td{vertical-align:baseline}
.smd article td.number{width:4.5em}
.smd mark{background:rgba(var(--down),.3);color:inherit;border-radius:3px;padding:.05em .1em}
"""


class Member(NamedTuple):
    """`row` is None for a text that an index already held."""

    row: int | None
    text: str
    score: float


class Shown(NamedTuple):
    number: int
    kept: Member
    others: list[Member]


class NearMiss(NamedTuple):
    """Two rows that reach the threshold, and what keeps them apart. Both have the pair's score."""

    first: Member
    second: Member
    conflicts: Sequence[Conflict]


def write_groups(
    path: StrPath,
    found: Any,
    listed: TextList,
    kept_texts: Sequence[str],
    near_misses: Sequence[tuple[Any, ...]],
    columns: Sequence[str],
) -> None:
    """The page of some `Duplicates`. The group with the lowest score comes first.

    A near miss is a score, its conflicts, and each text's row with the text. `columns` names the
    fields of a record.
    """
    groups, source, metrics = [], Path(listed.source).name, found.metrics
    for rows, keeper, scores, kept in zip(
        found.groups, found.keepers, found.scores, kept_texts, strict=True
    ):
        members = (Member(row, listed.texts[row], x) for row, x in zip(rows, scores, strict=True))
        others = [member for member in members if member.row != keeper]
        groups.append(Shown(found.ids[rows[0]], Member(keeper, kept, 0), others))
    apart = [
        NearMiss(Member(a, left, score), Member(b, right, score), conflicts)
        for score, conflicts, (a, left), (b, right) in sorted(near_misses, key=lambda x: -x[0])
    ]
    summary = (
        f"{len(found.drop):,} of {found.rows:,} rows duplicate another, in {len(groups):,} "
        f"group(s), at a threshold of {found.threshold:g}."
    )
    order = sorted(groups, key=lambda group: min(member.score for member in group.others))
    hint = (
        "The most doubtful come first. Each starts with the row to keep, against which the others "
        "are scored. Words that <mark>differ</mark> are marked."
    )
    if len(order) > _MOST_GROUPS:
        hint += f" These are the first {_MOST_GROUPS} of {len(order):,}."
    body = [
        f"<h1>Duplicates in {isolated(source)}</h1><p>{text(summary)}</p>",
        _against_truth(metrics) if metrics else "",
        section("Groups", hint, "".join(map(_card, order[:_MOST_GROUPS]))) if order else "",
        _kept_apart(apart, columns) if apart else "",
    ]
    write_page(path, f"Duplicates in {source}", body, _STYLES)


def _kept_apart(pairs: Sequence[NearMiss], columns: Sequence[str]) -> str:
    hint = (
        "These pairs reach the threshold, but one has something that nothing in the other accounts "
        "for. Those that score highest come first."
    )
    if len(pairs) > _MOST_GROUPS:
        hint += f" These are the first {_MOST_GROUPS} of {len(pairs):,}."
    cards = []
    for first, second, conflicts in pairs[:_MOST_GROUPS]:
        left, right = _words(first.text), _words(second.text)
        ours, theirs = _differences(left, right)
        lines = _line(first.row, "", _marked(left, ours))
        lines += _line(second.row, f"{second.score:.3f}", _marked(right, theirs))
        title = text("; ".join(wording.conflicts(conflicts, columns)))
        cards.append(f"<article><p>{title}</p><table>{lines}</table></article>")
    return section("Kept apart", hint, "".join(cards))


def _against_truth(metrics: Mapping[str, Any]) -> str:
    from smd_jax.reports import charts

    best, figures = (
        metrics["best"],
        "precision {precision:.3f}, recall {recall:.3f} and F1 {f1:.3f}",
    )
    hint = (
        f"The pairs that share a group have {figures.format(**metrics)}. A threshold of "
        f"{best['threshold']:g} would give the best F1: {figures.format(**best)}."
    )
    chart = charts.by_threshold(metrics["thresholds"], metrics["threshold"])
    return section("Against the truth", hint, chart)


def _card(group: Shown) -> str:
    copies: dict[str, list[Member]] = {}
    for member in sorted(group.others, key=lambda member: member.score):
        copies.setdefault(member.text, []).append(member)
    kept, lacking, lines = _words(group.kept.text), set[int](), []
    for first, *rest in list(copies.values())[:_MOST_TEXTS]:
        words = _words(first.text)
        ours, theirs = _differences(words, kept)
        lacking |= theirs
        more = f' <span class="soft">and {len(rest):,} more like it</span>' if rest else ""
        lines.append(_line(first.row, f"{first.score:.3f}", _marked(words, ours) + more))
    lines.insert(0, _line(group.kept.row, "<b>keep</b>", _marked(kept, lacking)))
    title = f"Group {group.number}: {len(group.others) + 1:,} rows"
    if len(copies) > _MOST_TEXTS:
        title += f", with the {_MOST_TEXTS} texts that score lowest"
    return f'<article><p class="soft">{title}</p><table>{"".join(lines)}</table></article>'


def _line(row: int | None, score: str, content: str) -> str:
    place = "earlier" if row is None else f"row {row}"
    cells = f'<td class="number soft">{place}</td><td class="number">{score}</td>'
    return f'<tr>{cells}<td><div dir="auto">{content}</div></td></tr>'


def _words(whole: str) -> list[str]:
    """The words are at the odd places, and what lies between them at the even ones."""
    return _WORD.split(whole if len(whole) <= _TEXT_WIDTH else whole[:_TEXT_WIDTH] + "…")


def _differences(left: list[str], right: list[str]) -> tuple[set[int], set[int]]:
    """The words of each that the other lacks, or has elsewhere. Failing any, its marks."""
    first, second = ([word.lower() for word in words[1::2]] for words in (left, right))
    ours, theirs = set(range(len(first))), set(range(len(second)))
    for a, b, size in difflib.SequenceMatcher(None, first, second, False).get_matching_blocks():
        ours -= set(range(a, a + size))
        theirs -= set(range(b, b + size))
    sides = (ours, first), (theirs, second)
    words, other_words = ({i for i in places if side[i][0].isalnum()} for places, side in sides)
    return (words, other_words) if words or other_words else (ours, theirs)


def _marked(words: list[str], differing: set[int]) -> str:
    return "".join(
        f"<mark>{text(word)}</mark>" if i % 2 and i // 2 in differing else text(word)
        for i, word in enumerate(words)
    )
