"""The peak memory of a piece of work, taken the same way for every library."""

import contextlib
import logging
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from smd_jax.base import InputError, heap

_log = logging.getLogger(__name__)

# A child's peak memory starts from its parent's, so a small process stands between them and us.
_PARENT = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(status != 0)
"""


def of_command(command: Sequence[str], env: dict[str, str] | None = None) -> tuple[str, int]:
    """What the command printed, and its peak resident memory. Windows cannot tell, and gives 0."""
    if not (measured := hasattr(os, "wait4")):
        _log.warning("A command's peak memory is measured only on Linux and macOS. Here it is 0.")
    watched = [sys.executable, "-I", "-S", "-c", _PARENT, *command] if measured else command
    done = subprocess.run(watched, env=env, capture_output=True, text=True, errors="replace")
    if done.returncode:
        cause = (done.stderr.strip() or "it gave no reason").splitlines()[-1]
        raise InputError(f"`{' '.join(command)}` failed: {cause}")
    if not measured:
        return done.stdout.rstrip(), 0
    printed, _, peak = done.stdout.rstrip().rpartition("\n")
    return printed, int(peak)


@contextlib.contextmanager
def watch(report: Callable[[int], object]) -> Iterator[None]:
    """Reports how far this process's resident memory rose in the block. It needs Linux."""
    before = None
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            # Freed memory that malloc kept would be used again without any rise.
            heap.give_back_pages()
            Path("/proc/self/clear_refs").write_text("5")  # Lowers the high-water mark to now.
            before = _high_water_mark()
    yield
    if before is not None:
        report(max(_high_water_mark() - before, 0))


def _high_water_mark() -> int:
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * int(kilobytes)
