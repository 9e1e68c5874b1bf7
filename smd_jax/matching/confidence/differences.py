"""The kinds of difference between two rows, column by column. It imports no JAX."""

import re
from collections.abc import Container
from typing import NamedTuple

from smd_jax.conflicts import kinds
from smd_jax.conflicts.accounting import account
from smd_jax.conflicts.kinds import Conflict
from smd_jax.conflicts.records import fields_of
from smd_jax.matching.confidence import people
from smd_jax.matching.confidence.levels import CLOSE, DIFFERENT, SAME, WHOLE

MISTYPED, MOVED = SAME + 1, SAME + 2  # Further levels. A debit may move to a credit.
_WORD = re.compile(r"[^\W\d_]{5,}")
_NEVER_EXCUSED = kinds.CASE, kinds.NEGATION, kinds.OPPOSITE
# What tells a son from his father, one size from the next, or a charge from its refund.
_MARKS_ANOTHER = re.compile(
    r"""\b(?: [js]n?r | junior | senior | iii? | iv | x{1,3}[sl] | refund\w* | revers\w+
        | credit | debit | deposit | cancel\w* | void\w* | return\w* | vat | tax | correction
        | erratum | reply )\b""",
    re.IGNORECASE | re.VERBOSE,
)
_NEGATIVE = re.compile(r"\W{0,2}[-−]\W?\d[\d.,]*|\(\W?[\d.,]+\)|[\d.,]+-")

Kind = tuple[int, int]  # A column, and its level of agreement.


class Differences(NamedTuple):
    """A conflict with no kind is never excused.

    The `retyped` columns differ harmlessly, and the `renamed` ones may name two people.
    """

    conflicts: list[tuple[Kind | None, Conflict]]
    retyped: set[int]
    renamed: set[int]


def of(
    left: str,
    right: str,
    by_column: dict[int, int],
    of_people: Container[int],
    excusable: Container[Kind] | None = None,
) -> Differences:
    """Of two rows whose columns agree by these levels.

    Given the kinds that may be `excusable`, it stops at a column that has any other.
    """
    ours, theirs, found = fields_of(left), fields_of(right), Differences([], set(), set())
    if WHOLE in by_column or len(ours) != len(theirs):
        if not (conflicts := account(left, right).conflicts) and left != right:
            if _is_harmless(str(left), str(right), by_column.get(0, DIFFERENT)):
                found.retyped.add(0)
            else:
                conflicts = [Conflict(kinds.WORDING, str(left), str(right))]
        found.conflicts.extend((None, conflict) for conflict in conflicts)
        return found
    columns = [column for column, cell in enumerate(ours) if cell != theirs[column]]
    if excusable is not None:  # Short cells are soon read.
        columns.sort(key=lambda i: ((i, by_column.get(i)) in excusable, len(ours[i] + theirs[i])))
    for column in columns:
        a, b, level = ours[column], theirs[column], by_column.get(column)
        if conflicts := account(left, right, False, [column]).conflicts:
            if level is not None and _is_mistyped(a, b):
                found.retyped.add(column)
                level = MISTYPED
            elif level is not None and not (a and b) and (a or b) in (ours, theirs)[bool(a)]:
                level = MOVED
        elif _is_harmless(a, b, DIFFERENT if level is None else level):
            found.retyped.add(column)
        else:  # Only the score could vouch for another wording, and it did not.
            conflicts = [Conflict(kinds.WORDING, a, b, column)]
        own = [
            (None if level is None or _is_never_excused(x) else (column, level), x)
            for x in conflicts
        ]
        found.conflicts.extend(own)
        if own and column in of_people and people.are_others(a, b):
            found.renamed.add(column)
        if excusable is not None and any(kind not in excusable for kind, _ in own):
            break
    return found


def _is_never_excused(conflict: Conflict) -> bool:
    kind, left, right, _ = conflict
    signs = {bool(_NEGATIVE.fullmatch(x)) for x in (left, right) if x}
    return (
        kind in _NEVER_EXCUSED or len(signs) > 1 or bool(_MARKS_ANOTHER.search(f"{left} {right}"))
    )


def _is_harmless(left: str, right: str, level: int) -> bool:
    """Of two cells with no conflict: whether no word is left for the model to judge."""
    found = account(left, right)
    return found.same or (level >= CLOSE and not (found.reworded or found.passages))


def _is_mistyped(left: str, right: str) -> bool:
    """Whether one slip lies well within a long word. An ending may make another name of it."""
    from rapidfuzz.distance import OSA, Postfix

    if OSA.distance(left, right, score_cutoff=1) != 1:
        return False
    ours, theirs = (_WORD.findall(x) for x in (left, right))
    changed = [(a, b) for a, b in zip(ours, theirs, strict=False) if a != b]
    return any(a[0] == b[0] and Postfix.similarity(a, b) > 1 for a, b in changed)
