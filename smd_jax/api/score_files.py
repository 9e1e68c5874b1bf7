"""Scores the pairs in files, as the lines of a table."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from smd_jax.api.pair_model import named_scorer
from smd_jax.base import InputError, StrPath, option
from smd_jax.data import Chunk, shards
from smd_jax.data.reading import iter_chunks
from smd_jax.data.shards import Shard
from smd_jax.inference.predictor import gives_classes
from smd_jax.inference.scorer import Scorer, predict, unwrapped
from smd_jax.matching import work
from smd_jax.matching.jobs import Job
from smd_jax.matching.scorer import PROBES
from smd_jax.models import compiling
from smd_jax.saving import finding
from smd_jax.tables.layout import DETECT, Layout
from smd_jax.tables.rows import NoRows
from smd_jax.tables.writing import write_table
from smd_jax.text import input_warnings

PAIRS_AT_ONCE = 8192
Row = tuple[Any, ...]  # The texts, the score, any label, and any other cells.
Lines = tuple[list[str], Iterator[Row]]


def score_files(
    data: StrPath,
    out: StrPath,
    model: Scorer | StrPath | None = None,
    *,
    scheduler: Any = None,
    keep_columns: bool = False,
    layout: Layout = DETECT,
) -> None:
    """Scores the pairs in shards, and writes a shard for each, as `smd score` does.

    If it is stopped, the same call goes on from the shards that are finished.

    Args:
        data: A folder of Parquet or JSON Lines files, a pattern such as `"pairs/*.csv"`, or a file.
        out: The folder to write. It may be new, empty, or that of an earlier job.
        model: Any `Scorer`, a name for `PairModel.load`, or "mover". By default, the pretrained.
        scheduler: A Dask client, or its scheduler's address, to share the shards among workers.
        keep_columns: Copy the files' other columns, such as ids, after the score and label.
        layout: Whatever is not to be detected in the files.
    """
    Scoring(model, layout, keep_columns).write(data, out, scheduler)


class Scoring:
    """How files are scored. A model that comes with the package goes to a worker by its name."""

    def __init__(
        self, model: Any, layout: Layout, keep_columns: bool, products: str = "float32"
    ) -> None:
        named = isinstance(model, str | Path) and not finding.is_builtin(model)
        self._model: Any = named_scorer(model) if named else unwrapped(model)
        self._layout, self._keep, self._products = layout, keep_columns, products

    @property
    def scorer(self) -> Scorer:
        return named_scorer(self._model) if finding.is_builtin(self._model) else self._model

    def lines(self, chunks: Iterator[Chunk]) -> Lines:
        scorer, first = self.scorer, next(chunks)
        header = first.header(*_header(scorer)) if self._keep else _header(scorer)
        return header, self._scored(scorer, itertools.chain(iter([first]), chunks))

    def write(self, data: StrPath, out: StrPath, scheduler: Any) -> None:
        job = Job([data], scheduler, out, self._settings)
        layout = shards.pair_layout(files := job.files(data), self._layout)
        with input_warnings.gathered():
            write = functools.partial(Scoring._write, self, layout)
            job.write(write, range(len(files)), lambda shard: (files[shard],))

    def joined(self, data: StrPath, scheduler: Any) -> Lines:
        """Those of all the shards, as one table."""
        job = Job([data], scheduler)
        if not (files := job.files(data)):
            raise InputError(f"{option('scheduler')} needs files to read, which {data} is not.")
        layout = shards.pair_layout(files, self._layout)
        heads = [self._of_shard(layout, file)[0] for file in files if self._keep]
        header = list(dict.fromkeys(itertools.chain(*heads))) or _header(self.scorer)
        if job.work is work.HERE:
            parts: Iterable[Any] = (self._of_shard(layout, file) for file in files)
        else:
            whole = functools.partial(Scoring._whole, self, layout)
            parts = job.work.results(job.work.call(whole, file) for file in files)
        return header, (row for part in parts for row in shards.widened(header, *part))

    def _settings(self) -> Any:
        """A model is known by its scores."""
        with input_warnings.gathered(silent=True):
            scores, labels = predict(self.scorer, list(itertools.combinations(PROBES, 2)))
        return "score", scores.round(4).tolist(), labels, self._layout, self._keep, self._products

    def _of_shard(self, layout: Layout, shard: Shard) -> Lines:
        try:
            chunks = iter_chunks(shard.path, layout, PAIRS_AT_ONCE, others=True, whole=self._keep)
            return self.lines(chunks)
        except NoRows:
            return [], iter(())

    def _whole(self, layout: Layout, shard: Shard) -> tuple[list[str], list[Row]]:
        header, rows = self._of_shard(layout, shard)
        return header, list(rows)

    def _write(self, layout: Layout, file: Path, shard: Shard) -> bool:
        header, rows = self._of_shard(layout, shard)
        if header:
            write_table(file, header, rows)
        return bool(header)

    def _scored(self, scorer: Scorer, chunks: Iterable[Chunk]) -> Iterator[Row]:
        has_labels = gives_classes(scorer)
        for chunk in chunks:
            with compiling.precision(self._products):
                scores, labels = predict(scorer, chunk.pairs.texts)
            for i, (pair, score) in enumerate(zip(chunk.pairs.texts, scores.tolist(), strict=True)):
                label = [labels[i]] if has_labels and labels else []
                yield *pair, round(score, 7), *label, *(chunk.others[i] if self._keep else ())


def _header(scorer: Scorer) -> list[str]:
    return ["text1", "text2", "score", "label"][: 3 + gives_classes(scorer)]
