import functools

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from smd_jax.ops import _library, _reference
from smd_jax.ops._matmul import masked_matmul

pytestmark = pytest.mark.unoptimised


def arrays(tokens, inputs, outputs, share=0.8):
    random = np.random.default_rng(0)
    mask = random.random(tokens) < share
    rows, weights = (random.standard_normal((tokens, size), "f") for size in (inputs, outputs))
    rows[~mask] = np.nan
    return mask, rows, random.standard_normal((inputs, outputs), "f"), weights


@pytest.mark.parametrize("instructions", _library.instruction_sets())
@pytest.mark.parametrize("sizes", [(1, 1, 1, 1), (5, 3, 7, 0), (37, 50, 17), (260, 401, 790)])
def test_values_and_gradients_agree_with_numpy(instructions, sizes):
    mask, rows, kernel, weights = arrays(*sizes)

    @jax.jit
    def both_ways(rows, kernel, weights):
        function = functools.partial(masked_matmul, mask, instructions=instructions)
        result, pull_back = jax.vjp(function, rows, kernel)
        return result, *pull_back(weights)

    compiled = both_ways.lower(rows, kernel, weights).compile()
    assert compiled.as_text().count('"smd_matmul"') == 3
    real, by_real = (np.where(mask[:, None], x, 0) for x in (rows, weights))
    expected = real @ kernel, by_real @ kernel.T, real.T @ by_real
    for found, right in zip(compiled(rows, kernel, weights), expected, strict=True):
        assert_allclose(found, right, atol=2e-4)


def test_higher_derivatives_and_vmap_agree_with_the_reference():
    mask, rows, kernel, weights = arrays(6, 4, 5)

    @functools.partial(jax.jit, static_argnums=0)
    def results(function):
        def loss(both):
            return (function(mask, *both) ** 2 * weights).sum()

        def steepness(both):
            return sum((x**2).sum() for x in jax.grad(loss)(both))

        forward = jax.jvp(loss, [(rows, kernel)], [(rows, kernel)])
        mapped = jax.vmap(function, (None, None, 0))(mask, rows, np.stack([kernel, -2 * kernel]))
        return jax.grad(steepness)((rows, kernel)), forward, mapped

    pair = results(masked_matmul), results(_reference.masked_matmul)
    jax.tree.map(functools.partial(assert_allclose, rtol=1e-4, atol=1e-3, equal_nan=False), *pair)


def test_shapes_that_do_not_fit_never_reach_the_kernel():
    mask, rows, kernel, _ = arrays(6, 4, 5)
    for given in [(mask[1:], rows, kernel), (mask, rows, kernel[1:])]:
        with pytest.raises(ValueError, match="do not fit"):
            masked_matmul(*given)
