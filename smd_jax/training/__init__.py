"""The loss and the training step, as pure functions. The loop around them is `PairModel.fit`."""

from typing import TYPE_CHECKING

from smd_jax.base import imports

if TYPE_CHECKING:
    from smd_jax.training.step import TrainState, init_state, loss, train_step

__all__ = ["TrainState", "init_state", "loss", "train_step"]

__getattr__, __dir__ = imports.lazy(__name__, {".step": " ".join(__all__)})
