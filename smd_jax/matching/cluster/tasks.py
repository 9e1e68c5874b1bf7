"""What a worker runs: one call of a step, with whatever that has to tell the user."""

import contextlib
import dataclasses
import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from smd_jax.base import parallel
from smd_jax.base.errors import naming_flags
from smd_jax.matching.work import HERE
from smd_jax.storage import job_folder
from smd_jax.text import input_warnings


class Outcome(NamedTuple):
    """A call's value, its warnings, and the fields of its `InputWarnings`."""

    value: Any
    warnings: list[str]
    of_texts: tuple[Any, ...]


def run(
    file: Path | None, flags: Mapping[str, str] | None, function: Callable[..., Any], *given: Any
) -> Outcome:
    """It keeps to one core, and saves its outcome to any `file`. `flags` are the command's."""
    arguments = (
        x.tolist() if isinstance(x, np.ndarray) and x.dtype == object else x for x in given
    )
    named = contextlib.nullcontext() if flags is None else naming_flags(flags)
    with named, parallel.alone(), _caught() as warnings:  # noqa: SIM117
        with input_warnings.gathered(silent=True) as total:
            value = function(*arguments)
    outcome = Outcome(value, warnings, dataclasses.astuple(total))
    if file:
        job_folder.save_step(file, outcome)
    return outcome


def of_pairs(
    function: Callable[..., Any], most: int, texts: list[str], vectors: Any, *arrays: np.ndarray
) -> Any:
    return HERE.by_pairs(function, (texts, vectors), arrays[0], arrays[1:], most, lambda _: None)


@contextlib.contextmanager
def _caught() -> Iterator[list[str]]:
    """The warnings that this thread logs."""
    found, thread, logger = list[str](), threading.get_ident(), logging.getLogger("smd_jax")

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            found.extend([record.getMessage()] * (record.thread == thread))

    logger.addHandler(handler := Handler(logging.WARNING))
    try:
        yield found
    finally:
        logger.removeHandler(handler)
