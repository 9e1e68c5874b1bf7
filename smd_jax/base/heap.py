"""Keeps glibc from holding on to memory that a large job has freed. Elsewhere these do nothing."""

import ctypes
import sys


def give_back_pages() -> None:
    _call("malloc_trim", 0)


def share_one() -> None:
    """glibc gives each thread a heap, and as arrays pass through them their free space adds up.

    This lasts for the whole process, so it is for commands alone.
    """
    _call("mallopt", -8, 1)  # M_ARENA_MAX


def _call(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
