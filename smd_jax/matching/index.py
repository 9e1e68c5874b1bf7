"""The one object behind `dedupe` and `match`."""

import threading
from collections.abc import Iterable
from typing import Any, Self

from smd_jax.base import StrPath
from smd_jax.data.text_lists import TextList, as_list
from smd_jax.matching import searching, store
from smd_jax.matching.duplicates import find_groups
from smd_jax.matching.overlap import candidates
from smd_jax.matching.overlap import search as overlaps
from smd_jax.matching.prepared import Prepared, Rule
from smd_jax.matching.queries import Request as Query
from smd_jax.matching.records import REMOVED, Records
from smd_jax.matching.results import Duplicates, Matches
from smd_jax.matching.rules import Request
from smd_jax.matching.scorer import ListScorer, Model
from smd_jax.tables.layout import each_of
from smd_jax.text.postings import Postings


class Index:
    """A list that is prepared once, to search and to deduplicate. Threads may share it.

    Rows are numbered from 0 as they come, and keep their numbers.

    Args:
        texts: A list, array or series of texts. Or a data frame, a data set, a list of records, or
            any table that offers Arrow's stream interface.
        model: Any `Scorer`, a name for `PairModel.load`, or "mover". By default, the pretrained.
        column: The column that holds the texts, or a list of columns that form one record.
        positive: The class that means "match", if the model's classes do not say.
        threshold: The lowest score of a duplicate in its lasting groups. The default is strict.
        guards: Whether those keep apart texts with a difference that nothing accounts for.
        confidence, must_agree: Further rules of those groups, as for `find_duplicates`.

    >>> index = Index(["Opening hours", "Track a parcel"])
    >>> index.search(["Where is my parcel?"], top_k=1).rows
    [[1]]
    """

    def __init__(
        self,
        texts: Any = (),
        model: Model = None,
        column: Any = None,
        *,
        positive: str | None = None,
        threshold: float | None = None,
        guards: bool = True,
        confidence: float | None = None,
        must_agree: Any = None,
    ) -> None:
        listed, self._scorer = as_list(texts, column), ListScorer.of(model, positive)
        Request(threshold, confidence=confidence).check(self._scorer)
        agreeing = list(map(str, each_of(must_agree))) or None
        rule = Rule(threshold, guards, confidence=confidence, must_agree=agreeing)
        # A search reads one `Prepared` from start to end, so only changes need the lock.
        self._prepared = Prepared(rule=rule).added(listed, self._scorer)
        self._lock = threading.RLock()
        self._stored: store.Stored | None = None
        self._shingled: tuple[Records, Postings] | None = None

    @classmethod
    def _for_one_job(cls, listed: TextList, scorer: ListScorer) -> Self:
        index = cls((), scorer)
        index._prepared = Prepared(for_one_job=True).added(listed, scorer)
        return index

    def search(
        self,
        queries: Any = None,
        top_k: int = 3,
        *,
        column: Any = None,
        threshold: float | None = None,
        neighbours: int | None = None,
        one_to_one: bool = False,
        guards: bool = True,
        keep_unmatched: bool = False,
        truth: Any = None,
        review: StrPath | None = None,
        confidence: float | None = None,
        must_agree: Any = None,
        labels: Any = None,
        overlap: bool = False,
    ) -> Matches:
        """The best rows for each query, as `match` gives them. No query affects another's scores.

        The confidences do learn from all of the queries together. The first search for `overlap`
        reads the whole list, and later ones only the texts that share words with a query.
        With no `queries`, each of its own rows is a query, and does not find itself. A table's
        `column` is by default named as the index's is.
        """
        prepared, options = self._prepared, (top_k, threshold, neighbours, one_to_one, guards)
        if queries is not None:
            columns = prepared.rule.columns
            queries = as_list(
                queries,
                column,
                or_else=columns,
                whole=truth is not None or bool(must_agree) or labels is not None,
            )
        if overlap:
            others = {"neighbours": neighbours, "one_to_one": one_to_one, "truth": truth}
            others |= {"review": review, "confidence": confidence, "labels": labels}
            asked = overlaps.Request.of(
                top_k, threshold, keep_unmatched, must_agree=must_agree, **others
            )
            known = None if queries is None else self._shingles(prepared.records)
            return overlaps.in_index(queries, prepared, known, asked)
        request = Query(*options, keep_unmatched, truth, review, confidence, must_agree, labels)
        return searching.find_matches(prepared, self._scorer, queries, request)

    def add(self, texts: Any, column: Any = None) -> list[int]:
        """Adds rows, and returns their numbers. Many at once take little longer than one.

        It takes what `Index` does. A table's `column` is by default named as the index's is.
        """
        listed = as_list(texts, column, or_else=self._prepared.rule.columns)
        with self._lock:
            first = len(self._prepared.records.of_row)
            self._prepared = self._prepared.added(listed, self._scorer)
        return list(range(first, first + len(listed.rows)))

    def remove(self, rows: int | Iterable[int]) -> None:
        """Erases these rows. After `save`, nothing of them is left in the folder either.

        If a group loses the row to keep, its other rows are grouped anew.
        """
        with self._lock:
            prepared = self._prepared.without(rows, self._scorer)
            if self._prepared.groups.settled.any() and not prepared.groups.settled.all():
                prepared, _ = find_groups(prepared, self._scorer, Request())
            self._prepared = prepared

    def duplicates(
        self,
        *,
        threshold: float | None = None,
        neighbours: int | None = None,
        guards: bool | None = None,
        truth: Any = None,
        review: StrPath | None = None,
        report: StrPath | None = None,
        confidence: float | None = None,
        must_agree: Any = None,
        labels: Any = None,
        merge: bool = False,
    ) -> Duplicates:
        """Groups all of its rows, as `find_duplicates` does, but with ids that last.

        Only rows that are new since the last call are searched for. Another rule than the index's
        own, `truth`, `review` or `labels` groups all rows afresh, for this call alone.
        """
        request = Request(
            threshold,
            neighbours,
            guards,
            truth,
            review,
            report,
            confidence,
            must_agree,
            labels,
            merge,
        )
        request.check(self._scorer)
        return self._group(request)

    def save(self, path: StrPath) -> None:
        """Writes the folder that `dedupe --index` keeps, whole or not at all. It holds no model."""
        with store.locked(path), self._lock:
            self._stored = store.save(path, self._prepared, self._scorer, self._stored)

    @classmethod
    def load(cls, path: StrPath, model: Model = None, *, positive: str | None = None) -> Self:
        """Opens a saved index. Give its `model` again, unless that is the default or `mover`."""
        index = cls((), model, positive=positive)
        index._prepared, index._scorer, index._stored = store.load(
            path, index._scorer, model is None
        )
        return index

    @property
    def weights(self) -> dict[str, float]:
        """What the parts of the default model's score count for in this list."""
        weights = self._prepared.statistics.weights(self._scorer.policy)
        return weights._asdict() if self._scorer.default else {"model": 1.0}

    def __len__(self) -> int:
        return int((self._prepared.records.of_row != REMOVED).sum())

    def __repr__(self) -> str:
        return f"<Index of {len(self):,} rows>"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lock": None, "_shingled": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def _shingles(self, records: Records) -> Postings:
        with self._lock:
            if self._shingled is None or self._shingled[0] is not records:
                self._shingled = records, Postings().added(candidates.keys, records.texts(), 0)
            return self._shingled[1]

    def _group(self, request: Request) -> Duplicates:
        with self._lock:
            self._prepared, found = find_groups(self._prepared, self._scorer, request)
        return found
