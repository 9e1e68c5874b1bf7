"""A masked LSTM layer. Stack layers by calling it on its own outputs."""

import functools
from collections.abc import Mapping, Sequence
from typing import Literal, overload

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from smd_jax.ops import (
    _arguments,
    _library,
    _lstm_cudnn,
    _lstm_native,
    _lstm_xla,
    _primitives,
    _reference,
)

IMPLEMENTATIONS = ("auto", "reference", "xla", "native", "cudnn")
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
        implementation: "auto" takes the CPU kernel for float32 on a CPU, and "xla" otherwise.
            "native" is the same, but raises if the kernel is not built or the dtype is another.
            "cudnn" needs an NVIDIA GPU and float32, and has `grad` but no `vmap` or `jvp`.
            "reference" is a plain scan.

    >>> params = init_lstm(jax.random.key(0), input_size=4, hidden_size=3)
    >>> lstm(params, jnp.ones((2, 5, 4)), jnp.ones((2, 5), bool)).shape
    (2, 5, 3)
    """
    _arguments.check_implementation(implementation, IMPLEMENTATIONS)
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
) -> tuple[Array, ...]:
    input_size, size = _sizes(params)
    inputs, mask = _arguments.sequence("inputs", inputs, mask, input_size)
    dtype = _arguments.float_dtype(inputs, *params.values(), *(state or ()))
    hidden, cell = (jnp.zeros(size, dtype),) * 2 if state is None else state
    _arguments.check_shape("the initial hidden state", hidden, "...", size)
    _arguments.check_shape("the initial cell state", cell, "...", size)
    batches = {"inputs": inputs.shape[:-2], "the mask": mask.shape[:-1]}
    batches["the initial hidden state"] = hidden.shape[:-1]
    _arguments.check_batch(batches | {"the initial cell state": cell.shape[:-1]})
    if implementation == "native":
        _library.require(dtype)
    if implementation == "cudnn":
        _lstm_cudnn.require(dtype)
    wide = jnp.promote_types(dtype, jnp.float32)
    inputs, mask, hidden, cell = _arguments.broadcast_batch(
        inputs.astype(dtype), mask, hidden.astype(wide), cell.astype(wide), ranks=(2, 1, 1, 1)
    )
    if implementation == "reference":
        params = jax.tree.map(lambda x: x.astype(wide), params)
        one_text = functools.partial(_reference.lstm, params, reverse=reverse)
        batched = jnp.vectorize(one_text, signature="(n,d),(n),(h),(h)->(n,h),(h),(h)")
        results = batched(inputs.astype(wide), mask, hidden, cell)
    else:
        kernels = (params[name].astype(dtype) for name in ("input_kernel", "hidden_kernel"))
        layer = _primitives.varying_like(inputs, *kernels, params["bias"].astype(wide))
        arrays = mask, inputs, hidden, cell, *layer
        tuned = implementation != "xla" and dtype == jnp.float32 and all(x.size for x in arrays)
        if tuned and implementation == "cudnn":
            results = _lstm_cudnn.lstm(*arrays, reverse=reverse)
        else:
            results = _run(tuned and _primitives.is_local(*arrays), reverse, *arrays)
    return tuple(x.astype(dtype) for x in results)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _run(native: bool, reverse: bool, *arrays: Array) -> Sequence[Array]:
    """With no derivative wanted, no trace is kept."""
    return (_lstm_native if native else _lstm_xla).lstm(*arrays, reverse=reverse, traced=False)


@_run.defjvp
def _run_jvp(
    native: bool, reverse: bool, primals: tuple[Array, ...], tangents: tuple[Array, ...]
) -> tuple[Sequence[Array], Sequence[Array]]:
    back_end = _lstm_native if native else _lstm_xla
    mask, inputs, _, _, input_kernel, hidden_kernel, _ = primals
    *results, trace = back_end.lstm(*primals, reverse=reverse, traced=True)
    fixed = mask, inputs, trace, input_kernel, hidden_kernel
    return results, back_end.change(*fixed, *tangents[1:], reverse=reverse)


def _sizes(params: Mapping[str, Array]) -> tuple[int, int]:
    """The input and hidden sizes, once the parameters are seen to agree on them."""
    input_kernel, hidden_kernel = params["input_kernel"], params["hidden_kernel"]
    _arguments.check_shape("params['hidden_kernel']", hidden_kernel, "hidden", "4 * hidden")
    size = hidden_kernel.shape[0]
    _arguments.check_shape("params['hidden_kernel']", hidden_kernel, size, 4 * size)
    _arguments.check_shape("params['input_kernel']", input_kernel, "input_size", 4 * size)
    _arguments.check_shape("params['bias']", params["bias"], 4 * size)
    return input_kernel.shape[0], size
