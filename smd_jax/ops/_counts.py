"""Counts, for each i and channel, the j with a_i + b_j > 0, in plain XLA."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

# Rows compared in one step of the scan. They unroll into one elementwise fusion, with no reduction
# for XLA to split off and feed with an n x m x r array.
_BLOCK = 8


def count(a: Float[Array, "*batch n r"], b: Float[Array, "*batch m r"]) -> Int[Array, "*batch n r"]:
    rows = jnp.moveaxis(-b, -2, 0)
    spare = -rows.shape[0] % _BLOCK
    rows = jnp.pad(rows, [(0, spare)] + [(0, 0)] * (rows.ndim - 1), constant_values=jnp.inf)

    def add_block(counts: Array, block: Array) -> tuple[Array, None]:
        return counts + sum((a > row[..., None, :]).astype(jnp.int32) for row in block), None

    blocks = rows.reshape(rows.shape[0] // _BLOCK, _BLOCK, *rows.shape[1:])
    return jax.lax.scan(add_block, jnp.zeros_like(a, jnp.int32), blocks)[0]


def count_sorted(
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
