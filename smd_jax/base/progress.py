"""Progress on standard error: a live bar in a terminal, an occasional line in a log."""

import collections
import contextlib
import contextvars
import logging
import sys
import time
from collections.abc import Callable, Iterator
from datetime import timedelta

Advance = Callable[[float], None]

_log = logging.getLogger(__name__)
_SECONDS_BETWEEN_LINES = 15
# Speed is that of the latest work, since a job may start by reading a cache.
_RECENT_SECONDS, _LEAST_SECONDS = 60, 1
_quiet = contextvars.ContextVar("quiet", default=False)
_compilations = 0


def note_compiling() -> None:
    """The step of work that is under way will then say nothing of the speed."""
    global _compilations
    _compilations += 1


class _Pace:
    def __init__(self, total: float | None, unit: str) -> None:
        self._total, self._unit, self._done = total, unit, 0.0
        self._time, self._compilations = time.monotonic(), _compilations
        self._marks = collections.deque([(0.0, 0.0)])  # Seconds and amounts, less any compiling.

    def advance(self, amount: float) -> str:
        """What to show, once so much more is done."""
        now, marks = time.monotonic(), self._marks
        if self._compilations == _compilations:
            marks.append((marks[-1][0] + now - self._time, marks[-1][1] + amount))
        while len(marks) > 1 and marks[1][0] < marks[-1][0] - _RECENT_SECONDS:
            marks.popleft()
        self._time, self._compilations, self._done = now, _compilations, self._done + amount
        seconds, timed = marks[-1][0] - marks[0][0], marks[-1][1] - marks[0][1]
        done = (
            f"{self._done / self._total:.0%}" if self._total else f"{self._done:,.0f} {self._unit}"
        )
        if seconds < _LEAST_SECONDS or not timed:
            return done
        status = f"{done}, {timed / seconds:,.0f} {self._unit}/s"
        if not self._total:
            return status
        left = timedelta(seconds=round(max(self._total - self._done, 0) * seconds / timed))
        return f"{status}, {left} left"


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Shows no progress within, for the parts of a job that shows its own."""
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)


@contextlib.contextmanager
def progress(title: str, total: float | None, unit: str) -> Iterator[Advance]:
    """Yields `advance(amount)`. Silent unless the `smd_jax` logger shows INFO messages."""
    if _quiet.get() or not _log.isEnabledFor(logging.INFO):
        yield lambda amount: None
        return
    last_line, pace = time.monotonic(), _Pace(total, unit).advance

    def log_line(amount: float) -> None:
        nonlocal last_line
        status = pace(amount)
        if time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            _log.info("%s: %s", title, status)

    if not sys.stderr.isatty():
        yield log_line
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[pace]}", markup=False),
    )
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total, pace="starting")
        yield lambda amount: bar.update(task, advance=amount, pace=pace(amount))
