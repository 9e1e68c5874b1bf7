"""What stands on top of an encoder: pooling into one vector, and then dense layers."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from smd_jax.models.encoders.encoder import Params
from smd_jax.models.layers import Dense
from smd_jax.text.tokens import Tokens

Vectors = Float[Any, "*batch width"]

POOLINGS = ("cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken")
ACTIVATIONS = {
    "identity": lambda xp, x: x,
    "tanh": lambda xp, x: xp.tanh(x),
    "relu": lambda xp, x: xp.maximum(x, 0),
    "sigmoid": lambda xp, x: (1 + xp.tanh(x / 2)) / 2,
}


@dataclasses.dataclass(frozen=True)
class Head:
    """Its methods compute alike on NumPy and on JAX arrays, unless they say otherwise.

    Attributes:
        pooling: Some of `POOLINGS`, as sentence-transformers names them. Their results are joined.
        skipped: How many tokens at the start, those of a prompt, are not pooled.
        layers: Each one's activation and size. "normalize" scales to unit length instead.
        similarity: How a sentence-transformers model compares two vectors.
    """

    pooling: tuple[str, ...] = ("mean",)
    skipped: int = 0
    layers: tuple[tuple[str, int], ...] = ()
    similarity: str = "cosine"

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        layers = tuple((name, size) for name, size in stored["layers"])
        return cls(tuple(stored["pooling"]), stored["skipped"], layers, stored["similarity"])

    def pool(
        self, states: Float[Array, "*batch tokens width"], mask: Bool[Array, "*batch tokens"]
    ) -> Vectors:
        """In JAX, for padded texts."""
        places, lengths = jnp.arange(mask.shape[-1]), mask.sum(-1, keepdims=True)

        def pooled(mode: str) -> Array:
            weights = self._weights(mode, places, lengths) * mask.astype(states.dtype)
            if mode == "max":
                return jnp.where(weights[..., None] > 0, states, -1e9).max(-2) * (lengths > 0)
            totals = weights.sum(-1, keepdims=True)
            return _divided(mode, (weights[..., None] * states).sum(-2), totals)

        return jnp.concatenate(list(map(pooled, self.pooling)), axis=-1)

    def pool_packed(self, states: Float[np.ndarray, "tokens width"], tokens: Tokens) -> Vectors:
        """The same in NumPy, for texts that lie end to end. Only a mean takes empty ones."""
        starts, lengths = tokens.offsets[:-1], tokens.lengths
        places = np.arange(len(states)) - np.repeat(starts, lengths)

        def pooled(mode: str) -> np.ndarray:
            weights = self._weights(mode, places, np.repeat(lengths, lengths))[:, None].astype("f4")
            if mode == "max":
                return np.maximum.reduceat(np.where(weights > 0, states, -1e9), starts)
            rows = Tokens(np.arange(len(states)), tokens.offsets)
            return _divided(mode, rows.sums(weights * states), rows.sums(weights))

        return np.concatenate(list(map(pooled, self.pooling)), axis=-1)

    def project(self, params: Params, x: Vectors) -> Vectors:
        xp = x.__array_namespace__()
        for i, (name, _) in enumerate(self.layers):
            if name == "normalize":
                x = unit(x)
            else:
                x = ACTIVATIONS[name](xp, affine(params[f"layer_{i}"], x))
        return x

    def _weights(self, mode: str, places: Any, lengths: Any) -> Any:
        if mode in ("cls", "lasttoken"):
            return places == (self.skipped if mode == "cls" else lengths - 1)
        return (places >= self.skipped) * (places + 1 if mode == "weightedmean" else 1)


class HeadLayers(nn.Module):
    """Holds the parameters of `Head.project`."""

    head: Head

    @nn.compact
    def __call__(self, x: Vectors) -> Vectors:
        for i, (name, size) in enumerate(self.head.layers):
            if name == "normalize":
                x = unit(x)
            else:
                x = ACTIVATIONS[name](jnp, Dense(size, name=f"layer_{i}")(x))
        return x


def affine(params: Params, x: Vectors) -> Vectors:
    xp = x.__array_namespace__()
    return x @ xp.asarray(params["kernel"]) + xp.asarray(params["bias"])


def unit(x: Vectors) -> Vectors:
    xp = x.__array_namespace__()
    return x / xp.sqrt(xp.maximum((x * x).sum(-1, keepdims=True), 1e-24))


def _divided(mode: str, sums: Vectors, totals: Any) -> Vectors:
    totals = totals.__array_namespace__().maximum(totals, 1e-9)
    return sums / (totals**0.5 if mode == "mean_sqrt_len_tokens" else totals)
