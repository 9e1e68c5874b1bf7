"""The all-pairs mean and its slopes for any device, in O(n + m) memory."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from smd_jax.ops._arguments import without_padding
from smd_jax.ops._counts import count, count_sorted
from smd_jax.ops._dense import rows_times

# Tokens from which sorting is the quicker on a CPU. No other device has been measured.
SORT_FROM = 1024


def project(
    left: Array, right: Array, left_mask: Array, right_mask: Array, *layer: Array
) -> tuple[Array, Array, Array, Array]:
    """Turns states into `a` and `b` by a relation layer's kernel and bias, if they are given."""
    if layer:
        (kernel, bias), depth = layer, left.shape[-1]
        left = rows_times(without_padding(left, left_mask), kernel[:depth]) + bias
        right = rows_times(without_padding(right, right_mask), kernel[depth:])
    return left, right, left_mask, right_mask


def mean_and_slopes(
    a: Float[Array, "*batch n r"],
    b: Float[Array, "*batch m r"],
    a_mask: Bool[Array, "*batch n"],
    b_mask: Bool[Array, "*batch m"],
    *,
    implementation: str,
) -> tuple[Float[Array, "*batch r"], Float[Array, "*batch n r"], Float[Array, "*batch m r"]]:
    pairs = a_mask.sum(-1, a.dtype) * b_mask.sum(-1, a.dtype)
    divisor = jnp.maximum(pairs, 1)[..., None, None]
    low_a = jnp.where(a_mask[..., None], a, -jnp.inf)
    low_b = jnp.where(b_mask[..., None], b, -jnp.inf)
    counter = _counter(implementation, a.shape[-2], b.shape[-2])
    a_slope = counter(low_a, low_b).astype(a.dtype) / divisor
    b_slope = counter(low_b, low_a).astype(a.dtype) / divisor
    mean = without_padding(a_slope * a, a_mask).sum(-2)
    mean += without_padding(b_slope * b, b_mask).sum(-2)
    return jnp.where(pairs[..., None] > 0, jnp.maximum(mean, 0), 0), a_slope, b_slope


def _counter(implementation: str, *lengths: int) -> Callable[[Array, Array], Array]:
    if implementation == "pallas":
        from smd_jax.ops import _all_pairs_pallas  # Pallas is slow to import.

        return _all_pairs_pallas.count
    if implementation == "sorted":
        return count_sorted
    if implementation == "auto" and all(isinstance(x, int) and x >= SORT_FROM for x in lengths):
        return functools.partial(jax.lax.platform_dependent, cpu=count_sorted, default=count)
    return count
