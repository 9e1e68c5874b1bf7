"""Pairs for a person to label, as a table that `--labels`, `--truth` and `smd train` read."""

import logging
import os
from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float, Int

from smd_jax.base import InputError, StrPath, option
from smd_jax.tables import writing
from smd_jax.tables.layout import DETECT
from smd_jax.tables.opening import open_table
from smd_jax.text.postings import IndexPairs, ranks

_log = logging.getLogger(__name__)

Scores = Float[np.ndarray, " pairs"]

_PAIRS, _BANDS = 200, 10
_FOCUS, _SAME_ROW = 1.5, 2.0
# A column named `score` would be taken for a label.
HEADER = ["text1", "text2", "label", "model_score", "row", "match_row", "confidence"]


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
    texts: tuple[Sequence[str], Sequence[str]],
    rows: IndexPairs,
    scores: Scores,
    chances: Scores,
    labels: Mapping[tuple[int, int], bool],
) -> None:
    """The pairs that have `labels` already come last, so that one file holds them all."""
    left, right = texts
    new = zip(rows.tolist(), scores.tolist(), chances.tolist(), strict=True)
    lines = [[left[a], right[b], None, score, a, b, chance] for (a, b), score, chance in new]
    lines += ([left[a], right[b], int(same), None, a, b, None] for (a, b), same in labels.items())
    writing.write_table(path, HEADER, lines)
    if len(rows):
        _log.info(
            "Wrote %d pairs to %s. Label the first ones 1 for a match or else 0, and give the "
            "file as %s.",
            *(len(rows), path, option("labels")),
        )
    else:
        _log.warning("No two different texts are at all alike, so %s has no pairs.", path)


def in_doubt(pairs: IndexPairs, chances: Scores) -> Int[np.ndarray, " chosen"]:
    """Pairs near an even chance come first, with some surer ones among them as a check.

    The two sides of that boundary take turns, and a row that was shown waits for the others.
    """
    odds = np.abs(np.log((chances + 1e-5) / (1 + 1e-5 - chances)))
    # A band of the odds has its share of the review, however many pairs lie in it.
    bands = (2 * odds).astype(int) * 2 + (chances >= 0.5)
    order = np.random.default_rng(0).permutation(len(pairs))
    order = order[np.argsort(bands[order], kind="stable")]
    waits = np.zeros(len(pairs))
    waits[order] = _FOCUS * np.log1p(ranks(bands[order]))
    order = np.argsort(waits := waits + odds, kind="stable")[: 20 * _PAIRS]
    shown = np.argsort(rows := pairs[order].ravel(), kind="stable")
    again = np.zeros(len(rows))
    again[shown] = ranks(rows[shown])
    waits = waits[order] + _SAME_ROW * np.log1p(again.reshape(-1, 2).sum(axis=1))
    return order[np.argsort(waits, kind="stable")[:_PAIRS]]


def around(scores: Scores, threshold: float) -> Int[np.ndarray, " chosen"]:
    """Pairs from the whole range of the scores, with those nearest to the `threshold` first."""
    chosen = _spread(scores)
    return chosen[np.argsort(np.abs(scores[chosen] - threshold), kind="stable")]


def _spread(scores: Scores) -> Int[np.ndarray, " chosen"]:
    """Equal bands of the scores take turns, each giving a pair at random."""
    if not len(scores):
        return np.zeros(0, int)
    bands = np.digitize(scores, np.linspace(scores.min(), scores.max(), _BANDS + 1)[1:-1])
    order = np.random.default_rng(0).permutation(len(scores))
    order = order[np.argsort(bands[order], kind="stable")]
    return order[np.argsort(ranks(bands[order]), kind="stable")[:_PAIRS]]
