"""Supervised Mover's Distance (Srivastava, 2018)."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from smd_jax import ops
from smd_jax.batching.encoded import Batch
from smd_jax.models.encoders.encoder import Encoder, Params
from smd_jax.models.family import Family, sizes
from smd_jax.models.layers import Dense, Embedding, drop_channels
from smd_jax.models.paper_attribution import find_contributions
from smd_jax.models.settings import Settings
from smd_jax.ops._lstm_words import lstm_of_words


class SupervisedMoversDistance(nn.Module):
    """A shared LSTM, one dense layer over all pairs of its states, their mean, and the classes.

    Attributes:
        tokens, vector_size: The shape of the embedding table. A batch with `states` needs none.
        outputs: The number of classes, or 1 for a real-valued score.
        layers: LSTM layers, each `hidden_size` wide, and twice that if `bidirectional`.
        relation_size: The width of the dense layer over all pairs.
        energy: Subtract each text's relation with itself, which also makes the model symmetric.
        symmetric: Average the relation over both orders of the texts. The paper does not.
        dropout: The share of channels dropped in training, by the "dropout" random stream.

    >>> import jax
    >>> batch = Batch(jnp.zeros((3, 2, 5), int), mask=jnp.ones((3, 2, 5), bool))
    >>> model = SupervisedMoversDistance(tokens=10, vector_size=4)
    >>> jax.eval_shape(model.init_with_output, jax.random.key(0), batch)[0].shape
    (3, 2)
    """

    tokens: int = 0
    vector_size: int = 0
    outputs: int = 2
    layers: int = 1
    hidden_size: int = 100
    relation_size: int = 100
    bidirectional: bool = False
    energy: bool = False
    symmetric: bool = False
    dropout: float = 0.0

    @nn.compact
    def __call__(self, batch: Batch, *, train: bool = False) -> Float[Array, "pairs outputs"]:
        """Each pair's logits or score. `train` turns dropout on."""
        states = self._states(batch, train)
        self.sow("intermediates", "states", states)
        relation = self.relate(states[:, 0], states[:, 1], batch.mask[:, 0], batch.mask[:, 1])
        return Dense(self.outputs, name="output")(relation)

    def relate(
        self,
        left: Float[Array, "pairs tokens hidden"],
        right: Float[Array, "pairs tokens hidden"],
        left_mask: Bool[Array, "pairs tokens"],
        right_mask: Bool[Array, "pairs tokens"],
    ) -> Float[Array, "pairs features"]:
        """The mean of one dense layer over all pairs of states. Override it to try another."""
        params = self.param("relation", ops.init_relation, left.shape[-1], self.relation_size)
        relate = ops.energy_relation if self.energy else ops.relation
        relation = relate(params, left, right, left_mask, right_mask)
        if self.symmetric and not self.energy:
            return (relation + relate(params, right, left, right_mask, left_mask)) / 2
        return relation

    @nn.nowrap
    def _states(self, batch: Batch, train: bool) -> Float[Array, "pairs 2 tokens hidden"]:
        states = batch.states
        if states is None:
            states = Embedding(self.tokens, self.vector_size, name="embedding")(batch.ids)
        for layer in range(self.layers):
            states = self._lstm(layer, drop_channels(states, self.dropout * train), batch)
        return states

    def _lstm(
        self, layer: int, inputs: Float[Array, "pairs 2 tokens width"], batch: Batch
    ) -> Float[Array, "pairs 2 tokens hidden"]:
        def run(name: str, reverse: bool) -> Array:
            params = self.param(name, ops.init_lstm, inputs.shape[-1], self.hidden_size)
            return self._read(params, inputs, batch, layer, reverse)

        states = run(f"lstm_{layer}", False)
        if self.bidirectional:
            states = jnp.concatenate([states, run(f"reverse_lstm_{layer}", True)], axis=-1)
        return states

    @nn.nowrap
    def _read(
        self, params: Params, inputs: Array, batch: Batch, layer: int, reverse: bool
    ) -> Array:
        return ops.lstm(params, inputs, batch.mask, reverse=reverse)


class OnKernel(SupervisedMoversDistance):
    """The same model for a trainer. `kernel` names the instructions of the CPU kernel."""

    kernel: str | None = None

    @nn.nowrap
    def _read(
        self, params: Params, inputs: Array, batch: Batch, layer: int, reverse: bool
    ) -> Array:
        if self.kernel is None or layer > 0 or self.dropout:  # A word's inputs may then differ.
            return super()._read(params, inputs, batch, layer, reverse)
        return lstm_of_words(params, inputs, batch.mask, batch.ids, reverse, self.kernel)


def _build(settings: Settings, encoder: Encoder, **given: Any) -> SupervisedMoversDistance:
    given |= {"bidirectional": settings.bidirectional, "energy": settings.relation == "energy"}
    return SupervisedMoversDistance(**given, **sizes(settings))


def _on_training_kernel(module: nn.Module, instructions: str, settings: Settings) -> OnKernel:
    fields = {field.name: getattr(module, field.name) for field in dataclasses.fields(module)}
    return OnKernel(**fields, kernel=instructions)


PAPER = Family(
    title="Supervised Mover's Distance",
    build=_build,
    on_training_kernel=_on_training_kernel,
    explain=find_contributions,
)
ENERGY = dataclasses.replace(PAPER, title=f"{PAPER.title} in its energy form", symmetric=True)
