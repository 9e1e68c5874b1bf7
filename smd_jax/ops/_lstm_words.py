"""The LSTM on the CPU kernel, for inputs that were looked up by id. `ops.lstm` is its reference.

Half of an LSTM's arithmetic is on its inputs, and about half of a batch's tokens repeat a word.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from smd_jax.ops import _lstm_native


def lstm_of_words(
    params: Mapping[str, Array],
    inputs: Float[Array, "pairs 2 tokens width"],
    mask: Bool[Array, "pairs 2 tokens"],
    ids: Int[Array, "pairs 2 tokens"],
    reverse: bool,
    instructions: str,
) -> Float[Array, "pairs 2 tokens hidden"]:
    """Real tokens with one id must have one input. It has `grad`, and no other derivative.

    The gradient by the inputs is right only once it is added up by id, as a look-up's gradient is.
    """
    layer = (params[name].astype(jnp.float32) for name in ("input_kernel", "hidden_kernel", "bias"))
    arrays = mask, ids.astype(jnp.int32), inputs.astype(jnp.float32), *layer
    return _lstm(reverse, instructions, *arrays)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _lstm(reverse: bool, instructions: str, *arrays: Array) -> Array:
    return _forward(reverse, instructions, *arrays)[0]


def _forward(
    reverse: bool, instructions: str, mask: Array, ids: Array, inputs: Array, *layer: Array
) -> tuple[Array, Sequence[Array]]:
    zeros = jnp.zeros((*mask.shape[:-1], len(layer[1])), jnp.float32)
    arrays = mask, inputs, zeros, zeros, *layer, ids
    outputs, _, _, trace = _lstm_native.lstm_on_cpu(
        *arrays, reverse=reverse, traced=True, instructions=instructions
    )
    return outputs, (mask, inputs, trace, *layer[:2], zeros, ids)


def _backward(
    reverse: bool, instructions: str, saved: Sequence[Array], by_outputs: Array
) -> tuple[Any, ...]:
    *fixed, zeros, ids = saved
    by_inputs, _, _, *by_layer = _lstm_native.pull_back_on_cpu(
        *fixed, by_outputs, zeros, zeros, ids, reverse=reverse, instructions=instructions
    )
    return None, None, by_inputs, *by_layer


_lstm.defvjp(_forward, _backward)
