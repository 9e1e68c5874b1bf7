"""The relation layer's derivative by one side's states and by the layer that projects them.

In plain JAX it is `change`. `fused_change` is the same linear map as a primitive, whose transpose
the CPU kernel computes in one pass. Every other transformation of it falls back on plain JAX.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array, Bool, Float

from smd_jax.ops import _all_pairs_native, _library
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
    if not all(x.size and jax.typeof(x).sharding.mesh.empty for x in arrays):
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
    types = [jax.ShapeDtypeStruct(shape, "f4") for shape in shapes]
    call = jax.ffi.ffi_call(_library.PULL_BACK, types, input_output_aliases=aliases)
    by_states, by_layer = call(mask, slope, states, kernel.T, cotangent, instructions=instructions)
    by_layer = by_layer.sum(0)
    return by_states, by_layer[:-1], by_layer[-1]


def _primitive(name: str, plain: Callable[..., Sequence[Array]]) -> Primitive:
    """A primitive that is `plain` in all but its transpose. Its first argument is a mask."""
    primitive = Primitive(name)
    primitive.multiple_results = True

    def result_types(*types: Any) -> list[Any]:
        return [types[1].update(shape=x.shape) for x in jax.eval_shape(plain, *types)]

    def batched(arrays: Sequence[Array], dims: Sequence[int | None]) -> Any:
        results = jax.vmap(plain, tuple(dims))(*arrays)
        return results, [0] * len(results)

    def jvp(primals: Sequence[Array], tangents: Sequence[Any]) -> Any:
        changes = tuple(map(ad.instantiate_zeros, tangents[1:]))
        return jax.jvp(functools.partial(plain, primals[0]), tuple(primals[1:]), changes)

    primitive.def_impl(plain)
    primitive.def_abstract_eval(result_types)
    batching.primitive_batchers[primitive] = batched
    ad.primitive_jvps[primitive] = jvp
    mlir.register_lowering(primitive, mlir.lower_fun(plain, multiple_results=True))
    return primitive


def _transposing(other: Primitive) -> Callable[..., list[Any]]:
    """The two primitives are each other's transposes, in all but their first four arguments."""

    def rule(cotangents: Sequence[Any], *arrays: Any) -> list[Any]:
        results = other.bind(*arrays[:4], *map(ad.instantiate_zeros, cotangents))
        wanted = map(ad.is_undefined_primal, arrays[4:])
        return [None] * 4 + [x if want else None for x, want in zip(results, wanted, strict=True)]

    return rule


def _lower_for_cpu(ctx: Any, *operands: Any) -> Any:
    native = _all_pairs_native.may_call_kernel(ctx) and _all_pairs_native.on_one_device(ctx)
    rule = mlir.lower_fun(pull_back_on_cpu if native else _pull_back, multiple_results=True)
    return rule(ctx, *operands)


_change_p = _primitive("relation_change", lambda *arrays: [change(*arrays)])
_pull_back_p = _primitive("relation_pull_back", _pull_back)
ad.primitive_transposes[_change_p] = _transposing(_pull_back_p)
ad.primitive_transposes[_pull_back_p] = _transposing(_change_p)
mlir.register_lowering(_pull_back_p, _lower_for_cpu, platform="cpu")
