"""What the terminal view and the page both say."""

import re
from collections.abc import Sequence

from smd_jax.conflicts.kinds import Conflict
from smd_jax.explaining.alignment import Alignment, Word

SIDES = ("left", "right")
KEPT_APART = "Not duplicates in a list, whatever the score, since nothing accounts for"

# Control codes, lone surrogates, and the marks that would reverse the text around them.
_UNSAFE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]"
)
_BREAKS = re.compile(r"[\t\n\r\u2028\u2029]+")
_MOST_CONFLICTS, _CONFLICT_WIDTH = 3, 80
_LEAST_SHARE = 0.02  # Of the largest effect. Anything smaller is not worth a line.


def visible(text: str, most: int | None = None) -> str:
    """The text on one line, with whatever would act on a screen spelt out, cut to `most`."""
    if most is not None and len(text) > most:
        text = text[: most - 1] + "…"
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], _BREAKS.sub(" ", text))


def notes(explanation: Alignment) -> list[str]:
    """What the reader must know of texts that were cut or empty."""
    found = []
    for side, words, cut in zip(
        SIDES, (explanation.left, explanation.right), explanation.cut, strict=True
    ):
        if cut:
            found.append(f"The {side} text was cut: the model read its first {len(words):,} words.")
        elif not words:
            found.append(f"The {side} text is empty, so the score says nothing.")
    return found


def conflicts(found: Sequence[Conflict], columns: Sequence[str] = ()) -> list[str]:
    """A line for each of the first few. `columns` names the fields of a record."""
    lines = []
    for kind, left, right, field in found[:_MOST_CONFLICTS]:
        a, b = (
            f'"{visible(side, _CONFLICT_WIDTH)}"' if side else "nothing" for side in (left, right)
        )
        column = f", in {visible(columns[field])}" if columns and field is not None else ""
        lines.append(f"{a} against {b} ({kind}{column})")
    if rest := len(found) - len(lines):
        lines[-1] += f", and {rest:,} more"
    return lines


def sum_of_parts(explanation: Alignment) -> str:
    return (
        f"Word pairs {explanation.matrix.sum():+.4f} and bias {explanation.bias:+.4f} "
        f"make the {visible(explanation.output_name)}, {explanation.output:+.4f}."
    )


def directions(explanation: Alignment) -> tuple[int, int]:
    """Up (1) and down (-1), in the order of the ranking."""
    return (-1, 1) if explanation.ranking and explanation.ranking[0].effect < 0 else (1, -1)


def strongest(explanation: Alignment, sign: int, most: int) -> list[Word]:
    """The words that raise (1) or lower (-1) the output most."""
    words = sorted(explanation.ranking, key=lambda word: -abs(word.effect))
    least = max(_LEAST_SHARE * abs(words[0].effect), 5e-4) if words else 0
    return [word for word in words if sign * word.effect > least][:most]


def heaviest_links(explanation: Alignment, most: int) -> list[tuple[Word, Word]]:
    """In reading order."""
    links = explanation.links
    sizes = [abs(explanation.matrix[left.index, right.index]) for left, right in links]
    return [links[i] for i in sorted(sorted(range(len(links)), key=lambda i: -sizes[i])[:most])]


def amount(explanation: Alignment, value: float) -> str:
    """A cell of the matrix."""
    return f"{value:.1%}" if explanation.kind == "flow" else f"{value:+.4f}"
