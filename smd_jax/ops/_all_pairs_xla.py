"""The all-pairs mean and its slopes for any device, in O(n + m) memory."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from smd_jax.ops._arguments import without_padding
from smd_jax.ops._dense import rows_times

# Rows compared in one step of the scan. They unroll into one elementwise fusion, with no reduction
# for XLA to split off and feed with an n x m x r array.
_BLOCK = 8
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
    """A function that counts, for each i and channel, the j with a_i + b_j > 0."""
    if implementation == "pallas":
        from smd_jax.ops import _all_pairs_pallas  # Pallas is slow to import.

        return _all_pairs_pallas.count
    if implementation == "sorted":
        return _count_sorted
    if implementation == "auto" and all(isinstance(x, int) and x >= SORT_FROM for x in lengths):
        return functools.partial(jax.lax.platform_dependent, cpu=_count_sorted, default=count)
    return count


def count(a: Float[Array, "*batch n r"], b: Float[Array, "*batch m r"]) -> Int[Array, "*batch n r"]:
    rows = jnp.moveaxis(-b, -2, 0)
    spare = -rows.shape[0] % _BLOCK
    rows = jnp.pad(rows, [(0, spare)] + [(0, 0)] * (rows.ndim - 1), constant_values=jnp.inf)

    def add_block(counts: Array, block: Array) -> tuple[Array, None]:
        return counts + sum((a > row[..., None, :]).astype(jnp.int32) for row in block), None

    blocks = rows.reshape(rows.shape[0] // _BLOCK, _BLOCK, *rows.shape[1:])
    return jax.lax.scan(add_block, jnp.zeros_like(a, jnp.int32), blocks)[0]


def _count_sorted(
    a: Float[Array, "*batch n r"], b: Float[Array, "*batch m r"]
) -> Int[Array, "*batch n r"]:
    """Sorts each channel of -b, and finds each a_i's place there one bit at a time."""
    size = b.shape[-2]
    # The search can then run past the end, where it finds a threshold that nothing exceeds.
    ends = [(0, 0)] * (b.ndim - 1) + [(0, 1)]
    thresholds = jnp.pad(jnp.sort(-b.mT, stable=False), ends, constant_values=jnp.inf)
    bits = size.bit_length() if isinstance(size, int) else 31

    def try_bit(step: int, counts: Array) -> Array:
        more = counts + jnp.int32(1 << (bits - 1 - step))
        last = jnp.take_along_axis(thresholds, more - 1, -1, mode="clip")
        return jnp.where(a.mT > last, more, counts)

    return jax.lax.fori_loop(0, bits, try_bit, jnp.zeros_like(a.mT, jnp.int32)).mT
