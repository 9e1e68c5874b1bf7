import jax
import numpy as np
import pytest

from smd_jax.ops import _library
from smd_jax.ops._orthogonalise import _plain, orthogonalise

SHAPES = [(294, 128), (199, 64), (50, 50), (9, 31), (70, 49), (3, 1)]


def scaled(shape):
    x = np.random.default_rng(0).standard_normal(shape, np.float32)
    return x / np.linalg.norm(x)


@pytest.mark.parametrize("instructions", _library.instruction_sets())
def test_only_the_singular_values_change_and_by_the_polynomial(instructions):
    matrices = [scaled(shape) for shape in SHAPES]
    for x, found in zip(matrices, orthogonalise(matrices, instructions), strict=True):
        left, values, right = np.linalg.svd(x.astype(float), full_matrices=False)
        for _ in range(5):
            values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
        np.testing.assert_allclose(found, left * values @ right, atol=2e-5)


def test_its_gradient_is_the_plain_one():
    x = scaled((20, 12))
    found, expected = (
        jax.grad(lambda x, f=f: (f(x)[0] ** 3).sum())(x)
        for f in (lambda x: orthogonalise([x]), _plain)
    )
    np.testing.assert_allclose(found, expected, atol=1e-3)
