"""A start for Sinkhorn's iterations where costs are so large beside epsilon that they stall.

Transport is solved for a large epsilon, which is then halved again and again (Schmitzer, 2019).
Each function is for one pair of texts. None can be differentiated.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

_EASY = 20  # Costs of up to so many times epsilon are left to the plain iterations.
_GOOD_ENOUGH, _CONVERGED = 1e-3, 1e-4  # The errors of the row sums, added up.
_PATIENCE = 30  # Each epsilon may take this many times the caller's iterations.
_RESOLUTION = 100  # The least epsilon, in rounding errors of the potentials.

Scalar = Float[Array, ""]
_State = tuple[Array, Array, Array, Array, Array]  # The count, u, v, the next u, and the error.


class Start(NamedTuple):
    """`reduced` is the cost less the two potentials, which has the same best flow."""

    reduced: Float[Array, "n m"]
    left: Float[Array, " n"]
    right: Float[Array, " m"]
    epsilon: Scalar


def start(
    cost: Float[Array, "n m"],
    log_a: Float[Array, " n"],
    log_b: Float[Array, " m"],
    epsilon: Scalar,
    iterations: int,
) -> Start:
    """The problem as it is, if so many plain iterations solve it. Padding has a log of -inf."""
    real = jnp.isfinite(log_a)[:, None] & jnp.isfinite(log_b)
    hard = jnp.abs(cost).max() > _EASY * epsilon
    error = _iterate(-cost / epsilon, log_a, log_b, _GOOD_ENOUGH, hard * iterations)[2]
    stalls = hard & ~(error <= _GOOD_ENOUGH)

    # What all of a row or a column costs says nothing of the flow, and would only use up digits.
    rows = _least(cost, real, 1)
    columns = _least(cost - rows[:, None], real, 0)
    rest = jnp.where(real, cost - rows[:, None] - columns, 0)
    rounding = _RESOLUTION * jnp.finfo(cost.dtype).eps

    def lowest(now: Start) -> Scalar:
        return jnp.maximum(epsilon, rounding * jnp.abs(jnp.append(now.left, now.right)).max())

    def halve(now: Start) -> Start:
        step = jnp.maximum(now.epsilon / 2, lowest(now))
        u, v, _ = _iterate(-now.reduced / step, log_a, log_b, _CONVERGED, _PATIENCE * iterations)
        left, right = now.left + step * u, now.right + step * v
        drift = right @ jnp.exp(log_b)  # Either potential could take any constant from the other.
        left, right = (left + drift) * real.any(1), (right - drift) * real.any(0)
        return Start(jnp.where(real, rest - (left[:, None] + right), 0), left, right, step)

    first = Start(rest, 0 * rows, 0 * columns, jnp.maximum(rest.max(), 2 * epsilon))
    last = jax.lax.while_loop(lambda now: stalls & (now.epsilon > 1.01 * lowest(now)), halve, first)
    scaled = last._replace(left=last.left + rows, right=last.right + columns)
    plain = Start(cost, first.left, first.right, epsilon)
    return jax.tree.map(lambda x, y: jnp.where(stalls, x, y), scaled, plain)


def _least(cost: Float[Array, "n m"], real: Bool[Array, "n m"], axis: int) -> Array:
    return jnp.where(real.any(axis), cost.min(axis, where=real, initial=jnp.inf), 0)


def _iterate(
    affinity: Float[Array, "n m"], log_a: Array, log_b: Array, tolerance: float, most: Array | int
) -> tuple[Float[Array, " n"], Float[Array, " m"], Scalar]:
    """The logs of the scalings, beyond those of the masses, and the error of the row sums."""

    def rows(v: Array) -> Array:
        return -jax.nn.logsumexp(affinity + (log_b + v), 1)

    def step(state: _State) -> _State:
        count, _, _, u, _ = state
        v = -jax.nn.logsumexp(affinity + (log_a + u)[:, None], 0)
        following = rows(v)
        error = jnp.abs(jnp.exp(log_a + (u - following)) - jnp.exp(log_a)).sum()
        # Scalings too large to hold a small change would seem to have converged.
        blur = jnp.finfo(u.dtype).eps * (jnp.exp(log_a) @ jnp.abs(u))
        return count + 1, u, v, following, error + blur

    zeros = jnp.zeros_like(log_b)
    first = jnp.int32(0), rows(zeros), zeros, rows(zeros), jnp.array(jnp.inf, affinity.dtype)
    _, u, v, _, error = jax.lax.while_loop(
        lambda x: (x[0] < most) & (x[4] > tolerance), step, first
    )
    return u, v, error
