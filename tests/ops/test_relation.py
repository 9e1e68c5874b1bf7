"""One set of checks for the three all-pairs ops on every fast path."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from smd_jax import ops
from smd_jax.models import compiling

native = pytest.param(
    "native", marks=pytest.mark.skipif(not ops.native_kernel(), reason="the kernel is not built")
)
fast_paths = pytest.mark.parametrize("implementation", ["xla", native, "sorted"])
all_paths = pytest.mark.parametrize("implementation", ["reference", "xla", native, "sorted"])


def all_pairs_mean(params, *arrays, **options):
    return ops.all_pairs_mean(*arrays, **options)


both_ops = pytest.mark.parametrize("op", [all_pairs_mean, ops.relation])


def example(batch=(5,), n=11, m=9, width=6, channels=19):
    """Masks have holes, the padding holds NaN, and the first three pairs have empty texts."""
    random = np.random.default_rng(0)
    left, right = (random.normal(size=(*batch, k, width)).astype(np.float32) for k in (n, m))
    left_mask, right_mask = (random.random((*batch, k)) < 0.8 for k in (n, m))
    left_mask.reshape(-1, n)[:2] = right_mask.reshape(-1, m)[1:3] = False
    left[~left_mask] = right[~right_mask] = np.nan
    params = {
        "kernel": random.normal(0, width**-0.5, (2 * width, channels)).astype(np.float32),
        "bias": random.normal(size=channels).astype(np.float32),
    }
    return params, left, right, left_mask, right_mask


def assert_trees_close(actual, expected, tolerance=1e-5):
    for x, y in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert_allclose(x, y, tolerance, tolerance, equal_nan=False, strict=True)


@functools.cache
def derivatives(op, implementation):
    """The value, a tangent, the gradients, and Hessian products in both modes."""
    *primals, left_mask, right_mask = example()
    direction = jax.tree.map(np.cos, tuple(primals))

    def layer(primals):
        return op(*primals, left_mask, right_mask, implementation=implementation)

    gradient = jax.grad(lambda primals: jnp.sin(layer(primals)).sum())

    def everything(primals):
        return (
            layer(primals),
            jax.jvp(layer, (primals,), (direction,)),
            jax.jvp(gradient, (primals,), (direction,)),
            jax.grad(lambda x: sum(jnp.sin(g).sum() for g in jax.tree.leaves(gradient(x))))(
                primals
            ),
        )

    return compiling.jit(everything)(tuple(primals))


def test_the_reference_is_the_papers_layer():
    params, left, right, left_mask, right_mask = arrays = example()
    pairs = [np.concatenate([h, g]) for h in left[4, left_mask[4]] for g in right[4, right_mask[4]]]
    result = ops.relation(*arrays, implementation="reference")
    expected = np.maximum(pairs @ params["kernel"] + params["bias"], 0).mean(0)
    assert_allclose(result[4], expected, atol=1e-6)
    assert_array_equal(result[:3], 0)


@fast_paths
@pytest.mark.parametrize("op", [all_pairs_mean, ops.relation, ops.energy_relation])
@pytest.mark.unoptimised
def test_values_and_derivatives_match_the_reference(op, implementation):
    assert_trees_close(derivatives(op, implementation), derivatives(op, "reference"), 5e-5)


@pytest.mark.unoptimised
def test_the_pallas_kernel_matches_the_reference_when_interpreted():
    assert_trees_close(*(derivatives(ops.relation, x) for x in ("pallas", "reference")), 5e-5)


def test_the_pallas_kernel_takes_more_channels_than_threads_and_vmap():
    _, *arrays = example(batch=(2, 3), n=17, m=5, width=130)
    mean = functools.partial(ops.all_pairs_mean, implementation="pallas")
    expected = ops.all_pairs_mean(*arrays, implementation="reference")
    assert_trees_close(jax.vmap(mean)(*arrays), expected)


def test_the_pallas_kernel_lowers_for_a_gpu():
    gradient = jax.grad(lambda *arrays: ops.relation(*arrays, implementation="pallas").sum())
    exported = jax.export.export(jax.jit(gradient), platforms=["cuda"])(*example())
    assert "custom_call @mosaic_gpu" in exported.mlir_module()


@pytest.mark.parametrize("implementation", ["auto", "sorted"])
def test_xla_sorts_long_texts_of_any_dtype(implementation):
    _, *arrays = example(n=1025, m=1024, width=2)
    with jax.enable_x64():
        a, b = (x.astype(float).round(1) for x in arrays[:2])

        def run(implementation):
            def total(a, b):
                return ops.all_pairs_mean(a, b, *arrays[2:], implementation=implementation).sum()

            return jax.value_and_grad(total, (0, 1))(a, b)

        assert_trees_close(run(implementation), run("reference"), 1e-12)


@pytest.mark.parametrize("op", [ops.relation, ops.energy_relation])
@pytest.mark.parametrize("implementation", ["auto", "xla"])
def test_bfloat16_adds_up_in_float32(op, implementation):
    """Each projection and count is a sum of 512 ones, which in bfloat16 would stop at 256."""
    ones, mask = jnp.ones((512, 512), jnp.bfloat16), np.ones(512, bool)
    params = {"kernel": jnp.ones((1024, 1), jnp.bfloat16), "bias": jnp.ones(1, jnp.bfloat16)}
    params["bias"] *= -512
    result = op(
        params, ones, 0.5 * -ones + (op is ops.relation), mask, mask, implementation=implementation
    )
    assert result.dtype == jnp.bfloat16
    assert result.item() == (256 if op is ops.relation else -512)


@all_paths
def test_a_sum_of_exactly_zero_has_no_slope(implementation):
    a, b, mask = jnp.array([[1.0], [0.0]]), jnp.array([[-1.0], [-0.0]]), np.ones(2, bool)
    mean = functools.partial(ops.all_pairs_mean, implementation=implementation)
    gradients = jax.grad(lambda a, b: mean(a, b, mask, mask)[0], (0, 1))(a, b)
    assert_array_equal(gradients, [[[0.25], [0]], [[0], [0.25]]])


@fast_paths
@both_ops
@pytest.mark.parametrize("side", [1, 2])
def test_nan_in_a_real_token_does_not_vanish(op, implementation, side):
    arrays = example()
    arrays[side][3, arrays[side + 2][3].argmax(), 2] = np.nan
    expected = np.isnan(op(*arrays, implementation="reference"))
    layer = functools.partial(op, implementation=implementation)
    under_grad, _ = jax.vjp(lambda left: layer(arrays[0], left, *arrays[2:]), arrays[1])
    assert expected[3].any()
    assert_array_equal(np.isnan([layer(*arrays), under_grad]), [expected, expected])


@fast_paths
@pytest.mark.unoptimised
def test_nested_vmap_and_broadcasting_match_the_reference(implementation):
    params, *arrays = example()
    left, right, left_mask, right_mask = arrays
    ensemble = jax.tree.map(lambda x: np.stack([x, -x]), params)

    def run(implementation):
        layer = functools.partial(ops.relation, implementation=implementation)
        table = jax.vmap(jax.vmap(layer, (None, None, 1, None, 0)), (None, 0, None, 0, None))
        gradient = jax.grad(lambda *arrays: layer(*arrays).sum())
        return (
            table(params, left, right.swapaxes(0, 1), left_mask, right_mask),
            layer(params, left[:, None], right, left_mask[:, None], right_mask),
            jax.vmap(layer, (0, None, None, None, None))(ensemble, *arrays),
            jax.vmap(gradient, (None, 0, 0, 0, 0))(params, *arrays),
        )

    assert_trees_close(
        *(compiling.jit(run, static_argnums=0)(x) for x in (implementation, "reference"))
    )


@all_paths
@pytest.mark.parametrize(("pairs", "tokens"), [(0, 11), (5, 0)])
def test_arrays_with_no_elements(implementation, pairs, tokens):
    params, left, right, left_mask, right_mask = example()
    arrays = left[:pairs, :tokens], right[:pairs], left_mask[:pairs, :tokens], right_mask[:pairs]
    layer = functools.partial(ops.relation, implementation=implementation)
    result, pull_back = jax.vjp(lambda params: layer(params, *arrays), params)
    assert_array_equal(result, np.zeros((pairs, 19)))
    assert_array_equal(pull_back(result + 1)[0]["kernel"], 0)


@all_paths
@pytest.mark.parametrize("sizes", [{}, {"n": 32, "m": 21, "width": 100, "channels": 100}])
def test_energy_is_exactly_symmetric_and_zero_for_equal_texts(implementation, sizes):
    params, x, y, x_mask, y_mask = example(**sizes)
    energy = functools.partial(ops.energy_relation, params, implementation=implementation)
    assert_array_equal(energy(x, y, x_mask, y_mask), energy(y, x, y_mask, x_mask))
    assert_array_equal(energy(x, x, x_mask, x_mask), 0)


def test_energy_is_four_relations():
    params, x, y, x_mask, y_mask = arrays = example()
    r = functools.partial(ops.relation, params)
    across = r(x, y, x_mask, y_mask) + r(y, x, y_mask, x_mask)
    within = r(x, x, x_mask, x_mask) + r(y, y, y_mask, y_mask)
    assert_trees_close(ops.energy_relation(*arrays), across - within)


@pytest.mark.parametrize(("dtype", "tolerance"), [(jnp.bfloat16, 0.03), (jnp.float64, 1e-12)])
def test_other_dtypes_keep_their_type_and_precision(dtype, tolerance):
    *floats, left_mask, right_mask = example(n=300)
    with jax.enable_x64():
        floats = jax.tree.map(lambda x: jnp.asarray(x, dtype), floats)
        result = ops.relation(*floats, left_mask, right_mask)
        exact = jax.tree.map(lambda x: x.astype(float), floats)
        expected = ops.relation(*exact, left_mask, right_mask, implementation="reference")
        assert result.dtype == dtype
        assert_trees_close(result.astype(float), expected, tolerance)


@fast_paths
def test_a_long_pair_needs_little_memory(implementation):
    states, mask = jax.ShapeDtypeStruct((8192, 100), np.float32), np.ones(8192, bool)
    params = ops.init_relation(jax.random.key(0), 100, 100)

    def total(*floats):
        return ops.relation(*floats, mask, mask, implementation=implementation).sum()

    compiled = jax.jit(jax.value_and_grad(total, (0, 1, 2))).lower(params, states, states).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 50e6


@pytest.mark.parametrize(
    ("index", "shape", "message"),
    [
        (1, (6,), r"left of shape \[..., tokens, width\], got \[6\]"),
        (2, (5, 9, 7), r"right of shape \[..., tokens, 6\], got \[5, 9, 7\]"),
        (3, (5, 9), r"mask of left of shape \[..., 11\], got \[5, 9\]"),
        (4, (4, 9), r"broadcast, got \[5\] for right, \[4\] for its mask"),
    ],
)
def test_wrong_shapes_are_named(index, shape, message):
    arrays = list(example())
    arrays[index] = np.ones(shape)
    with pytest.raises(ValueError, match=message):
        ops.relation(*arrays)


def test_wrong_parameters_and_implementations_are_named():
    params, *arrays = example()
    with pytest.raises(ValueError, match=r"\[12, relation_size\], got \[8, 3\]"):
        ops.relation(ops.init_relation(jax.random.key(0), 4, 3), *arrays)
    with pytest.raises(ValueError, match=r"must be one of .* got 'cuda'"):
        ops.relation(params, *arrays, implementation="cuda")


@pytest.mark.parametrize("implementation", ["reference", "xla"])
def test_the_bias_gradient_adds_up_in_float32_for_bfloat16(implementation):
    states, mask = jnp.ones((24, 1), jnp.bfloat16), np.ones(24, bool)

    def total(bias):
        params = {"kernel": jnp.ones((2, 1), jnp.bfloat16), "bias": bias}
        return ops.relation(params, states, states, mask, mask, implementation=implementation).sum()

    assert float(jax.grad(total)(jnp.zeros(1, jnp.bfloat16))[0]) == pytest.approx(1, abs=0.01)
