"""Every implementation that a GPU or TPU can run, against the reference on the CPU."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from smd_jax import ops
from smd_jax.ops import _implementations

pytestmark = pytest.mark.skipif(jax.default_backend() == "cpu", reason="needs a GPU or a TPU")
dtypes = pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])


def texts(random, count, tokens, width):
    """Eighths, which every dtype holds exactly. Masks have holes, and the last text is empty."""
    vectors = random.integers(-8, 9, (count, tokens, width)).astype(np.float32) / 8
    mask = random.random((count, tokens)) < np.linspace(1, 0, count)[:, None]
    vectors[~mask] = np.nan
    return vectors, mask


def check(op, implementation, function, floats, dtype):
    if implementation not in ("auto", *_implementations.available(op)):
        pytest.skip(f"{implementation} cannot run on {jax.devices()[0].device_kind}")

    def run(implementation, dtype):
        def total(floats):
            results = jax.tree.leaves(function(*floats, implementation=implementation))
            return sum(jnp.sin(x.astype(jnp.float32)).sum() for x in results), results

        arguments = jax.tree.map(lambda x: jnp.asarray(x, dtype), floats)
        return jax.tree.leaves(jax.jit(jax.grad(total, has_aux=True))(arguments))

    floats = jax.tree.map(lambda x: np.asarray(x).astype(dtype).astype(np.float32), floats)
    with jax.default_matmul_precision("highest"):
        actual = run(implementation, dtype)
        with jax.default_device(jax.devices("cpu")[0]):
            expected = run("reference", jnp.float32)
    tolerance = 1e-4 if dtype == jnp.float32 else 0.03
    for x, y in zip(actual, expected, strict=True):
        assert x.dtype == dtype
        limit = tolerance * np.abs(y).max()
        assert_allclose(np.asarray(x, np.float32), y, 0, limit, equal_nan=False)


@dtypes
@pytest.mark.parametrize("implementation", ["auto", "xla", "sorted", "pallas"])
@pytest.mark.parametrize(("pairs", "n", "m", "width"), [(64, 32, 27, 100), (3, 300, 515, 130)])
def test_the_relation(implementation, dtype, pairs, n, m, width):
    random = np.random.default_rng(0)
    (left, left_mask), (right, right_mask) = (texts(random, pairs, k, 24) for k in (n, m))
    # Exact projections, so that no sum near zero changes its sign with the order of the terms.
    params = {"kernel": random.integers(-2, 3, (48, width)) / 8, "bias": np.full(width, 1 / 8)}
    layer = functools.partial(ops.relation, left_mask=left_mask, right_mask=right_mask)
    check("relation", implementation, layer, (params, left, right), dtype)


@dtypes
@pytest.mark.parametrize("implementation", ["auto", "xla", "cudnn"])
@pytest.mark.parametrize("reverse", [False, True])
def test_the_lstm(implementation, dtype, reverse):
    if implementation == "cudnn" and dtype != jnp.float32:
        pytest.skip("JAX offers cuDNN's LSTM in float32 alone")
    random = np.random.default_rng(0)
    inputs, mask = texts(random, 16, 32, 50)
    floats = ops.init_lstm(jax.random.key(0), 50, 100), inputs, tuple(random.random((2, 16, 100)))

    def layer(params, inputs, state, **options):
        options |= {"initial_state": state, "reverse": reverse, "return_state": True}
        return ops.lstm(params, inputs, mask, **options)

    check("lstm", implementation, layer, floats, dtype)
