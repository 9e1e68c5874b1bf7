"""The peak memory of a piece of work, taken the same way for every library."""

import contextlib
import ctypes
import re
from collections.abc import Callable, Iterator
from pathlib import Path


@contextlib.contextmanager
def watch(report: Callable[[int], object]) -> Iterator[None]:
    """Reports how far this process's resident memory rose in the block. It needs Linux."""
    try:
        # Freed memory that malloc kept would be used again without any rise.
        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # Lowers the high-water mark to the present.
        before = _high_water_mark()
    except (OSError, TypeError):
        before = None
    yield
    if before is not None:
        report(max(_high_water_mark() - before, 0))


def _high_water_mark() -> int:
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * int(kilobytes)
