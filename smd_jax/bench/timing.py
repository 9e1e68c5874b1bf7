"""Times several functions side by side."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Sequence

import numpy as np

_ROUNDS = 5
# Idle workers of PyTorch and XLA spin for a while, on cores that the next contender needs.
_SETTLE_SECONDS = 0.02


@dataclasses.dataclass(frozen=True)
class Timing:
    """The median and quartiles of the time that one call takes."""

    median_ms: float
    lower_quartile_ms: float
    upper_quartile_ms: float
    calls: int


def time_in_turns(
    functions: Sequence[Callable[[], object]],
    seconds: float,
    clock: Callable[[], float] = time.perf_counter,
    *,
    rounds: int = _ROUNDS,
    around: Callable[[int], contextlib.AbstractContextManager[object]] = contextlib.nullcontext,
) -> list[Timing]:
    """Calls each function for about `seconds` in all, and at least once in each round.

    They take turns, so that a change in the machine's load falls on all alike. Each must be
    compiled already, and must return only when its work is done. `around(i)` encloses each
    turn of function i, and is not timed.
    """
    samples: list[list[float]] = [[] for _ in functions]
    for _ in range(rounds):
        for index, function in enumerate(functions):
            with around(index):
                time.sleep(_SETTLE_SECONDS)
                samples[index] += _time_one_turn(function, seconds / rounds, clock)
    return [_summarise(times) for times in samples]


def _time_one_turn(
    function: Callable[[], object], seconds: float, clock: Callable[[], float]
) -> list[float]:
    marks = [clock()]
    while len(marks) == 1 or marks[-1] - marks[0] < seconds:
        function()
        marks.append(clock())
    return np.diff(marks).tolist()


def _summarise(times: Sequence[float]) -> Timing:
    median, lower, upper = (1e3 * np.percentile(times, [50, 25, 75])).tolist()
    return Timing(median, lower, upper, len(times))
