"""A list as an index holds it. It never changes: adding or removing rows gives a new one."""

import dataclasses
import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from smd_jax.base import InputError, heap, option, parallel
from smd_jax.base.progress import progress
from smd_jax.data.text_lists import TextList
from smd_jax.inference import neighbours
from smd_jax.inference.neighbours import STEPS, Cells, UnitVectors
from smd_jax.matching import scoring, work
from smd_jax.matching.confidence.values import Columns
from smd_jax.matching.records import Records
from smd_jax.matching.scorer import ListScorer
from smd_jax.matching.statistics import Statistics
from smd_jax.matching.work import Held
from smd_jax.text import input_warnings
from smd_jax.text.passages import check_length
from smd_jax.text.readings import Readings, ReadTexts

_MANY = 50_000  # Texts.


class Groups(NamedTuple):
    """Where each text stands. Until it is `settled`, it is alone.

    Attributes:
        ids: The lasting id of its group, which is that of the earliest text in it.
        keeps: Whether it is the one to keep.
        parts: Its score against the one to keep, with the parts.
        confidences: That of that link. It is NaN until it is needed.
        next_id: That of the next text to come.
    """

    ids: Int[np.ndarray, " texts"] = np.zeros(0, np.int64)
    keeps: Bool[np.ndarray, " texts"] = np.zeros(0, bool)
    settled: Bool[np.ndarray, " texts"] = np.zeros(0, bool)
    parts: Float[np.ndarray, "texts parts"] = np.zeros((0, len(scoring.PARTS)))
    confidences: Float[np.ndarray, " texts"] = np.zeros(0)
    next_id: int = 0

    def added(self, count: int, scorer: ListScorer) -> "Groups":
        ids, keeps = self.next_id + np.arange(count), np.ones(count, bool)
        new = ids, keeps, ~keeps, scoring.of_repeats(scorer, count), np.ones(count)
        arrays = [np.concatenate(both) for both in zip(self[:-1], new, strict=True)]
        return Groups(*arrays, int(self.next_id) + count)  # type: ignore[call-arg, arg-type]

    def keepers(self) -> Int[np.ndarray, " texts"]:
        """The text to keep from each text's group."""
        by_id = np.zeros(self.next_id, np.int64)
        by_id[self.ids[self.keeps]] = np.flatnonzero(self.keeps)
        return by_id[self.ids]

    def only(self, kept: Bool[np.ndarray, " texts"], scorer: ListScorer) -> "Groups":
        """A group that loses the text to keep is to be formed anew. Its first text has its id."""
        ids, keeps, settled, parts, confidences = (values[kept] for values in self[:5])
        loose = np.flatnonzero(np.isin(ids, self.ids[self.keeps & ~kept]))
        later = np.delete(loose, np.unique(ids[loose], return_index=True)[1])
        ids[later] = self.next_id + np.arange(len(later))
        keeps[loose], settled[loose], parts[loose] = True, False, scoring.of_repeats(scorer, 1)
        confidences[loose] = 1
        return Groups(ids, keeps, settled, parts, confidences, int(self.next_id) + len(later))


class Rule(NamedTuple):
    """How its lasting groups are formed, and from which columns. None is not yet decided.

    `additions` has, for the digest of each list of `dedupe --index`, the rows that came before it.
    `strict` is the default for records, which needs neither a `threshold` nor a `confidence`.
    """

    threshold: float | None = None
    guards: bool = True
    columns: list[str] | None = None
    additions: Mapping[str, int] = {}
    confidence: float | None = None
    strict: bool = False
    must_agree: list[str] | None = None


class Prepared(NamedTuple):
    """The arrays are of its different texts. Only a long list has `cells`.

    One that is `for_one_job` is never stored, so it takes less room, and keeps its texts as the
    pretrained model has `read` them.
    """

    records: Records = Records()
    statistics: Statistics = Statistics()
    vectors: UnitVectors = np.zeros((0, 0), np.float32)
    cells: Cells | None = None
    groups: Groups = Groups()
    rule: Rule = Rule()
    columns: Columns = Columns(Records())
    for_one_job: bool = False
    read: ReadTexts | None = None

    def texts(self) -> Held:
        return self.read or self.records.texts()

    def added(self, listed: TextList, scorer: ListScorer) -> "Prepared":
        if listed.typed is None and len(self.rule.columns or ()) == len(listed.names) == 1:
            listed = dataclasses.replace(listed, header=self.rule.columns)
        return self.checked(listed).changed(self.records.added(listed), scorer)

    def checked(self, listed: TextList) -> "Prepared":
        """Its columns may have other names than the first list's, but must not be other ones."""
        chosen = [listed.names[i] for i in listed.fields]
        if (used := self.rule.columns) is None or not listed.rows:
            return self._replace(rule=self.rule._replace(columns=chosen)) if listed.rows else self
        passed_over = set(chosen) <= set(self.records.table.parts[0].column_names)
        has_them = set(used) <= set(listed.table.names)
        if chosen != used and (has_them or passed_over or len(chosen) != len(used)):
            raise InputError(
                f"The texts in the index are from {', '.join(map(repr, used))}, but these are from "
                f"{', '.join(map(repr, chosen))}. Choose the same with {option('column')}."
            )
        return self

    def without(self, rows: int | Iterable[int], scorer: ListScorer) -> "Prepared":
        records, kept = self.records.without(list(rows) if isinstance(rows, Iterable) else [rows])
        return self._replace(rule=self.rule._replace(additions={})).changed(records, scorer, kept)

    def changed(
        self, records: Records, scorer: ListScorer, kept: Bool[np.ndarray, " texts"] | None = None
    ) -> "Prepared":
        """That of `records`, whose texts are the `kept` ones of these, and then any new ones."""
        vectors, cells, groups, texts = self.vectors, self.cells, self.groups, records.texts()
        if kept is None:
            kept = np.ones(self.statistics.size, bool)
        else:
            vectors, groups = vectors[kept], groups.only(kept, scorer)
        job, readings = work.of(texts), None
        if not self.for_one_job:
            statistics = self.statistics.changed(texts, kept, scorer.policy)
        elif job is work.HERE and scorer.policy.vocabulary and len(texts) and not len(vectors):
            statistics, readings = _counted_and_read(texts, scorer)
        else:
            statistics = Statistics.counted(texts, scorer.policy)
        if len(new := readings or texts[len(vectors) :]):
            more = embedded(new, scorer, small=self.for_one_job)
            vectors = job.joined(vectors, more) if len(vectors) else more
        if len(texts) <= neighbours.EXACT:
            cells = None
        elif cells is None or len(cells.centres) < math.isqrt(len(texts)):
            sample = job.take(vectors, neighbours.sample(len(texts)))
            [centres] = job.results([job.call(neighbours.centres, sample, len(texts))])
            cells = _cells(rounded(centres), np.zeros(0, np.int64), vectors)
        else:
            cells = _cells(cells.centres, cells.homes()[kept], vectors)
        groups = groups.added(len(texts) - len(groups.ids), scorer)
        if self.for_one_job and len(texts) > _MANY:
            heap.give_back_pages()
        given = records, statistics, vectors, cells, groups, self.rule
        return Prepared(*given, Columns(records), self.for_one_job, readings)


def embedded(texts: Held, scorer: ListScorer, small: bool = False) -> Held:
    """A vector for each text, in 16 bits if `small`. It warns once of texts that it cannot read."""
    slow = scorer.network is not None and scorer.network.encoder.costly
    size = scorer.network.encoder.texts_at_once if scorer.network and slow else None
    with progress("Reading", len(texts), "texts") as advance, input_warnings.gathered() as total:
        found = work.of(texts).stacked(
            functools.partial(_vectors, scorer, small), texts, size, advance
        )
        total.cut = total.empty = 0  # A long text is compared piece by piece, to its end.
    return found


def _counted_and_read(texts: list[str], scorer: ListScorer) -> tuple[Statistics, ReadTexts]:
    """In a long list, other processes count while this one reads."""
    calls: list[Any] = [functools.partial(Statistics.counted, texts, scorer.policy)]
    calls.append(functools.partial(_read, texts, scorer))
    statistics, readings = parallel.in_threads(calls, 1 + (len(texts) > _MANY))
    return statistics, readings


def _read(texts: list[str], scorer: ListScorer) -> ReadTexts:
    assert scorer.network is not None
    check_length(max(texts, key=len))
    with input_warnings.gathered() as total:
        readings, total.empty = Readings.of(reader := scorer.network.reader, texts), 0
    return ReadTexts.of(texts, reader, readings, np.arange(len(texts)))


def rounded(vectors: UnitVectors) -> UnitVectors:
    return np.round(vectors * STEPS) / STEPS


def _vectors(scorer: ListScorer, small: bool, texts: Sequence[str]) -> UnitVectors:
    check_length(max(texts, key=len))
    sums = scorer.embed(texts)
    found = rounded(sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(min=1e-12))
    return (found * STEPS).astype(np.int16) if small else found.astype(np.float32, copy=False)


def _cells(centres: UnitVectors, known: Int[np.ndarray, " earlier"], vectors: Held) -> Cells:
    homes = work.by_blocks(functools.partial(neighbours.homes, centres), vectors[len(known) :])
    return Cells.of(centres, np.concatenate([known, *homes]))
