"""The LSTM in plain XLA, with only the recurrence left inside the scan."""

import functools
from collections.abc import Mapping

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from smd_jax.ops._arguments import without_padding

State = tuple[Array, Array]


def lstm(
    params: Mapping[str, Array],
    inputs: Float[Array, "*batch n d"],
    mask: Bool[Array, "*batch n"],
    hidden: Float[Array, "*batch h"],
    cell: Float[Array, "*batch h"],
    *,
    reverse: bool,
) -> tuple[Float[Array, "*batch n h"], Float[Array, "*batch h"], Float[Array, "*batch h"]]:
    """Returns the outputs, and the last hidden and cell states."""
    inputs, mask = jnp.moveaxis(inputs, -2, 0), jnp.moveaxis(mask, -1, 0)
    drive = without_padding(inputs, mask) @ params["input_kernel"]
    step = functools.partial(_step, params["hidden_kernel"], params["bias"])
    (hidden, cell), outputs = jax.lax.scan(step, (hidden, cell), (drive, mask), reverse=reverse)
    return jnp.moveaxis(without_padding(outputs, mask), 0, -2), hidden, cell


def _step(kernel: Array, bias: Array, state: State, token: State) -> tuple[State, Array]:
    (hidden, cell), (drive, real) = state, token
    i, f, g, o = jnp.split(drive + hidden @ kernel + bias, 4, -1)
    new_cell = jax.nn.sigmoid(f) * cell + jax.nn.sigmoid(i) * jnp.tanh(g)
    hidden = jnp.where(real[..., None], jax.nn.sigmoid(o) * jnp.tanh(new_cell), hidden)
    return (hidden, jnp.where(real[..., None], new_cell, cell)), hidden
