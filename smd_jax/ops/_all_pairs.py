"""The mean of relu(a_i + b_j) over all pairs, and its derivatives.

In one channel, let c_i count the j with a_i + b_j > 0, and d_j the i. The sum of all the ReLUs is
then Σ c_i a_i + Σ d_j b_j. The counts are piecewise constant, so, divided by the number of pairs,
they are the slopes of the mean, and their own derivatives are zero. A back end supplies the
slopes, and the rules here turn them into derivatives of every order, forward and reverse.
"""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from smd_jax.ops import (
    _all_pairs_native,
    _all_pairs_xla,
    _arguments,
    _library,
    _primitives,
    _projection,
    _reference,
)

IMPLEMENTATIONS = ("auto", "reference", "xla", "native", "sorted", "pallas")


@functools.partial(jax.jit, static_argnames="implementation")
def all_pairs_mean(
    a: Float[Array, "*#batch n r"],
    b: Float[Array, "*#batch m r"],
    a_mask: Bool[Array, "*#batch n"],
    b_mask: Bool[Array, "*#batch m"],
    *,
    implementation: str = "auto",
) -> Float[Array, "*batch r"]:
    """The mean of `relu(a_i + b_j)` over all pairs of real rows, or zeros if there are none.

    Args:
        a, b: Rows of `r` channels.
        a_mask, b_mask: True at the real rows.
        implementation: "auto" takes the CPU kernel on a CPU, sorting where the texts are long,
            and "xla" elsewhere. "native" never sorts, and raises if the kernel is not built or the
            dtype is not float32. "sorted" always sorts. "pallas" is a kernel for NVIDIA GPUs.
            "reference" builds all n × m × r sums; the others need O((n + m) r) memory.

    >>> a, b, mask = jnp.array([[1.0], [-3.0]]), jnp.array([[0.0], [2.0]]), jnp.ones(2, bool)
    >>> all_pairs_mean(a, b, mask, mask).tolist()
    [1.0]
    """
    _arguments.check_implementation(implementation, IMPLEMENTATIONS)
    a, b, a_mask, b_mask = _arguments.pair(a, b, a_mask, b_mask, "a b")
    dtype = _arguments.float_dtype(a, b)
    if implementation == "reference":
        batched = jnp.vectorize(_reference.all_pairs_mean, signature="(n,r),(m,r),(n),(m)->(r)")
        wide = jnp.promote_types(dtype, jnp.float32)
        return batched(a.astype(wide), b.astype(wide), a_mask, b_mask).astype(dtype)
    return fused_mean(implementation, a.astype(dtype), b.astype(dtype), a_mask, b_mask)


def fused_mean(
    implementation: str, a: Array, b: Array, a_mask: Array, b_mask: Array, *layer: Array
) -> Array:
    """`all_pairs_mean` of checked arrays, projected first by `layer`, a kernel and bias, if any."""
    dtype = a.dtype
    if implementation == "native":
        _library.require(dtype)
    wide = jnp.promote_types(dtype, jnp.float32)
    arrays = _arguments.broadcast_batch(
        a.astype(wide), b.astype(wide), a_mask, b_mask, ranks=(2, 2, 1, 1)
    )
    arrays += _primitives.varying_like(arrays[0], *(x.astype(wide) for x in layer))
    return _mean(implementation, *arrays).astype(dtype)


def _tries_kernel(implementation: str, a: Array) -> bool:
    return implementation in _all_pairs_native.SORT_FROM and a.dtype == jnp.float32


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _mean(implementation: str, *arrays: Array) -> Array:
    """With no derivative wanted, the kernel neither counts nor writes slopes."""
    if _tries_kernel(implementation, arrays[0]):
        return _all_pairs_native.all_pairs(*arrays, slopes=False, implementation=implementation)[0]
    return _mean_and_slopes(implementation, *arrays)[0]


@_mean.defjvp
def _mean_jvp(
    implementation: str, primals: tuple[Array, ...], tangents: tuple[Array, ...]
) -> tuple[Array, Array]:
    results, changes = _mean_and_slopes_jvp(implementation, primals, tangents)
    return results[0], changes[0]


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _mean_and_slopes(implementation: str, *arrays: Array) -> tuple[Array, ...]:
    if _tries_kernel(implementation, arrays[0]):
        results = _all_pairs_native.all_pairs(*arrays, slopes=True, implementation=implementation)
        return tuple(results)
    projected = _arguments.broadcast_batch(*_all_pairs_xla.project(*arrays), ranks=(2, 2, 1, 1))
    return _all_pairs_xla.mean_and_slopes(*projected, implementation=implementation)


@_mean_and_slopes.defjvp
def _mean_and_slopes_jvp(
    implementation: str, primals: tuple[Array, ...], tangents: tuple[Array, ...]
) -> tuple[tuple[Array, ...], tuple[Array, ...]]:
    (a, b, a_mask, b_mask, *layer), (a_change, b_change, _, _, *layer_change) = primals, tangents
    mean, a_slope, b_slope = _mean_and_slopes(implementation, *primals)
    if layer:
        rule = _projection.fused_change if _tries_kernel(implementation, a) else _projection.change
        fixed = a_mask, b_mask, a_slope, b_slope, a, b, layer[0]
        change = rule(*fixed, a_change, b_change, *layer_change)
    else:
        change = (a_slope * _arguments.without_padding(a_change, a_mask)).sum(-2)
        change += (b_slope * _arguments.without_padding(b_change, b_mask)).sum(-2)
    return (mean, a_slope, b_slope), (change, jnp.zeros_like(a_slope), jnp.zeros_like(b_slope))
