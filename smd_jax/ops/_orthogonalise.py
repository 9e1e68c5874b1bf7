"""Muon's Newton-Schulz iterations, on the CPU kernel where that can run."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from smd_jax.ops import _library, _primitives

_A, _B, _C, _STEPS = 3.4445, -4.7750, 2.0315, 5  # From Jordan et al., 2024.
_WIDEST = 256  # The kernel gives a matrix one thread. XLA shares out the products of a large one.


def orthogonalise(
    matrices: Sequence[Float[Array, "rows columns"]], instructions: str = "best"
) -> list[Float[Array, "rows columns"]]:
    """Brings each matrix's singular values, which must be at most 1, close to 1."""
    tall = [x if len(x) >= x.shape[1] else x.T for x in matrices]
    fits = all(x.dtype == jnp.float32 and 0 < x.shape[1] <= _WIDEST for x in tall)
    if tall and fits and _primitives.is_local(*tall):
        results = _orthogonalise_p.bind(*tall, instructions=instructions)
    else:
        results = _plain(*tall)
    return [y if y.shape == x.shape else y.T for x, y in zip(matrices, results, strict=True)]


def _plain(*tall: Array, **_: Any) -> list[Array]:
    def step(_: int, x: Array) -> Array:
        gram = x.T @ x
        return _A * x + x @ (_B * gram + _C * gram @ gram)

    return [jax.lax.fori_loop(0, _STEPS, step, x) for x in tall]


def _shapes(*tall: Any, **_: Any) -> list[tuple[int, ...]]:
    return [x.shape for x in tall]


def _on_cpu(*tall: Array, instructions: str) -> Sequence[Array]:
    a, b, c = map(np.float32, (_A, _B, _C))
    kernel = _library.call(_library.ORTHOGONALISE, _shapes(*tall))
    return kernel(*tall, a=a, b=b, c=c, steps=_STEPS, instructions=instructions)


_orthogonalise_p = _primitives.primitive("smd_orthogonalise", _plain, _shapes, on_cpu=_on_cpu)
