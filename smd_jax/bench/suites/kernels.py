"""What the two kernel suites share: their inputs, and JAX functions as contenders."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from smd_jax.bench.contest import Contender
from smd_jax.ops import _implementations


@dataclasses.dataclass(frozen=True)
class Inputs:
    """A function takes `(*arguments, *masks)`. With a cotangent, it is also differentiated."""

    arguments: Sequence[np.ndarray]
    masks: Sequence[np.ndarray]
    cotangent: np.ndarray | None
    precision: str = "float32"

    @property
    def passes(self) -> str:
        return "forward" if self.cotangent is None else "forward and backward"


def ours(
    op: str, tokens: int, function: Callable[..., Array], inputs: Inputs, skip: Sequence[str] = ()
) -> list[Contender]:
    """`function` in each implementation of `op`. The first is the one that "auto" takes."""
    names = [_implementations.chosen(op, tokens), "xla", *_implementations.available(op)]
    bound = {name: functools.partial(function, implementation=name) for name in names}
    usable = [
        name
        for name in bound
        if name not in skip and (inputs.precision == "float32" or _accepts(bound[name], inputs))
    ]
    return [
        dataclasses.replace(
            contender(name, bound[name], inputs),
            role="alternative" if name != usable[0] else "ours",
            counted=name != "sorted",  # It does not visit the pairs.
        )
        for name in usable
    ]


def contender(
    name: str, function: Callable[..., Array], inputs: Inputs, form: str | None = None
) -> Contender:
    arrays = _on_device(inputs)
    jitted = jax.jit(functools.partial(_passes, function))

    def planned_bytes() -> int | None:
        plan = jitted.lower(*arrays).compile().memory_analysis()
        return None if plan is None else plan.temp_size_in_bytes + plan.output_size_in_bytes

    def run() -> list[Array]:
        return jax.block_until_ready(jitted(*arrays))

    return Contender(name, run, form, device_bytes=planned_bytes)


def _accepts(function: Callable[..., Array], inputs: Inputs) -> bool:
    try:
        jax.eval_shape(functools.partial(_passes, function), *_on_device(inputs))
    except (TypeError, ValueError):  # A kernel for float32 alone.
        return False
    return True


def _on_device(inputs: Inputs) -> tuple[Any, Any, Any]:
    arguments, cotangent = jax.tree.map(
        lambda x: x.astype(jnp.dtype(inputs.precision)), (inputs.arguments, inputs.cotangent)
    )
    return jax.device_put((arguments, inputs.masks, cotangent))


def _passes(
    function: Callable[..., Array],
    arguments: Sequence[Array],
    masks: Sequence[Array],
    cotangent: Array | None,
) -> list[Array]:
    if cotangent is None:
        return [function(*arguments, *masks)]
    result, pull_back = jax.vjp(lambda *values: function(*values, *masks), *arguments)
    return [result, *pull_back(cotangent.astype(result.dtype))]
