"""Keeps compiled programs between runs. Only launchers do this: the library sets nothing global."""

import contextlib
import os
import warnings
from pathlib import Path
from typing import Any

from smd_jax.storage.cache import cache_dir

_MOST_BYTES = 500_000_000


def enable() -> None:
    """Call before JAX is imported. A user's own choice of cache is left alone."""
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    folder = cache_dir() / "compiled"
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError:
        return
    # Its entries are machine code, so they must be our own.
    if hasattr(os, "getuid") and folder.stat().st_uid != os.getuid():
        return
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.05")
    # With a limit, JAX also locks the folder, so that processes can share it.
    os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(_MOST_BYTES))
    show = warnings.showwarning

    def mend_or_show(message: Warning | str, *place: Any, **options: Any) -> None:
        if "persistent compilation cache" in str(message):
            _empty(folder)
        else:
            show(message, *place, **options)

    warnings.showwarning = mend_or_show  # type: ignore[assignment]


def _empty(folder: Path) -> None:
    """After a kill or a full disk has cut an entry, JAX compiles afresh, but never replaces it."""
    for entry in (*folder.glob("*-cache"), *folder.glob("*-atime")):
        with contextlib.suppress(OSError):
            entry.unlink()
