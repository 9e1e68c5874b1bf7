"""Warnings about texts that a model cannot read whole, given once for a whole job."""

import contextlib
import contextvars
import dataclasses
import logging
from collections.abc import Iterator

from smd_jax.base import option

_log = logging.getLogger(__name__)


@dataclasses.dataclass
class InputWarnings:
    cut: int = 0
    room: int = 0  # The tokens that were kept of each.
    empty: int = 0
    unreadable: int = 0
    example: str = ""  # One of the unreadable texts.
    cut_pairs: int = 0  # Those too long for a cross-encoder, which `room` is then for.
    effect: str = "are unreliable"  # What that does to their scores.

    def report(self) -> None:
        """Warns now or, within `gathered`, at its end."""
        if (total := _total.get()) is not None:
            total.cut += self.cut
            total.cut_pairs += self.cut_pairs
            total.empty += self.empty
            total.unreadable += self.unreadable
            total.room = self.room if self.cut or self.cut_pairs else total.room
            total.effect = self.effect if self.unreadable else total.effect
            total.example = total.example or self.example
        else:
            self.warn()

    def warn(self) -> None:
        if self.cut:
            _log.warning("%d text(s) were cut to their first %d tokens.", self.cut, self.room)
        if self.cut_pairs:
            _log.warning("%d pair(s) were cut to %d tokens in all.", self.cut_pairs, self.room)
        if self.empty:
            _log.warning("Some texts are empty, so their scores say nothing.")
        if self.unreadable:
            _log.warning(
                "The model knows few of the words in %d text(s), such as %r, so their scores %s. "
                "Use a model that knows their language, such as one trained with larger "
                f"{option('vectors')} or with a multilingual {option('encoder')}.",
                *(self.unreadable, self.example[:60], self.effect),
            )


_total = contextvars.ContextVar[InputWarnings | None]("warnings", default=None)


@contextlib.contextmanager
def gathered(*, silent: bool = False) -> Iterator[InputWarnings]:
    """Adds up the warnings of every text that is read within. `silent` suits a second reading."""
    total = InputWarnings()
    token = _total.set(total)
    try:
        yield total
    finally:
        _total.reset(token)
    if not silent:
        total.report()
