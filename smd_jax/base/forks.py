"""JAX's threads do not survive a fork, so a forked process that used them would wait for ever."""

import os

_user: int | None = None  # The process that started those threads.


def check() -> None:
    """Call it before computing anything with JAX."""
    global _user
    _user = _user or os.getpid()
    if _user != os.getpid():
        raise RuntimeError(
            "This process was forked from one that had already used a model, and JAX would hang in "
            'it. Start workers with spawn, as in multiprocessing.get_context("spawn"), or fork '
            "them before the first model is loaded."
        )
