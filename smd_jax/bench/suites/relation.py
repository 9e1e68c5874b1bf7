"""The relation layer, and the sum over all pairs inside it."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from jaxtyping import Array

from smd_jax import ops
from smd_jax.bench.contest import Contender, Contest, Work
from smd_jax.bench.machine import cores
from smd_jax.bench.options import USUAL_SIZES, Options
from smd_jax.bench.suites import kernels
from smd_jax.bench.workloads import Workloads

_LONG_TEXT, _LONGEST_TEXT = 2048, 8192
# The reference and eager PyTorch hold several arrays with a number for each pair of tokens and each
# channel. `torch.compile` may keep a byte for each.
_MOST_BUILT, _MOST_COMPILED = 2**28, 2**31


@dataclasses.dataclass(frozen=True)
class Shape:
    """`op` ("all_pairs_mean" or "relation") on `pairs` pairs of `tokens` real tokens a text."""

    op: str
    pairs: int
    tokens: int
    width: int
    backward: bool

    @property
    def elements(self) -> int:
        return self.pairs * self.tokens**2 * self.width

    @property
    def flops(self) -> int:
        """Two for each pair of tokens and channel, and the projection with its two gradients."""
        projection = 4 * self.pairs * self.tokens * self.width**2 * (self.op == "relation")
        return 2 * self.elements + projection * (3 if self.backward else 1)

    def inputs(self, precision: str = "float32") -> kernels.Inputs:
        """The arguments are the two texts and, for "relation", the kernel and the bias.

        They lie on a grid on which float32 is exact, so that rounding cannot put one pair on
        different sides of the ReLU's kink in two libraries, and gradients can be compared closely.
        """
        random = np.random.default_rng(0)

        def grid(step: float, *shape: int) -> np.ndarray:
            return (step * random.integers(-64, 65, shape)).astype(np.float32)

        arguments = [grid(2**-6, self.pairs, self.tokens, self.width) for _ in range(2)]
        if self.op == "relation":
            arguments += [grid(2**-9, 2 * self.width, self.width), grid(2**-9, self.width)]
        masks = [np.ones((self.pairs, self.tokens), bool) for _ in range(2)]
        cotangent = grid(2**-6, self.pairs, self.width) if self.backward else None
        return kernels.Inputs(arguments, masks, cotangent, precision)


def contests(workloads: Workloads) -> Iterator[Contest]:
    options = workloads.options
    shapes = [
        Shape(op, pairs, tokens, options.width, backward)
        for op, (pairs, tokens), backward in itertools.product(
            ("all_pairs_mean", "relation"), options.sizes or USUAL_SIZES, (False, True)
        )
    ]
    if not options.sizes:
        shapes.append(Shape("relation", 1, _LONG_TEXT, options.width, True))
    for shape in shapes:
        inputs = shape.inputs(options.precision)
        fits = shape.elements <= _MOST_BUILT
        contenders = ours(shape, inputs)
        if device := workloads.torch_device:
            from smd_jax.bench.peers import torch_relation

            if fits:
                contenders += torch_relation.eager(inputs, device)
            if shape.elements <= _MOST_COMPILED and workloads.torch_compiles:
                contenders += torch_relation.compiled(inputs, device)
        work = Work(
            **dataclasses.asdict(shape),
            title=f"{shape.op}, {shape.pairs} x {shape.tokens} x {shape.width}, {inputs.passes}",
            flops=shape.flops,
            remark=None if fits else "what builds every pair is left out, to save memory",
        )
        yield Contest(work, contenders)


def ours(shape: Shape, inputs: kernels.Inputs) -> list[Contender]:
    function: Any = _relation if shape.op == "relation" else ops.all_pairs_mean
    skip = ["reference"] * (shape.elements > _MOST_BUILT)
    return kernels.ours("relation", shape.tokens, function, inputs, skip)


def long_pair_memory(options: Options) -> dict[str, Any]:
    """The buffers that XLA plans beyond the arguments, and the kernel's scratch on every core."""
    shape = Shape("relation", 1, _LONGEST_TEXT, options.width, True)
    best = ours(shape, shape.inputs())[0]
    planned = best.device_bytes and best.device_bytes()
    # As the pair kernel's forward ScratchBytes, which is more than the sorted kernel's.
    scratch = (4 * shape.width + 6 * shape.tokens + 52) * 64 * cores()
    return {
        **dataclasses.asdict(shape),
        "implementation": best.name,
        "working_bytes": (planned or 0) + scratch * (best.name in ("native", "sorted")),
    }


def _relation(
    left: Array, right: Array, kernel: Array, bias: Array, *masks: Array, implementation: str
) -> Array:
    params = {"kernel": kernel, "bias": bias}
    return ops.relation(params, left, right, *masks, implementation=implementation)
