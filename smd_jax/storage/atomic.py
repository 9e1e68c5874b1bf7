"""Writes that happen whole or not at all."""

import contextlib
import ctypes
import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path

from smd_jax.errors import InputError


@contextlib.contextmanager
def atomic_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a path to write, which replaces `path` if the block ends without an error."""
    given = Path(path)
    if given.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if given.exists() and not given.is_file():  # A pipe or a device cannot be replaced.
        yield given
        return
    target = given.resolve()
    draft = _sibling(target, "draft")
    try:
        yield draft
        _flush(draft)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def atomic_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields an empty folder, which replaces `path` if the block ends without an error."""
    target = Path(path).resolve()
    draft, old = _sibling(target, "draft"), _sibling(target, "old")
    draft.mkdir()
    try:
        yield draft
        for file in draft.rglob("*"):
            if file.is_file():
                _flush(file)
        if not target.exists():
            draft.rename(target)
        elif not _exchange(draft, target):
            # A folder cannot be renamed over a full one, so the old one steps aside first.
            target.rename(old)
            draft.rename(target)
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
        shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(old, ignore_errors=True)


def _exchange(first: Path, second: Path) -> bool:
    """Swaps two folders in one step, where the system can: then a kill leaves one or the other."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    here, exchange = -100, 2  # AT_FDCWD and RENAME_EXCHANGE
    return rename is not None and rename(here, bytes(first), here, bytes(second), exchange) == 0


def _sibling(target: Path, role: str) -> Path:
    """An unused hidden name beside `target`, with its suffix, which some writers go by."""
    target.parent.mkdir(parents=True, exist_ok=True)
    return target.with_name(f".{target.stem[:80]}.{role}-{uuid.uuid4().hex[:8]}{target.suffix}")


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
