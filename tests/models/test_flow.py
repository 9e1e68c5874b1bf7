import jax
import jax.numpy as jnp
import numpy as np
import pytest

from smd_jax.models import Batch, FlowModel, compiling, flow_features

IDS = np.random.default_rng(0).integers(0, 12, (4, 2, 6))
MASK = np.arange(6) < np.array([[6, 3], [1, 4], [5, 0], [0, 0]])[..., None]
BATCH = Batch(IDS, MASK, IDS, IDS % 8)


def build(**options):
    """A model whose every weight is non-zero, as after training."""
    model = FlowModel(12, 8, hidden_size=5, relation_size=7, members=2, **options)
    random = np.random.default_rng(1)
    shapes = jax.eval_shape(model.init, jax.random.key(0), BATCH)
    return model, jax.tree.map(lambda s: random.normal(0, 0.4, s.shape).astype("f4"), shapes)


@pytest.mark.parametrize("symmetric", [True, False])
def test_only_a_symmetric_model_ignores_the_order(symmetric):
    model, variables = build(symmetric=symmetric)
    apply, swapped = compiling.jit(model.apply), jax.tree.map(lambda x: x[:, ::-1], BATCH)
    assert np.allclose(apply(variables, BATCH), apply(variables, swapped), atol=1e-5) == symmetric


def test_padding_changes_nothing_and_empty_texts_have_finite_gradients():
    model, variables = build()
    wider = jax.tree.map(lambda x: np.concatenate([x, x[..., ::-1]], axis=-1), BATCH)
    wider = wider._replace(mask=np.concatenate([MASK, MASK & False], axis=-1))
    run = compiling.jit(jax.value_and_grad(lambda v, batch: jnp.sin(model.apply(v, batch)).sum()))
    for narrow, wide in zip(
        *(jax.tree.leaves(run(variables, b)) for b in (BATCH, wider)), strict=True
    ):
        assert np.isfinite(narrow).all()
        np.testing.assert_allclose(narrow, wide, rtol=1e-3, atol=1e-3)


def test_the_models_own_start_is_the_untrained_score_in_value_and_gradient():
    states = np.random.default_rng(2).normal(size=(4, 2, 6, 8)).astype("f4")

    def run(similarity):
        return compiling.jit(lambda x: (similarity(x), jax.grad(lambda x: similarity(x).sum())(x)))(
            states
        )

    found = run(lambda x: flow_features.find_features(x, BATCH).similarity)
    expected = run(lambda x: flow_features.untrained_similarity(x, MASK))
    for ours, reference in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, reference, atol=1e-5)
