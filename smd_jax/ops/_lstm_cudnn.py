"""The LSTM through cuDNN, which reads only a prefix of each text, and only forwards."""

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float

from smd_jax.ops._arguments import without_padding


def is_available() -> bool:
    return jax.default_backend() == "gpu" and "cuda" in jax.devices()[0].client.platform_version


def require(dtype: DTypeLike) -> None:
    if not is_available():
        found = jax.devices()[0].device_kind
        raise RuntimeError(f'implementation="cudnn" needs an NVIDIA GPU, got {found}.')
    if dtype != "float32":
        raise TypeError(f'implementation="cudnn" expects float32, got {dtype}.')


def lstm(
    mask: Bool[Array, "*batch n"],
    inputs: Float[Array, "*batch n d"],
    hidden: Float[Array, "*batch h"],
    cell: Float[Array, "*batch h"],
    input_kernel: Float[Array, "d 4*h"],
    hidden_kernel: Float[Array, "h 4*h"],
    bias: Float[Array, " 4*h"],
    *,
    reverse: bool,
) -> list[Array]:
    """Moves the real tokens to the front, in reading order, and their outputs back again."""
    from jax.experimental import rnn

    (*batch, tokens, depth), size = inputs.shape, len(hidden_kernel)
    mask, inputs = mask.reshape(-1, tokens), inputs.reshape(-1, tokens, depth)
    state = hidden.reshape(1, -1, size), cell.reshape(1, -1, size)
    lengths = mask.sum(-1, jnp.int32)
    # A permutation of each text, so that no two gradients are added into one place.
    real_so_far, padding_so_far = (
        jax.lax.cumsum(x.astype(jnp.int32), 1, reverse) for x in (mask, ~mask)
    )
    order = jnp.where(mask, real_so_far, lengths[:, None] + padding_so_far) - 1
    places, inputs = (jnp.arange(len(mask))[:, None], order), without_padding(inputs, mask)
    packed = jnp.zeros_like(inputs).at[places].set(inputs, unique_indices=True)
    # cuDNN's gates come in our order. It has a second bias, for the hidden kernel.
    layer = input_kernel.T, hidden_kernel.T, bias, jnp.zeros_like(bias)
    weights = jnp.concatenate([x.ravel() for x in layer])
    # An empty text reads one token of zeros, whose results are dropped.
    outputs, *last = rnn.lstm(
        packed, *state, weights, jnp.maximum(lengths, 1), depth, size, 1, 0.0, False
    )
    outputs = without_padding(outputs.at[places].get(unique_indices=True), mask)
    last = [jnp.where(lengths[:, None] > 0, new, old) for new, old in zip(last, state, strict=True)]
    return [outputs.reshape(*batch, tokens, size), *(x.reshape(hidden.shape) for x in last)]
