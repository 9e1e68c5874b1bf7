"""Scores that lie so far from the others that they must be slips, or marks for "unknown"."""

import logging

import numpy as np

from smd_jax.data.pairs import Pairs
from smd_jax.tables.spelling import number, show

_log = logging.getLogger(__name__)

_FAR = 5  # Times the range of the usual scores.
_TAIL = 0.02  # The most that can be outlying at each end, or else one score.
_FEWEST, _FEWEST_VALUES, _MOST_MARKS = 8, 6, 0.2


def without_outliers(pairs: Pairs, beside: Pairs | None = None) -> Pairs:
    """Leaves them out, with a warning. The usual scores are those of `beside`, if it is given."""
    usual = np.sort(_scores(beside or pairs))
    if len(usual) < _FEWEST or np.isnan(usual).any():
        return pairs
    tail, distinct, scores = max(1, int(_TAIL * len(usual))), np.unique(usual), _scores(pairs)
    low, high = usual[tail], usual[-1 - tail]
    if len(distinct) >= _FEWEST_VALUES:  # A mark for "unknown" may be common, but is one value.
        inner = max(low, distinct[1]), min(high, distinct[-2])
        if inner[0] < inner[1] and _are_far(usual, *inner).mean() <= _MOST_MARKS:
            low, high = inner
    far = _are_far(scores, low, high)
    if low == high or not far.any() or far.all():
        return pairs
    low, high = usual[~_are_far(usual, low, high)][[0, -1]]
    first = int(far.argmax())
    _log.warning(
        "%s: the label %s is far from the usual %g to %g. Left out %s such pair(s).",
        *(pairs.where(first), show((pairs.labels or [])[first] or ""), low, high, f"{far.sum():,}"),
    )
    return pairs.take(np.flatnonzero(~far))


def _are_far(scores: np.ndarray, low: float, high: float) -> np.ndarray:
    return np.maximum(low - scores, scores - high) > _FAR * (high - low)


def _scores(pairs: Pairs) -> np.ndarray:
    """NaN for a label that is no number."""
    values = {label: number(label or "") for label in set(pairs.labels or ())}
    return np.array([values[label] for label in pairs.labels or ()], float)
