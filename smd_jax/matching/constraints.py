"""Hard rules: pairs that a person has labelled, and columns in which joined rows must agree."""

import collections
import logging
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Int

from smd_jax.base import InputError, option
from smd_jax.conflicts.repeats import same_values
from smd_jax.data.text_lists import TextList
from smd_jax.matching.grouping import Group
from smd_jax.matching.prepared import Prepared
from smd_jax.matching.records import BLANK, REMOVED, Records
from smd_jax.matching.scorer import ListScorer
from smd_jax.tables.layout import each_of
from smd_jax.text.postings import IndexPairs, Indices, distinct, owners
from smd_jax.text.tokens import Tokens

_log = logging.getLogger(__name__)

Keys = Int[np.ndarray, "rows columns"]  # A number for each different value. A blank is 0.


class Constraints:
    """For texts that are known by their numbers. Each has its `keys`, if any must agree.

    `labels` says of some pairs whether they are one thing. A rule that keeps rows apart wins.
    """

    def __init__(
        self, keys: Keys | None = None, labels: dict[tuple[int, int], bool] | None = None
    ) -> None:
        self._keys, labels = keys, labels or {}
        self.pairs = np.array(list(labels), np.int64).reshape(-1, 2)
        self.same = np.array(list(labels.values()), bool)
        self.labels = self.pairs, self.same
        self._enemies, self._friends = (
            collections.defaultdict[int, set[int]](set),
            dict[int, list[int]](),
        )
        for a, b in self.pairs[~self.same].tolist():
            self._enemies[a].add(b)
            self._enemies[b].add(a)
        self.overruled = 0
        for a, b in self.pairs[self.same].tolist():
            ours, theirs = (self._friends.get(x, [x]) for x in (a, b))
            if b not in ours and self.clash(ours, theirs):
                self.overruled += 1
            elif b not in ours:
                self._friends.update(dict.fromkeys(both := ours + theirs, both))

    def clash(self, first: Sequence[int], second: Sequence[int]) -> bool:
        """Whether two groups must stay apart."""
        if self._keys is not None and _differ(
            *(self._keys[[*x]].max(axis=0) for x in (first, second))
        ):
            return True
        return bool(self._enemies) and any(
            self._enemies[x] & {*first} for x in second if x in self._enemies
        )

    def groups(self) -> list[Group]:
        """Those that the labels alone form."""
        found = {min(texts): texts for texts in self._friends.values()}
        return [Group(x, first, {y: 1.0 for y in x if y != first}) for first, x in found.items()]

    def said(self, pairs: IndexPairs) -> Int[np.ndarray, " pairs"]:
        """-1 where a rule forbids a pair, 1 where the labels join it, and otherwise 0.

        Labels join a pair by themselves, or through other texts.
        """
        found = np.zeros(len(pairs), np.int8)
        for value, known in (1, self._friends), (-1, self._enemies):
            for row in np.flatnonzero(np.isin(pairs[:, 0], [*known])).tolist() if known else ():
                found[row] = value if pairs[row, 1] in known[pairs[row, 0]] else found[row]
        return found if self._keys is None else np.where(_differ(*self._keys[pairs.T]), -1, found)

    def labelled(self, pairs: IndexPairs) -> Bool[np.ndarray, " pairs"]:
        return np.isin(np.sort(pairs, axis=1) @ [2**32, 1], self.pairs @ [2**32, 1])


def of_list(
    prepared: Prepared,
    listed: Callable[[], TextList],
    must_agree: Any,
    labels: dict[tuple[int, int], bool],
    scorer: ListScorer,
    lasting: bool,
) -> tuple[Prepared, Constraints]:
    """The list as it is `parted` by the columns that must agree, and the rules on its texts.

    The texts of `lasting` groups keep their numbers.
    """
    keys = None
    if must_agree and len(prepared.records.firsts):
        prepared, keys, _ = parted(prepared, keys_of(must_agree, listed())[0], scorer)
        table, texts, of_row, firsts = prepared.records[:4]
        # A group keeps its earliest text, so those must be numbered as their rows come.
        if (np.diff(order := np.argsort(firsts)) < 0).any() and not lasting:
            of_row = np.append(np.argsort(order), [REMOVED, BLANK])[of_row]
            records, keys = Records().extended(table, texts, of_row), keys[order]
            prepared = Prepared(rule=prepared.rule, for_one_job=True).changed(records, scorer)
    found = Constraints(keys, of_texts(labels, prepared.records.of_row, prepared.records.of_row))
    if found.overruled:
        message = "%d pair(s) that are labelled 1 stay apart, since a label of 0 or %s parts them."
        _log.warning(message, found.overruled, option("must_agree"))
    return prepared, found


def keys_of(columns: Any, *lists: TextList) -> list[Keys]:
    """Those of each list's rows, in the columns of these names."""
    flag, ends = option("must_agree"), np.cumsum([len(x.rows) for x in lists])
    cells = ([x for y in lists for x in y.column(str(name), flag)] for name in each_of(columns))
    return np.split(np.array(list(map(same_values, cells)), np.int64).T + 1, ends[:-1])


def parted(prepared: Prepared, keys: Keys, scorer: ListScorer) -> tuple[Prepared, Keys, Indices]:
    """The list in which exact repeats are different texts if their rows' `keys` differ.

    It also gives each text's keys, and the text that each was before.
    """
    records, of_row = prepared.records, prepared.records.of_row.copy()
    firsts, by_text = records.firsts.tolist(), list(keys[records.firsts])
    forms = collections.defaultdict[int, list[int]](list)
    for row in np.setdiff1d(np.flatnonzero(of_row >= 0), records.firsts).tolist():
        text, others = of_row[row], forms[of_row[row]]
        fitting = np.flatnonzero(
            ~_differ(np.array([by_text[x] for x in (text, *others)]), keys[row])
        )
        if len(fitting):
            of_row[row] = home = (text, *others)[fitting[0]]
            by_text[home] = np.maximum(by_text[home], keys[row])
        else:
            of_row[row] = len(firsts)
            others.append(len(firsts))
            firsts.append(row)
            by_text.append(keys[row])
    if len(firsts) > len(records.firsts):
        prepared = prepared.changed(
            records._replace(of_row=of_row, firsts=np.array(firsts)), scorer
        )
    return prepared, np.reshape(by_text, (-1, keys.shape[1])), records.of_row[firsts]


def with_all_forms(pairs: IndexPairs, origins: Indices) -> IndexPairs:
    """Each query with every text that was `parted` from its candidates."""
    forms = np.argsort(origins, kind="stable")
    by_origin = Tokens(forms, origins[forms].searchsorted(np.arange(len(origins) + 1)))
    found, _ = by_origin.take(origins[pairs[:, 1]])
    return np.stack(np.divmod(distinct(pairs[owners(found), 0] << 32 | found.ids), 2**32), axis=1)


def of_texts(
    labels: dict[tuple[int, int], bool], left: Indices, right: Indices
) -> dict[tuple[int, int], bool]:
    """The labels of rows, by the numbers that the rows' texts have. Of two labels, 0 wins."""
    found: dict[tuple[int, int], bool] = {}
    for (a, b), same in sorted(labels.items(), key=lambda item: not item[1]):
        first, second = sorted([int(left[a]), int(right[b])])
        if first >= 0 and first != second:
            found[first, second] = same
        elif same == (first < 0):
            why = "one is blank" if same else "they are exact repeats"
            _log.warning("The label of rows %d and %d is not followed, since %s.", a, b, why)
    return found


def check_lasting(must_agree: Any, columns: Sequence[str]) -> None:
    """An index holds one text for rows that differ only in other columns."""
    if other := [name for name in each_of(must_agree) if name not in columns]:
        raise InputError(
            f"In an index, {option('must_agree', other[0])} must name one of the columns that are "
            f"compared. Add it to {option('column')}."
        )


def _differ(first: Keys, second: Keys) -> Any:
    return ((first != second) & (first > 0) & (second > 0)).any(axis=-1)
