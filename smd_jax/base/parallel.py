"""Uses all the cores: with threads for NumPy and the kernels, and processes for plain Python."""

import collections
import contextlib
import contextvars
import itertools
import math
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

Result = TypeVar("Result")

_MOST_WORKERS = 16
_IDLE_SECONDS = 60  # After which a process ends.
_last_shared = -math.inf
_alone = contextvars.ContextVar("alone", default=False)


def cores() -> int:
    """Those that this process may use, or 1 within `alone`."""
    if _alone.get():
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def alone() -> Iterator[None]:
    """For one of several tasks that run side by side, so that it keeps to one core."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


def in_threads(
    calls: Iterable[Callable[[], Result]], most: int = _MOST_WORKERS
) -> Iterator[Result]:
    """Their results, in order. Few calls wait at a time, so `calls` may be long and lazy."""
    first = list(itertools.islice(calls := iter(calls), 2))
    return as_they_come(itertools.chain(iter(first), calls), most if len(first) > 1 else 1)


def as_they_come(calls: Iterable[Callable[[], Result]], most: int) -> Iterator[Result]:
    """As `in_threads`, but the first call starts before the second is asked for."""
    if (count := min(cores(), most)) < 2:
        yield from (call() for call in calls)
        return
    from threadpoolctl import threadpool_limits

    started = collections.deque[Future[Result]]()
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(count) as pool:
        try:
            for call in calls:
                started.append(pool.submit(contextvars.copy_context().run, call))
                if len(started) > count:
                    yield started.popleft().result()
            while started:
                yield started.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def in_processes(
    function: Callable[..., Result], arguments: Sequence[tuple[Any, ...]], least: int
) -> list[Result]:
    """`function(*each)` for each of the `arguments`. From so many up, processes share the calls.

    A process takes a moment to start, and imports the function's module, so that must be light.
    While they are running, far fewer calls are worth sharing.
    """
    global _last_shared
    running = time.monotonic() < _last_shared + _IDLE_SECONDS / 2
    if (count := min(cores(), _MOST_WORKERS)) < 2 or len(arguments) < max(
        least / (1 + 15 * running), 2
    ):
        return _each(function, arguments)
    from joblib import Parallel, delayed

    size = max(min(least // 16, len(arguments) // (2 * count)), 1)
    parts = (arguments[start : start + size] for start in range(0, len(arguments), size))
    pool = Parallel(count, "loky", batch_size=1, max_nbytes=None, idle_worker_timeout=_IDLE_SECONDS)
    found, _last_shared = pool(delayed(_each)(function, x) for x in parts), time.monotonic()
    return list(itertools.chain.from_iterable(found))


def _each(function: Callable[..., Result], arguments: Sequence[tuple[Any, ...]]) -> list[Result]:
    return list(itertools.starmap(function, arguments))
