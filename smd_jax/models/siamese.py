"""A siamese LSTM, which the paper compares its model with: one vector for each text."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from smd_jax.batching.encoded import Batch
from smd_jax.models.encoders.encoder import Encoder
from smd_jax.models.family import Family, sizes
from smd_jax.models.layers import Dense
from smd_jax.models.paper import OnKernel
from smd_jax.models.settings import Settings


class Siamese(OnKernel):
    """The same shared LSTM, but a dense layer compares only the means of the two texts' states."""

    @nn.compact
    def __call__(self, batch: Batch, *, train: bool = False) -> Float[Array, "pairs outputs"]:
        """Each pair's logits or score. `train` turns dropout on."""
        real = batch.mask[..., None]
        means = (self._states(batch, train) * real).sum(2) / jnp.maximum(real.sum(2), 1)
        left, right = means[:, 0], means[:, 1]
        pair = jnp.concatenate([jnp.abs(left - right), left * right], axis=-1)
        compared = nn.relu(Dense(self.relation_size, name="compare")(pair))
        return Dense(self.outputs, name="output")(compared)


def _build(settings: Settings, encoder: Encoder, **given: Any) -> Siamese:
    return Siamese(**given, **sizes(settings), bidirectional=settings.bidirectional)


SIAMESE = Family(
    title="A siamese LSTM",
    build=_build,
    symmetric=True,
    on_training_kernel=lambda module, instructions, _: module.clone(kernel=instructions),
)
