"""What the kernels' JAX primitives share.

They are primitives, not bare `ffi_call`s, because only a lowering rule learns what a computation is
compiled for: which platform, how many devices, and whether for export.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array

from smd_jax.ops import _library

Function = Callable[..., Sequence[Array]]


def is_local(*arrays: Array) -> bool:
    """Whether, as far as tracing shows, one device holds these whole, as inside `shard_map`."""
    meshes = (jax.typeof(x).sharding.mesh for x in arrays)
    return all(mesh.empty or mesh.are_all_axes_manual for mesh in meshes)


def varying_like(batch: Array, *parameters: Array) -> list[Array]:
    """Inside `shard_map`, makes each device's parameters its own, as its `batch` is.

    JAX then sums their gradients over the devices, which a kernel cannot do.
    """
    if not jax.typeof(batch).sharding.mesh.manual_axes or not is_local(batch):
        return list(parameters)
    everywhere = jnp.ones_like(batch, bool)[..., :0].all()
    return [jnp.where(everywhere, x, 0) for x in parameters]


def may_call_kernel(ctx: Any) -> bool:
    # An exported program must run where this package is not installed.
    if ctx.module_context.lowering_parameters.for_export:
        return False
    if not _library.native_kernel():
        _library.warn_of_fallback()
    return bool(_library.native_kernel())


def on_one_device(ctx: Any) -> bool:
    """Whether XLA will leave a call whole: there is one device, or `shard_map` has split it."""
    context = ctx.module_context.axis_context
    if hasattr(context, "manual_axes"):
        return set(context.manual_axes) == set(context.mesh.axis_names)
    return getattr(context, "num_devices", None) == 1


def bare_primitive(name: str) -> Primitive:
    """It has several results. Outside `jit`, it compiles itself."""

    @functools.partial(jax.jit, static_argnums=0)
    def compiled(options: tuple[tuple[str, Any], ...], *arrays: Array) -> Sequence[Array]:
        return result.bind(*arrays, **dict(options))

    def eagerly(*arrays: Array, **options: Any) -> Sequence[Array]:
        with jax.disable_jit(False):
            return compiled(tuple(options.items()), *arrays)

    result = Primitive(name)
    result.multiple_results = True
    result.def_impl(eagerly)
    return result


def primitive(
    name: str,
    plain: Function,
    shapes: Callable[..., Sequence[tuple[int, ...]]],
    *,
    on_cpu: Function | None = None,
    per_text: Sequence[int] = (),
) -> Primitive:
    """A primitive on local arrays that is `plain`, except that one CPU runs `on_cpu`.

    Args:
        name: Its name in a jaxpr.
        plain: Takes masks and then floats. Derivatives and other devices use it.
        shapes: The results' shapes, from the arguments' types.
        on_cpu: Calls a kernel.
        per_text: The arguments that have the batch dimensions, if every result has them too.
            Mapping over these alone gives one call for a larger batch.
    """
    result = bare_primitive(name)

    def count_masks(arrays: Sequence[Any]) -> int:
        return sum(x.dtype == bool for x in arrays)

    def result_types(*types: Any, **options: Any) -> list[Any]:
        first = types[count_masks(types)]
        whole = first.sharding.update(spec=jax.P())
        return [first.update(shape=x, sharding=whole) for x in shapes(*types, **options)]

    def batched(axis: Any, arrays: Any, dims: Sequence[int | None], **options: Any) -> Any:
        mapped = {i for i, dim in enumerate(dims) if dim is not None}
        if not mapped:
            results = result.bind(*arrays, **options)
            return results, [None] * len(results)
        if mapped <= set(per_text) and is_local(*arrays):
            fronted = (
                batching.bdim_at_front(x, dims[i], axis.size) if i in per_text else x
                for i, x in enumerate(arrays)
            )
            results = result.bind(*fronted, **options)
        else:
            results = jax.vmap(functools.partial(plain, **options), tuple(dims))(*arrays)
        return results, [0] * len(results)

    def jvp(primals: Sequence[Array], tangents: Sequence[Any], **options: Any) -> Any:
        masks = count_masks(primals)
        of_floats = functools.partial(plain, *primals[:masks], **options)
        changes = tuple(map(ad.instantiate_zeros, tangents[masks:]))
        return jax.jvp(of_floats, tuple(primals[masks:]), changes)

    def lower_for_cpu(ctx: Any, *operands: Any, **options: Any) -> Any:
        function = on_cpu if on_cpu and may_call_kernel(ctx) and on_one_device(ctx) else plain
        return mlir.lower_fun(function, multiple_results=True)(ctx, *operands, **options)

    result.def_abstract_eval(result_types)
    batching.fancy_primitive_batchers[result] = batched
    ad.primitive_jvps[result] = jvp
    mlir.register_lowering(result, mlir.lower_fun(plain, multiple_results=True))
    mlir.register_lowering(result, lower_for_cpu, platform="cpu")
    return result


def transpose_each_other(first: Primitive, second: Primitive, *, fixed: int) -> None:
    """The two share their first `fixed` arguments, and are linear in the rest."""

    def rule(other: Primitive, cotangents: Any, *arrays: Any, **options: Any) -> list[Any]:
        results = other.bind(*arrays[:fixed], *map(ad.instantiate_zeros, cotangents), **options)
        wanted = zip(results, map(ad.is_undefined_primal, arrays[fixed:]), strict=True)
        return [None] * fixed + [x if want else None for x, want in wanted]

    ad.primitive_transposes[first] = functools.partial(rule, second)
    ad.primitive_transposes[second] = functools.partial(rule, first)
