"""Rows side by side in a page, column under column, with the words that differ marked."""

import difflib
import re
from collections.abc import Sequence
from typing import NamedTuple

from smd_jax.conflicts.records import fields_of
from smd_jax.explaining.markup import isolated, text

_TEXT_WIDTH = 2000
_WORD = re.compile(r"(\w+(?:[.,'’]\w+)*|\S)")


class Member(NamedTuple):
    """`row` is None for a text that an index already held. The rest is against the card's first."""

    row: int | None
    text: str
    score: float = 1
    confidence: float = 1
    evidence: Sequence[float | None] = ()


class Card(NamedTuple):
    title: str
    first: Member
    others: list[Member]


def card(shown: Card, columns: Sequence[str], weighed: Sequence[str], role: str = "") -> str:
    """`weighed` names each member's evidence. `role` says what the first row is."""
    copies: dict[str, list[Member]] = {}
    for member in sorted(shown.others, key=lambda member: member.confidence):
        copies.setdefault(member.text, []).append(member)
    texts = [shown.first.text, *copies]
    is_record = len(columns) > 1 and all(len(fields_of(x)) == len(columns) for x in texts)
    rows = [fields_of(x) if is_record else (str(x),) for x in texts]
    used = [i for i, cells in enumerate(zip(*rows, strict=True)) if any(cells)]
    kept, lacking, lines = [_words(rows[0][i]) for i in used], [set[int]() for _ in used], []
    for cells, (member, *rest) in zip(rows[1:], copies.values(), strict=True):
        added, line = dict(zip(weighed, member.evidence, strict=False)), ""
        for i, theirs, missing in zip(used, kept, lacking, strict=True):
            ours, lacks = _differences(words := _words(cells[i]), theirs)
            missing |= lacks if cells[i] else set()
            weight = _weight(added.get(columns[i])) if is_record else ""
            line += _cell(_marked(words, ours if theirs[1:] else set()) + weight)
        more = f'<br><span class="soft">and {len(rest):,} more like it</span>' if rest else ""
        figures = f'{member.confidence:.3f}<br><span class="soft">score {member.score:.3f}</span>'
        pair = f' data-pair="{shown.first.row},{member.row}"'
        markable = None not in (shown.first.row, member.row) and member.confidence < 1
        lines.append(f"<tr{pair * markable}>{_start(member, more, figures)}{line}</tr>")
    first = "".join(_cell(_marked(*both)) for both in zip(kept, lacking, strict=True))
    names = "".join(f'<th class="soft">{isolated(columns[i], 40)}</th>' for i in used if is_record)
    head = names and f'<tr><th></th><th class="soft number">confidence</th>{names}</tr>'
    title = shown.title and f'<p class="soft">{text(shown.title)}</p>'
    table = f"{head}<tr>{_start(shown.first, '', role)}{first}</tr>{''.join(lines)}"
    return f'<article>{title}<div class="scroll"><table>{table}</table></div></article>'


def _start(member: Member, more: str, figures: str) -> str:
    place = "earlier" if member.row is None else f"row {member.row}"
    return f'<td class="number soft">{place}{more}</td><td class="number">{figures}</td>'


def _cell(content: str) -> str:
    return f'<td><div dir="auto">{content}</div></td>'


def _weight(value: float | None) -> str:
    if value is None or abs(value) < 0.05:
        return ""
    return f'<span class="weight {"up" if value > 0 else "down"}" dir="ltr">{value:+.1f}</span>'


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
