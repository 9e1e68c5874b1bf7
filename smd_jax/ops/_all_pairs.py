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

from smd_jax.ops import _all_pairs_xla, _arguments, _reference

IMPLEMENTATIONS = ("auto", "reference", "xla")


@functools.partial(jax.jit, static_argnames="implementation")
def all_pairs_mean(
    a: Float[Array, "*#batch n r"],
    b: Float[Array, "*#batch m r"],
    a_mask: Bool[Array, "*#batch n"],
    b_mask: Bool[Array, "*#batch m"],
    *,
    implementation: str = "auto",
) -> Float[Array, "*batch r"]:
    """The mean of `relu(a_i + b_j)` over all pairs of real rows, or zeros if there are none."""
    _arguments.check_implementation(implementation, IMPLEMENTATIONS)
    a, a_mask = _arguments.sequence("a", a, a_mask)
    b, b_mask = _arguments.sequence("b", b, b_mask, a.shape[-1])
    batch = _arguments.pair_batch_shape(a, b, a_mask, b_mask)
    dtype = _arguments.float_dtype(a, b)
    if implementation == "reference":
        batched = jnp.vectorize(_reference.all_pairs_mean, signature="(n,r),(m,r),(n),(m)->(r)")
        return batched(a.astype(dtype), b.astype(dtype), a_mask, b_mask)
    wide = jnp.promote_types(dtype, jnp.float32)
    a, b = (jnp.broadcast_to(x.astype(wide), batch + x.shape[-2:]) for x in (a, b))
    a_mask, b_mask = (jnp.broadcast_to(x, batch + x.shape[-1:]) for x in (a_mask, b_mask))
    return _mean_and_slopes(implementation, a, b, a_mask, b_mask)[0].astype(dtype)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _mean_and_slopes(
    implementation: str, a: Array, b: Array, a_mask: Array, b_mask: Array
) -> tuple[Array, Array, Array]:
    return _all_pairs_xla.mean_and_slopes(a, b, a_mask, b_mask)


@_mean_and_slopes.defjvp
def _mean_and_slopes_jvp(
    implementation: str, primals: tuple[Array, ...], tangents: tuple[Array, ...]
) -> tuple[tuple[Array, ...], tuple[Array, ...]]:
    a_mask, b_mask = primals[2:]
    mean, a_slope, b_slope = _mean_and_slopes(implementation, *primals)
    change = (a_slope * _arguments.without_padding(tangents[0], a_mask)).sum(-2)
    change += (b_slope * _arguments.without_padding(tangents[1], b_mask)).sum(-2)
    return (mean, a_slope, b_slope), (change, jnp.zeros_like(a_slope), jnp.zeros_like(b_slope))
