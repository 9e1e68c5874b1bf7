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

IMPLEMENTATIONS = ("auto", "reference", "xla", "native")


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
        a: Rows of `r` channels.
        b: Rows of `r` channels.
        a_mask: True at the real rows of `a`.
        b_mask: True at the real rows of `b`.
        implementation: "auto" takes the CPU kernel for float32 on a CPU, and "xla" otherwise.
            "native" is the same, but raises if the kernel is not built or the dtype is another.
            "reference" builds all n × m × r sums; the others need O((n + m) r) memory.

    >>> a, b, mask = jnp.array([[1.0], [-3.0]]), jnp.array([[0.0], [2.0]]), jnp.ones(2, bool)
    >>> all_pairs_mean(a, b, mask, mask).tolist()
    [1.0]
    """
    _arguments.check_implementation(implementation, IMPLEMENTATIONS)
    a, a_mask = _arguments.sequence("a", a, a_mask)
    b, b_mask = _arguments.sequence("b", b, b_mask, a.shape[-1])
    _arguments.check_pair_batch(a, b, a_mask, b_mask)
    dtype = _arguments.float_dtype(a, b)
    if implementation == "reference":
        batched = jnp.vectorize(_reference.all_pairs_mean, signature="(n,r),(m,r),(n),(m)->(r)")
        return batched(a.astype(dtype), b.astype(dtype), a_mask, b_mask)
    return fused_mean(implementation, a.astype(dtype), b.astype(dtype), a_mask, b_mask)


def fused_mean(
    implementation: str, a: Array, b: Array, a_mask: Array, b_mask: Array, *layer: Array
) -> Array:
    """`all_pairs_mean` of checked arrays, projected first by `layer`, a kernel and bias, if any."""
    dtype = a.dtype
    if implementation == "native":
        _library.require(dtype)
    native = implementation != "xla" and dtype == jnp.float32
    wide = jnp.promote_types(dtype, jnp.float32)
    arrays = _arguments.broadcast_batch(
        a.astype(wide), b.astype(wide), a_mask, b_mask, ranks=(2, 2, 1, 1)
    )
    arrays += _primitives.varying_like(arrays[0], *(x.astype(wide) for x in layer))
    return _mean(native, *arrays).astype(dtype)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _mean(native: bool, *arrays: Array) -> Array:
    """With no derivative wanted, the kernel neither counts nor writes slopes."""
    if native:
        return _all_pairs_native.all_pairs(*arrays, slopes=False)[0]
    return _mean_and_slopes(native, *arrays)[0]


@_mean.defjvp
def _mean_jvp(
    native: bool, primals: tuple[Array, ...], tangents: tuple[Array, ...]
) -> tuple[Array, Array]:
    results, changes = _mean_and_slopes_jvp(native, primals, tangents)
    return results[0], changes[0]


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _mean_and_slopes(native: bool, *arrays: Array) -> tuple[Array, ...]:
    if native:
        return tuple(_all_pairs_native.all_pairs(*arrays, slopes=True))
    projected = _all_pairs_xla.project(*arrays)
    return _all_pairs_xla.mean_and_slopes(
        *_arguments.broadcast_batch(*projected, ranks=(2, 2, 1, 1))
    )


@_mean_and_slopes.defjvp
def _mean_and_slopes_jvp(
    native: bool, primals: tuple[Array, ...], tangents: tuple[Array, ...]
) -> tuple[tuple[Array, ...], tuple[Array, ...]]:
    (a, b, a_mask, b_mask, *layer), (a_change, b_change, _, _, *layer_change) = primals, tangents
    mean, a_slope, b_slope = _mean_and_slopes(native, *primals)
    if layer:
        (kernel, _), (kernel_change, bias_change), depth = layer, layer_change, a.shape[-1]
        side = _projection.fused_change if native else _projection.change
        top, bottom, no_bias = slice(depth), slice(depth, None), jnp.zeros_like(bias_change)
        change = side(a_mask, a_slope, a, kernel[top], a_change, kernel_change[top], bias_change)
        change += side(b_mask, b_slope, b, kernel[bottom], b_change, kernel_change[bottom], no_bias)
    else:
        change = (a_slope * _arguments.without_padding(a_change, a_mask)).sum(-2)
        change += (b_slope * _arguments.without_padding(b_change, b_mask)).sum(-2)
    return (mean, a_slope, b_slope), (change, jnp.zeros_like(a_slope), jnp.zeros_like(b_slope))
