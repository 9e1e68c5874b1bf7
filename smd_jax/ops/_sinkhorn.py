"""Entropic optimal transport, by Sinkhorn's iterations on logarithms."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from smd_jax.ops import _arguments, _epsilon_scaling, _mass


def sinkhorn(
    cost: Float[Array, "*#batch n m"],
    left_mass: Float[Array, "*#batch n"] | None,
    right_mass: Float[Array, "*#batch m"] | None,
    left_mask: Bool[Array, "*#batch n"],
    right_mask: Bool[Array, "*#batch m"],
    *,
    epsilon: float | Float[Array, ""] = 0.1,
    iterations: int = 100,
    return_flow: bool = False,
    return_error: bool = False,
) -> Float[Array, " *batch"] | tuple[Array, ...]:
    """Σ flow × cost, for the flow that minimises that sum less `epsilon` times its entropy.

    It is 0, with no flow, if either text is empty or has no mass. Derivatives are those of the
    iterations that ran. A token with no mass counts as padding.

    Where costs are so large beside `epsilon` that the iterations would not converge, they start
    from a solution that is found by lowering epsilon in steps. That takes longer. It stops at about
    1e-5 of the costs in float32, which cannot resolve less.

    Args:
        cost: The finite cost of moving a unit of mass from each left token to each right token.
        left_mass, right_mass: Non-negative weights, scaled to sum to one. None makes them equal.
        left_mask, right_mask: True at real tokens.
        epsilon: In the units of the cost. Less is closer to exact transport, and needs more
            iterations.
        iterations: How many to run. The flow's column sums are exact; its row sums converge.
        return_flow: Return `(distance, flow)`.
        return_error: Also return, last, the absolute errors of the flow's row sums, added up.

    >>> mask = jnp.ones(2, bool)
    >>> round(float(sinkhorn(jnp.array([[1.0, 5.0], [5.0, 2.0]]), None, None, mask, mask)), 3)
    1.5
    """
    if iterations < 1:
        raise ValueError(f"iterations must be at least 1, got {iterations}.")
    if not isinstance(epsilon, jax.Array) and not epsilon > 0:
        raise ValueError(f"epsilon must be positive, got {epsilon}.")
    masses, masks = (left_mass, right_mass), (left_mask, right_mask)
    distance, flow, error = _sinkhorn(cost, masses, masks, epsilon, iterations)
    more = [flow] * return_flow + [error] * return_error
    return (distance, *more) if more else distance


@functools.partial(jax.jit, static_argnames="iterations")
def _sinkhorn(cost: Array, masses: Any, masks: Any, epsilon: Array, iterations: int) -> Any:
    cost = jnp.asarray(cost)
    left_mask, right_mask = (jnp.asarray(mask, bool) for mask in masks)
    _arguments.check_shape("cost", cost, "...", "n", "m")
    _arguments.check_shape("left_mask", left_mask, "...", cost.shape[-2])
    _arguments.check_shape("right_mask", right_mask, "...", cost.shape[-1])
    dtype = _arguments.float_dtype(cost)
    wide = jnp.promote_types(dtype, jnp.float32)
    a = _mass.shares("left_mass", masses[0], left_mask, wide)
    b = _mass.shares("right_mass", masses[1], right_mask, wide)
    _arguments.check_batch({"cost": cost.shape[:-2], "left": a.shape[:-1], "right": b.shape[:-1]})
    cost, a, b = _arguments.broadcast_batch(cost.astype(wide), a, b, ranks=(2, 1, 1))
    real = (a != 0)[..., :, None] & (b != 0)[..., None, :]
    cost = jnp.where(real, cost, 0)
    log_a, log_b, epsilon = _log(a), _log(b), jnp.asarray(epsilon, wide)
    settled = jnp.zeros(cost.shape[:-2], wide)
    if cost.size:
        fixed = jax.lax.stop_gradient((cost, log_a, log_b, epsilon))
        find = functools.partial(_epsilon_scaling.start, iterations=iterations)
        start = jnp.vectorize(find, signature="(n,m),(n),(m),()->(n,m),(n),(m),()")(*fixed)
        reduced, left, right, reached = start
        # These have the values of the start, and the derivatives of what the caller gave.
        cost, epsilon = reduced + (cost - fixed[0]), reached + (epsilon - fixed[3])
        settled, epsilon = (a * left).sum(-1) + (b * right).sum(-1), epsilon[..., None, None]
    flow = jnp.where(real, jnp.exp(_log_flow(-cost / epsilon, log_a, log_b, iterations)), 0)
    error = jnp.abs(flow.sum(-1) - a * real.any(-1)).sum(-1)
    distance = (flow * cost).sum((-2, -1)) + settled
    return distance.astype(dtype), flow.astype(dtype), error.astype(dtype)


def _log(shares: Float[Array, "... n"]) -> Float[Array, "... n"]:
    """An empty text gets zeros, which keep the iterations finite; its flow is dropped later."""
    absent = (shares == 0) & (shares != 0).any(-1, keepdims=True)
    return jnp.where(absent, -jnp.inf, jnp.log(jnp.where(shares == 0, 1, shares)))


def _log_flow(
    affinity: Float[Array, "... n m"],
    log_a: Float[Array, "... n"],
    log_b: Float[Array, "... m"],
    iterations: int,
) -> Float[Array, "... n m"]:
    # Recomputed in the backward pass, which would otherwise keep two matrices for each iteration.
    @functools.partial(jax.checkpoint, prevent_cse=False)
    def iterate(scalings: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], None]:
        log_u = log_a - jax.nn.logsumexp(affinity + scalings[1][..., None, :], -1)
        log_v = log_b - jax.nn.logsumexp(affinity + log_u[..., :, None], -2)
        return (log_u, log_v), None

    if affinity.size == 0:
        return affinity
    (log_u, log_v), _ = jax.lax.scan(iterate, (log_a, log_b), length=iterations)
    return affinity + log_u[..., :, None] + log_v[..., None, :]
