"""Run by test_kernel.py: prints a digest of a value and gradients found on so many cores."""

import hashlib
import os
import sys

import jax
import numpy as np

from smd_jax import ops

# XLA sizes its thread pool by these when it first runs.
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[1])])

random = np.random.default_rng(0)
shapes = {"input_kernel": (20, 200), "hidden_kernel": (50, 200), "bias": (200,)}
encoder = {name: random.standard_normal(shape, "f") / 8 for name, shape in shapes.items()}
layer = {"kernel": random.standard_normal((100, 40), "f"), "bias": np.ones(40, "f")}
inputs, masks = random.standard_normal((2, 64, 40, 20), "f"), random.random((2, 64, 40)) < 0.7


def model(encoder, layer, inputs):
    return ops.relation(layer, *ops.lstm(encoder, inputs, masks), *masks)


@jax.jit
def both_ways(*arguments):
    result, pull_back = jax.vjp(model, *arguments)
    return result, pull_back(result)


results = jax.tree.leaves(both_ways(encoder, layer, inputs))
print(hashlib.sha256(b"".join(x.tobytes() for x in results)).hexdigest())
