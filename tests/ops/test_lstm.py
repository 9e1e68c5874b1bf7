import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from smd_jax import ops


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


@pytest.mark.parametrize("reverse", [False, True])
def test_derivatives_match_the_reference(reverse):
    params, inputs, mask, state = example()

    @functools.partial(jax.jit, static_argnums=0)
    def derivatives(implementation, primals):
        def total(primals):
            options = {"reverse": reverse, "return_state": True, "implementation": implementation}
            results = ops.lstm(*primals[:2], mask, initial_state=primals[2], **options)
            return sum(jnp.sin(x).sum() for x in jax.tree.leaves(results))

        return jax.jvp(jax.value_and_grad(total), (primals,), (jax.tree.map(jnp.cos, primals),))

    both = (jax.tree.leaves(derivatives(x, (params, inputs, state))) for x in ("xla", "reference"))
    for actual, expected in zip(*both, strict=True):
        assert_allclose(actual, expected, 1e-4, 1e-4, equal_nan=False)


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
