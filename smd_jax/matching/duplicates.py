"""Groups of duplicates, in which every row is a duplicate of the one to keep."""

import collections
import dataclasses
import logging
from typing import Any

import numpy as np

from smd_jax.data.in_memory import read_texts
from smd_jax.matching.distinct import Distinct, repeat_key
from smd_jax.matching.duplicate_scorer import DuplicateScorer, Model
from smd_jax.matching.grouping import Group, Grouping
from smd_jax.matching.links import LinkFinder

_log = logging.getLogger(__name__)

NEIGHBOURS = 32
_MOST_SEARCHES = 4


@dataclasses.dataclass(frozen=True, repr=False)
class Duplicates:
    """What `find_duplicates` found. Rows are positions, counted from 0.

    Attributes:
        groups: The rows of each group, in order.
        keepers: The row to keep from each group, of which all its other rows are duplicates.
        scores: Beside each row of each group, its score against the one to keep.
        rows: The length of the list.
        threshold: The score from which two texts counted as duplicates.
    """

    groups: list[list[int]]
    keepers: list[int]
    scores: list[list[float]]
    rows: int
    threshold: float

    @property
    def drop(self) -> list[int]:
        """The rows that duplicate a row to keep."""
        return sorted({row for group in self.groups for row in group}.difference(self.keepers))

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
    """Groups the duplicates in a list, and picks a row of each group to keep.

    Exact repeats always form one group, and blank rows join none.

    Args:
        texts: A list, array or series of texts; or a data frame, data set or list of records.
        model: Any `Scorer`, a name for `PairModel.load`, or "mover". By default, the pretrained.
        column: The column that holds the texts, if there are several.
        threshold: The lowest score of a duplicate. The default is strict. It comes with a
            warning for a model that it was not chosen for.
        neighbours: The most candidates to score for each text; by default 32.
        positive: The class that means "duplicate", if the model's classes do not say.
        guards: Keep apart texts whose numbers conflict, and others that models misjudge.

    >>> find_duplicates(["Where is my parcel?", "Do you ship?", "where is my parcel"]).groups
    [[0, 2]]
    """
    rows = read_texts(texts, column)
    scorer = DuplicateScorer.of(model, positive)
    scorer.check(threshold, neighbours=neighbours)
    threshold = scorer.default_threshold() if threshold is None else float(threshold)
    distinct = Distinct.of(rows, repeat_key)
    groups = []
    if len(distinct.texts) > 1:
        with scorer.warning_once():
            finder = LinkFinder(distinct.texts, scorer, threshold, guards)
            groups = group_texts(finder, len(distinct.texts), neighbours or NEIGHBOURS)
    return Duplicates(*groups_of_rows(groups, distinct, scorer.repeat_score), len(rows), threshold)


def group_texts(finder: LinkFinder, count: int, neighbours: int) -> list[Group]:
    candidates = finder.candidates(neighbours)
    _log.info("%s different texts, %s candidate pairs.", f"{count:,}", f"{len(candidates):,}")
    grouping = Grouping(count, finder.links)
    grouping.add(candidates)
    # A large group fills its texts' lists of neighbours, and so may hide another part of itself.
    for _ in range(_MOST_SEARCHES):
        centres = np.array(grouping.centres(least=neighbours // 2))
        if len(centres) < 2 or not grouping.add(finder.candidates(neighbours, centres)):
            break
    return grouping.groups()


def groups_of_rows(
    groups: list[Group], distinct: Distinct, top: float
) -> tuple[list[list[int]], list[int], list[list[float]]]:
    """Groups of different texts become groups of rows, with every exact repeat."""
    keeper_of, score_of = np.arange(len(distinct.texts)), np.full(len(distinct.texts), top)
    for group in groups:
        keeper_of[group.members] = group.keeper
        score_of[list(group.scores)] = list(group.scores.values())
    filled = np.flatnonzero(distinct.of_row >= 0)
    texts = distinct.of_row[filled]
    first_rows = filled[np.unique(texts, return_index=True)[1]]
    keepers = first_rows[keeper_of[texts]]
    shared = np.bincount(keepers)[keepers] > 1
    members = collections.defaultdict(list)
    for row, keeper in zip(filled[shared].tolist(), keepers[shared].tolist(), strict=True):
        members[keeper].append(row)
    scores = [score_of[distinct.of_row[rows]].tolist() for rows in members.values()]
    return list(members.values()), list(members), scores
