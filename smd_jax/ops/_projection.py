"""The relation layer's derivative by both texts' states and by the layer that projects them.

In plain JAX it is `change`. `fused_change` is the same linear map as a primitive, whose transpose
the CPU kernel computes in one pass. Every other transformation of it falls back on plain JAX.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jax
from jaxtyping import Array, Bool, Float

from smd_jax.ops import _library, _primitives
from smd_jax.ops._arguments import without_padding
from smd_jax.ops._dense import rows_times


def change(
    a_mask: Bool[Array, "*batch n"],
    b_mask: Bool[Array, "*batch m"],
    a_slope: Float[Array, "*batch n r"],
    b_slope: Float[Array, "*batch m r"],
    a: Float[Array, "*batch n d"],
    b: Float[Array, "*batch m d"],
    kernel: Float[Array, "2*d r"],
    a_change: Float[Array, "*batch n d"],
    b_change: Float[Array, "*batch m d"],
    kernel_change: Float[Array, "2*d r"],
    bias_change: Float[Array, " r"],
) -> Float[Array, "*batch r"]:
    """The product rule, with padding cleared only where it would reach a result."""
    top, bottom = slice(a.shape[-1]), slice(a.shape[-1], None)

    def projected(states: Array, states_change: Array, mask: Array, half: slice) -> Array:
        by_kernel = rows_times(without_padding(states, mask), kernel_change[half])
        return rows_times(states_change, kernel[half]) + by_kernel

    left = without_padding(projected(a, a_change, a_mask, top) + bias_change, a_mask)
    right = without_padding(projected(b, b_change, b_mask, bottom), b_mask)
    return (a_slope * left).sum(-2) + (b_slope * right).sum(-2)


def fused_change(*arrays: Array) -> Array:
    if not (all(x.size for x in arrays) and _primitives.is_local(*arrays)):
        return change(*arrays)
    return _change_p.bind(*arrays)[0]


def _pull_back(*arrays: Array) -> Sequence[Array]:
    """Takes the first seven arguments of `change` and a cotangent. Gives those of the last four."""
    *fixed, cotangent = arrays
    a, b, kernel = fixed[4:]
    linear = functools.partial(change, *fixed)
    return jax.linear_transpose(linear, a, b, kernel, kernel[0])(cotangent)


def pull_back_on_cpu(*arrays: Array, instructions: str = "best") -> Sequence[Array]:
    # Writing the gradients over the slopes halves the memory that a call has to be given.
    aliases = {2: 0, 3: 1} if arrays[2].shape == arrays[4].shape else {}
    shapes = _pull_back_shapes(*arrays)
    call = _library.call(_library.PULL_BACK, shapes, input_output_aliases=aliases)
    return call(*arrays, instructions=instructions)


def _change_shapes(*arrays: Any) -> list[tuple[int, ...]]:
    return [arrays[0].shape[:-1] + arrays[-1].shape]


def _pull_back_shapes(*arrays: Any) -> list[tuple[int, ...]]:
    a, b, kernel = (x.shape for x in arrays[4:7])
    return [a, b, kernel, kernel[1:]]


_change_p = _primitives.primitive(
    "relation_change", lambda *arrays: [change(*arrays)], _change_shapes, per_text=(*range(6), 7, 8)
)
_pull_back_p = _primitives.primitive(
    "relation_pull_back", _pull_back, _pull_back_shapes, on_cpu=pull_back_on_cpu
)
_primitives.transpose_each_other(_change_p, _pull_back_p, fixed=7)
