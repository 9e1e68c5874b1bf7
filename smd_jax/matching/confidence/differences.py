"""The kinds of difference between two rows, column by column. It imports no JAX."""

import re
from typing import NamedTuple

from smd_jax.conflicts import kinds
from smd_jax.conflicts.accounting import account
from smd_jax.conflicts.kinds import Conflict
from smd_jax.conflicts.records import fields_of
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
    """A conflict with no kind is never excused. The `retyped` columns differ harmlessly."""

    conflicts: list[tuple[Kind | None, Conflict]]
    retyped: set[int]


def of(left: str, right: str, by_column: dict[int, int]) -> Differences:
    """Of two rows whose columns agree by these levels."""
    by_column, found = dict(by_column), Differences([], set())
    sides = [[str(x)] if WHOLE in by_column else fields_of(x) for x in (left, right)]
    conflicts = account(left, right, False).conflicts
    stuck = {conflict.field for conflict in conflicts}
    for column, (a, b) in enumerate(zip(*sides, strict=False)):
        if a == b or None in stuck:
            continue
        if column in stuck:
            if column in by_column and _is_mistyped(a, b):
                found.retyped.add(column)
                by_column[column] = MISTYPED
            elif column in by_column and not (a and b) and (a or b) in sides[bool(a)]:
                by_column[column] = MOVED
        elif _is_harmless(a, b, by_column.get(column, DIFFERENT)):
            found.retyped.add(column)
        else:  # Only the score could vouch for another wording, and it did not.
            conflicts.append(Conflict(kinds.WORDING, a, b, column if sides[0][1:] else None))
    for x in conflicts:
        field = x.field if x.field in by_column and not _is_never_excused(x) else None
        found.conflicts.append((None if field is None else (field, by_column[field]), x))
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
