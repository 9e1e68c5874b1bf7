"""Our implementations as contenders, and the memory that they need."""

import functools
from collections.abc import Sequence

import jax
from jaxtyping import Array

from smd_jax import ops
from smd_jax.bench.machine import cores
from smd_jax.bench.workload import Contender, Workload


def implementations() -> list[str]:
    """Those that run on the default device. The first is the one that "auto" takes."""
    native = jax.default_backend() == "cpu" and ops.native_kernel()
    return ["native", "xla", "reference"] if native else ["xla", "reference"]


def contender(workload: Workload, implementation: str) -> Contender:
    arrays = jax.device_put(workload.arrays())
    function = jax.jit(functools.partial(_compute, workload, implementation))
    return Contender(implementation, lambda: jax.block_until_ready(function(*arrays)))


def working_bytes(workload: Workload, implementation: str) -> int:
    """The buffers that XLA plans beyond the arguments, and the kernel's scratch on every core."""
    function = jax.jit(functools.partial(_compute, workload, implementation))
    plan = function.lower(*workload.arrays()).compile().memory_analysis()
    assert plan is not None
    scratch = 0
    if implementation == "native":  # As the forward pass's ScratchBytes, which is the larger.
        scratch = (4 * workload.width + 6 * workload.tokens + 52) * 64 * cores()
    return plan.temp_size_in_bytes + plan.output_size_in_bytes + scratch


def _compute(
    workload: Workload,
    implementation: str,
    arguments: Sequence[Array],
    masks: Sequence[Array],
    cotangent: Array,
) -> list[Array]:
    def forward(left: Array, right: Array, *layer: Array) -> Array:
        if workload.op == "all_pairs_mean":
            return ops.all_pairs_mean(left, right, *masks, implementation=implementation)
        params = {"kernel": layer[0], "bias": layer[1]}
        return ops.relation(params, left, right, *masks, implementation=implementation)

    if not workload.backward:
        return [forward(*arguments)]
    result, pull_back = jax.vjp(forward, *arguments)
    return [result, *pull_back(cotangent)]
