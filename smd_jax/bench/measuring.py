"""Checks that contenders agree, and times the best form of each."""

import contextlib
import dataclasses
import functools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from smd_jax.bench import memory
from smd_jax.bench.contest import Contender, Contest, Outputs
from smd_jax.bench.timing import Timing, time_in_turns

# A short trial is noisy, so a form this near the quickest is timed in full as well.
_NEAR = 1.25
_TOLERANCE_OF_INT8 = 0.3


class Disagreement(RuntimeError):
    """Two contenders gave different results."""


def measure(contest: Contest, seconds: float, peak_gflops: float) -> list[dict[str, Any]]:
    """One row for each name, in its quickest form. `seconds` is the time for each figure."""
    entries = [
        entry
        for name in dict.fromkeys(contender.name for contender in contest.contenders)
        for entry in _shortlist([c for c in contest.contenders if c.name == name], seconds)
    ]
    contenders = [contender for contender, _ in entries]
    first_ms, errors = _first_calls(contenders, contest.tolerance)
    timings, peaks = _time(contenders, seconds, contest.calls)

    rows: dict[str, dict[str, Any]] = {}
    for index in sorted(range(len(entries)), key=lambda i: timings[i].median_ms, reverse=True):
        (contender, compile_ms), timing = entries[index], timings[index]
        flops = contest.work.flops if contender.counted else None
        if compile_ms is None:
            compile_ms = first_ms[index] - timing.median_ms
        rows[contender.name] = {
            "implementation": contender.name,
            "role": contender.role,
            "form": contender.form,
            "precision": contender.precision,
            **dataclasses.asdict(_per_step(timing, contest.steps)),
            "compile_ms": max(compile_ms, 0),
            "relative_error": errors[index],
            "peak_bytes": contender.peak_bytes() if contender.peak_bytes else peaks.get(index),
            "device_bytes": contender.device_bytes() if contender.device_bytes else None,
            "share_of_peak": flops and flops / timing.median_ms / 1e6 / peak_gflops,
        }
    return [rows[name] for name in dict.fromkeys(contender.name for contender in contenders)]


def _shortlist(forms: list[Contender], seconds: float) -> list[tuple[Contender, float | None]]:
    """The forms worth timing in full, with their compile times if a trial has shown them."""
    if len(forms) == 1:
        return [(forms[0], None)]
    trials = [form.trial or form.run for form in forms]
    first_ms = [_timed(trial)[1] for trial in trials]
    times = [timing.median_ms for timing in time_in_turns(trials, seconds / 4, rounds=2)]
    limit = min(times) * (1 if forms[0].trial else _NEAR)
    return [
        (form, first - ms)
        for form, first, ms in zip(forms, first_ms, times, strict=True)
        if ms <= limit
    ]


def _first_calls(
    contenders: Sequence[Contender], tolerance: float
) -> tuple[list[float], list[float | None]]:
    """How long each took, and how far its outputs are from the first that there were."""
    times, errors = [], []
    expected: tuple[str, list[np.ndarray]] | None = None
    for contender in contenders:
        returned, milliseconds = _timed(contender.check or contender.run)
        error = None
        if outputs := _on_host(returned or ()):
            expected = expected or (contender.name, outputs)
            error = _relative_error(outputs, expected[1])
            if not error <= (_TOLERANCE_OF_INT8 if contender.precision == "int8" else tolerance):
                raise Disagreement(
                    f"{contender.name} and {expected[0]} disagree by {error:.1e}, so their times "
                    "cannot be compared."
                )
        times.append(milliseconds)
        errors.append(error)
    return times, errors


def _time(
    contenders: Sequence[Contender], seconds: float, calls: int | None
) -> tuple[list[Timing], dict[int, int]]:
    """The timings, and by index the peak memory of the first turn."""
    peaks: dict[int, int] = {}

    @contextlib.contextmanager
    def turn(index: int) -> Iterator[None]:
        if reset := contenders[index].reset:
            reset()
        record = functools.partial(peaks.setdefault, index)
        with contextlib.nullcontext() if index in peaks else memory.watch(record):
            yield

    functions = [contender.run for contender in contenders]
    if calls is None:
        return time_in_turns(functions, seconds, around=turn), peaks
    return time_in_turns(functions, 0, rounds=calls, around=turn), peaks


def _timed(function: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return function(), 1e3 * (time.perf_counter() - start)


def _per_step(timing: Timing, steps: int) -> Timing:
    quartiles = (timing.median_ms, timing.lower_quartile_ms, timing.upper_quartile_ms)
    median, lower, upper = (ms / steps for ms in quartiles)
    return Timing(median, lower, upper, timing.calls)


def _on_host(outputs: Outputs) -> list[np.ndarray]:
    return [np.array(x.float().cpu().numpy() if hasattr(x, "cpu") else x, "f4") for x in outputs]


def _relative_error(actual: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> float:
    errors = [
        np.abs(x - y).max() / (np.abs(y).max() or 1) for x, y in zip(actual, expected, strict=True)
    ]
    return float(np.max(errors))
