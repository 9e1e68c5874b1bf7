"""Writes that happen whole or not at all.

Each goes to a hidden draft beside its target. The writer locks its draft, and the system unlocks
it when the writer dies, so the next write can tell what a kill left behind from work in progress.
"""

import contextlib
import ctypes
import errno
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from smd_jax.base import InputError, StrPath
from smd_jax.storage import scratch

_STREAM = re.compile(r"/dev/std(out|err)|/(?:dev|proc/self)/fd/(\d+)")


@contextlib.contextmanager
def atomic_file(path: StrPath) -> Iterator[Path]:
    """Yields a path to write, which replaces `path` if the block ends without an error."""
    given = Path(path)
    check_file(path)
    if stream := _STREAM.fullmatch(os.path.abspath(path)):
        # It may lead to a file that the shell has opened to append to.
        with scratch.folder() as folder:
            with scratch.writing():
                (whole := Path(folder, "whole")).touch()
                yield whole
            number = {"out": 1, "err": 2}.get(stream[1]) or int(stream[2])
            with whole.open("rb") as file, open(number, "wb", closefd=False) as out:
                shutil.copyfileobj(file, out)
        return
    if given.exists() and not given.is_file():  # A pipe or a device cannot be replaced.
        yield given
        return
    target = given.resolve()
    with _draft(target, Path.touch, path) as draft:
        yield draft
        _flush(draft)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


@contextlib.contextmanager
def atomic_folder(path: StrPath) -> Iterator[Path]:
    """Yields an empty folder, which replaces `path` if the block ends without an error."""
    target = Path(path).resolve()
    with _draft(target, Path.mkdir, path) as draft:
        yield draft
        for entry in (*draft.rglob("*"), draft):
            _flush(entry)
        if target.exists():
            shutil.copymode(target, draft)
        try:
            draft.rename(target)
        except OSError:
            if not target.is_dir():
                raise
            if not _exchange(draft, target):
                # A folder cannot be renamed over a full one, so the old one steps aside first.
                target.rename(_aside(draft))
                draft.rename(target)


def check_file(path: StrPath) -> None:
    """Refuses a path at which no file can be written."""
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    check_writable(path)


def check_writable(path: StrPath, *, replaced: bool = False) -> None:
    """Refuses a file or a folder that can be neither made nor replaced.

    It tries, since permissions do not tell of a read-only disk or of a name that is too long.
    A folder that is to be `replaced` needs room beside it too.
    """
    if _STREAM.fullmatch(os.path.abspath(path)):
        return
    if os.path.exists(path) and not os.access(path, os.W_OK):  # A rename would not ask.
        raise InputError(f"{path} is read-only. Write somewhere else.")
    if os.path.exists(path) and not (replaced or os.path.isfile(path)):
        return  # A pipe is written in place, and a folder is added to.
    target = Path(os.path.realpath(path))
    nearest = next(filter(os.path.exists, target.parents), target)
    try:
        with contextlib.suppress(FileNotFoundError):
            target.lstat()
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG and error.errno not in scratch.NO_ROOM:
            error.strerror = f"{nearest} is not a folder that you can write to"
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def set_aside(path: StrPath) -> Path | None:
    """The folder that was at `path`, if a kill came between the two steps of replacing it."""
    drafts = _drafts(Path(path).resolve())
    return next((_aside(draft) for draft in drafts if _aside(draft).exists()), None)


@contextlib.contextmanager
def _draft(target: Path, create: Callable[[Path], None], shown: StrPath) -> Iterator[Path]:
    draft = _new_name(target)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        _sweep(target)
        with contextlib.ExitStack() as stack:
            while True:
                create(draft)
                stack.enter_context(_lock(draft, wait=True))
                if draft.exists():  # Or else another writer swept it before it was locked.
                    break
            stack.callback(_discard, draft, target)
            yield draft
        _flush(target.parent)
    except OSError as error:
        about_draft = str(error.filename).startswith(str(draft))
        if about_draft or (error.errno in scratch.NO_ROOM and not error.filename):
            raise OSError(error.errno, error.strerror, os.fspath(shown)) from error
        raise


def _sweep(target: Path) -> None:
    for draft in _drafts(target):
        with _lock(draft, wait=False) as abandoned, contextlib.suppress(OSError):
            if abandoned or not draft.exists():
                _discard(draft, target)


def _discard(draft: Path, target: Path) -> None:
    """Removes a draft, after putting back any folder that had stepped aside for it."""
    old = _aside(draft)
    if old.exists() and not target.exists():
        old.rename(target)
    for place in (old, draft):
        with contextlib.suppress(OSError):
            # Renamed first: where locks do not cross machines, a live writer then fails, and
            # cannot publish a folder that is half removed.
            place = place.rename(_new_name(target))
        with contextlib.suppress(OSError):
            shutil.rmtree(place) if place.is_dir() else place.unlink()


def _new_name(target: Path) -> Path:
    """An unused hidden name beside `target`, with its suffix, which some writers go by."""
    start, end = _name_parts(target)
    return target.with_name(f"{start}draft-{os.urandom(4).hex()}{end}")


def _name_parts(target: Path) -> tuple[str, str]:
    return f".{target.stem[:50]}.", target.suffix[:20]


def _aside(draft: Path) -> Path:
    return draft.with_name(".old-".join(draft.name.rsplit(".draft-", 1)))


def _drafts(target: Path) -> list[Path]:
    """The drafts of `target` that exist, or for which a folder has stepped aside."""
    start, end = _name_parts(target)
    ours = re.compile(rf"{re.escape(start)}(?:draft|old)-([0-9a-f]{{8}}){re.escape(end)}")
    try:
        marks = {match[1] for name in os.listdir(target.parent) if (match := ours.fullmatch(name))}
    except OSError:
        return []
    return [target.with_name(f"{start}draft-{mark}{end}") for mark in marks]


@contextlib.contextmanager
def _lock(path: Path, *, wait: bool) -> Iterator[bool]:
    """Yields whether the lock is ours. Where there are no locks it never is, and drafts stay."""
    with contextlib.ExitStack() as stack:
        locked = False
        with contextlib.suppress(ImportError, OSError):
            import fcntl

            stack.callback(os.close, descriptor := os.open(path, os.O_RDONLY | os.O_NONBLOCK))
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            locked = True
        yield locked


def _exchange(first: Path, second: Path) -> bool:
    """Swaps two folders in one step, where the system can: then a kill leaves one or the other."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    here, exchange = -100, 2  # AT_FDCWD and RENAME_EXCHANGE
    return rename is not None and rename(here, bytes(first), here, bytes(second), exchange) == 0


def _flush(path: Path) -> None:
    if not path.is_dir():
        with path.open("rb+") as file:
            os.fsync(file.fileno())
        return
    with contextlib.suppress(OSError):  # Not every system can flush a folder's entries.
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
