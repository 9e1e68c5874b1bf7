"""The CPU kernel against the Flax module. It has no gradient: training runs on the module."""

import dataclasses
import re

import jax
import numpy as np
import pytest

from smd_jax.batching.packing import packed_batches
from smd_jax.inference import scoring
from smd_jax.models.encoders.static import StaticVectors
from smd_jax.models.flow import MOVER
from smd_jax.models.network import Network
from smd_jax.models.settings import Settings
from smd_jax.ops import _library
from smd_jax.text.tokens import Tokens
from smd_jax.text.words import WordTokenizer
from smd_jax.training import precompute

pytestmark = pytest.mark.skipif(not _library.native_kernel(), reason="the kernel is not built")

WORDS = ["a", "b", "c", "d", "zero", "7", "42", "?", ","]


def random_pairs(words, longest):
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(words, random.integers(1, longest))) for _ in range(40)]
    odd = [("", ""), ("", texts[0]), (texts[1], ""), (texts[2], texts[2]), ("zero", "zero a")]
    return [*zip(texts[::2], texts[1::2], strict=True), *odd]


def shaken(network):
    """With random weights throughout. Layers that start at zero would hide those before them."""
    random = np.random.default_rng(1)
    batch = network.encode([("a", "a")]).batch(np.array([0]), 1, 4)
    shapes = jax.eval_shape(network.module.init, jax.random.key(0), batch)["params"]
    own = {name: shapes[name] for name in ("heads", "start")}

    def draw(path, leaf):
        name = jax.tree_util.keystr(path)
        is_inner = "kernel" in name and not re.search("start|weigh|output", name)
        scale = np.sqrt(0.01 + (1 / leaf.shape[-2] if is_inner else 0))
        return np.float32(random.normal("sharpness" in name, scale, leaf.shape))

    return network.with_params(jax.tree.map_with_path(draw, own))


def assert_agree(network, pairs):
    def gathered(results):
        rows, values = map(np.concatenate, zip(*results, strict=True))
        return values[np.argsort(rows)]

    expected = gathered(scoring.on_xla(network, pairs, network.family.terms))
    assert expected.std(axis=0).min() > 0.001
    for instructions in _library.instruction_sets():
        found = gathered(scoring.on_kernel(network, pairs, instructions))
        np.testing.assert_allclose(found, expected, atol=2e-5, rtol=2e-5)


@pytest.mark.parametrize(
    ("outputs", "changes"),
    [
        (2, {"symmetric": True}),
        (3, {"symmetric": False, "layers": 2, "hidden_size": 7, "relation_size": 85, "members": 1}),
        (1, {"symmetric": True, "layers": 0, "hidden_size": 17, "members": 2}),
    ],
)
def test_it_agrees_with_the_module_on_static_vectors(outputs, changes):
    table = np.random.default_rng(2).normal(size=(len(WORDS), 21)).astype("f4")
    table[WORDS.index("zero")] = 0
    params = {"embedding": {"table": table}}
    network = Network.assemble(
        Settings(**changes), outputs, StaticVectors(WordTokenizer(WORDS)), params
    )
    network = shaken(network)
    pairs = network.encode(random_pairs(WORDS, 33 if outputs == 2 else 17))
    assert_agree(network, pairs)
    if outputs == 1:
        assert_agree(dataclasses.replace(network, family=MOVER, params=params), pairs)


def test_it_agrees_with_the_module_on_an_encoder_that_reads_packed_rows(tiny_encoder):
    network = shaken(Network.pretrained(Settings(encoder=tiny_encoder, tuned_layers=1), 2))
    pairs = network.encode(random_pairs(["the", "a", "is", "my", "7", "?"], 13))
    assert_agree(network, pairs)
    stored = precompute.with_frozen_states(network, pairs)
    assert_agree(network, dataclasses.replace(stored, states=stored.states.astype("f4")))


def test_packing_holds_each_token_once_in_few_shapes_with_little_padding():
    lengths = [*np.random.default_rng(0).integers(0, 40, 2000), 100, 700]
    tokens = Tokens.of([[text] * length for text, length in enumerate(lengths)])
    batches = list(packed_batches(tokens, 512))
    held = np.concatenate([places[segments > 0] for places, segments in batches])
    assert sorted(held) == list(range(len(tokens.ids)))
    assert {places.shape for places, _ in batches} <= {(1, 1024), (8, 64), (2, 64), (1, 64)}
    assert len(held) > 0.95 * sum(places.size for places, _ in batches)
    for places, segments in batches:
        for row, numbers in zip(tokens.ids[places], segments, strict=True):
            real = numbers > 0
            np.testing.assert_array_equal(np.diff(row[real]) != 0, np.diff(numbers[real]) != 0)
