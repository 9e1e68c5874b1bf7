import jax
import numpy as np
import pytest

from smd_jax import ops
from smd_jax.models import Batch, SupervisedMoversDistance, compiling
from smd_jax.models.siamese import Siamese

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
