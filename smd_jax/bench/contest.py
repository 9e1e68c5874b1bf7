"""What a suite hands over to be timed: one piece of work, and several ways of doing it."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Literal

Outputs = Sequence[Any]


@dataclasses.dataclass(frozen=True)
class Contender:
    """One way of doing the work. Contenders that share a name are forms of one, and compete.

    Attributes:
        run: Does the work, and returns when it is done.
        role: "ours" is what a user gets, "alternative" is another of our implementations, and
            "peer" is what ours is measured against.
        check: The first call, in place of `run`. What the first call returns is compared with the
            same from the first contender that returns anything.
        trial: A small piece of the work by which to choose a form, where `run` is too slow for
            that.
        reset: Called before each turn, and not timed.
        peak_bytes: The peak memory, if the work is not done in this process.
        device_bytes: The memory that the work needs on the device, where the library can tell.
        counted: Whether it does the arithmetic that the contest counts.
        precision: "float32" or "int8", if it is to be set against peers of that precision alone.
    """

    name: str
    run: Callable[[], object]
    form: str | None = None
    role: Literal["ours", "alternative", "peer"] = "peer"
    check: Callable[[], Outputs] | None = None
    trial: Callable[[], object] | None = None
    reset: Callable[[], object] | None = None
    peak_bytes: Callable[[], int | None] | None = None
    device_bytes: Callable[[], int | None] | None = None
    counted: bool = True
    precision: str | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Work:
    """What is timed, as the report describes it.

    Attributes:
        flops: The arithmetic in one call, without padding, where that is known.
        reading: How ours is set against the peer: as a "speed-up", as the "growth" from a smaller
            case, or as a "delay".
        remark: Any stand-in, and the part of the data that was used.
    """

    op: str
    title: str
    pairs: int
    tokens: int | None = None
    width: int | None = None
    backward: bool = False
    flops: float | None = None
    reading: Literal["speed-up", "growth", "delay"] = "speed-up"
    remark: str | None = None


@dataclasses.dataclass(frozen=True)
class Contest:
    """Contenders at one piece of work.

    Attributes:
        calls: How often to time each. If None, as often as fits in the time for a figure.
        steps: Times are divided by this, to give that of one step.
        tolerance: The largest relative difference in outputs, at float32 on a CPU.
    """

    work: Work
    contenders: Sequence[Contender]
    calls: int | None = None
    steps: int = 1
    tolerance: float = 1e-4
