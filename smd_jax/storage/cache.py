"""Where downloads and other files that can be made again are kept."""

import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from smd_jax.base import InputError

_Made = TypeVar("_Made")


def cache_dir() -> Path:
    """`SMD_CACHE_DIR`, or else the user's cache folder. It may not exist yet."""
    if chosen := os.environ.get("SMD_CACHE_DIR"):
        return Path(chosen).expanduser()
    import platformdirs

    return Path(platformdirs.user_cache_dir("smd-jax"))


def key(identity: str) -> str:
    """A name in the cache for whatever this describes."""
    return hashlib.sha256(os.fsencode(identity)).hexdigest()[:20]


def made_once(name: str, make: Callable[[Path], object], load: Callable[[Path], _Made]) -> _Made:
    """Loads a folder of the cache. If it is missing or damaged, one process makes it for all."""
    folder = cache_dir() / name
    try:
        return load(folder)  # With no lock, so that a read-only cache serves too.
    except (InputError, FileNotFoundError):
        folder.parent.mkdir(parents=True, exist_ok=True)

    import filelock

    with filelock.FileLock(folder.with_suffix(".lock")):
        try:
            return load(folder)
        except InputError:
            shutil.rmtree(folder, ignore_errors=True)
        make(folder)
        return load(folder)
