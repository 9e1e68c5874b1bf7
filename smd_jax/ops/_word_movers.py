"""The exact Word Mover's Distance. POT finds the flow on the host, and JAX prices it."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from smd_jax.ops import _arguments, _mass

# POT's default of 100,000 pivots stops short of the optimum on texts of a few thousand tokens.
_MAX_PIVOTS = 2**31 - 1


@functools.partial(jax.jit, static_argnames="return_flow")
def word_movers_distance(
    left: Float[Array, "*#batch n d"],
    right: Float[Array, "*#batch m d"],
    left_mask: Bool[Array, "*#batch n"],
    right_mask: Bool[Array, "*#batch m"],
    *,
    left_mass: Float[Array, "*#batch n"] | None = None,
    right_mass: Float[Array, "*#batch m"] | None = None,
    return_flow: bool = False,
) -> Float[Array, " *batch"] | tuple[Float[Array, " *batch"], Float[Array, "*batch n m"]]:
    """The least Σ flow × Euclidean distance that moves one text's mass onto the other's.

    It is 0, with no flow, if either text is empty or has no mass, so check for those before you
    read 0 as "equal". Its derivatives hold the optimal flow fixed, which makes the first exact.

    Args:
        left, right: One vector for each token. For gensim's `wmdistance`, give unit vectors.
        left_mask, right_mask: True at real tokens.
        left_mass, right_mass: Non-negative weights, scaled to sum to one. Equal by default.
        return_flow: Return `(distance, flow)`. The flow has no gradient.

    >>> left, right = jnp.array([[0.0, 0.0], [3.0, 4.0]]), jnp.array([[0.0, 0.0]])
    >>> float(word_movers_distance(left, right, jnp.ones(2, bool), jnp.ones(1, bool)))
    2.5
    """
    from ot import emd  # Takes seconds, so only those who call this pay for it.

    left, right, left_mask, right_mask = _arguments.pair(left, right, left_mask, right_mask)
    dtype = _arguments.float_dtype(left, right)
    wide = jnp.promote_types(dtype, jnp.float32)
    left, right, a, b = _arguments.broadcast_batch(
        _arguments.without_padding(left.astype(wide), left_mask),
        _arguments.without_padding(right.astype(wide), right_mask),
        _mass.shares("left_mass", left_mass, left_mask, wide),
        _mass.shares("right_mass", right_mass, right_mask, wide),
        ranks=(2, 2, 1, 1),
    )
    distance, flow = _transport(emd, left, right, a, b)
    return (distance.astype(dtype), flow.astype(dtype)) if return_flow else distance.astype(dtype)


def _transport(
    emd: Callable[..., Any], left: Array, right: Array, a: Array, b: Array
) -> tuple[Array, Array]:
    batch, n, m = a.shape[:-1], a.shape[-1], b.shape[-1]
    if a.size == 0 or b.size == 0:
        return jnp.zeros(batch, a.dtype), jnp.zeros((*batch, n, m), a.dtype)
    types = (
        jax.ShapeDtypeStruct((*batch, n, m), a.dtype),
        jax.ShapeDtypeStruct((*batch, n + m - 1), jnp.int32),
        jax.ShapeDtypeStruct(a.shape, a.dtype),
        jax.ShapeDtypeStruct(b.shape, a.dtype),
    )
    fixed = jax.lax.stop_gradient((left, right, a, b))
    solve = functools.partial(_solve_batch, emd)
    flow, routes, a_price, b_price = jax.pure_callback(
        solve, types, *fixed, vmap_method="broadcast_all"
    )
    # An optimal flow uses at most n + m - 1 routes, so no n x m x d array is needed.
    sources = jnp.take_along_axis(left, routes[..., None] // m, -2)
    targets = jnp.take_along_axis(right, routes[..., None] % m, -2)
    amounts = jnp.take_along_axis(flow.reshape(*batch, n * m), routes, -1)
    distance = (amounts * _mass.length(sources - targets)).sum(-1)
    # These terms are zero. They make the dual prices the derivatives by the masses.
    distance += (a_price * (a - fixed[2])).sum(-1) + (b_price * (b - fixed[3])).sum(-1)
    return distance, flow


def _solve_batch(emd: Callable[..., Any], *arrays: Array) -> tuple[np.ndarray, ...]:
    """The flow, the flat indices of its largest entries, and both sides' dual prices."""
    from scipy.spatial.distance import cdist

    left, right, a, b = map(np.asarray, arrays)
    batch, n, m = a.shape[:-1], a.shape[-1], b.shape[-1]
    flow, a_price, b_price = np.zeros((*batch, n, m), a.dtype), np.zeros_like(a), np.zeros_like(b)
    for pair in np.ndindex(batch):
        if not (a[pair].any() and b[pair].any()):
            continue
        cost = cdist(left[pair], right[pair])
        supply, demand = a[pair].astype(float), b[pair].astype(float)
        if not (np.isfinite(cost).all() and (supply >= 0).all() and (demand >= 0).all()):
            flow[pair] = np.nan
            continue
        supply, demand = supply / supply.sum(), demand / demand.sum()
        flow[pair], log = emd(supply, demand, cost, numItermax=_MAX_PIVOTS, log=True)
        a_price[pair], b_price[pair] = log["u"], log["v"]
    routes = np.argpartition(-flow.reshape(*batch, n * m), n + m - 2)[..., : n + m - 1]
    return flow, routes.astype(np.int32), a_price, b_price
