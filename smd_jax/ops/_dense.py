"""A dense layer's product, in the form for which XLA makes the quickest gradient."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


def rows_times(rows: Float[Array, "... d"], kernel: Float[Array, "d r"]) -> Float[Array, "... r"]:
    """`rows @ kernel`, multiplied in the kernel's dtype and added up in at least float32.

    The rows are flattened first, so that XLA makes no transposed copy of the cotangent.
    """
    rows, wide = rows.astype(kernel.dtype), jnp.promote_types(kernel.dtype, jnp.float32)
    if not jax.typeof(rows).sharding.mesh.empty:  # Sharded dimensions cannot always be merged.
        return jnp.matmul(rows, kernel, preferred_element_type=wide)
    product = jnp.matmul(jax.lax.collapse(rows, 0, -1), kernel, preferred_element_type=wide)
    return product.reshape(*rows.shape[:-1], kernel.shape[-1])
