import jax
import numpy as np
import pytest

from smd_jax import ops
from smd_jax.models import Batch, SupervisedMoversDistance, compiling
from smd_jax.models.paper import PAPER
from smd_jax.models.settings import PRESETS
from smd_jax.models.siamese import SIAMESE, Siamese
from smd_jax.ops import _library

IDS = np.random.default_rng(0).integers(0, 20, (3, 2, 6))
LENGTHS = np.array([[6, 3], [1, 4], [5, 5]])
BATCH = Batch(IDS, np.arange(6) < LENGTHS[..., None])


def build(**options):
    model = SupervisedMoversDistance(20, 4, hidden_size=5, relation_size=7, **options)
    variables = compiling.jit(model.init)(jax.random.key(0), BATCH)
    return variables["params"], compiling.jit(lambda batch: model.apply(variables, batch))


@pytest.mark.parametrize(
    ("layers", "bidirectional", "outputs"), [(0, False, 1), (1, False, 2), (2, True, 5)]
)
def test_it_is_the_papers_recipe_on_each_unpadded_pair(layers, bidirectional, outputs):
    params, apply = build(layers=layers, bidirectional=bidirectional, outputs=outputs)

    def lstm(name, x):
        return np.asarray(
            ops.lstm(params[name], x, np.ones(len(x), bool), implementation="reference")
        )

    def states(ids):
        x = np.asarray(params["embedding"]["table"])[ids]
        for layer in range(layers):
            backward = [lstm(f"reverse_lstm_{layer}", x[::-1])[::-1]] if bidirectional else []
            x = np.concatenate([lstm(f"lstm_{layer}", x), *backward], axis=1)
        return x

    left, right = states(IDS[0, 0, :6]), states(IDS[0, 1, :3])
    joined = np.array([np.concatenate([h, g]) for h in left for g in right])
    relation = np.maximum(joined @ params["relation"]["kernel"] + params["relation"]["bias"], 0)
    expected = relation.mean(0) @ params["output"]["kernel"] + params["output"]["bias"]
    np.testing.assert_allclose(apply(BATCH)[0], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "symmetric"), [({}, False), ({"energy": True}, True), ({"symmetric": True}, True)]
)
def test_which_forms_are_symmetric(options, symmetric):
    _, apply = build(**options)
    swapped = Batch(IDS[:, ::-1], BATCH.mask[:, ::-1])
    assert np.allclose(apply(BATCH), apply(swapped), atol=1e-6) == symmetric


@pytest.mark.parametrize("layers", [0, 1])
def test_the_siamese_model_compares_the_means_of_real_states(layers):
    model = Siamese(20, 4, layers=layers, hidden_size=5, relation_size=7)
    found, variables = compiling.jit(model.init_with_output)(jax.random.key(0), BATCH)
    params = jax.tree.map(np.asarray, variables["params"])

    def mean(ids):
        states = params["embedding"]["table"][ids]
        if layers:
            states = ops.lstm(params["lstm_0"], states, ids >= 0, implementation="reference")
        return np.mean(states, axis=0)

    def dense(name, x):
        return x @ params[name]["kernel"] + params[name]["bias"]

    for ids, lengths, logits in zip(IDS, LENGTHS, found, strict=True):
        u, v = (mean(text[:length]) for text, length in zip(ids, lengths, strict=True))
        hidden = np.maximum(dense("compare", np.append(np.abs(u - v), u * v)), 0)
        np.testing.assert_allclose(logits, dense("output", hidden), atol=1e-5)


@pytest.mark.parametrize("instructions", _library.instruction_sets())
@pytest.mark.parametrize(
    ("pairs", "tokens", "words", "width", "hidden"),
    [
        (1, 3, 2, 1, 1),
        (3, 9, 5, 2, 21),  # The steps reach every channel of the inputs.
        (8, 30, 60, 100, 100),  # Dealt to two threads.
        (40, 50, 900, 50, 64),  # Cut into parts, with more words than a chunk holds.
    ],
)
def test_multiplying_each_word_once_changes_no_value_or_gradient(
    instructions, pairs, tokens, words, width, hidden
):
    random = np.random.default_rng(0)
    mask = random.random((pairs, 2, tokens)) < random.random((pairs, 2, 1)) + 0.3
    mask[1:2, 0] = False
    batch = Batch(random.integers(0, words, mask.shape), mask)
    model = SupervisedMoversDistance(words, width, hidden_size=hidden, bidirectional=True)
    shapes = jax.eval_shape(model.init, jax.random.key(0), batch)
    variables = jax.tree.map(lambda x: random.standard_normal(x.shape, np.float32) / 6, shapes)
    weights = random.standard_normal((*mask.shape, 2 * hidden), np.float32)

    def states_and_gradients(model):
        def loss(variables):
            _, kept = model.apply(variables, batch, mutable="intermediates")
            [states] = kept["intermediates"]["states"]
            return (states * weights).sum(), states

        return jax.tree.leaves(jax.jit(jax.grad(loss, has_aux=True))(variables))

    found = states_and_gradients(PAPER.on_training_kernel(model, instructions, PRESETS["paper"]))
    for ours, expected in zip(found, states_and_gradients(model), strict=True):
        np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-5 * np.abs(expected).max())


@pytest.mark.skipif(not _library.native_kernel(), reason="the kernel is not built")
@pytest.mark.parametrize(
    ("family", "kind"), [(PAPER, SupervisedMoversDistance), (SIAMESE, Siamese)]
)
@pytest.mark.parametrize("options", [{"dropout": 0.5}, {"layers": 2}])
def test_a_word_whose_inputs_differ_is_multiplied_each_time(family, kind, options):
    model, key = kind(20, 4, hidden_size=5, **options), jax.random.key(0)
    variables = compiling.jit(model.init)(key, BATCH)
    quicker = family.on_training_kernel(model, "best", PRESETS["paper"])
    found, expected = (
        jax.jit(lambda x, m=m: m.apply(x, BATCH, train=True, rngs={"dropout": key}))(variables)
        for m in (quicker, model)
    )
    np.testing.assert_allclose(found, expected, atol=1e-6)
