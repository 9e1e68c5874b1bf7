"""Rows side by side in a page, column under column, with the words that differ marked."""

from collections.abc import Sequence
from typing import NamedTuple

from smd_jax.conflicts.records import fields_of
from smd_jax.explaining import side_by_side
from smd_jax.explaining.differences import differences, marked, words_of
from smd_jax.explaining.markup import isolated, text
from smd_jax.explaining.passages import find_passages
from smd_jax.saving import finding
from smd_jax.text.passages import LONG, is_long

_START, _MOST_PASSAGES = 200, 20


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
        long = [
            i
            for i in used
            if cells[i] and rows[0][i] and (is_long(cells[i]) or is_long(rows[0][i]))
        ]
        for i, theirs, missing in zip(used, kept, lacking, strict=True):
            words = _words(cells[i])
            ours, lacks = (set(), set()) if i in long else differences(words, theirs)
            missing |= lacks if cells[i] else set()
            weight = _weight(added.get(columns[i])) if is_record else ""
            line += _cell(marked(words, ours if theirs[1:] else set()) + weight)
        more = f'<br><span class="soft">and {len(rest):,} more like it</span>' if rest else ""
        figures = f'{member.confidence:.3f}<br><span class="soft">score {member.score:.3f}</span>'
        pair = f' data-pair="{shown.first.row},{member.row}"'
        markable = None not in (shown.first.row, member.row) and member.confidence < 1
        lines.append(f"<tr{pair * markable}>{_start(member, more, figures)}{line}</tr>")
        for i in long:
            view = _beside(rows[0][i], cells[i], [_place(shown.first), _place(member)])
            lines.append(f'<tr><td colspan="2"></td><td colspan="{len(used)}">{view}</td></tr>')
    first = "".join(_cell(marked(*both)) for both in zip(kept, lacking, strict=True))
    names = "".join(f'<th class="soft">{isolated(columns[i], 40)}</th>' for i in used if is_record)
    head = names and f'<tr><th></th><th class="soft number">confidence</th>{names}</tr>'
    title = shown.title and f'<p class="soft">{text(shown.title)}</p>'
    table = f"{head}<tr>{_start(shown.first, '', role)}{first}</tr>{''.join(lines)}"
    return f'<article>{title}<div class="scroll"><table>{table}</table></div></article>'


def _start(member: Member, more: str, figures: str) -> str:
    return f'<td class="number soft">{_place(member)}{more}</td><td class="number">{figures}</td>'


def _place(member: Member) -> str:
    return "earlier" if member.row is None else f"row {member.row}"


def _cell(content: str) -> str:
    return f'<td><div dir="auto">{content}</div></td>'


def _weight(value: float | None) -> str:
    if value is None or abs(value) < 0.05:
        return ""
    return f'<span class="weight {"up" if value > 0 else "down"}" dir="ltr">{value:+.1f}</span>'


def _words(whole: str) -> list[str]:
    """Of a long text, only the start."""
    return words_of(f"{whole[:_START]}…" if is_long(whole) else whole[: 2 * LONG])


def _beside(left: str, right: str, names: Sequence[str]) -> str:
    """The default model finds the partners of the passages, whichever model scored the rows."""
    ours, theirs, _ = find_passages(finding.find(None), (left, right))
    return side_by_side.page(side_by_side.rows(ours, theirs), _MOST_PASSAGES, names)
