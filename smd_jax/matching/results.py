"""What `find_duplicates` and `match` return."""

import dataclasses
from types import SimpleNamespace
from typing import Any

import numpy as np

from smd_jax.base import InputError
from smd_jax.matching import merging
from smd_jax.reports import lines
from smd_jax.tables import stored_rows
from smd_jax.tables.stored_rows import Rows


class _Confident:
    """What both results tell of their confidence. It is worked out when it is first asked for."""

    _doubts: Any

    @property
    def confidences(self) -> list[list[float]]:
        """The probability that the two rows of each link are one thing, laid out as `scores` is."""
        return self._judged.confidences

    @property
    def evidence(self) -> dict[str, list[list[Any]]]:
        """What each column adds to each link's log-odds, and then what all else adds."""
        return self._judged.evidence

    @property
    def columns(self) -> dict[str, dict[str, Any]]:
        """What the list showed of each column: how its likely copies compare, and its weight."""
        return self._judged.columns

    @property
    def _judged(self) -> Any:
        if self._doubts is None:
            raise InputError("Overlaps go by shared words alone, so they have no confidence.")
        return self._doubts

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the answers, and not the list or the model that give them."""
        names, doubts = ("confidences", "evidence", "columns", "likely", "parts"), self._doubts
        known = {name: getattr(doubts, name) for name in names if hasattr(doubts, name)}
        return vars(self) | {"_doubts": doubts and SimpleNamespace(**known)}


@dataclasses.dataclass(frozen=True, repr=False)
class Duplicates(_Confident):
    """What `find_duplicates` found. Rows are positions, counted from 0.

    Attributes:
        groups: The rows of each group, in order.
        keepers: The row to keep from each group, of which all its other rows are duplicates. None
            if that is a row which the index already held. Such a group may have one row.
        scores: Beside each row of each group, its score against the one to keep.
        rows: The length of the list.
        threshold: The score from which two texts counted as duplicates, unless a `confidence` was
            given.
        metrics: With `truth`, the `precision`, `recall` and `f1` of the pairs that share a group.
            `thresholds` has them for a range of thresholds, and `best` is the best of those.
        ids: A group id for every row. The `groups` are numbered from 0, and each other row follows
            with an id of its own. From an index the ids last, and a blank or removed row has None.
        merged: The ids of earlier groups that new rows have joined to others, and their new ids.
        bridges: The new rows that duplicate rows of groups which stay apart, and those groups' ids.
        confidence: That from which two rows were joined, if the score did not decide.
    """

    groups: list[list[int]]
    keepers: list[Any]
    scores: list[list[float]]
    rows: int
    threshold: float | None
    metrics: dict[str, Any] | None = None
    ids: list[int | None] | None = None
    merged: dict[int, int] = dataclasses.field(default_factory=dict)
    bridges: dict[int, list[int]] = dataclasses.field(default_factory=dict)
    confidence: float | None = None
    _doubts: Any = dataclasses.field(default=None, compare=False)
    _shown: bool = False  # Whether its table has the confidences.
    _merge: bool = False
    _table: Rows = dataclasses.field(default_factory=Rows, compare=False)
    _removed: tuple[int, ...] = ()
    _lasting: bool = True

    @property
    def drop(self) -> list[int]:
        """The rows that duplicate a row to keep."""
        return sorted({row for group in self.groups for row in group}.difference(self.keepers))

    @property
    def keep(self) -> list[int]:
        """All the other rows, as `frame.iloc` and `dataset.select` take them."""
        return np.delete(np.arange(self.rows), [*self.drop, *self._removed]).tolist()

    @property
    def parts(self) -> dict[str, list[list[Any]]]:
        """What the scores are made of, by name, each laid out as `scores` is."""
        return self._doubts.parts

    @property
    def likely(self) -> int:
        """About how many of the rows that are kept are more likely than not to be duplicates."""
        return self._doubts.likely

    def to_frame(self, *, parts: bool = False, merge: bool = False) -> Any:
        """The table that `smd dedupe` writes, as a pandas frame.

        It has the rows of each group in turn. From an index it has every row, in order. `parts`
        adds those of each score and confidence. `merge` gives one row for each group instead.
        """
        merge = merge or self._merge
        return stored_rows.to_frame(
            *merging.merged(self) if merge else lines.of_groups(self, parts).filled()
        )

    def __repr__(self) -> str:
        rows = self.rows - len(self._removed)
        return f"<{len(self.groups):,} groups; {len(self.drop):,} of {rows:,} rows to drop>"


@dataclasses.dataclass(frozen=True, repr=False)
class Matches(_Confident):
    """What `match` found.

    Attributes:
        rows: For each row of the first list, rows of the second, from 0 and best first.
        scores: The score of each of those.
        metrics: With `truth`: `top_1` and `recall_at_k` over the `rows` that have a true match, and
            the `precision`, `recall` and `f1` of the matches. `thresholds` has those three for a
            range of thresholds, and `best` is the best of them.
        ids: Against an index that has been deduplicated, the lasting id of each match's group.
        parts: What the scores are made of, by name, each laid out as `scores` is.
    """

    rows: list[list[int]]
    scores: list[list[float]]
    metrics: dict[str, Any] | None = None
    ids: list[list[int]] | None = None
    parts: dict[str, list[list[Any]]] = dataclasses.field(default_factory=dict)
    _doubts: Any = dataclasses.field(default=None, compare=False)
    _shown: bool = False
    _tables: tuple[Rows, Any] = dataclasses.field(default=(Rows(), Rows()), compare=False)
    _unmatched: tuple[int, ...] = ()  # The rows with no match that get a line.

    def to_frame(self, *, parts: bool = False) -> Any:
        """The table that `smd match` writes, as a pandas frame, and with any `parts`."""
        return stored_rows.to_frame(*lines.of_matches(self, parts).filled())

    def __repr__(self) -> str:
        return f"<{sum(map(len, self.rows)):,} matches for {len(self.rows):,} rows>"


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class Overlaps(Matches):
    """What `match` found with `overlap`. A score is the greater share, and has no confidence.

    Attributes:
        shares, match_shares: Beside each match, the share of each text's words that lie in the
            passages which the two have in common.
        spans, match_spans: Where those passages are in each text, each as in `text[start:end]`.
    """

    shares: list[list[float]]
    match_shares: list[list[float]]
    spans: list[list[list[tuple[int, int]]]]
    match_spans: list[list[list[tuple[int, int]]]]

    def to_frame(self, *, parts: bool = False) -> Any:
        """The table that `smd match --overlap` writes, as a pandas frame."""
        return stored_rows.to_frame(*lines.of_overlaps(self).filled())
