"""The relaxed mover's similarity: every token moves whole to its best match."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from smd_jax.ops import _arguments, _mass


@functools.partial(jax.jit, static_argnames="return_flow")
def mover_similarity(
    left: Float[Array, "*#batch n d"],
    right: Float[Array, "*#batch m d"],
    left_mask: Bool[Array, "*#batch n"],
    right_mask: Bool[Array, "*#batch m"],
    *,
    left_mass: Float[Array, "*#batch n"] | None = None,
    right_mass: Float[Array, "*#batch m"] | None = None,
    return_flow: bool = False,
) -> Float[Array, " *batch"] | tuple[Float[Array, " *batch"], Float[Array, "*batch n m"]]:
    """Each token's best cosine in the other text, averaged by mass, then over both directions.

    The result lies in [-1, 1], is exactly symmetric, and is 0 if either text is empty. A zero
    vector has cosine 0 with everything.

    Args:
        left, right: One vector for each token.
        left_mask, right_mask: True at real tokens.
        left_mass, right_mass: Non-negative weights on any scale. By default, the vectors' lengths.
        return_flow: Return `(similarity, flow)`, where the similarity is Σ flow × cosine. Each text
            sends half of the flow, and a token with several best matches splits its part evenly.

    >>> left, right = jnp.array([[3.0, 0.0], [0.0, 1.0]]), jnp.array([[1.0, 0.0]])
    >>> float(mover_similarity(left, right, jnp.ones(2, bool), jnp.ones(1, bool)))
    0.875
    """
    left, right, left_mask, right_mask = _arguments.pair(left, right, left_mask, right_mask)
    dtype = _arguments.float_dtype(left, right)
    wide = jnp.promote_types(dtype, jnp.float32)
    left, left_mass = _units_and_shares("left_mass", left.astype(wide), left_mask, left_mass)
    right, right_mass = _units_and_shares("right_mass", right.astype(wide), right_mask, right_mass)
    # Each direction has its own product, because a product and its transpose may round differently.
    there, flow_there = _move(left, right, left_mass, right_mask)
    back, flow_back = _move(right, left, right_mass, left_mask)
    similarity = ((there + back) / 2).astype(dtype)
    flow = ((flow_there + flow_back.mT) / 2).astype(dtype)
    return (similarity, flow) if return_flow else similarity


def _units_and_shares(
    name: str, vectors: Array, mask: Array, mass: Array | None
) -> tuple[Float[Array, "... n d"], Float[Array, "... n"]]:
    vectors = _arguments.without_padding(vectors, mask)
    lengths = _mass.length(vectors)
    units = vectors / jnp.where(lengths == 0, 1, lengths)[..., None]
    return units, _mass.shares(name, lengths if mass is None else mass, mask, vectors.dtype)


def _move(
    source: Float[Array, "... n d"],
    target: Float[Array, "... m d"],
    shares: Float[Array, "... n"],
    target_mask: Bool[Array, "... m"],
) -> tuple[Float[Array, " ..."], Float[Array, "... n m"]]:
    real = target_mask[..., None, :]
    cosines = jnp.where(real, jnp.matmul(source, target.mT, precision="highest"), -2)
    best = cosines.max(-1, initial=-2)
    chosen = real & (cosines == best[..., None])
    flow = jnp.where(chosen, (shares / jnp.maximum(chosen.sum(-1), 1))[..., None], 0)
    # XLA's maximum may drop a NaN, but the sum of the cosines cannot.
    best = jnp.where(jnp.isnan(cosines.sum(-1)), jnp.nan, best)
    mean = jnp.where(target_mask.any(-1), (shares * best).sum(-1), 0)
    # Takes off any rounding beyond ±1, and leaves the gradient alone.
    return jax.lax.stop_gradient(jnp.clip(mean, -1, 1)) + (mean - jax.lax.stop_gradient(mean)), flow
