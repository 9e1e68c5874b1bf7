"""The flow model: the untrained mover's score, and a learnt correction to it."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from smd_jax.data.batching import Batch
from smd_jax.models import matching
from smd_jax.models.bert import Bert, BertShape
from smd_jax.models.layers import Dense, Embedding, drop_channels
from smd_jax.models.matching import Mask, Matches, States, other, share, shift


class FlowModel(nn.Module):
    """Moves each token to the other text, compares it with what it met, and pools the results.

    Attributes:
      tokens, vector_size: the shape of the embedding table.
      outputs: the number of classes, or 1 for a real-valued score.
      bert: the shape of an encoder between the table and the comparison, if there is one.
      members: heads that learn apart and vote together.
    """

    tokens: int
    vector_size: int
    outputs: int = 2
    layers: int = 1
    hidden_size: int = 48
    relation_size: int = 64
    symmetric: bool = True
    dropout: float = 0.0
    members: int = 1
    bert: BertShape | None = None
    tuned_layers: int = 0

    def setup(self) -> None:
        self.embedding = Embedding(self.tokens, self.vector_size)
        self.encoder = Bert(self.bert, self.tuned_layers) if self.bert else None
        self.start = Dense(self.outputs, nn.initializers.zeros)
        sizes = (self.outputs, self.layers, self.hidden_size, self.relation_size)
        heads = nn.vmap(
            _Head,
            in_axes=None,
            axis_size=self.members,
            variable_axes={"params": 0, "intermediates": 0},
            split_rngs={"params": True, "dropout": True},
        )
        self.heads = heads(*sizes, self.symmetric, self.dropout)

    def __call__(self, batch: Batch, *, train: bool = False) -> Float[Array, "... pairs outputs"]:
        """In training, each member's outputs along a first axis; otherwise their mean."""
        start, corrections = self._run(batch, train)
        return start + (corrections if train else corrections.mean(0))

    def terms(self, batch: Batch) -> Float[Array, "pairs 2 outputs"]:
        """The two terms of the outputs: that of the untrained score, and the correction."""
        start, corrections = self._run(batch, False)
        return jnp.stack([start, corrections.mean(0)], axis=1)

    def similarity(self, batch: Batch) -> Float[Array, " pairs"]:
        """The untrained score. It needs the `embedding` and `encoder` parameters only."""
        return matching.untrained_similarity(self.states(batch), batch.mask)

    def states(self, batch: Batch) -> States:
        """The token states that the heads compare."""
        lower = self.lower_states(batch) if batch.states is None else batch.states
        lower = lower.astype(jnp.float32)
        return self.encoder.upper(lower, batch.mask) if self.encoder else lower

    def lower_states(self, batch: Batch) -> States:
        """What `Batch.states` may hold: the vectors, or the states below the fine-tuned layers."""
        vectors = self.embedding(batch.ids)
        return self.encoder.lower(vectors, batch.mask) if self.encoder else vectors

    def packed_states(
        self, inputs: Array, segments: Int[Array, "rows tokens"]
    ) -> Float[Array, "rows tokens width"]:
        """The states of texts that share rows, from their ids or their `lower_states`."""
        if inputs.ndim == segments.ndim:
            inputs = self.embedding(inputs)
            inputs = self.encoder.lower(inputs, segments) if self.encoder else inputs
        inputs = inputs.astype(jnp.float32)
        return self.encoder.upper(inputs, segments) if self.encoder else inputs

    def _run(self, batch: Batch, train: bool) -> tuple[Array, Array]:
        matches = matching.find_matches(self.states(batch), batch)
        corrections = self.heads(matches, batch.mask, train)
        return self.start(matches.similarity[:, None]), corrections


class _Head(nn.Module):
    outputs: int
    layers: int
    hidden_size: int
    relation_size: int
    symmetric: bool
    dropout: float

    @nn.compact
    def __call__(self, matches: Matches, mask: Mask, train: bool) -> Float[Array, "pairs outputs"]:
        rate, real = self.dropout * train, mask[..., None]
        scale = matches.directions.shape[-1] ** 0.5
        own = Dense(self.hidden_size, name="project")(drop_channels(matches.directions, rate))
        own = own * (scale / 2)

        # Each token's state, in the light of its neighbours and of how they match.
        states = (own + Dense(self.hidden_size, name="mark")(matches.of_tokens)) * real
        for layer in range(self.layers):
            window = jnp.concatenate([shift(states, 1), states, shift(states, -1)], axis=-1)
            states += nn.relu(Dense(self.hidden_size, name=f"convolve_{layer}")(window)) * real

        sharpness = 10 * self.param("sharpness", nn.initializers.ones, ())
        logits = sharpness * matches.cosines + matching.all_pairs(states) / self.hidden_size**0.5
        flow = share(logits, other(mask)[:, :, None])
        met = flow @ other(states)

        seen = [states, states - met, states * met, matches.of_tokens]
        compared = nn.relu(Dense(self.relation_size, name="compare")(jnp.concatenate(seen, -1)))
        weight = Dense(1, nn.initializers.zeros, name="weigh")(compared)[..., 0]
        mass = share(matches.log_mass / 2 + weight, mask)
        self.sow("intermediates", "moves", (mass, flow))
        means, peaks = (mass[:, :, None] @ compared)[:, :, 0], (compared * real).max(2)
        pooled = jnp.concatenate([means, peaks], axis=-1)

        texts = jnp.concatenate([drop_channels(pooled, rate), matches.of_texts], axis=-1)
        gap = texts[:, 0] - texts[:, 1]
        pair = jnp.concatenate([texts.mean(1), jnp.abs(gap) if self.symmetric else gap], axis=-1)
        hidden = nn.relu(Dense(self.relation_size, name="combine")(pair))
        return Dense(self.outputs, nn.initializers.zeros, name="output")(hidden)
