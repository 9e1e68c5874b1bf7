"""The LSTM in plain XLA, with only the recurrence left inside the scan."""

import functools
from collections.abc import Mapping

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from smd_jax.ops._arguments import without_padding
from smd_jax.ops._dense import rows_times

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
    drive = rows_times(without_padding(inputs, mask), params["input_kernel"])

    def step(state: State, token: tuple[Array, Array]) -> tuple[State, Array]:
        gates = token[0] + state[0] @ params["hidden_kernel"]
        state = _update(state, gates, token[1])
        return state, state[0]

    tokens = drive + params["bias"], mask
    (hidden, cell), outputs = jax.lax.scan(step, (hidden, cell), tokens, reverse=reverse)
    return jnp.moveaxis(without_padding(outputs, mask), 0, -2), hidden, cell


# Recomputing this in the backward pass is cheaper than storing its dozen intermediates each step.
@functools.partial(jax.checkpoint, prevent_cse=False)
def _update(state: State, gates: Float[Array, "*batch 4*h"], real: Bool[Array, " *batch"]) -> State:
    (hidden, cell), real = state, real[..., None]
    i, f, g, o = jnp.split(gates, 4, -1)
    new_cell = jax.nn.sigmoid(f) * cell + jax.nn.sigmoid(i) * jnp.tanh(g)
    new_hidden = jax.nn.sigmoid(o) * jnp.tanh(new_cell)
    return jnp.where(real, new_hidden, hidden), jnp.where(real, new_cell, cell)
