"""What the transport ops share: the tokens' masses, and lengths that are safe at zero."""

import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float

from smd_jax.ops import _arguments


def shares(
    name: str, mass: Float[Array, "... n"] | None, mask: Bool[Array, "... n"], dtype: DTypeLike
) -> Float[Array, "... n"]:
    """Each token's share of its text's mass, equal by default. All zero if there is no mass."""
    mass = jnp.ones(mask.shape[-1], dtype) if mass is None else jnp.asarray(mass, dtype)
    _arguments.check_shape(name, mass, "...", mask.shape[-1])
    _arguments.check_batch({name: mass.shape[:-1], "its mask": mask.shape[:-1]})
    mass = jnp.where(mask, mass, 0)
    total = mass.sum(-1, keepdims=True)
    return mass / jnp.where(total == 0, 1, total)


def length(vectors: Float[Array, "... d"]) -> Float[Array, " ..."]:
    """The Euclidean norm, with a gradient of zero, not NaN, at the origin."""
    square = jnp.square(vectors).sum(-1)
    return jnp.where(square == 0, 0, jnp.sqrt(jnp.where(square == 0, 1, square)))
