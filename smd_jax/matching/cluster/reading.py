"""Brings a list to a cluster: each worker reads some shards, or is sent some of a list's rows."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from smd_jax.data import shards
from smd_jax.data.shards import Outline, Shard
from smd_jax.data.text_lists import TextList
from smd_jax.matching import work
from smd_jax.matching.cluster.scattered import Scattered, ScatteredList, ScatteredRows
from smd_jax.matching.cluster.work import ClusterWork
from smd_jax.tables.layout import Layout
from smd_jax.tables.stored_rows import Rows


def of_shards(
    job: ClusterWork, source: str, files: Sequence[Shard], chosen: list[str], layout: Layout
) -> tuple[TextList, list[Outline]]:
    read = functools.partial(shards.read, chosen, layout)
    parts, outlines = job.kept(job.call(functools.partial(_texts, read), file) for file in files)
    names, fields = shards.header(source, chosen, outlines)

    def tables() -> list[Any]:
        return job.kept(job.call(functools.partial(_table, read), file) for file in files)[0]

    sizes = [outline.rows for outline in outlines]
    table: Any = ScatteredRows(job, names, np.cumsum([0, *sizes]), tables)
    rows: Any = range(sum(sizes))
    texts = _scattered(job, parts, sizes)
    return ScatteredList(names, rows, fields, source, None, table, texts), outlines


def of_list(job: ClusterWork, listed: TextList) -> TextList:
    """Its cells stay here, since they are here already."""
    blocks = work.blocks(len(listed.texts))
    parts, sizes = job.kept(job.call(_array, listed.texts[rows]) for rows in blocks)
    sent = TextList(
        listed.header, listed.rows, listed.fields, listed.source, listed.original, listed.typed
    )
    vars(sent)["texts"] = _scattered(job, parts, sizes)
    return sent


def _scattered(job: ClusterWork, parts: list[Any], sizes: list[int]) -> Scattered:
    return job.scattered(parts, [(size,) for size in sizes], ["object"] * len(sizes))


def _array(texts: list[str]) -> tuple[np.ndarray, int]:
    return np.fromiter(texts, object, len(texts)), len(texts)


def _texts(read: Callable[[Shard], Any], shard: Shard) -> tuple[np.ndarray, Outline]:
    listed, outline = read(shard)
    return _array(listed.texts)[0], outline


def _table(read: Callable[[Shard], Any], shard: Shard) -> tuple[Rows | None, None]:
    listed, outline = read(shard)
    return listed.table.only(range(outline.rows)) if outline.rows else None, None
