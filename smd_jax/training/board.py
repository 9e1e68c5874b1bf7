"""Training curves for TensorBoard."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping

from smd_jax.base import StrPath
from smd_jax.base.imports import require
from smd_jax.inference import devices

Record = Callable[[int, Mapping[str, float]], None]


@contextlib.contextmanager
def open_board(folder: StrPath | None) -> Iterator[Record]:
    """Yields `record(step, figures)`. A figure named `dev_loss` is drawn as `dev/loss`."""
    if folder is None or not devices.is_first():
        yield lambda step, figures: None
        return
    board = require("tensorboardX", "Writing for TensorBoard")
    with board.SummaryWriter(os.path.abspath(folder), flush_secs=10) as writer:

        def record(step: int, figures: Mapping[str, float]) -> None:
            for name, value in figures.items():
                writer.add_scalar(name.replace("_", "/", 1), value, step)

        yield record
