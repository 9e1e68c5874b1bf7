"""The part of a Flax module that holds an encoder's weights."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from smd_jax.batching.encoded import Batch
from smd_jax.models.encoders.bert import Bert
from smd_jax.models.encoders.encoder import Params
from smd_jax.models.layers import Embedding

States = Float[Array, "pairs 2 tokens width"]


class ReadsTokens(nn.Module):
    """A base for modules with the fields `tokens`, `vector_size`, `bert` and `tuned_layers`."""

    def setup(self) -> None:
        self.embedding = Embedding(self.tokens, self.vector_size)
        self.encoder = Bert(self.bert, self.tuned_layers) if self.bert else None

    def states(self, batch: Batch) -> States:
        """The token states that the model compares: `[pairs, 2, tokens, width]`."""
        lower = self.lower_states(batch) if batch.states is None else batch.states
        lower = lower.astype(jnp.float32)
        return self.encoder.upper(lower, batch.mask) if self.encoder else lower

    def lower_states(self, batch: Batch) -> States:
        """What `Batch.states` may hold: the vectors, or the states below the fine-tuned layers."""
        vectors = self.embedding(batch.ids)
        return self.encoder.lower(vectors, batch.mask) if self.encoder else vectors

    def packed_states(
        self, inputs: Array, segments: Int[Array, "rows tokens"], lower: bool = False
    ) -> Float[Array, "rows tokens width"]:
        """The states of texts that share rows, from their ids or their `lower_states`.

        With `lower`, they are the `lower_states`.
        """
        if inputs.ndim == segments.ndim:
            inputs = self.embedding(inputs)
            inputs = self.encoder.lower(inputs, segments) if self.encoder else inputs
        inputs = inputs.astype(jnp.float32)
        return self.encoder.upper(inputs, segments) if self.encoder and not lower else inputs


def lower_states(module: nn.Module, params: Params, batch: Batch) -> Any:
    return module.apply({"params": params}, batch, method="lower_states")
