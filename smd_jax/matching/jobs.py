"""A job whose lists are shards or lie on a cluster: how it reads them, and how it writes shards."""

import functools
import importlib.metadata
import logging
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from smd_jax.base import InputError, StrPath, option
from smd_jax.base.imports import require
from smd_jax.base.progress import progress
from smd_jax.data import shards
from smd_jax.data.named import NAMED
from smd_jax.data.shards import Outline, Shard
from smd_jax.data.text_lists import TextList
from smd_jax.matching import work
from smd_jax.reports.lines import Bare, with_cells
from smd_jax.storage.atomic import atomic_file
from smd_jax.storage.job_folder import JobFolder
from smd_jax.tables import names
from smd_jax.tables.layout import Chosen, Layout
from smd_jax.tables.streams import table_suffix
from smd_jax.tables.writing import write_table

_log = logging.getLogger(__name__)

_WRITTEN_AS = {".pq": ".parquet", ".tab": ".tsv", ".xlsm": ".xlsx"}
_WRITTEN = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".xlsx", ".parquet")


def refuse_on_cluster(scheduler: Any, **options: Any) -> None:
    given = [name for name, value in options.items() if value is not None and value is not False]
    if scheduler is not None and given:
        raise InputError(
            f"{option(given[0])} needs the whole list in one process, so it does not go with "
            f"{option('scheduler')}. Leave one of them out."
        )


class Job:
    """`sources` are those of its lists or pairs, and `settings` all else that decides its result.

    With an `out` folder, it writes a shard for each of the first source's. With `same_names`, those
    are of the input's own kind, even if we write no new table of that kind.
    """

    def __init__(
        self,
        sources: Sequence[Any],
        scheduler: Any = None,
        out: StrPath | None = None,
        settings: Callable[[], Any] = tuple,
        same_names: bool = False,
    ) -> None:
        spread = scheduler is not None or out is not None
        self._files = {
            os.fspath(x): shards.find(x)
            for x in sources
            if shards.are_shards(x) or (spread and _is_path(x))
        }
        self._read: dict[str, tuple[list[str], Layout, list[Outline]]] = {}
        self._first = os.fspath(sources[0]) if _is_path(sources[0]) else ""
        self._names = [_written(x.name, same_names) for x in self._files.get(self._first, ())]
        if out is not None:
            self._check(Path(out), sources)
        elif keyed := [x for x in self._names if "=" in os.path.dirname(x)]:
            message = "Folders such as %s are not read as columns. Shards in %s keep those folders."
            _log.warning(message, os.path.dirname(keyed[0]), option("out"))
        self.work: Any = work.HERE if scheduler is None else _cluster("work").ClusterWork(scheduler)
        self._folder = None
        if out is not None:
            stamps = [[file.stamp for file in files] for files in self._files.values()]
            job = importlib.metadata.version("smd-jax"), stamps, settings()
            self._folder = JobFolder(out, job, self._names, getattr(self.work, "tasks", 1))
            if self._folder.resumed:
                _log.info("Going on from what this job has left in %s.", out)
            if scheduler is not None:
                cluster: Any = self.work
                cluster.steps, cluster.tasks = self._folder.steps, self._folder.tasks

    def files(self, source: Any) -> list[Shard]:
        """Its shards, if it is read as such."""
        return self._files.get(os.fspath(source), []) if _is_path(source) else []

    def read(self, source: StrPath, column: Chosen, layout: Layout, **options: Any) -> TextList:
        """The rows of all its shards, in order. `options` are those of `read_file`."""
        files, name = self.files(source), os.fspath(source)
        chosen = shards.list_columns(files, column, layout, **options)
        if self.work is not work.HERE:
            listed, outlines = _cluster("reading").of_shards(self.work, name, files, chosen, layout)
        else:
            parts = [shards.read(chosen, layout, file) for file in files]
            outlines = [outline for _, outline in parts]
            header, fields = shards.header(name, chosen, outlines)
            each = (shards.widened(header, names.distinct(x.names), x.rows) for x, _ in parts)
            rows = [row for part in each for row in part]
            listed = TextList(header, rows, fields, name)
        self._read.setdefault(name, (chosen, layout, outlines))
        return listed

    def read_in_parts(
        self, source: StrPath, column: Chosen, layout: Layout, **options: Any
    ) -> Iterator[TextList]:
        """Shard by shard, on this machine."""
        chosen = shards.list_columns(files := self.files(source), column, layout, **options)
        parts = (shards.read(chosen, layout, file)[0] for file in files)
        return (part for part in parts if part.rows)

    def placed(self, listed: TextList) -> TextList:
        """A list from memory, with its texts where the job runs."""
        here = self.work is work.HERE or work.of(listed.texts) is not work.HERE
        return listed if here else _cluster("reading").of_list(self.work, listed)

    def write_lines(self, table: Bare) -> None:
        """Each line goes to the shard that its row came from. A shard with none is not written."""
        starts, place = self._starts(), next(iter(table.tables))
        by_shard: list[list[list[Any]]] = [[] for _ in self._names]
        lines = sorted(table.lines, key=operator.itemgetter(place))
        homes = starts.searchsorted(np.array([x[place] for x in lines], np.int64), "right") - 1
        for home, line in zip(homes.tolist(), lines, strict=True):
            by_shard[home].append(line)

        def arguments(some: list[list[Any]]) -> Iterator[Any]:
            for at, rows in table.tables.items():
                wanted = [line[at] for line in some if line[at] is not None]
                yield rows.later(wanted) if hasattr(rows, "later") else rows.take(wanted)

        widths = {at: len(rows.names) for at, rows in table.tables.items()}
        chosen = [i for i, some in enumerate(by_shard) if some or not (i or lines)]
        write = functools.partial(_write_lines, table.header, widths)
        self.write(write, chosen, lambda i: (by_shard[i], *arguments(by_shard[i])))

    def write_without(self, dropped: Sequence[int]) -> None:
        """Each shard as it came, less these rows."""
        (chosen, layout, outlines), starts = self._read[self._first], self._starts()
        gone = np.split(rows := np.array(dropped, np.int64), rows.searchsorted(starts[1:-1]))
        write, files = functools.partial(_write_without, chosen, layout), self._files[self._first]
        filled = [i for i, outline in enumerate(outlines) if outline.rows]
        self.write(write, filled, lambda i: (files[i], gone[i] - starts[i]), as_they_came=True)

    def write(
        self,
        function: Callable[..., bool],
        chosen: Iterable[int],
        arguments: Callable[[int], tuple[Any, ...]],
        as_they_came: bool = False,
    ) -> None:
        """Calls `function(file, *arguments(i))` for each chosen shard that is not yet written.

        That says whether it wrote the file. This ends the job's saving of its steps. A column of
        Parquet then gets one type in all the shards, unless they are to stay `as_they_came`.
        """
        assert self._folder is not None
        self._folder.start_writing()
        every = {i: self._folder.path / self._names[i] for i in chosen}
        files = {i: file for i, file in every.items() if not file.exists()}
        if self.work is not work.HERE:
            self.work.steps = None
        calls = (self.work.call(function, file, *arguments(i)) for i, file in files.items())
        # One machine's cores are busy with one shard.
        results = (call() for call in calls) if self.work is work.HERE else self.work.results(calls)
        with progress("Writing", len(files), "shards") as advance:
            for file, written in zip(files.values(), results, strict=True):
                if written and not file.exists():
                    raise InputError(f"A worker wrote {file} to a disk that this machine lacks.")
                advance(1)
        typed = [x for x in every.values() if x.suffix.lower() == ".parquet" and x.exists()]
        if typed[1:] and not as_they_came:
            from smd_jax.tables import parquet

            list(self.work.results(self.work.call(_retype, *x) for x in parquet.misfits(typed)))
        self._folder.finish()

    def _starts(self) -> np.ndarray:
        return np.cumsum([0, *(outline.rows for outline in self._read[self._first][2])])

    def _check(self, out: Path, sources: Sequence[Any]) -> None:
        if not all(self.files(source) for source in sources if source is not None):
            raise InputError(f"To write shards into {out}, give files to read as well.")
        for file in (file.path for files in self._files.values() for file in files):
            if file.resolve().is_relative_to(out.resolve()):
                raise InputError(f"{out} holds the input {file}. Write somewhere else.")
        if len(set(self._names)) < len(self._names):
            twice = next(name for name in self._names if self._names.count(name) > 1)
            raise InputError(f"Two shards would both be written to {out / twice}. Rename one.")


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and source not in (*NAMED, "-")


def _cluster(module: str) -> Any:
    for needed in "distributed", "dask.array":
        require(needed, option("scheduler"), '"dask[array,distributed]"')
    return importlib.import_module(f"smd_jax.matching.cluster.{module}")


def _written(name: str, as_it_is: bool) -> str:
    if as_it_is or (suffix := table_suffix(name)) in _WRITTEN:
        return name
    return name[: name.lower().rindex(suffix)] + _WRITTEN_AS.get(suffix, ".tsv")


def _write_lines(
    header: list[str], widths: dict[int, int], file: Path, lines: list[list[Any]], *found: Any
) -> bool:
    lines = [list(line) for line in lines]  # A task that runs again must find them as they were.
    for (place, width), rows in zip(widths.items(), found, strict=True):
        with_cells(lines, place, width, rows)
    write_table(file, header, lines)
    return True


def _retype(file: Path, schema: Any) -> None:
    from smd_jax.tables import parquet

    with atomic_file(file) as draft:
        parquet.retype(file, draft, schema)


def _write_without(
    chosen: list[str], layout: Layout, file: Path, shard: Shard, dropped: np.ndarray
) -> bool:
    original = shards.read(chosen, layout, shard, original=True)[0].original
    assert original is not None
    original.write(file, set(dropped.tolist()))
    return True
