"""The BERT encoder, from token vectors to token states."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from smd_jax.models.layers import Dense

States = Float[Array, "*batch tokens width"]
# True at real tokens or, where a row holds several texts, each token's text, counted from 1.
Mask = Bool[Array, "*batch tokens"] | Int[Array, "*batch tokens"]


@dataclasses.dataclass(frozen=True)
class BertShape:
    layers: int
    width: int
    heads: int
    inner_width: int
    positions: int
    epsilon: float


class Bert(nn.Module):
    """Runs in two parts, so that training can compute the frozen lower part once."""

    shape: BertShape
    tuned_layers: int = 0

    def setup(self) -> None:
        size = (self.shape.positions, self.shape.width)
        self.positions = self.param("positions", nn.initializers.normal(0.02), size)
        self.norm = nn.LayerNorm(self.shape.epsilon)
        self.layer = [_Layer(self.shape) for _ in range(self.shape.layers)]

    def __call__(self, vectors: States, mask: Mask) -> States:
        return self.upper(self.lower(vectors, mask), mask)

    @property
    def frozen_layers(self) -> int:
        return max(self.shape.layers - self.tuned_layers, 0)

    def lower(self, vectors: States, mask: Mask) -> States:
        places = jnp.arange(vectors.shape[-2])
        if mask.dtype != bool:
            places = places - _visible(mask).argmax(-1)
        places = jnp.minimum(places, self.shape.positions - 1)  # Only padding lies past the last.
        states = self.norm(vectors + self.positions[places])
        for layer in self.layer[: self.frozen_layers]:
            states = layer(states, mask)
        return states

    def upper(self, states: States, mask: Mask) -> States:
        for layer in self.layer[self.frozen_layers :]:
            states = layer(states, mask)
        return states


def _visible(mask: Mask) -> Bool[Array, "*batch #tokens tokens"]:
    """The tokens that each token attends to."""
    return mask[..., None, :] if mask.dtype == bool else mask[..., None, :] == mask[..., None]


class _Layer(nn.Module):
    shape: BertShape

    @nn.compact
    def __call__(self, states: States, mask: Mask) -> States:
        width, heads = self.shape.width, self.shape.heads
        x = states.reshape(-1, width)

        def by_head(name: str) -> Float[Array, "texts heads tokens size"]:
            projected = Dense(width, name=name)(x)
            return projected.reshape(-1, mask.shape[-1], heads, width // heads).swapaxes(1, 2)

        logits = by_head("query") @ by_head("key").mT * (width // heads) ** -0.5
        hidden = jnp.where(_visible(mask), 0, -1e9)
        weights = jax.nn.softmax(logits + hidden.reshape(logits.shape[0], 1, *hidden.shape[-2:]))
        met = (weights @ by_head("value")).swapaxes(1, 2).reshape(-1, width)
        x = nn.LayerNorm(self.shape.epsilon, name="mix_norm")(x + Dense(width, name="mix")(met))

        inner = Dense(self.shape.inner_width, name="widen")(x)
        # The exact GELU. `jax.nn.gelu` goes through erfc, which takes three times as long on a CPU.
        inner = inner * (1 + jax.lax.erf(inner * 2**-0.5)) / 2
        x = nn.LayerNorm(self.shape.epsilon, name="norm")(x + Dense(width, name="narrow")(inner))
        return x.reshape(states.shape)
