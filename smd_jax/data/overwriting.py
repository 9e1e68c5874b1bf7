"""Keeps an output from replacing an input."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from smd_jax.base import InputError, StrPath
from smd_jax.data.named import NAMED, REMOTES, SAMPLE
from smd_jax.data.reading import gold_file
from smd_jax.storage import downloads, folders
from smd_jax.tables.opening import SUFFIXES
from smd_jax.tables.streams import table_suffix

_TABLES = set(SUFFIXES) - {".json", ".txt"}  # Folders of models and vectors have those two.


def refuse_overwrite(out: StrPath | None, *inputs: StrPath | None) -> None:
    """Refuses a file that is an input, or is in one, and a saved folder that holds an input.

    An input is whatever a flag may give: a file, a folder, a named set or `-`.
    """
    if not out or out == "-":
        return
    target = Path(out)
    if target.is_file():
        _refuse_part_of_saved_folder(target)
        status = target.stat()
        clashes = (x for x in inputs if x and any(os.path.samestat(status, s) for s in _files(x)))
    elif (target / folders.MANIFEST).is_file():  # Any other folder is added to, never replaced.
        clashes = (x for x in inputs if x and _lies_in(Path(x), target))
    else:
        return
    if given := next(clashes, None):
        name = "that is on standard input" if given == "-" else given
        raise InputError(f"Writing {out} would overwrite the input {name}. Write somewhere else.")


def _refuse_part_of_saved_folder(file: Path) -> None:
    try:
        manifest = folders.read_manifest(file.resolve().parent)
    except InputError:
        return
    if file.resolve().name in (folders.MANIFEST, *manifest["files"]):
        raise InputError(
            f"Writing {file} would overwrite part of a saved {manifest['kind']}. Write somewhere "
            "else."
        )


def _lies_in(path: Path, folder: Path) -> bool:
    places = (path, *path.resolve().parents) if path.exists() else ()
    return any(place.samefile(folder) for place in places)


def _files(given: StrPath) -> Iterator[os.stat_result]:
    if given == "-":
        with contextlib.suppress(AttributeError, OSError, ValueError):  # It may be no real file.
            yield os.fstat(sys.stdin.fileno())
        return
    path = Path(given).expanduser()
    places = [path, gold_file(path), path.parent]  # The parent may be a zip file of vectors.
    if isinstance(given, str) and given in NAMED:
        places += [SAMPLE, *map(downloads.find, REMOTES)]
    yield from (place.stat() for place in places if place and place.is_file())
    for parent, _, names in os.walk(path):
        files = (os.path.join(parent, name) for name in names)
        yield from (os.stat(file) for file in files if os.path.isfile(file))
        if {table_suffix(name) for name in names} & _TABLES and Path(parent) == path:
            break  # Only the top of a folder of tables is read, so results may be kept below it.
