"""The paper's relation layer, and its symmetric form.

A dense layer on a concatenation splits, [h_i; g_j] W + bias = a_i + b_j, so each text is projected
once and `all_pairs_mean` does the rest.
"""

import functools
from collections.abc import Mapping

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from smd_jax.ops import _all_pairs_xla, _arguments, _reference
from smd_jax.ops._all_pairs import IMPLEMENTATIONS, all_pairs_mean, fused_mean


def init_relation(key: PRNGKeyArray, hidden_size: int, relation_size: int) -> dict[str, Array]:
    """Parameters for `relation` and `energy_relation`.

    Returns:
        `kernel`, `[2 * hidden_size, relation_size]`, Glorot uniform, whose first `hidden_size` rows
        act on the left state; and `bias`, `[relation_size]`, zeros.
    """
    shape = (2 * hidden_size, relation_size)
    return {
        "kernel": jax.nn.initializers.glorot_uniform()(key, shape, jnp.float32),
        "bias": jnp.zeros(relation_size, jnp.float32),
    }


@functools.partial(jax.jit, static_argnames="implementation")
def relation(
    params: Mapping[str, Array],
    left: Float[Array, "*#batch n d"],
    right: Float[Array, "*#batch m d"],
    left_mask: Bool[Array, "*#batch n"],
    right_mask: Bool[Array, "*#batch m"],
    *,
    implementation: str = "auto",
) -> Float[Array, "*batch r"]:
    """The mean of `relu([left_i; right_j] @ kernel + bias)` over all pairs of real tokens.

    It is zero if either text is empty.

    Args:
        params: As from `init_relation`.
        left, right: One state for each token.
        left_mask, right_mask: True at real tokens.
        implementation: As for `all_pairs_mean`.

    >>> params = init_relation(jax.random.key(0), hidden_size=4, relation_size=3)
    >>> states, mask = jnp.ones((2, 5, 4)), jnp.ones((2, 5), bool)
    >>> relation(params, states, states, mask, mask).shape
    (2, 3)
    """
    _arguments.check_implementation(implementation, IMPLEMENTATIONS)
    left, right, left_mask, right_mask = _checked(params, left, right, left_mask, right_mask)
    if implementation == "reference":
        # In a narrow type, a gradient's sum over all pairs would stop growing.
        wide = jnp.promote_types(left.dtype, jnp.float32)
        params, *texts = jax.tree.map(lambda x: x.astype(wide), (dict(params), left, right))
        one_pair = functools.partial(_reference.relation, params)
        batched = jnp.vectorize(one_pair, signature="(n,d),(m,d),(n),(m)->(r)")
        return batched(*texts, left_mask, right_mask).astype(left.dtype)
    layer = params["kernel"], params["bias"]
    return fused_mean(implementation, left, right, left_mask, right_mask, *layer)


@functools.partial(jax.jit, static_argnames="implementation")
def energy_relation(
    params: Mapping[str, Array],
    left: Float[Array, "*#batch n d"],
    right: Float[Array, "*#batch m d"],
    left_mask: Bool[Array, "*#batch n"],
    right_mask: Bool[Array, "*#batch m"],
    *,
    implementation: str = "auto",
) -> Float[Array, "*batch r"]:
    """r(x, y) + r(y, x) − r(x, x) − r(y, y), where r is `relation`, which has these arguments.

    Swapping the texts gives the same bits, and two equal arrays give exactly zero.
    """
    _arguments.check_implementation(implementation, IMPLEMENTATIONS)
    left, right, left_mask, right_mask = _checked(params, left, right, left_mask, right_mask)
    texts, masks = (left, right), (left_mask, right_mask)
    if implementation == "reference":
        a = b = texts
        compare = functools.partial(relation, params, implementation=implementation)
    else:
        layer = params["kernel"].astype(left.dtype), params["bias"]
        x = _all_pairs_xla.project(left, left, left_mask, left_mask, *layer)
        y = _all_pairs_xla.project(right, right, right_mask, right_mask, *layer)
        a, b = (x[0], y[0]), (x[1], y[1])
        compare = functools.partial(all_pairs_mean, implementation=implementation)

    def r(i: int, j: int) -> Array:
        return compare(a[i], b[j], masks[i], masks[j])

    return ((r(0, 1) + r(1, 0)) - (r(0, 0) + r(1, 1))).astype(left.dtype)


def _checked(
    params: Mapping[str, Array], left: Array, right: Array, left_mask: Array, right_mask: Array
) -> tuple[Array, Array, Array, Array]:
    kernel = params["kernel"]
    left, right, left_mask, right_mask = _arguments.pair(left, right, left_mask, right_mask)
    name = f"params['kernel'] for states of width {left.shape[-1]}"
    _arguments.check_shape(name, kernel, 2 * left.shape[-1], "relation_size")
    _arguments.check_shape("params['bias']", params["bias"], kernel.shape[1])
    dtype = _arguments.float_dtype(left, right, kernel, params["bias"])
    return left.astype(dtype), right.astype(dtype), left_mask, right_mask
