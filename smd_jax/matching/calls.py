"""`find_duplicates` and `match`: an `Index` that serves for one job."""

import contextlib
import dataclasses
import os
import uuid
from collections.abc import Iterator
from typing import Any

from smd_jax.base import InputError, StrPath, option
from smd_jax.data.shards import are_shards
from smd_jax.data.text_lists import TextList, as_list, as_parts
from smd_jax.matching import store
from smd_jax.matching.index import Index
from smd_jax.matching.jobs import Job, refuse_on_cluster
from smd_jax.matching.overlap import search as overlaps
from smd_jax.matching.results import Duplicates, Matches
from smd_jax.matching.rules import Request
from smd_jax.matching.scorer import ListScorer, Model
from smd_jax.reports import lines
from smd_jax.storage import folders
from smd_jax.tables.layout import DETECT


def find_duplicates(
    texts: Any,
    model: Model = None,
    *,
    column: Any = None,
    threshold: float | None = None,
    neighbours: int | None = None,
    positive: str | None = None,
    guards: bool = True,
    truth: Any = None,
    review: StrPath | None = None,
    report: StrPath | None = None,
    index: StrPath | None = None,
    confidence: float | None = None,
    must_agree: Any = None,
    labels: Any = None,
    merge: bool = False,
    scheduler: Any = None,
    out: StrPath | None = None,
    drop: bool = False,
) -> Duplicates:
    """Groups the duplicates in a list, and picks a row of each group to keep.

    Exact repeats always form one group, and blank rows join none.

    Args:
        texts: A list of texts or a table, as for `Index`. Or a folder or a pattern of shards.
        model: Any `Scorer`, a name for `PairModel.load`, or "mover". By default, the pretrained.
        column: The column that holds the texts, or a list of columns that form one record.
        threshold: The lowest score of a duplicate. The default is strict. It comes with a
            warning for a model that it was not chosen for.
        neighbours: The most candidates to score for each text; by default 32.
        positive: The class that means "duplicate", if the model's classes do not say.
        guards: Keep apart texts with a difference that nothing accounts for, such as a name.
        truth: What to measure against: the name of a column of true groups, a group for each row,
            a list of true pairs of rows, or a file of true or labelled pairs.
        review: A table to write, with about 200 pairs for a person to label.
        report: A page to write, with the groups, and the pairs that a difference kept apart.
        index: A folder that holds earlier rows, to compare these with too and to add them to.
        confidence: In place of a `threshold`, the lowest probability at which rows are joined.
            Conflicts then count as evidence, and keep nothing apart by themselves.
        must_agree: A column, or several. Rows that hold different values there are never joined.
        labels: A filled-in review, or a list of two rows and 1 or 0. Those pairs are obeyed, and
            the confidence learns from them.
        merge: Have `to_frame` give one row for each group, with its blanks filled from the others.
        scheduler: A Dask client, or its scheduler's address, to run on that cluster.
        out: A folder to write, with a shard of the groups for each of the `texts`'.
        drop: Write there each shard without its duplicates instead.

    >>> find_duplicates(["Where is my parcel?", "Do you ship?", "where is my parcel"]).groups
    [[0, 2]]
    """
    request = Request(
        threshold, neighbours, guards, truth, review, report, confidence, must_agree, labels, merge
    )
    if drop and out is None:
        raise InputError("`drop` is for the shards in `out`. The result has the rows to `keep`.")
    scorer = ListScorer.of(model, positive)
    job = dedupe_job(texts, scorer, request, index, scheduler, out, drop, column)
    whole = any(x is not None for x in (truth, index, must_agree, labels))
    with finding(_read(job, texts, column, whole=whole), scorer, request, index) as found:
        if out is not None:
            job.write_without(found.drop) if drop else job.write_lines(
                lines.of_groups(found, False)
            )
        return found


def dedupe_job(
    source: Any,
    scorer: ListScorer,
    request: Request,
    index: StrPath | None,
    scheduler: Any,
    out: StrPath | None,
    drop: bool,
    *settings: Any,
) -> Job:
    """`settings` are whatever else changes the shards in the folder `out`."""
    request.check(scorer)
    others = {x: getattr(request, x) for x in ("truth", "review", "report", "labels", "merge")}
    refuse_on_cluster(scheduler, index=index, **others)
    if out is not None and request.merge:
        raise InputError(f"{option('merge')} gives one table. Write it to a file, not to shards.")
    # An index or a file of labels may have changed since, so such a job never goes on.
    fresh = uuid.uuid4() if index is not None or request.labels is not None else None

    def known_by() -> Any:
        return "dedupe", scorer.identity(), request, drop, settings, fresh

    return Job([source], scheduler, out, known_by, same_names=drop)


@contextlib.contextmanager
def finding(
    listed: TextList, scorer: ListScorer, request: Request, index: StrPath | None
) -> Iterator[Duplicates]:
    """As `find_duplicates`. Deliver the result within the block: an index is saved after it."""
    request.check(scorer)
    if index is None:
        yield Index._for_one_job(listed, scorer)._group(request._replace(lasting=False))
        return
    if any(x is not None for x in (request.truth, request.review, request.labels)):
        raise InputError(
            f"{option('truth')}, {option('review')} and {option('labels')} help to choose a rule, "
            f"and an index has its own. Use them before you give {option('index')}."
        )
    if request.merge:
        raise InputError(
            f"{option('merge')} needs all the rows of each group, and an index has delivered some "
            f"already. Leave {option('index')} out."
        )
    folders.check_replaceable(index, store.KIND)
    with store.locked(index):
        kept = Index.load(index, scorer) if store.is_index(index) else Index((), scorer)
        saved = kept._prepared if kept._stored and kept._stored.current else None
        yield kept._group(request._replace(arrived=listed))
        if len(kept._prepared.records.of_row) and kept._prepared is not saved:
            kept.save(index)


def match(
    texts: Any,
    against: Any = None,
    model: Model = None,
    *,
    top_k: int = 3,
    column: Any = None,
    against_column: Any = None,
    threshold: float | None = None,
    neighbours: int | None = None,
    positive: str | None = None,
    one_to_one: bool = False,
    guards: bool = True,
    keep_unmatched: bool = False,
    truth: Any = None,
    review: StrPath | None = None,
    confidence: float | None = None,
    must_agree: Any = None,
    labels: Any = None,
    overlap: bool = False,
    scheduler: Any = None,
    out: StrPath | None = None,
) -> Matches:
    """Finds the `top_k` rows of `against` that score best with each of `texts`.

    An exact repeat gets the top score, ties go to the earlier row, and blank rows match nothing.
    Of the rows of `against` that repeat each other exactly, the first stands for all.

    Args:
        texts: As for `find_duplicates`. Each is the first text of the pairs that are scored.
        against: Likewise, and the second text. Or an `Index`, or the folder of one. With none,
            each row of `texts` is sought among its other rows.
        model: Any `Scorer`, a name for `PairModel.load`, or "mover". By default, the pretrained.
        top_k: The most matches for each row.
        column: The column of `texts` to compare, or a list of columns that form one record.
            Against an index, it is by default named as the index's is.
        against_column: That of `against`. By default `column`, if it has those names.
        threshold: The lowest score of a match. By default there is none.
        neighbours: The candidates to score for each text; by default up to 16 with the default
            model and 32 with most others, or all of a short list.
        positive: The class that means "match", if the model's classes do not say.
        one_to_one: Use each row of either list at most once. The best pairs choose first.
        guards: With a `threshold`, leave out what `find_duplicates` would keep apart.
        keep_unmatched: Give a row with no match a line in `to_frame` too, as a left join does.
        truth: What to measure against: the name of a column of true groups that both tables have,
            a list of true pairs of rows, or a file of true or labelled pairs.
        review: A table to write, with about 200 pairs for a person to label.
        confidence: The lowest probability of a match. The matches are then ranked by it.
        must_agree: A column that both lists have, or several, in which a match may not differ.
        labels: As for `find_duplicates`.
        overlap: Find instead the rows that share passages with each text, as `Overlaps`. No model
            takes part, a `threshold` is the least share of either text, and `against` may be an
            iterator of more texts or records than fit in memory.
        scheduler: A Dask client, or its scheduler's address, to run on that cluster.
        out: A folder to write, with a shard of the matches for each of the `texts`'.

    >>> match(["Where is my parcel?"], ["Opening hours", "Track a parcel"], top_k=1).rows
    [[1]]
    """
    options: dict[str, Any] = {"threshold": threshold, "neighbours": neighbours}
    options |= {"one_to_one": one_to_one, "keep_unmatched": keep_unmatched, "review": review}
    options |= {"confidence": confidence, "must_agree": must_agree, "labels": labels}
    if scheduler is not None or out is not None or any(map(are_shards, (texts, against))):
        options |= {"top_k": top_k, "guards": guards, "truth": truth, "overlap": overlap}
        scorer = None if overlap or isinstance(against, Index) else ListScorer.of(model, positive)
        job = match_job(texts, against, scorer, options, scheduler, out, column, against_column)
        whole = any(x is not None for x in (truth, must_agree, labels))
        texts = _read(job, texts, column, whole=whole)
        if overlap and job.files(against):
            given = against, against_column, DETECT
            against = job.read_in_parts(*given, argument="against_column", or_else=column)
        elif not (against is None or overlap or _is_index(against)):
            against = _read(job, against, against_column, "against_column", column, whole=whole)
        options |= {"against_column": against_column, "positive": None if scorer else positive}
        found = match(texts, against, scorer or model, **options)
        if out is not None:
            job.write_lines(lines.of_overlaps(found) if overlap else lines.of_matches(found, False))
        return found
    saved = isinstance(against, str | os.PathLike) and os.path.isdir(against)
    if against_column is not None and (saved or isinstance(against, Index)):
        raise InputError(f"An index has its own texts. Leave {option('against_column')} out.")
    if overlap and not isinstance(against, Index):
        request = overlaps.Request.of(top_k, **options, truth=truth, model=model, positive=positive)
        if saved:
            prepared, _ = store.opened(against)
            asked = as_list(texts, column, or_else=prepared.rule.columns)
            return overlaps.in_index(asked, prepared, None, request)
        asked = as_list(texts, column)
        if against is None:
            return overlaps.within(asked.written, asked.table, request)
        parts = as_parts(against, against_column, "against_column", column)
        return overlaps.in_parts(asked, parts, request)
    if saved:
        index = Index.load(against, ListScorer.of(model, positive))
    elif isinstance(index := against, Index):
        if model is not None or positive is not None:
            raise InputError("An `Index` has its own model. Leave `model` and `positive` out.")
    elif against is None:
        index = Index._for_one_job(as_list(texts, column), ListScorer.of(model, positive))
    else:
        whole = any(x is not None for x in (truth, must_agree, labels))
        texts = as_list(texts, column, whole=whole)
        second = as_list(against, against_column, "against_column", column, whole=whole)
        if second is not against:
            second = dataclasses.replace(second, source="the second list")
        index = Index._for_one_job(second, ListScorer.of(model, positive))
    queries = None if against is None else texts
    options |= {"guards": guards, "overlap": overlap}
    return index.search(queries, top_k, column=column, truth=truth, **options)


def match_job(
    source: Any,
    against: Any,
    scorer: ListScorer | None,
    options: dict[str, Any],
    scheduler: Any,
    out: StrPath | None,
    *settings: Any,
    drop: bool = False,
) -> Job:
    """As `dedupe_job`. `options` are those of `match`."""
    refuse_on_cluster(
        scheduler, **{x: options[x] for x in ("truth", "review", "labels", "overlap")}
    )
    if (indexed := _is_index(against)) and scheduler is not None:
        raise InputError(
            f"An index is on one machine. Give {option('scheduler')} its list instead."
        )
    fresh = uuid.uuid4() if indexed or options["labels"] is not None else None

    def known_by() -> Any:
        return (
            "match",
            scorer and scorer.identity(),
            against is None,
            options,
            settings,
            drop,
            fresh,
        )

    return Job([source, None if indexed else against], scheduler, out, known_by, same_names=drop)


def _is_index(against: Any) -> bool:
    named = isinstance(against, str | os.PathLike)
    return store.is_index(against) if named else isinstance(against, Index)


def _read(
    job: Job, data: Any, column: Any, argument: str = "column", or_else: Any = None, *, whole: bool
) -> TextList:
    if job.files(data):
        return job.read(data, column, DETECT, argument=argument, or_else=or_else)
    return job.placed(as_list(data, column, argument, or_else, whole=whole))
