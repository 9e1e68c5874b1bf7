"""The loss and the training step, as pure functions. The loop around them is `PairModel.fit`."""

from smd_jax.training.step import TrainState, init_state, loss, train_step

__all__ = ["TrainState", "init_state", "loss", "train_step"]
