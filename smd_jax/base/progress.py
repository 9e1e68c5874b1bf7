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
# Speed is that of the latest work, since a job may start by compiling or by reading a cache.
_RECENT_SECONDS = 60
_quiet = contextvars.ContextVar("quiet", default=False)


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
    last_line = time.monotonic()
    marks = collections.deque([(last_line, 0.0)])  # Times, and how much was done by each.

    def pace(amount: float) -> str:
        now, done = time.monotonic(), marks[-1][1] + amount
        marks.append((now, done))
        while marks[1][0] < now - _RECENT_SECONDS:
            marks.popleft()
        speed = (done - marks[0][1]) / max(now - marks[0][0], 1e-9)
        if not total or not speed:
            return f"{done:,.0f} {unit}, {speed:,.0f} {unit}/s"
        left = timedelta(seconds=round(max(total - done, 0) / speed))
        return f"{done / total:.0%}, {speed:,.0f} {unit}/s, {left} left"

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
