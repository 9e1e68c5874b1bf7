"""A JAX primitive that becomes the CPU kernel where it can, and the XLA path where it cannot."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.mlir import ir
from jax.interpreters import batching, mlir
from jaxtyping import Array

from smd_jax.ops import _all_pairs_xla, _arguments, _library, _primitives

# The kernel sorts a pair if the harmonic mean of its real lengths is at least this.
SORT_FROM = {"auto": 256, "native": 2**62, "sorted": 0}

_all_pairs_p = _primitives.bare_primitive("all_pairs")


def all_pairs(
    *arrays: Array, slopes: bool, implementation: str = "native", instructions: str = "best"
) -> Sequence[Array]:
    """Returns `[mean]` or `[mean, a_slope, b_slope]`.

    Takes `a, b, a_mask, b_mask` with one batch shape, in float32. If a relation layer's `kernel`
    and `bias` follow, `a` and `b` are states for it to project, and the slopes are those by the
    projections.
    """
    options = {"slopes": slopes, "implementation": implementation, "instructions": instructions}
    if arrays[4:] and not _primitives.is_local(*arrays):
        return _project_first(*arrays, **options)
    return _all_pairs_p.bind(*arrays, **options)


def _project_first(*arrays: Array, **options: Any) -> Sequence[Array]:
    """Leaves the projection to XLA, which can shard it and batch it over parameters."""
    projected = _arguments.broadcast_batch(*_all_pairs_xla.project(*arrays), ranks=(2, 2, 1, 1))
    return all_pairs(*projected, **options)


def _on_xla(*arrays: Array, slopes: bool, implementation: str, **_: Any) -> Sequence[Array]:
    projected = _all_pairs_xla.project(*arrays)
    results = _all_pairs_xla.mean_and_slopes(*projected, implementation=implementation)
    return results[: 3 if slopes else 1]


@_all_pairs_p.def_abstract_eval
def _result_types(a: Any, b: Any, *others: Any, slopes: bool, **_: Any) -> list[Any]:
    if others[2:]:
        a, b = (x.update(shape=x.shape[:-1] + others[-1].shape) for x in (a, b))
    *batch, _, channels = a.sharding.spec
    sharding = a.sharding.update(spec=jax.P(*batch, channels))
    mean = a.update(shape=a.shape[:-2] + a.shape[-1:], sharding=sharding)
    return [mean, a, b] if slopes else [mean]


def _batched(
    axis: Any, arrays: Sequence[Array], dims: Sequence[int | None], **options: Any
) -> tuple[Sequence[Array], list[int | None]]:
    """One call for the whole batch: the kernel takes any number of leading dimensions."""
    if all(dim is None for dim in dims):
        results = all_pairs(*arrays, **options)
        return results, [None] * len(results)
    if any(dim is not None for dim in dims[4:]):
        results = jax.vmap(functools.partial(_project_first, **options), tuple(dims))(*arrays)
        return results, [0] * len(results)
    fronted = (
        batching.bdim_at_front(x, dim, axis.size, axis.explicit_mesh_axis)
        for x, dim in zip(arrays[:4], dims[:4], strict=True)
    )
    results = all_pairs(*fronted, *arrays[4:], **options)
    return results, [0] * len(results)


_lower_to_xla = mlir.lower_fun(_on_xla, multiple_results=True)


def _lower_for_cpu(ctx: Any, *operands: Any, **options: Any) -> Any:
    if not _primitives.may_call_kernel(ctx):
        return _lower_to_xla(ctx, *operands, **options)
    # XLA can split a call between devices only if every operand has the batch dimensions.
    if operands[4:] and not _primitives.on_one_device(ctx):
        rule = mlir.lower_fun(_project_first, multiple_results=True)
        return rule(ctx, *operands, **options)
    attributes = {} if operands[4:] else _split_by_batch(ctx)
    rule = jax.ffi.ffi_lowering(_library.ALL_PAIRS, extra_attributes=attributes)
    sort_from = np.int64(SORT_FROM[options["implementation"]])
    return rule(ctx, *operands, sort_from=sort_from, instructions=options["instructions"])


def _split_by_batch(ctx: Any) -> dict[str, Any]:
    """Tells XLA that each device can run the kernel on its own part of the batch dimensions."""
    a, b = ctx.avals_in[:2]
    # Shardy names a rule's dimensions i to z, then z_1, z_2 and so on.
    *batch, n, m, r = names = [
        chr(ord("i") + k) if k < 18 else f"z_{k - 17}" for k in range(a.ndim + 1)
    ]
    sizes = (*a.shape[:-1], *b.shape[-2:])

    def arrays(*tails: list[str]) -> str:
        return ", ".join(f"[{', '.join(batch + tail)}]" for tail in tails)

    operands = arrays([n, r], [m, r], [n], [m])
    results = arrays(*([r], [n, r], [m, r])[: len(ctx.avals_out)])
    factors = ", ".join(f"{name}={size}" for name, size in zip(names, sizes, strict=True))
    rule = f"({operands})->({results}) {{{factors}}} need_replication={{{n}, {m}, {r}}}, custom"
    return {
        "mhlo.frontend_attributes": mlir.ir_attribute({"num_batch_dims": str(len(batch))}),
        "sdy.sharding_rule": ir.Attribute.parse(f"#sdy.op_sharding_rule<{rule}>"),
    }


batching.fancy_primitive_batchers[_all_pairs_p] = _batched
mlir.register_lowering(_all_pairs_p, _lower_to_xla)
mlir.register_lowering(_all_pairs_p, _lower_for_cpu, platform="cpu")
