"""Training curves for TensorBoard."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping

from smd_jax.base.errors import InputError
from smd_jax.inference import devices

Record = Callable[[int, Mapping[str, float]], None]


@contextlib.contextmanager
def open_board(folder: str | os.PathLike[str] | None) -> Iterator[Record]:
    """Yields `record(step, figures)`. A figure named `dev_loss` is drawn as `dev/loss`."""
    if folder is None or not devices.is_first():
        yield lambda step, figures: None
        return
    try:
        from tensorboardX import SummaryWriter
    except ImportError:
        raise InputError(
            "TensorBoard needs the tensorboard extra: `pip install tensorboardX`."
        ) from None
    with SummaryWriter(os.path.abspath(folder), flush_secs=10) as writer:

        def record(step: int, figures: Mapping[str, float]) -> None:
            for name, value in figures.items():
                writer.add_scalar(name.replace("_", "/", 1), value, step)

        yield record
