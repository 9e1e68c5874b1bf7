import jax
import numpy as np
import pytest

from smd_jax.batching.encoded import EncodedPairs
from smd_jax.models import compiling
from smd_jax.models.network import Network
from smd_jax.models.settings import Settings
from smd_jax.training import precompute

PAIRS = [("A dog runs", "The puppy is running home"), ("Tea is ready", "A dog runs")]


def value_and_gradient(network, pairs, method):
    def total(params):
        batch = pairs.batch(np.arange(2), 2, 16)
        return network.module.apply({"params": params}, batch, method=method).sum()

    return jax.device_get(compiling.jit(jax.value_and_grad(total))(network.params))


def test_stored_states_agree_with_running_the_whole_encoder(tiny_encoder):
    network = Network.pretrained(Settings(encoder=tiny_encoder, tuned_layers=1), 1)
    pairs = EncodedPairs.of(PAIRS, network.reader)
    (value, gradient), (expected, reference) = (
        value_and_gradient(network, p, "similarity")
        for p in (precompute.with_frozen_states(network, pairs), pairs)
    )
    assert value == pytest.approx(expected, abs=1e-3)
    top, top_reference = (jax.tree.leaves(g["encoder"]["layer_1"]) for g in (gradient, reference))
    for ours, theirs in zip(top, top_reference, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_the_small_table_agrees_with_the_whole_one():
    network = Network.pretrained(Settings(relation="paper", layers=0), 2).with_missing_params(0)
    pairs = EncodedPairs.of(PAIRS, network.reader)
    small, [renumbered], restore = precompute.with_used_vectors(network, [pairs])
    whole = restore(small)
    np.testing.assert_array_equal(*(n.params["embedding"]["table"] for n in (whole, network)))

    value, gradient = value_and_gradient(small, renumbered, "__call__")
    expected, reference = value_and_gradient(whole, pairs, "__call__")
    assert value == pytest.approx(expected)
    used = np.union1d([0], pairs.texts.tokens.ids)
    np.testing.assert_allclose(
        gradient["embedding"]["table"], reference["embedding"]["table"][used]
    )
