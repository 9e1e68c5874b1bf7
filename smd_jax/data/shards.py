"""A table that lies in many files: a folder of them, or a pattern such as `logs/*.jsonl`."""

import dataclasses
import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from smd_jax.base import InputError, StrPath, option
from smd_jax.data import columns, discovery, text_lists
from smd_jax.data.named import NAMED
from smd_jax.data.nesting import flattened
from smd_jax.data.text_lists import TextList
from smd_jax.storage import folders, job_folder
from smd_jax.tables import cells, names, opening
from smd_jax.tables.layout import Chosen, Layout, each_of
from smd_jax.tables.rows import NoRows, Table
from smd_jax.tables.streams import table_suffix

_IN_A_FOLDER = (".parquet", ".pq", ".jsonl", ".ndjson")
_HIDDEN = (".", "_")  # As Spark, Hadoop and Arrow have it.


class Shard(NamedTuple):
    """`name` is its path below the folder that all the shards share."""

    path: Path
    name: str

    @property
    def stamp(self) -> tuple[str, int, int]:
        """It changes if the file does."""
        return os.fspath(self.path), (status := self.path.stat()).st_size, status.st_mtime_ns


class Outline(NamedTuple):
    """A shard's number of rows, and the names of its columns."""

    rows: int
    names: list[str]


def are_shards(source: Any) -> bool:
    """Whether a name is that of shards, and not of one file, a data set's splits or an index."""
    if not isinstance(source, str | os.PathLike) or source in NAMED:
        return False
    if not os.path.isdir(name := os.fspath(source)):
        like_files = "*" in name or table_suffix(name) in opening.SUFFIXES  # And not a question.
        return like_files and glob.has_magic(name) and not os.path.exists(name)
    if job_folder.is_one(folder := Path(name)):
        return True
    tables = list(_tables(folder, opening.SUFFIXES))
    top = [file for file in tables if file.parent == folder]
    is_set = "test" in discovery.by_split(top) or _is_saved(folder)
    return any(map(_is_shard, tables)) and not is_set


def is_folder(out: str | None, source: str | None, scheduler: str | None) -> bool:
    """Whether a command's `out` is to hold shards. So is a new name with no suffix.

    It refuses a file that the next job on `source` would take for one of its shards.
    """
    if not out or out == "-" or (scheduler is None and not are_shards(source)):
        return False
    unnamed = out.endswith(os.sep) or not (table_suffix(out) or os.path.exists(out))
    if os.path.isdir(out) or unnamed:
        return True
    if (
        source
        and Path(out).resolve().is_relative_to(Path(source).resolve())
        and os.path.isdir(source)
    ):
        raise InputError(f"{out} would lie among the shards of {source}. Write somewhere else.")
    return False


def find(source: StrPath) -> list[Shard]:
    """Those of a folder or a pattern, in the order of their paths. One file is one shard."""
    given = os.fspath(source)
    if os.path.exists(given) and not (os.path.isdir(given) or os.path.isfile(given)):
        raise InputError(f"{given} can be read only once, so it cannot be a shard. Give a file.")
    paths = [given] if os.path.exists(given) else glob.glob(given, recursive=True)
    files: list[Path] = []
    deep = Path(os.path.abspath(given.partition("**")[0])) if "**" in given else None
    for path in (Path(os.path.abspath(path)) for path in paths):
        if path.is_dir() and not deep:
            _check_finished(path)
            files += _in_folder(path)
        elif path.is_file() and (len(paths) == 1 or not path.name.startswith(_HIDDEN)):
            below = (x for x in path.parents if deep in x.parents)
            files += [path] * (not any(map(job_folder.is_one, below)))
    if not files:
        what = "holds no Parquet or JSON Lines file" if os.path.isdir(given) else "matches no file"
        raise InputError(f"{given} {what}. For other tables, give a pattern such as 'lists/*.csv'.")
    top = Path(os.path.commonpath([file.parent for file in files]))
    top = Path(os.path.abspath(given)) if os.path.isdir(given) else top
    for folder in {parent for file in files for parent in file.parents}:
        _check_finished(folder)
    return [Shard(file, file.relative_to(top).as_posix()) for file in sorted(set(files))]


def list_columns(
    shards: Sequence[Shard], column: Chosen, layout: Layout, **options: Any
) -> list[str]:
    """The columns of the texts, as the first shard shows them, so that all read the same."""
    if len(chosen := [str(x) for x in each_of(column)]) > 1:
        return chosen
    for shard in shards:
        try:
            header, fields = text_lists.find_columns(shard.path, column, layout, **options)
        except NoRows:
            continue
        return [_name_of(header, field) for field in fields]
    raise InputError(f"{shards[0].path} and any other shards have no rows.")


def pair_layout(shards: Sequence[Shard], layout: Layout) -> Layout:
    """Likewise, for pairs."""
    for shard in shards:
        try:
            with opening.open_table(shard.path, layout) as opened:
                found = columns.find_columns(table := flattened(opened), layout, labelled=False)
        except NoRows:
            continue
        left, right = ([_name_of(table.header, i) for i in x] for x in (found.left, found.right))
        return (
            layout if table is not opened else dataclasses.replace(layout, left=left, right=right)
        )
    raise InputError(f"{shards[0].path} and any other shards have no rows.")


def read(
    chosen: list[str], layout: Layout, shard: Shard, original: bool = False
) -> tuple[TextList, Outline]:
    """It may have no rows. A key that a JSON object lacks is blank, as Spark leaves out nulls."""
    try:
        found = text_lists.read_file(shard.path, chosen, layout, original=original, sparse=True)
    except NoRows:
        return TextList([], [], [0], os.fspath(shard.path)), Outline(0, [])
    if len(found.fields) < len(chosen):
        keys, places = list(map(names.name_key, found.names)), iter(found.fields)
        fields = [next(places) if names.name_key(x) in keys else len(keys) for x in chosen]
        rows = [[*row, cells.ABSENT] for row in found.rows]
        vars(found)["texts"] = TextList(None, rows, fields).texts
    return found, Outline(len(found.rows), found.names)


def header(
    source: str, chosen: list[str], outlines: Sequence[Outline]
) -> tuple[list[str], list[int]]:
    """The columns that any shard has, and the places of the `chosen` among them."""
    found = list(dict.fromkeys(x for one in outlines for x in names.distinct(one.names)))
    if not found:
        raise InputError(f"{source} has no rows.")
    table = Table(source, found, [found], iter(()))
    return found, columns.resolve_each(table, chosen, option("column"))


def widened(header: list[str], own: list[str], rows: Iterable[Any]) -> Iterable[Any]:
    """A shard's rows, moved from under its `own` columns to under those of all the shards."""
    if own == header:
        return rows
    places = [own.index(name) if name in own else None for name in header]
    return ([cells.ABSENT if i is None else row[i] for i in places] for row in rows)


def _name_of(header: list[str] | None, column: int) -> str:
    """By its number, unless its name is its own."""
    keys = list(map(names.name_key, header or []))
    named = header and keys[column] and keys.count(keys[column]) == 1
    return (
        header[column] if header and named and not header[column].isdecimal() else str(column + 1)
    )


def _check_finished(folder: Path) -> None:
    if job_folder.is_unfinished(folder):
        raise InputError(f"The job that writes {folder} has not finished. Run it again first.")


def _in_folder(folder: Path) -> list[Path]:
    """Other tables beside the shards may be more of the list or not, so we do not guess."""
    tables = list(_tables(folder, (".csv", ".tsv", ".xlsx", ".json", *_IN_A_FOLDER)))
    others = [file for file in tables if not _is_shard(file)]
    if 0 < len(others) < len(tables) and not job_folder.is_one(folder):
        raise InputError(
            f"{folder} also holds {others[0].relative_to(folder)}, which is not plain Parquet or "
            f"JSON Lines. Choose the files with a pattern, such as '{folder}/**/*.parquet'."
        )
    return tables


def _is_shard(file: Path) -> bool:
    """JSON that is compressed, or is named as Spark names it, is no mere note about the data."""
    in_lines = file.suffix.lower() == ".gz" or file.name.startswith("part-")
    return table_suffix(file) in (*_IN_A_FOLDER, *[".json"] * in_lines)


def _tables(folder: Path, suffixes: Sequence[str]) -> Iterator[Path]:
    """A folder of results may lie within that of the input, and is no part of it."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith(_HIDDEN):
            continue
        if not path.is_dir():
            yield from [path] * any(x.lower() in suffixes for x in path.suffixes[-2:])
        elif not (_is_saved(path) or job_folder.is_one(path)):
            yield from _tables(path, suffixes)


def _is_saved(folder: Path) -> bool:
    return (folder / folders.MANIFEST).is_file()
