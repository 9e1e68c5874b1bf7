"""Groups of duplicates, in which every row is a duplicate of the row to keep."""

import collections
import dataclasses
import logging
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from smd_jax.errors import InputError
from smd_jax.lists.distinct import Distinct, repeat_key
from smd_jax.lists.inputs import texts_of
from smd_jax.lists.judge import Judge, Model
from smd_jax.lists.links import Links

_log = logging.getLogger(__name__)

NEIGHBOURS = 32
_MOST_ROUNDS = 12

Keepers = tuple[Int[np.ndarray, " texts"], Float[np.ndarray, " texts"]]


@dataclasses.dataclass(frozen=True, repr=False)
class Duplicates:
    """What `find_duplicates` found. Rows are positions, counted from 0.

    Attributes:
        groups: The rows of each group, in order. The first is the one to keep.
        scores: Beside each of those rows, its score against the one to keep.
        rows: The length of the list.
        threshold: The score from which two texts counted as duplicates.
    """

    groups: list[list[int]]
    scores: list[list[float]]
    rows: int
    threshold: float

    @property
    def drop(self) -> list[int]:
        """The rows that duplicate an earlier one."""
        return sorted(row for group in self.groups for row in group[1:])

    @property
    def keep(self) -> list[int]:
        """All the other rows, as `frame.iloc` and `dataset.select` take them."""
        return np.delete(np.arange(self.rows), self.drop).tolist()

    def __repr__(self) -> str:
        return f"<{len(self.groups):,} groups; {len(self.drop):,} of {self.rows:,} rows to drop>"


def find_duplicates(
    texts: Any,
    model: Model = None,
    *,
    column: str | int | None = None,
    threshold: float | None = None,
    neighbours: int | None = None,
    positive: str | None = None,
    guards: bool = True,
) -> Duplicates:
    """Groups each row with the earlier, kept row that it duplicates best.

    Exact repeats always form one group, and blank rows join none.

    >>> find_duplicates(["Where is my parcel?", "Do you ship?", "where is my parcel"]).groups
    [[0, 2]]

    Args:
      texts: a list, array or series of texts; or a data frame, data set or list of records.
      model: any `Scorer`, or a `PairModel`'s folder. By default, the untrained `Mover`.
      column: the column that holds the texts, if there are several.
      threshold: the lowest score of a duplicate. The default is strict, and suits the model.
      neighbours: the most candidates to score for each text; by default 32.
      positive: the class that means "duplicate", if the model's classes do not say.
      guards: keep apart texts whose numbers conflict, and others that models misjudge.
    """
    if neighbours is not None and neighbours < 1:
        raise InputError(f"--neighbours must be at least 1, not {neighbours}.")
    rows = texts_of(texts, column)
    judge = Judge.of(model, positive)
    judge.check(threshold)
    threshold = judge.threshold if threshold is None else float(threshold)
    distinct = Distinct.of(rows, repeat_key)
    keepers, scores = np.arange(len(distinct.texts)), np.zeros(len(distinct.texts))
    if len(distinct.texts) > 1:
        with judge.warning_once():
            links = Links(distinct.texts, judge, threshold, guards)
            keepers, scores = _settle(links, len(distinct.texts), neighbours or NEIGHBOURS)
    scores[keepers == np.arange(len(keepers))] = judge.repeat_score

    filled = np.flatnonzero(distinct.of_row >= 0)
    group_of = keepers[distinct.of_row[filled]]
    shared = np.bincount(group_of)[group_of] > 1
    members = collections.defaultdict(list)
    for row, keeper in zip(filled[shared].tolist(), group_of[shared].tolist(), strict=True):
        members[keeper].append(row)
    groups = list(members.values())
    by_row = [scores[distinct.of_row[group]].tolist() for group in groups]
    return Duplicates(groups, by_row, len(rows), threshold)


def _settle(links: Links, count: int, neighbours: int) -> Keepers:
    """Scores pairs until no more could change the groups.

    A group may be larger than any text's neighbours. So a text is also tried against the keepers of
    its duplicates, and the keepers that have duplicates look for neighbours among themselves.
    """
    candidates = links.candidates(neighbours)
    _log.info(
        "Scoring %s candidate pairs of %s different texts.", f"{len(candidates):,}", f"{count:,}"
    )
    links.try_pairs(candidates)
    keepers, scores = choose_keepers(count, links.pairs, links.scores)
    for _ in range(_MOST_ROUNDS if len(links.pairs) else 0):
        linked = np.concatenate([links.pairs, links.pairs[:, ::-1]])
        onward = np.stack([keepers[linked[:, 0]], linked[:, 1]], axis=1)
        pairs = [onward[onward[:, 0] < onward[:, 1]]]
        busy = np.bincount(linked[:, 0], minlength=count) >= max(neighbours // 2, 1)
        crowded = np.unique(keepers[busy])
        if len(crowded) > 1:
            pairs.append(links.candidates(neighbours, crowded))
        if not links.try_pairs(np.concatenate(pairs)):
            break
        keepers, scores = choose_keepers(count, links.pairs, links.scores)
    return keepers, scores


def choose_keepers(
    count: int, pairs: Int[np.ndarray, "links 2"], scores: Float[np.ndarray, " links"]
) -> Keepers:
    """For each text in turn, the best earlier text that is kept, or itself; and their score.

    A text never joins by way of a third, so a chain of links cannot carry it to a stranger.
    """
    order = np.lexsort((pairs[:, 0], -scores, pairs[:, 1]))
    keepers, best = list(range(count)), np.zeros(count)
    for earlier, text, score in zip(*pairs[order].T.tolist(), scores[order].tolist(), strict=True):
        if keepers[text] == text and keepers[earlier] == earlier:
            keepers[text], best[text] = earlier, score
    return np.array(keepers), best
