import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import rnn
from numpy.testing import assert_allclose, assert_array_equal

from smd_jax import ops
from smd_jax.models import compiling
from smd_jax.ops import _library, _lstm_cudnn, _lstm_native

needs_kernel = pytest.mark.skipif(not ops.native_kernel(), reason="the kernel is not built")
fast_paths = pytest.mark.parametrize(
    "implementation", ["xla", pytest.param("native", marks=needs_kernel)]
)


def assert_trees_close(actual, expected):
    for x, y in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert_allclose(x, y, 1e-4, 1e-4, equal_nan=False, strict=True)


def sum_of_sines(tree):
    return sum(jnp.sin(x).sum() for x in jax.tree.leaves(tree))


def example():
    """The mask has holes, the padding holds NaN, and the first text is empty."""
    random = np.random.default_rng(0)
    inputs, mask = random.normal(size=(3, 7, 4)).astype(np.float32), random.random((3, 7)) < 0.7
    mask[0] = False
    inputs[~mask] = np.nan
    state = tuple(random.normal(size=(2, 3, 5)).astype(np.float32))
    return ops.init_lstm(jax.random.key(0), 4, 5), inputs, mask, state


@pytest.mark.parametrize("reverse", [False, True])
def test_it_equals_flax_on_the_real_tokens(reverse):
    params, inputs, mask, state = example()
    gates = zip("ifgo", *(np.split(params[k], 4, -1) for k in sorted(params)), strict=True)
    weights = {}
    for gate, bias, hidden_kernel, input_kernel in gates:
        weights[f"i{gate}"] = {"kernel": input_kernel}
        weights[f"h{gate}"] = {"kernel": hidden_kernel, "bias": bias}
    step = jax.jit(functools.partial(nn.LSTMCell(5).apply, {"params": weights}))
    outputs, (hidden, cell) = ops.lstm(
        params, inputs, mask, initial_state=state, reverse=reverse, return_state=True
    )
    expected = np.zeros(outputs.shape)
    for text in range(3):
        carry = state[1][text], state[0][text]
        for token in np.flatnonzero(mask[text])[:: -1 if reverse else 1]:
            carry, expected[text, token] = step(carry, inputs[text, token])
        assert_allclose([cell[text], hidden[text]], carry, atol=1e-6)
    assert_allclose(outputs, expected, atol=1e-6)


def total_of(implementation, reverse, mask):
    def total(primals):
        options = {"reverse": reverse, "return_state": True, "implementation": implementation}
        return sum_of_sines(ops.lstm(*primals[:2], mask, initial_state=primals[2], **options))

    return total


@functools.cache
def derivatives(implementation, reverse):
    """The value, the gradients, a tangent, and Hessian products in both modes."""
    params, inputs, mask, state = example()
    total = total_of(implementation, reverse, mask)

    def everything(primals):
        direction = jax.tree.map(jnp.cos, primals)
        first = jax.value_and_grad(total)(primals), jax.jvp(total, (primals,), (direction,))
        if reverse:
            return first, jax.grad(lambda x: sum_of_sines(jax.grad(total)(x)))(primals)
        return first, jax.jvp(jax.grad(total), (primals,), (direction,))

    return compiling.jit(everything)((params, inputs, state))


@fast_paths
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.unoptimised
def test_derivatives_match_the_reference(implementation, reverse):
    assert_trees_close(derivatives(implementation, reverse), derivatives("reference", reverse))


@pytest.mark.parametrize("instructions", _library.instruction_sets())
@pytest.mark.parametrize(
    "sizes", [(1, 1, 1, 1), (5, 9, 3, 2), (16, 20, 50, 100), (70, 45, 7, 32), (3, 150, 260, 19)]
)
def test_each_instruction_set_matches_the_reference(instructions, sizes):
    arrays, cotangents, reverse, expected = kernel_case(*sizes)
    mask, inputs, _, _, *kernels, _ = arrays
    options = {"reverse": reverse, "instructions": instructions}
    *results, trace = _lstm_native.lstm_on_cpu(*arrays, traced=True, **options)
    gradients = _lstm_native.pull_back_on_cpu(mask, inputs, trace, *kernels, *cotangents, **options)
    assert_trees_close((results, gradients), expected)
    assert_array_equal(_lstm_native.lstm_on_cpu(*arrays, traced=False, **options)[0], results[0])


@functools.cache
def kernel_case(texts, tokens, depth, size):
    random, reverse = np.random.default_rng(0), bool(size % 2)

    def normal(*shape):
        return random.standard_normal(shape, np.float32)

    mask = random.random((texts, tokens)) < np.linspace(1, 0, texts)[:, None]
    layer = normal(depth, 4 * size) / depth**0.5, normal(size, 4 * size) / size**0.5
    floats = normal(texts, tokens, depth), *normal(2, texts, size), *layer, normal(4 * size)
    cotangents = normal(texts, tokens, size), *normal(2, texts, size)
    floats[0][~mask] = cotangents[0][~mask] = np.nan

    def reference(inputs, hidden, cell, *layer):
        params = dict(zip(("input_kernel", "hidden_kernel", "bias"), layer, strict=True))
        options = {"reverse": reverse, "return_state": True, "implementation": "reference"}
        outputs, state = ops.lstm(params, inputs, mask, initial_state=(hidden, cell), **options)
        return outputs, *state

    results, pull_back = jax.vjp(reference, *floats)
    return (mask, *floats), cotangents, reverse, (results, pull_back(cotangents))


@fast_paths
def test_huge_inputs_saturate_and_nan_in_a_real_token_does_not_vanish(implementation):
    params, *_ = example()
    inputs = np.float32([[[x, 0, 0, 0]] * 2 for x in (1e30, -1e30, 200, 1e-20, np.nan)])
    run = functools.partial(ops.lstm, params, inputs, np.ones(2, bool))
    expected = run(implementation="reference")
    assert np.isnan(expected[-1]).all()
    assert_allclose(run(implementation=implementation), expected, 1e-5, 1e-30)


@fast_paths
@pytest.mark.unoptimised
def test_vmap_over_texts_and_parameters_matches_the_reference(implementation):
    assert_trees_close(mapped(implementation), mapped("reference"))


@functools.cache
def mapped(implementation):
    params, inputs, mask, _ = example()
    layer = functools.partial(ops.lstm, implementation=implementation)
    by_text = jax.vmap(layer, (None, 1, 0))

    def run(params):
        ensemble = jax.tree.map(lambda x: jnp.stack([x, -x]), params)
        return (
            jax.grad(lambda x: by_text(x, inputs.swapaxes(0, 1), mask).sum())(params),
            jax.vmap(jax.grad(lambda *x: layer(*x).sum()), (None, 0, 0))(params, inputs, mask),
            jax.vmap(jax.grad(lambda x: layer(x, inputs, mask).sum()))(ensemble),
        )

    return compiling.jit(run)(params)


@needs_kernel
@pytest.mark.parametrize("platform", ["cpu", "cuda", "tpu"])
def test_auto_takes_the_kernel_both_ways_on_a_cpu_alone(platform):
    params, inputs, mask, _ = example()
    gradient = jax.grad(lambda x: jax.vmap(ops.lstm, (None, 0, 0))(x, inputs, mask).sum())
    text = jax.jit(gradient).trace(params).lower(lowering_platforms=(platform,)).as_text()
    assert [f"@{x}(" in text for x in ("smd_lstm", "smd_lstm_pull_back")] == [platform == "cpu"] * 2


def test_an_export_runs_without_the_kernel_for_any_shape():
    params, inputs, mask, _ = example()
    gradient = jax.jit(jax.value_and_grad(lambda *arrays: ops.lstm(*arrays).sum()))
    shapes = jax.export.symbolic_args_specs((inputs, mask), "texts, tokens, ...")
    exported = jax.export.export(gradient, platforms=["cpu", "cuda", "tpu"])(params, *shapes)
    assert "@smd_lstm" not in exported.mlir_module()
    assert_trees_close(exported.call(params, inputs, mask), gradient(params, inputs, mask))


@pytest.mark.parametrize("implementation", ["auto", "reference"])
def test_bfloat16_adds_up_in_float32(implementation):
    """The cell counts the tokens, and so does a gradient. In bfloat16 both would stop at 256."""
    zeros = jnp.zeros((1, 4), jnp.bfloat16)
    bias = jnp.array([30, 30, 30, 0], jnp.bfloat16)
    params = {"input_kernel": zeros, "hidden_kernel": zeros, "bias": bias}
    inputs, mask = jnp.ones((1024, 1), jnp.bfloat16), np.ones(1024, bool)

    def run(params):
        options = {"return_state": True, "implementation": implementation}
        outputs, (_, cell) = ops.lstm(params, inputs, mask, **options)
        return outputs.sum(dtype=jnp.float32), cell

    gradients, cell = jax.grad(run, has_aux=True)(params)
    assert cell.dtype == jnp.bfloat16
    assert cell == 1024
    by_output_gate = [gradients[name].ravel()[3].item() for name in sorted(params)]
    assert_allclose(by_output_gate, [256, 128, 256], rtol=0.01)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.unoptimised
def test_the_call_to_cudnn_is_right_by_jaxs_reference_for_it(reverse, monkeypatch):
    """cuDNN itself is in tests/devices. The stand-in gives NaN where it promises nothing."""

    def stand_in(inputs, hidden, cell, weights, lengths, depth, size, layers, dropout, both_ways):
        layer = rnn.unpack_lstm_weights(weights, depth, size, layers, both_ways)
        options = depth, size, layers, dropout, both_ways
        assert len(weights) == rnn.get_num_params_in_lstm(depth, size, layers, both_ways)
        outputs, *state = rnn.lstm_ref(inputs, hidden, cell, *layer, lengths, *options)
        read = jnp.arange(inputs.shape[1]) < lengths[:, None] * (lengths > 0).all()
        return jnp.where(read[..., None], outputs, jnp.nan), *state

    monkeypatch.setattr(rnn, "lstm", stand_in)
    monkeypatch.setattr(_lstm_cudnn, "is_available", lambda: True)
    params, inputs, mask, state = example()
    actual = compiling.jit(jax.value_and_grad(total_of("cudnn", reverse, mask)))(
        (params, inputs, state)
    )
    assert_trees_close(actual, derivatives("reference", reverse)[0][0])


def test_cudnn_says_what_it_needs():
    if _lstm_cudnn.is_available():
        pytest.skip("cuDNN can run here")
    params, inputs, mask, _ = example()
    with pytest.raises(RuntimeError, match="needs an NVIDIA GPU"):
        ops.lstm(params, inputs, mask, implementation="cudnn")


def test_broadcasting_equals_nested_vmap():
    params, inputs, mask, _ = example()
    inputs = np.nan_to_num(inputs)
    nested = jax.vmap(jax.vmap(ops.lstm, (None, None, 0)), (None, 0, None))
    assert_allclose(
        ops.lstm(params, inputs[:, None], mask), nested(params, inputs, mask), atol=1e-6
    )


def test_no_tokens_leave_the_state_alone():
    params, inputs, mask, state = example()
    _, final = ops.lstm(params, inputs[:, :0], mask[:, :0], initial_state=state, return_state=True)
    assert_array_equal(final, state)


def test_only_the_forget_gate_starts_with_a_bias():
    assert ops.init_lstm(jax.random.key(0), 4, 5)["bias"].tolist() == [0] * 5 + [1] * 5 + [0] * 10


def test_wrong_shapes_are_named():
    params, inputs, mask, (hidden, cell) = example()
    with pytest.raises(ValueError, match=r"inputs of shape \[..., tokens, 4\], got \[3, 7, 2\]"):
        ops.lstm(params, inputs[..., :2], mask)
    with pytest.raises(ValueError, match=r"cell state of shape \[..., 5\], got \[3, 2\]"):
        ops.lstm(params, inputs, mask, initial_state=(hidden, cell[:, :2]))
