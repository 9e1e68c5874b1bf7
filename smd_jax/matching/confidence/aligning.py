"""Which columns of two lists hold the same thing."""

from collections.abc import Sequence

import numpy as np

from smd_jax.conflicts.records import fields_of
from smd_jax.matching.confidence.levels import WHOLE
from smd_jax.tables.names import name_key

_ENOUGH = 20  # Likely pairs, to tell by their values.
_LEAST_GAIN = 0.1
_FOR_NAME, _FOR_PLACE = 0.3, 0.05


def align(
    likely: Sequence[tuple[str, str]],
    names: tuple[Sequence[str], Sequence[str]],
    weighed: list[int],
) -> list[tuple[int, int]]:
    """Pairs of columns whose values are more alike in the `likely` pairs of rows than by chance.

    A shared name counts for much. With too few rows to tell, so does the columns' order.
    `weighed` has the second list's columns that may be used.
    """
    from rapidfuzz import fuzz, process

    if not likely or weighed == [WHOLE] or len(fields_of(likely[0][0])) == 1:
        return [(WHOLE, WHOLE)]
    ours, theirs = ([*map(name_key, side)] for side in names)
    if ours == theirs:
        return [(column, column) for column in weighed]
    left, right = (
        np.array([[cell[:100].lower() for cell in fields_of(text)] for text in side], object).T
        for side in zip(*likely, strict=True)
    )

    def likeness(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return process.cpdist(first, second, scorer=fuzz.token_set_ratio) / 100

    gains, enough = {}, len(likely) >= _ENOUGH
    for i, j in ((i, j) for i in range(len(left)) for j in weighed):
        filled = (left[i] != "") & (right[j] != "")
        a, b = left[i, filled], right[j, filled]
        gain = (likeness(a, b) - likeness(a, np.roll(b, len(b) // 2))).sum() / (len(a) + 5)
        if i == j and len(left) == len(right):
            gain += _FOR_PLACE if enough else 2 * _LEAST_GAIN
        gains[i, j] = gain + _FOR_NAME * (ours[i : i + 1] == theirs[j : j + 1])
    found: dict[int, int] = {}
    for (i, j), gain in sorted(gains.items(), key=lambda item: -item[1]):
        if gain >= _LEAST_GAIN and i not in found and j not in found.values():
            found[i] = j
    return sorted(found.items()) or [(WHOLE, WHOLE)]
