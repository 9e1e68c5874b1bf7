"""A masked LSTM layer. Stack layers by calling it on its own outputs."""

import functools
from collections.abc import Mapping
from typing import Literal, overload

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from smd_jax.ops import _arguments, _lstm_xla, _reference

State = tuple[Float[Array, "*batch h"], Float[Array, "*batch h"]]


def init_lstm(key: PRNGKeyArray, input_size: int, hidden_size: int) -> dict[str, Array]:
    """Parameters for `lstm`. Along the last axis the gates are input, forget, cell and output.

    Returns:
        `input_kernel`, `[input_size, 4 * hidden_size]`, Glorot uniform; `hidden_kernel`,
        `[hidden_size, 4 * hidden_size]`, orthogonal; and `bias`, `[4 * hidden_size]`, one for the
        forget gate and zero for the others.
    """
    input_key, hidden_key = jax.random.split(key)
    glorot, orthogonal = jax.nn.initializers.glorot_uniform(), jax.nn.initializers.orthogonal()
    return {
        "input_kernel": glorot(input_key, (input_size, 4 * hidden_size), jnp.float32),
        "hidden_kernel": orthogonal(hidden_key, (hidden_size, 4 * hidden_size), jnp.float32),
        "bias": jnp.repeat(jnp.array([0, 1, 0, 0], jnp.float32), hidden_size),
    }


@overload
def lstm(
    params: Mapping[str, Array],
    inputs: Array,
    mask: Array,
    *,
    initial_state: State | None = ...,
    reverse: bool = ...,
    return_state: Literal[False] = ...,
    implementation: str = ...,
) -> Array: ...
@overload
def lstm(
    params: Mapping[str, Array],
    inputs: Array,
    mask: Array,
    *,
    initial_state: State | None = ...,
    reverse: bool = ...,
    return_state: Literal[True],
    implementation: str = ...,
) -> tuple[Array, State]: ...
def lstm(
    params: Mapping[str, Array],
    inputs: Float[Array, "*#batch n d"],
    mask: Bool[Array, "*#batch n"],
    *,
    initial_state: State | None = None,
    reverse: bool = False,
    return_state: bool = False,
    implementation: str = "auto",
) -> Float[Array, "*batch n h"] | tuple[Float[Array, "*batch n h"], State]:
    """Runs an LSTM over the real tokens. At masked steps it keeps its state and outputs zeros.

    Args:
        params: As from `init_lstm`.
        inputs: One vector for each token.
        mask: True at real tokens.
        initial_state: `(hidden, cell)`, zeros by default.
        reverse: Read from the last token to the first. The outputs keep the order of the inputs.
        return_state: Return `(outputs, (hidden, cell))`, with the state after the last token read.
        implementation: "auto", "xla" or "reference".

    >>> params = init_lstm(jax.random.key(0), input_size=4, hidden_size=3)
    >>> lstm(params, jnp.ones((2, 5, 4)), jnp.ones((2, 5), bool)).shape
    (2, 5, 3)
    """
    _arguments.check_implementation(implementation, ("auto", "reference", "xla"))
    outputs, hidden, cell = _lstm(params, inputs, mask, initial_state, reverse, implementation)
    return (outputs, (hidden, cell)) if return_state else outputs


@functools.partial(jax.jit, static_argnames=("reverse", "implementation"))
def _lstm(
    params: Mapping[str, Array],
    inputs: Array,
    mask: Array,
    state: State | None,
    reverse: bool,
    implementation: str,
) -> tuple[Array, Array, Array]:
    input_size, size = _sizes(params)
    inputs, mask = _arguments.sequence("inputs", inputs, mask, input_size)
    dtype = _arguments.float_dtype(inputs, *params.values(), *(state or ()))
    hidden, cell = (jnp.zeros(size, dtype),) * 2 if state is None else state
    _arguments.check_shape("the initial hidden state", hidden, "...", size)
    _arguments.check_shape("the initial cell state", cell, "...", size)
    _arguments.check_batch(
        {
            "inputs": inputs.shape[:-2],
            "the mask": mask.shape[:-1],
            "the initial hidden state": hidden.shape[:-1],
            "the initial cell state": cell.shape[:-1],
        }
    )
    params, inputs, hidden, cell = jax.tree.map(
        lambda x: x.astype(dtype), (params, inputs, hidden, cell)
    )
    inputs, mask, hidden, cell = _arguments.broadcast_batch(
        inputs, mask, hidden, cell, ranks=(2, 1, 1, 1)
    )
    if implementation == "reference":
        one_text = functools.partial(_reference.lstm, params, reverse=reverse)
        batched = jnp.vectorize(one_text, signature="(n,d),(n),(h),(h)->(n,h),(h),(h)")
        return batched(inputs, mask, hidden, cell)
    return _lstm_xla.lstm(params, inputs, mask, hidden, cell, reverse=reverse)


def _sizes(params: Mapping[str, Array]) -> tuple[int, int]:
    """The input and hidden sizes, once the parameters are seen to agree on them."""
    input_kernel, hidden_kernel = params["input_kernel"], params["hidden_kernel"]
    _arguments.check_shape("params['hidden_kernel']", hidden_kernel, "hidden", "4 * hidden")
    size = hidden_kernel.shape[0]
    _arguments.check_shape("params['hidden_kernel']", hidden_kernel, size, 4 * size)
    _arguments.check_shape("params['input_kernel']", input_kernel, "input_size", 4 * size)
    _arguments.check_shape("params['bias']", params["bias"], 4 * size)
    return input_kernel.shape[0], size
