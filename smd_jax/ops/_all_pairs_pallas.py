"""Counts the positive sums with a Pallas kernel: by Mosaic on an NVIDIA GPU, interpreted on a CPU.

As in the CPU kernel, lanes are channels. Each of a warpgroup's 128 threads keeps one channel of a
few rows in registers, with their counts, and the other text's rows stream past. So every load is
coalesced, and there is no shared memory, no barrier and no reduction between threads.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.interpreters import mlir
from jaxtyping import Array, Float

from smd_jax.ops import _counts, _primitives

_LANES = 128
_ROWS = 8  # Held in registers
_LOADS = 4  # Of the other text's rows, in flight at a time


def count(
    a: Float[Array, "*batch n r"], b: Float[Array, "*batch m r"]
) -> Float[Array, "*batch n r"]:
    """For each i and channel, the number of j with a_i + b_j > 0."""
    if a.size and b.size and _primitives.is_local(a, b):
        return _count_p.bind(a, b)[0]
    return _on_xla(a, b)[0]


def _kernel(block: Array, a_ref: Any, thresholds_ref: Any, counts_ref: Any) -> None:
    """The arrays are `[groups, rows, lanes]`. A block is `_ROWS` rows of one group."""
    blocks = jnp.int32(a_ref.shape[1] // _ROWS)
    group, first = jax.lax.div(block, blocks), jax.lax.rem(block, blocks) * _ROWS
    rows = [a_ref[group, first + k] for k in range(_ROWS)]

    def add(step: Array, counts: list[Array]) -> list[Array]:
        for threshold in [thresholds_ref[group, step * _LOADS + j] for j in range(_LOADS)]:
            counts = [jnp.where(x > threshold, c + 1, c) for x, c in zip(rows, counts, strict=True)]
        return counts

    # Zeros that are computed from a row have its layout in registers, as the loop's carry must.
    zeros = [(x > x).astype(x.dtype) for x in rows]
    for k, counts in enumerate(jax.lax.fori_loop(0, thresholds_ref.shape[1] // _LOADS, add, zeros)):
        counts_ref[group, first + k] = counts


def _with_mosaic(a: Array, blocks: int) -> Callable[..., Array]:
    from jax.experimental.pallas import mosaic_gpu

    def count_positive_sums(*refs: Any) -> None:
        _kernel(jax.lax.axis_index("block"), *refs)

    return mosaic_gpu.kernel(
        count_positive_sums, out_type=jax.typeof(a), grid=(blocks,), grid_names=("block",)
    )


def _interpreted(a: Array, blocks: int) -> Callable[..., Array]:
    def count_positive_sums(*refs: Any) -> None:
        _kernel(pl.program_id(0), *refs)

    return pl.pallas_call(count_positive_sums, jax.typeof(a), grid=(blocks,), interpret=True)


def _run(launcher: Callable[..., Callable[..., Array]], a: Array, b: Array) -> list[Array]:
    rows, thresholds = _grouped(a, _ROWS), _grouped(-b, _LOADS)
    groups, padded, _ = rows.shape
    counts = launcher(rows, groups * padded // _ROWS)(rows, thresholds)
    *batch, n, channels = a.shape
    counts = counts.reshape(*batch, -1, padded, _LANES).swapaxes(-3, -2)
    return [counts.reshape(*batch, padded, -1)[..., :n, :channels]]


def _grouped(x: Float[Array, "*batch n r"], multiple: int) -> Float[Array, "groups rows lanes"]:
    """A group is `_LANES` channels of one text. Its added rows are thresholds that none exceeds."""
    *batch, n, channels = x.shape
    ends = [(0, 0)] * len(batch) + [(0, -n % multiple), (0, -channels % _LANES)]
    x = jnp.pad(x, ends, constant_values=jnp.inf)
    x = x.reshape(math.prod(batch), x.shape[-2], -1, _LANES).swapaxes(1, 2)
    return jax.lax.collapse(x, 0, 2)


def _on_xla(a: Array, b: Array) -> list[Array]:
    return [_counts.count(a, b).astype(a.dtype)]


def _lower(launcher: Callable[..., Any], ctx: Any, *operands: Any) -> Any:
    if not _primitives.on_one_device(ctx):
        return mlir.lower_fun(_on_xla, multiple_results=True)(ctx, *operands)
    # Pallas's interpreter rejects the types that arrays have inside `shard_map`.
    a, b = (jax.core.ShapedArray(x.shape, x.dtype) for x in ctx.avals_in)
    rule = mlir.lower_fun(functools.partial(_run, launcher), multiple_results=True)
    return rule(ctx.replace(avals_in=[a, b], avals_out=[a]), *operands)


_count_p = _primitives.primitive("count_sums", _on_xla, lambda a, b: [a.shape], per_text=(0, 1))
mlir.register_lowering(_count_p, functools.partial(_lower, _with_mosaic), platform="cuda")
mlir.register_lowering(_count_p, functools.partial(_lower, _interpreted), platform="cpu")
