"""The layers as plainly as they can be written. The fast paths must agree with these."""

from collections.abc import Callable, Mapping

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from smd_jax.ops._arguments import without_padding


def relation(
    params: Mapping[str, Array],
    left: Float[Array, "n d"],
    right: Float[Array, "m d"],
    left_mask: Bool[Array, " n"],
    right_mask: Bool[Array, " m"],
) -> Float[Array, " r"]:
    """Passes every concatenated pair of states through one dense layer, and averages."""

    def dense(h: Array, g: Array) -> Array:
        return jax.nn.relu(jnp.concatenate([h, g]) @ params["kernel"] + params["bias"])

    return _mean_over_pairs(dense, left, right, left_mask, right_mask)


def all_pairs_mean(
    a: Float[Array, "n r"],
    b: Float[Array, "m r"],
    a_mask: Bool[Array, " n"],
    b_mask: Bool[Array, " m"],
) -> Float[Array, " r"]:
    return _mean_over_pairs(lambda a_i, b_j: jax.nn.relu(a_i + b_j), a, b, a_mask, b_mask)


def _mean_over_pairs(
    compare: Callable[[Array, Array], Array],
    left: Float[Array, "n d"],
    right: Float[Array, "m d"],
    left_mask: Bool[Array, " n"],
    right_mask: Bool[Array, " m"],
) -> Float[Array, " r"]:
    compare_all = jax.vmap(jax.vmap(compare, (None, 0)), (0, None))
    pairs = compare_all(without_padding(left, left_mask), without_padding(right, right_mask))
    real = left_mask[:, None] & right_mask[None, :]
    total = without_padding(pairs, real).sum((0, 1), jnp.promote_types(pairs.dtype, jnp.float32))
    # The mean is never negative. The outer maximum only stops XLA from fusing the division into a
    # later sum, which would round the terms of `energy_relation` unequally.
    return jnp.maximum(total / jnp.maximum(real.sum(), 1), 0).astype(pairs.dtype)


def lstm(
    params: Mapping[str, Array],
    inputs: Float[Array, "n d"],
    mask: Bool[Array, " n"],
    hidden: Float[Array, " h"],
    cell: Float[Array, " h"],
    *,
    reverse: bool,
) -> tuple[Float[Array, "n h"], Float[Array, " h"], Float[Array, " h"]]:
    """Returns the outputs, and the last hidden and cell states."""

    def step(
        state: tuple[Array, Array], token: tuple[Array, Array]
    ) -> tuple[tuple[Array, Array], Array]:
        (h, c), (x, real) = state, token
        gates = x @ params["input_kernel"] + h @ params["hidden_kernel"] + params["bias"]
        i, f, g, o = jnp.split(gates, 4)
        new_c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
        new_h = jax.nn.sigmoid(o) * jnp.tanh(new_c)
        return (jnp.where(real, new_h, h), jnp.where(real, new_c, c)), jnp.where(real, new_h, 0)

    tokens = without_padding(inputs, mask), mask
    (hidden, cell), outputs = jax.lax.scan(step, (hidden, cell), tokens, reverse=reverse)
    return outputs, hidden, cell


def masked_matmul(
    mask: Bool[Array, " tokens"], rows: Float[Array, "tokens d"], kernel: Float[Array, "d r"]
) -> Float[Array, "tokens r"]:
    return without_padding(rows, mask) @ kernel
