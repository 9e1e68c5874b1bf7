"""The LSTM and its derivative in plain XLA, with only the recurrence left inside the scans.

Whatever the arrays' dtype, the states and gates are at least float32. A real token's trace is its
four gates, then the cell and hidden states that it met: all that a derivative needs.
"""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from smd_jax.ops._arguments import without_padding
from smd_jax.ops._dense import rows_times

State = tuple[Array, Array]
TRACED = 6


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
    traced: bool,
) -> list[Array]:
    """Returns the outputs, the last hidden and cell states, and, if `traced`, the trace."""
    inputs, mask = jnp.moveaxis(inputs, -2, 0), jnp.moveaxis(mask, -1, 0)
    drive = rows_times(without_padding(inputs, mask), input_kernel) + bias

    def step(state: State, token: tuple[Array, Array]) -> tuple[State, list[Array]]:
        (h, c), (drive, real) = state, token
        i, f, g, o = jnp.split(drive + rows_times(h, hidden_kernel), 4, -1)
        i, f, g, o = jax.nn.sigmoid(i), jax.nn.sigmoid(f), jnp.tanh(g), jax.nn.sigmoid(o)
        new_c = f * c + i * g
        new_h = o * jnp.tanh(new_c)
        kept = [new_h, jnp.concatenate([i, f, g, o, c, h], -1)][: 1 + traced]
        return _advance(real, (new_h, new_c), state), [without_padding(x, real) for x in kept]

    state, kept = jax.lax.scan(step, (hidden, cell), (drive, mask), reverse=reverse)
    outputs, *trace = (jnp.moveaxis(x, 0, -2) for x in kept)
    return [outputs, *state, *trace]


def change(
    mask: Bool[Array, "*batch n"],
    inputs: Float[Array, "*batch n d"],
    trace: Float[Array, "*batch n 6*h"],
    input_kernel: Float[Array, "d 4*h"],
    hidden_kernel: Float[Array, "h 4*h"],
    *changes: Array,
    reverse: bool,
) -> list[Array]:
    """How the outputs and the last states change, given changes in `lstm`'s float arguments."""
    d_inputs, d_hidden, d_cell, d_input_kernel, d_hidden_kernel, d_bias = changes
    inputs, d_inputs, trace = (jnp.moveaxis(x, -2, 0) for x in (inputs, d_inputs, trace))
    mask = jnp.moveaxis(mask, -1, 0)
    # Outside the scan, each kernel's gradient is one large product, not a sum of small ones.
    drive = rows_times(without_padding(d_inputs, mask), input_kernel) + d_bias
    drive += rows_times(without_padding(inputs, mask), d_input_kernel)
    drive += rows_times(trace[..., 5 * len(hidden_kernel) :], d_hidden_kernel)

    def step(state: State, token: tuple[Array, Array, Array]) -> tuple[State, Array]:
        drive, trace, real = token
        new = _update_change(trace, drive + rows_times(state[0], hidden_kernel), state[1])
        return _advance(real, new, state), without_padding(new[0], real)

    state, outputs = jax.lax.scan(step, (d_hidden, d_cell), (drive, trace, mask), reverse=reverse)
    return [jnp.moveaxis(outputs, 0, -2), *state]


# Recomputing these factors in the backward pass is cheaper than a scan to store them.
@functools.partial(jax.checkpoint, prevent_cse=False)
def _update_change(trace: Array, d_sums: Array, d_cell: Array) -> State:
    i, f, g, o, c, _ = jnp.split(trace, TRACED, -1)
    di, df, dg, do = jnp.split(d_sums, 4, -1)
    squashed = jnp.tanh(f * c + i * g)
    d_cell = f * d_cell + c * f * (1 - f) * df + g * i * (1 - i) * di + i * (1 - g * g) * dg
    return squashed * o * (1 - o) * do + o * (1 - squashed * squashed) * d_cell, d_cell


def _advance(real: Bool[Array, " *batch"], new: State, old: State) -> State:
    return jnp.where(real[..., None], new[0], old[0]), jnp.where(real[..., None], new[1], old[1])
