"""What is known to be right: each row's true group, or pairs of rows that do or do not match."""

import collections
import dataclasses
import logging
import numbers
import os
from collections.abc import Iterable, Sequence, Sized
from typing import Any, Self

import numpy as np

from smd_jax.base import InputError, option
from smd_jax.data import in_memory
from smd_jax.data.groups import group_keys
from smd_jax.data.id_pairs import IdPairs, read_id_pairs
from smd_jax.data.text_lists import TextList
from smd_jax.tables.spelling import polarity, show

_log = logging.getLogger(__name__)

Pair = tuple[int, int]


@dataclasses.dataclass(frozen=True)
class Groups:
    """The true group of each row of either list. A row whose group is None matches nothing."""

    left: list[str | None]
    right: list[str | None]

    def says(self, left: int, right: int) -> bool | None:
        return self.left[left] is not None and self.left[left] == self.right[right]

    def partners(self) -> dict[int, int]:
        """How many rows of the second list match each row of the first, if any do."""
        sizes = collections.Counter(self.right)
        return {row: sizes[x] for row, x in enumerate(self.left) if x is not None and x in sizes}

    def with_firsts(self, firsts: list[int]) -> "Groups":
        """`firsts` has, for each row of the second list, the repeat that stands for it."""
        pairs = enumerate(zip(firsts, self.right, strict=True))
        right = [x if row == first or x != self.right[first] else None for row, (first, x) in pairs]
        return Groups(self.left, right)

    def count(self, groups: Sequence[Sequence[int]]) -> tuple[int, int, int]:
        """Within one list: the pairs that are rightly joined, joined, and to be joined."""

        def among(rows: Iterable[int]) -> int:
            sizes = collections.Counter(self.left[row] for row in rows)
            return sum(_pairs(size) for group, size in sizes.items() if group is not None)

        joined = sum(_pairs(len(group)) for group in groups)
        return sum(map(among, groups)), joined, among(range(len(self.left)))


@dataclasses.dataclass(frozen=True)
class Links:
    """Pairs of rows, and whether each matches. Unless `partial`, no other pair does."""

    labels: dict[Pair, bool]
    partial: bool

    @classmethod
    def of(cls, labelled: Iterable[tuple[int, int, bool]], one_list: bool) -> Self:
        labels = {
            (min(a, b), max(a, b)) if one_list else (a, b): same
            for a, b, same in labelled
            if a != b or not one_list
        }
        return cls(labels, not all(labels.values()))

    def says(self, left: int, right: int) -> bool | None:
        return self.labels.get((left, right), None if self.partial else False)

    def partners(self) -> dict[int, int]:
        """As for `Groups`."""
        return collections.Counter(left for (left, _), same in self.labels.items() if same)

    def with_firsts(self, firsts: list[int]) -> "Links":
        """As for `Groups`."""
        matches_last = sorted(self.labels.items(), key=lambda item: item[1])
        return Links({(a, firsts[b]): same for (a, b), same in matches_last}, self.partial)

    def count(self, groups: Sequence[Sequence[int]]) -> tuple[int, int, int]:
        """As for `Groups`."""
        home = {row: number for number, group in enumerate(groups) for row in group}
        met = [same for (a, b), same in self.labels.items() if home.get(a, -1) == home.get(b)]
        joined = len(met) if self.partial else sum(_pairs(len(group)) for group in groups)
        return sum(met), joined, sum(self.labels.values())


Truth = Groups | Links


def read_truth(given: Any, left: TextList, right: TextList | None = None) -> Truth:
    """`given` is a column's name, a table of pairs, a group for each row, or pairs of rows."""
    lists = (left, right or left)
    if isinstance(given, str) and (_has_column(left, given) or not os.path.exists(given)):
        flag = f"{option('truth')}, and there is no such file"
        truth: Truth = Groups(*(group_keys(each.column(given, flag)) for each in lists))
    elif isinstance(given, str | os.PathLike) or in_memory.is_table(given):
        truth = _from_table(given, lists, right is None)
    else:
        truth = _from_python(given, lists, right is None)
    if not (truth.partners() if right else truth.count([])[2]):
        raise InputError(
            f"By {option('truth')}, no two rows match, so there is nothing to measure."
        )
    return truth


def read_labels(given: Any, left: TextList, right: TextList | None = None) -> dict[Pair, bool]:
    """`given` is a filled-in review, another table of pairs, or a list of (row, row, label)."""
    if not (isinstance(given, str | os.PathLike) or in_memory.is_table(given)):
        items = list(given) if isinstance(given, Iterable) else [given]
        if not all(isinstance(item, Sized) and len(item) == 3 for item in items):
            raise InputError(
                f"Give {option('labels')} as a file, a table, or a list of (row, row, label)."
            )
        if not items:
            return {}
        given = dict(
            zip(("row", "match_row", "label"), map(list, zip(*items, strict=True)), strict=True)
        )
    labelled = sorted(_labelled(read_id_pairs(given, left, right or left)), key=lambda x: not x[2])
    found, other = (Links.of(x, right is None).labels for x in (labelled, labelled[::-1]))
    if both := [pair for pair in found if found[pair] != other[pair]]:
        message = "%d pair(s) are labelled both 1 and 0, such as rows %d and %d. They stay apart."
        _log.warning(message, len(both), *both[0])
    return found


def _from_python(given: Any, lists: tuple[TextList, TextList], one_list: bool) -> Truth:
    items = given.tolist() if isinstance(given, np.ndarray) else given
    items = list(items) if isinstance(items, Iterable) else []
    if items and all(isinstance(item, list | tuple) and len(item) == 2 for item in items):
        for item in items:
            for row, each in zip(item, lists, strict=True):
                if not (isinstance(row, numbers.Integral) and 0 <= int(row) < len(each.rows)):
                    raise InputError(
                        f"{option('truth')} holds {row!s:.60}, which is no row. These pairs are "
                        "positions from 0: give pairs of ids as a table or a file."
                    )
        return Links.of(((int(a), int(b), True) for a, b in items), one_list)
    if not one_list or len(items) != len(lists[0].rows):
        each_row = "a group for each row, " * one_list
        raise InputError(
            f"Give {option('truth')} as a column's name, a file, {each_row}or pairs of rows."
        )
    groups = group_keys(in_memory.read_cells({"group": items})[1][0])
    return Groups(groups, groups)


def _labelled(read: IdPairs) -> list[tuple[int, int, bool]]:
    labelled = []
    for line, pair, label in zip(read.lines, read.pairs, read.labels, strict=True):
        if label is not None and not polarity(label):
            raise InputError(f"{read.source}, line {line}: the label {show(label)} is not 1 or 0.")
        if label is not None:
            labelled.append((*pair, polarity(label) > 0))
    if not labelled:
        raise InputError(f"No pair in {read.source} has a label yet. Fill in 1 or 0.")
    return labelled


def _from_table(given: Any, lists: tuple[TextList, TextList], one_list: bool) -> Links:
    links = Links.of(labelled := _labelled(read := read_id_pairs(given, *lists)), one_list)
    if partial := links.partial or read.sampled:
        _log.info("Only the %s labelled pairs of %s count.", f"{len(labelled):,}", read.source)
    return Links(links.labels, partial)


def _has_column(listed: TextList, name: str) -> bool:
    return name in (listed.header or ())


def _pairs(size: int) -> int:
    return size * (size - 1) // 2
