"""One LSTM layer, on both texts of every pair."""

import itertools
from collections.abc import Iterator

import numpy as np
from jaxtyping import Array

from smd_jax import ops
from smd_jax.bench.contest import Contender, Contest, Work
from smd_jax.bench.options import USUAL_SIZES
from smd_jax.bench.peers import flax_lstm
from smd_jax.bench.suites import kernels
from smd_jax.bench.workloads import Workloads


def contests(workloads: Workloads) -> Iterator[Contest]:
    options, width = workloads.options, workloads.options.width
    sizes = options.sizes or USUAL_SIZES
    cases = [*itertools.product(sizes, (False, True), [False]), (sizes[0], True, True)]
    for (pairs, tokens), backward, padded in cases:
        inputs = make_inputs(2 * pairs, tokens, width, backward, padded, options.precision)
        contenders = ours(inputs)
        if options.peers:
            for form, function in flax_lstm.forms(padded).items():
                contenders.append(kernels.contender("flax", function, inputs, form))
        if device := workloads.torch_device:
            from smd_jax.bench.peers import torch_lstm

            contenders += torch_lstm.contenders(inputs, device)
        work = Work(
            op="lstm",
            title=f"lstm, {2 * pairs} x {tokens} x {width}, {inputs.passes}" + ", padded" * padded,
            pairs=pairs,
            tokens=tokens,
            width=width,
            backward=backward,
            flops=16 * width**2 * int(inputs.masks[0].sum()) * (3 if backward else 1),
            remark=f"lengths are spread evenly from 1 to {tokens}" if padded else None,
        )
        yield Contest(work, contenders)


def make_inputs(
    texts: int, tokens: int, width: int, backward: bool, padded: bool, precision: str = "float32"
) -> kernels.Inputs:
    """The arguments are the token vectors, the input and hidden kernels, and the bias."""
    random = np.random.default_rng(0)

    def normal(scale: float, *shape: int) -> np.ndarray:
        return random.normal(0, scale, shape).astype(np.float32)

    layer = [normal(width**-0.5, *shape, 4 * width) for shape in ([width], [width], [])]
    lengths = np.linspace(tokens, 1 if padded else tokens, texts).round()
    mask = np.arange(tokens) < random.permutation(lengths)[:, None]
    cotangent = normal(1, texts, tokens, width) if backward else None
    return kernels.Inputs([normal(1, texts, tokens, width), *layer], [mask], cotangent, precision)


def ours(inputs: kernels.Inputs) -> list[Contender]:
    return kernels.ours("lstm", inputs.masks[0].shape[1], _lstm, inputs)


def _lstm(vectors: Array, *layer_and_mask: Array, implementation: str) -> Array:
    params = dict(zip(("input_kernel", "hidden_kernel", "bias"), layer_and_mask, strict=False))
    return ops.lstm(params, vectors, layer_and_mask[-1], implementation=implementation)
