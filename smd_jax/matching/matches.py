"""The best matches in a second list, for each row of the first."""

import collections
import dataclasses
import logging
from typing import Any

import numpy as np

from smd_jax.data.in_memory import read_texts
from smd_jax.inference.neighbours import nearest
from smd_jax.matching.distinct import Distinct, repeat_key
from smd_jax.matching.duplicate_scorer import DuplicateScorer, IndexPairs, Model, Scores
from smd_jax.matching.duplicates import NEIGHBOURS
from smd_jax.matching.embeddings import TextEmbeddings

_log = logging.getLogger(__name__)

_SHORT_LIST = 128  # Every text of a list this short is scored.


@dataclasses.dataclass(frozen=True, repr=False)
class Matches:
    """What `match` found.

    Attributes:
        rows: For each row of the first list, rows of the second, from 0 and best first.
        scores: The score of each of those.
    """

    rows: list[list[int]]
    scores: list[list[float]]

    def __repr__(self) -> str:
        return f"<{sum(map(len, self.rows)):,} matches for {len(self.rows):,} rows>"


def match(
    texts: Any,
    against: Any,
    model: Model = None,
    *,
    top_k: int = 3,
    column: str | int | None = None,
    against_column: str | int | None = None,
    threshold: float | None = None,
    neighbours: int | None = None,
    positive: str | None = None,
) -> Matches:
    """Finds the `top_k` rows of `against` that score best with each of `texts`.

    An exact repeat gets the top score, ties go to the earlier row, and blank rows match nothing.

    Args:
        texts: As for `find_duplicates`. Each is the first text of the pairs that are scored.
        against: Likewise, and the second text.
        model: Any `Scorer`, a name for `PairModel.load`, or "mover". By default, the pretrained.
        top_k: The most matches for each row.
        column: The column of `texts` to compare, if it has several.
        against_column: That of `against`. By default `column`, if it has one of that name.
        threshold: The lowest score of a match. By default there is none.
        neighbours: The candidates to score for each text; by default 32, or all of a short list.
        positive: The class that means "match", if the model's classes do not say.

    >>> match(["Where is my parcel?"], ["Opening hours", "Track a parcel"], top_k=1).rows
    [[1]]
    """
    rows = read_texts(texts, column), read_texts(against, against_column, "against_column", column)
    scorer = DuplicateScorer.of(model, positive)
    scorer.check(threshold, top_k=top_k, neighbours=neighbours)
    left, right = (Distinct.of(side, lambda text: repeat_key(text) and text) for side in rows)
    if neighbours is None:
        short = len(right.texts) <= _SHORT_LIST
        neighbours = _SHORT_LIST if short else max(NEIGHBOURS, 2 * top_k)
    k = min(max(neighbours, top_k), len(right.texts))

    rows_of: dict[int, list[int]] = collections.defaultdict(list)
    for row, text in enumerate(right.of_row.tolist()):
        if len(rows_of[text]) < top_k:
            rows_of[text].append(row)
    found: list[list[tuple[float, int]]] = [[] for _ in left.texts]
    if left.texts and right.texts:
        with scorer.warning_once():
            pairs, scores = _scored(left.texts, right.texts, scorer, k, top_k)
        order = np.lexsort((pairs[:, 1], -scores, pairs[:, 0]))
        ranks = np.arange(len(order)) - np.searchsorted(pairs[order, 0], pairs[order, 0])
        best = order[ranks < top_k]
        for (text, other), score in zip(pairs[best].tolist(), scores[best].tolist(), strict=True):
            if threshold is None or score >= threshold:
                found[text] += [(-score, row) for row in rows_of[other]]
    ranked = [sorted(found[text])[:top_k] if text >= 0 else [] for text in left.of_row.tolist()]
    return Matches(
        [[row for _, row in each] for each in ranked],
        [[-cost for cost, _ in each] for each in ranked],
    )


def _scored(
    left: list[str], right: list[str], scorer: DuplicateScorer, k: int, top_k: int
) -> tuple[IndexPairs, Scores]:
    """Each text's exact repeats and its other candidates, as indices into the two lists."""
    texts = left + right
    embeddings = TextEmbeddings.of(texts, scorer.network)
    if long := int(np.sum(embeddings.fill > 1)):
        _log.warning("%s text(s) are too long for the model, and were cut.", f"{long:,}")
    _, indices = nearest(embeddings.vectors[: len(left)], embeddings.vectors[len(left) :], k)
    del embeddings
    rows, ranks = np.nonzero(indices >= 0)
    pairs = np.stack([rows, indices[rows, ranks]], axis=1)

    keys = Distinct.of(texts, repeat_key).of_row
    left_keys, right_keys = keys[: len(left)], keys[len(left) :]
    order = np.argsort(right_keys, kind="stable")
    starts, ends = (
        np.searchsorted(right_keys[order], left_keys, side) for side in ("left", "right")
    )
    repeats = [
        (text, other)
        for text in np.flatnonzero(ends > starts)
        for other in order[starts[text] : ends[text]][:top_k]
    ]
    pairs = pairs[left_keys[pairs[:, 0]] != right_keys[pairs[:, 1]]]
    _log.info("Scoring %s candidate pairs.", f"{len(pairs):,}")
    scores = scorer.score(texts, pairs + np.array([0, len(left)]))
    top = max(scorer.repeat_score, scores.max(initial=-np.inf))
    return (
        np.concatenate([np.array(repeats, np.int64).reshape(-1, 2), pairs]),
        np.concatenate([np.full(len(repeats), top), scores]),
    )
