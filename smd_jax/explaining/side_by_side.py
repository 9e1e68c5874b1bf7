"""Two long texts beside each other, passage by passage, in a page or a terminal."""

import collections
import itertools
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from smd_jax.explaining import differences
from smd_jax.explaining.alignment import Word
from smd_jax.explaining.markup import text
from smd_jax.explaining.wording import SIDES, visible

SHARED, CHANGED, ALONE = "shared", "changed", "own"
_FOLDED, _MOST_FOLDED = 3, 40  # So many shared passages in a row are folded, or else left out.
_COLUMN, _LINES = 44, 4


class Row(NamedTuple):
    kind: str
    left: Word | None
    right: Word | None

    @property
    def score(self) -> float:
        return min(x.cosine or 0 for x in (self.left, self.right) if x)


def rows(left: Sequence[Word], right: Sequence[Word]) -> list[Row]:
    """In the left text's order. Two passages are in one row if each is the other's partner.

    Any other of the right text follows the one that it follows there.
    """
    beside = {
        x.index: right[x.partner]
        for x in left
        if x.partner is not None and right[x.partner].partner == x.index
    }
    homes = {x.index: place for place, x in beside.items()}
    after, last = collections.defaultdict(list), -1
    for passage in right:
        if passage.index in homes:
            last = homes[passage.index]
        else:
            after[last].append(Row(SHARED if passage.shared else ALONE, None, passage))
    found = after[-1]
    for passage in left:
        other = beside.get(passage.index)
        shared = passage.shared and (other is None or other.shared)
        found += [Row(SHARED if shared else CHANGED if other else ALONE, passage, other)]
        found += after[passage.index]
    return found


def summary(found: Sequence[Row]) -> str:
    counts = collections.Counter((x.kind, x.kind == ALONE and x.left is None) for x in found)
    return (
        f"Passages: {counts[SHARED, False]:,} shared, {counts[CHANGED, False]:,} changed, "
        f"{counts[ALONE, False]:,} only on the left and {counts[ALONE, True]:,} only on the right."
    )


def page(found: Sequence[Row], most: int, names: Sequence[str] = SIDES) -> str:
    """It shows up to `most` of the rows that differ."""
    head = "".join(f'<div class="soft">{text(name)}</div>' for name in names)
    parts = [f'<div class="pair">{head}<div class="soft number">score</div></div>']
    for some, rest in _runs(found, most):
        if some[0].kind == SHARED and len(some) >= _FOLDED:
            first, more = "".join(map(_in_page, some[:_MOST_FOLDED])), len(some) - _MOST_FOLDED
            first += f'<p class="soft">And {more:,} more.</p>' * (more > 0)
            start = text((some[0].left or some[0].right).text, 70)  # type: ignore[union-attr]
            title = f"{len(some):,} shared passages, from <bdi>{start}</bdi>"
            parts.append(f'<details><summary class="soft">{title}</summary>{first}</details>')
        else:
            parts += map(_in_page, some)
        parts += [f'<p class="soft">And {rest:,} more that differ.</p>'] * bool(rest)
    return f'<div class="sides"><p class="soft">{summary(found)}</p>{"".join(parts)}</div>'


def lines(found: Sequence[Row], most: int) -> list[str]:
    """Likewise, as plain text."""
    shown = [summary(found), "", f"{SIDES[0]:<{_COLUMN}}  score  {SIDES[1]}"]
    for some, rest in _runs(found, most):
        if some[0].kind == SHARED:
            shown += ["", f"{f'[{len(some):,} shared]':^{2 * _COLUMN + 9}}".rstrip()]
        for row in some if some[0].kind != SHARED else ():
            sides = (
                textwrap.wrap(x, _COLUMN, max_lines=_LINES, placeholder=" …")
                for x in _from_change(row)
            )
            marks = [f"{row.score:.2f}" if row.kind == CHANGED else "<" if row.left else ">"]
            every = itertools.zip_longest(next(sides), marks, next(sides), fillvalue="")
            shown += ["", *(f"{a:<{_COLUMN}}  {b:^5}  {c}".rstrip() for a, b, c in every)]
        shown += ["", f"... and {rest:,} more that differ, which the JSON lists."] * bool(rest)
    return shown


def _runs(found: Sequence[Row], most: int) -> Iterator[tuple[list[Row], int]]:
    """Each run of shared rows or of others. With the last comes the number that had no room."""
    left_out = max(sum(row.kind != SHARED for row in found) - most, 0)
    for shared, run in itertools.groupby(found, lambda row: row.kind == SHARED):
        some = list(itertools.islice(run, None if shared else most))
        most -= 0 if shared else len(some)
        yield some, 0 if most else left_out
        if left_out and not most:
            return


def _from_change(row: Row) -> list[str]:
    """Both passages, with the words that differ in brackets, from a little before the first."""
    if not (both := _compared(row)):
        return [visible(x.text) if x else "" for x in (row.left, row.right)]
    found = []
    for words, differing in both:
        start = 2 * max(min(differing, default=0) - 8, 0)
        shown = (f"[{x}]" if i % 2 and i // 2 in differing else x for i, x in enumerate(words))
        found.append("…" * (start > 0) + visible("".join(list(shown)[start:])).replace("] [", " "))
    return found


def _compared(row: Row) -> list[tuple[list[str], set[int]]]:
    """Each passage's words, and those that differ, unless most of them do."""
    if row.kind != CHANGED or not (row.left and row.right):
        return []
    words = differences.words_of(row.left.text), differences.words_of(row.right.text)
    both = list(zip(words, differences.differences(*words), strict=True))
    return both if any(4 * len(differing) < len(parts) for parts, differing in both) else []


def _in_page(row: Row) -> str:
    cells = [differences.marked(*x) for x in _compared(row)]
    cells = cells or [text(x.text) if x else "" for x in (row.left, row.right)]
    shown = "".join(f'<div class="{row.kind if x else ""}" dir="auto">{x}</div>' for x in cells)
    score = f"{row.score:.2f}" if row.kind == CHANGED else ""
    return f'<div class="pair">{shown}<div class="soft number">{score}</div></div>'
