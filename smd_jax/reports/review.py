"""Writes pairs for a person to label, as a table that `smd train` and `--truth` read."""

import logging
import os
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

from smd_jax.base import InputError, StrPath
from smd_jax.tables import writing
from smd_jax.tables.layout import DETECT
from smd_jax.tables.opening import open_table
from smd_jax.text.postings import IndexPairs, ranks

_log = logging.getLogger(__name__)

Scores = Float[np.ndarray, " pairs"]

_PAIRS, _BANDS = 200, 10
# A column named `score` would be taken for a label.
_HEADER = ["text1", "text2", "label", "model_score", "row", "match_row"]


def check_path(path: StrPath | None) -> None:
    """Refuses, before any work is done, a file that holds someone's labels."""
    writing.check_format(path)
    if path is None or not os.path.isfile(path) or not os.path.getsize(path):
        return
    try:
        with open_table(path, DETECT) as table:
            column = (table.header or []).index("label")
            filled = any(cells[column].strip() for _, cells in table.rows)
    except ValueError:  # It is no table, or has no such column.
        return
    if filled:
        raise InputError(f"{path} already holds labels, and will not be replaced. Name a new file.")


def write(
    path: StrPath,
    left: Sequence[str],
    right: Sequence[str],
    rows: IndexPairs,
    scores: Scores,
    threshold: float | None,
) -> None:
    """The pairs nearest to the `threshold`, or else to the middle of the scores, come first."""
    chosen = _spread(scores)
    if threshold is None:
        threshold = float(np.median(scores[chosen])) if len(chosen) else 0
    chosen = chosen[np.argsort(np.abs(scores[chosen] - threshold), kind="stable")]
    lines = zip(rows[chosen].tolist(), scores[chosen].tolist(), strict=True)
    writing.write_table(path, _HEADER, ([left[a], right[b], None, x, a, b] for (a, b), x in lines))
    if len(chosen):
        _log.info("Wrote %d pairs to %s. Label each 1 for a match, or else 0.", len(chosen), path)
    else:
        _log.warning("No two different texts are at all alike, so %s has no pairs.", path)


def _spread(scores: Scores) -> Int[np.ndarray, " chosen"]:
    """Equal bands of the scores take turns, each giving a pair at random."""
    if not len(scores):
        return np.zeros(0, int)
    bands = np.digitize(scores, np.linspace(scores.min(), scores.max(), _BANDS + 1)[1:-1])
    order = np.random.default_rng(0).permutation(len(scores))
    order = order[np.argsort(bands[order], kind="stable")]
    return order[np.argsort(ranks(bands[order]), kind="stable")[:_PAIRS]]
