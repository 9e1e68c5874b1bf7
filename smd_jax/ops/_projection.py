"""The relation layer's derivative by one side's states and by the layer that projects them.

In plain JAX it is `change`. `fused_change` is the same linear map as a primitive, whose transpose
the CPU kernel computes in one pass. Every other transformation of it falls back on plain JAX.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Bool, Float

from smd_jax.ops import _library, _primitives
from smd_jax.ops._arguments import without_padding
from smd_jax.ops._dense import rows_times

# The rows are summed in parts whose number follows from the shape, and not from the threads.
_ROWS_IN_A_PART, _MOST_PARTS = 512, 16


def change(
    mask: Bool[Array, "*batch n"],
    slope: Float[Array, "*batch n r"],
    states: Float[Array, "*batch n d"],
    kernel: Float[Array, "d r"],
    states_change: Float[Array, "*batch n d"],
    kernel_change: Float[Array, "d r"],
    bias_change: Float[Array, " r"],
) -> Float[Array, "*batch r"]:
    """The product rule, with padding cleared only where it would reach a result."""
    projected = rows_times(states_change, kernel)
    projected += rows_times(without_padding(states, mask), kernel_change) + bias_change
    return (slope * without_padding(projected, mask)).sum(-2)


def fused_change(*arrays: Array) -> Array:
    if not (all(x.size for x in arrays) and _primitives.is_local(*arrays)):
        return change(*arrays)
    return _change_p.bind(*arrays)[0]


def _pull_back(*arrays: Array) -> Sequence[Array]:
    """Takes the first four arguments of `change` and a cotangent. Gives those of the last three."""
    *fixed, cotangent = arrays
    states, kernel = fixed[2:]
    linear = functools.partial(change, *fixed)
    return jax.linear_transpose(linear, states, kernel, kernel[0])(cotangent)


def pull_back_on_cpu(*arrays: Array, instructions: str = "best") -> Sequence[Array]:
    mask, slope, states, kernel, cotangent = arrays
    parts = int(np.clip(mask.size // _ROWS_IN_A_PART, 2, _MOST_PARTS))
    shapes = states.shape, (parts, len(kernel) + 1, kernel.shape[1])
    # Writing the gradient over the slopes halves the memory that a call has to be given.
    aliases = {1: 0} if slope.shape == states.shape else {}
    call = _library.call(_library.PULL_BACK, shapes, input_output_aliases=aliases)
    by_states, by_layer = call(mask, slope, states, kernel.T, cotangent, instructions=instructions)
    by_layer = by_layer.sum(0)
    return by_states, by_layer[:-1], by_layer[-1]


def _change_shapes(*arrays: Any) -> list[tuple[int, ...]]:
    return [(*arrays[0].shape[:-1], arrays[3].shape[1])]


def _pull_back_shapes(*arrays: Any) -> list[tuple[int, ...]]:
    return [arrays[2].shape, arrays[3].shape, arrays[3].shape[1:]]


_change_p = _primitives.primitive(
    "relation_change", lambda *arrays: [change(*arrays)], _change_shapes, per_text=(0, 1, 2, 4)
)
_pull_back_p = _primitives.primitive(
    "relation_pull_back", _pull_back, _pull_back_shapes, on_cpu=pull_back_on_cpu
)
_primitives.transpose_each_other(_change_p, _pull_back_p, fixed=4)
