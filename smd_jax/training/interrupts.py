"""Holds back Ctrl-C and SIGTERM until training reaches a point at which it can save."""

import signal
import threading
from types import FrameType
from typing import Any, Self

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Interrupts:
    """A context. On leaving it, a signal that came goes to its usual handler.

    A second Ctrl-C goes there at once.
    """

    def __init__(self, *, enabled: bool) -> None:
        self._enabled = enabled and threading.current_thread() is threading.main_thread()
        self._usual: dict[int, Any] = {}
        self.received = 0

    def __enter__(self) -> Self:
        for number in _SIGNALS if self._enabled else ():
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                self._usual[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, *error: object) -> None:
        self._release()

    def _note(self, number: int, frame: FrameType | None) -> None:
        again, self.received = number == self.received == signal.SIGINT, number
        if again:
            self._release()

    def _release(self) -> None:
        while self._usual:
            signal.signal(*self._usual.popitem())
        number, self.received = self.received, 0
        if number:
            signal.raise_signal(number)
