"""A dense layer's product, in the form for which XLA makes the quickest gradient."""

import jax
from jaxtyping import Array, Float


def rows_times(rows: Float[Array, "... d"], kernel: Float[Array, "d r"]) -> Float[Array, "... r"]:
    """`rows @ kernel`, flattened first so that XLA makes no transposed copy of the cotangent."""
    if not jax.typeof(rows).sharding.mesh.empty:  # Sharded dimensions cannot always be merged.
        return rows @ kernel
    return (jax.lax.collapse(rows, 0, -1) @ kernel).reshape(*rows.shape[:-1], kernel.shape[-1])
