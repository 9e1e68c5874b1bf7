"""A wide dense layer's product, on the CPU kernel where that can run.

These products are most of the work of fine-tuning a transformer. The kernel is quicker than XLA at
them, and does no work on padding.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax.interpreters import ad
from jaxtyping import Array, Bool, Float

from smd_jax.ops import _library, _primitives, _reference
from smd_jax.ops._arguments import without_padding


def masked_matmul(
    mask: Bool[Array, " tokens"],
    rows: Float[Array, "tokens inputs"],
    kernel: Float[Array, "inputs outputs"],
    instructions: str = "best",
) -> Float[Array, "tokens outputs"]:
    """`rows @ kernel`, and zero where `mask` is false. Its derivatives run on the kernel too."""
    fits = rows.dtype == kernel.dtype == jnp.float32 and rows.size and kernel.size
    if not fits or not _primitives.is_local(mask, rows, kernel):
        return _reference.masked_matmul(mask, rows, kernel)
    if mask.shape + kernel.shape[:1] != rows.shape:
        raise ValueError(f"The shapes {mask.shape}, {rows.shape} and {kernel.shape} do not fit.")
    (kernel,) = _primitives.varying_like(rows, kernel)
    return _bind(mask, rows, kernel, instructions=instructions)


# The primitive has three forms, which are each other's gradients: `a @ b`, `a @ b.T` and
# `a.T @ b`. In each, only the rows of `a` that the mask marks take part.
def _bind(*arrays: Array, transpose_a: bool = False, transpose_b: bool = False, **rest: Any) -> Any:
    return _matmul_p.bind(*arrays, transpose_a=transpose_a, transpose_b=transpose_b, **rest)[0]


def _plain(
    mask: Array, a: Array, b: Array, *, transpose_a: bool, transpose_b: bool, **_: Any
) -> list[Array]:
    if transpose_a:
        return [without_padding(a, mask).T @ without_padding(b, mask)]
    return [_reference.masked_matmul(mask, a, b.T if transpose_b else b)]


def _shapes(
    mask: Any, a: Any, b: Any, *, transpose_a: bool, transpose_b: bool, **_: Any
) -> list[tuple[int, ...]]:
    return [(a.shape[1 if transpose_a else 0], b.shape[0 if transpose_b else 1])]


def _on_cpu(*arrays: Array, **options: Any) -> Sequence[Array]:
    return _library.call(_library.MATMUL, _shapes(*arrays, **options))(*arrays, **options)


def _jvp(primals: Sequence[Array], tangents: Sequence[Any], **options: Any) -> Any:
    (mask, a, b), (_, a_change, b_change) = primals, tangents
    times = functools.partial(_bind, mask, **options)
    pairs = [(a_change, b), (a, b_change)]
    changes = [times(*pair) for pair in pairs if not any(isinstance(x, ad.Zero) for x in pair)]
    return [times(a, b)], [sum(changes[1:], changes[0])]


def _transpose(
    cotangents: Any,
    mask: Array,
    a: Any,
    b: Any,
    *,
    transpose_a: bool,
    transpose_b: bool,
    **rest: Any,
) -> list[Array | None]:
    by_out, times = ad.instantiate_zeros(cotangents[0]), functools.partial(_bind, mask, **rest)
    if ad.is_undefined_primal(a):
        if transpose_a:
            return [None, times(b, by_out, transpose_b=True), None]
        return [None, times(by_out, b, transpose_b=not transpose_b), None]
    if transpose_b:
        return [None, None, times(by_out, a, transpose_a=True)]
    return [None, None, times(a, by_out, transpose_a=not transpose_a)]


_matmul_p = _primitives.primitive("smd_matmul", _plain, _shapes, on_cpu=_on_cpu)
ad.primitive_jvps[_matmul_p] = _jvp
ad.primitive_transposes[_matmul_p] = _transpose
