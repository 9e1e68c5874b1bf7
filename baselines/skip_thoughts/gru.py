"""The GRU of the skip-thought paper, whose reset gate acts after the recurrent product."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray


class GRU(NamedTuple):
    """Columns are in the order reset gate, update gate, candidate."""

    input_kernel: Float[Array, "input 3*hidden"]
    state_kernel: Float[Array, "hidden 3*hidden"]
    bias: Float[Array, " 3*hidden"]

    @property
    def input_size(self) -> int:
        return self.input_kernel.shape[0]

    @property
    def hidden_size(self) -> int:
        return self.state_kernel.shape[0]


def run_gru(
    gru: GRU,
    state: Float[Array, "batch hidden"],
    inputs: Float[Array, "time batch input"],
    mask: Bool[Array, "time batch"],
    *,
    condition: Float[Array, "batch 3*hidden"] | float = 0.0,
    reverse: bool = False,
) -> tuple[Float[Array, "batch hidden"], Float[Array, "time batch hidden"]]:
    """The last state and every state. A decoder's `condition` is added at each step."""

    def step(state: Array, step_inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        projected, present = step_inputs
        x_reset, x_update, x_candidate = jnp.split(projected, 3, axis=-1)
        h_reset, h_update, h_candidate = jnp.split(state @ gru.state_kernel, 3, axis=-1)
        reset, update = jax.nn.sigmoid(x_reset + h_reset), jax.nn.sigmoid(x_update + h_update)
        candidate = jnp.tanh(x_candidate + reset * h_candidate)
        state = jnp.where(present[:, None], update * state + (1 - update) * candidate, state)
        return state, state

    projected = inputs @ gru.input_kernel + gru.bias + condition
    return jax.lax.scan(step, state, (projected, mask), reverse=reverse)


def init_gru(key: PRNGKeyArray, input_size: int, hidden_size: int, *, memory: float = 0.0) -> GRU:
    """`memory` is the update gate's first bias: the higher it is, the longer a word is kept."""
    input_key, state_key = jax.random.split(key)
    return GRU(
        jax.random.normal(input_key, (input_size, 3 * hidden_size)) * input_size**-0.5,
        jax.random.normal(state_key, (hidden_size, 3 * hidden_size)) * 0.5 * hidden_size**-0.5,
        jnp.repeat(jnp.array([0.0, memory, 0.0]), hidden_size),
    )
