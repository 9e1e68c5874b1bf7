"""`module`, `params`, `encode` and `apply`, for each family and each kind of label."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from smd_jax import InputError, PairModel
from smd_jax.models import compiling

PAIRS = [
    ("waa wab wac", "wab wad"),
    ("wab wad", "waa wab wac"),
    ("wae waf", "wae waf"),
    ("wag", ""),
    ("wah wai, 12 unknown", "waj wah wak wal wam"),
]
KINDS = {
    "fast": ("fast", ("no", "yes"), {"symmetric": True}),
    "fast-scores": ("fast", None, {"symmetric": True}),
    "accurate": ("accurate", ("a", "b", "c"), {"symmetric": False, "tuned_layers": 1}),
    "paper": ("paper", ("no", "yes"), {}),
    "energy": ("paper", None, {"relation": "energy"}),
}


@pytest.fixture(scope="module", params=KINDS)
def model(request, random_model, small_task, tiny_encoder):
    preset, classes, settings = KINDS[request.param]
    source = {"encoder": tiny_encoder} if preset == "accurate" else {"vectors": small_task[1]}
    return random_model(preset, classes, **source, **settings)


def test_apply_gives_the_scores_under_jit_and_vmap(model):
    batch, expected = model.encode(PAIRS), model.score(PAIRS)
    assert np.ptp(expected) > 1e-3
    for function in (model.apply, jax.vmap(model.apply, (None, 0))):
        np.testing.assert_allclose(
            compiling.jit(function)(model.params, batch), expected, atol=2e-5
        )


def test_the_gradient_is_the_slope_of_the_scores(model):
    params, batch = model.params, model.encode(PAIRS)
    params = jax.tree.map(lambda x: x.astype(jnp.float32), params)
    total = compiling.jit(jax.value_and_grad(lambda params: model.apply(params, batch).sum()))
    _, gradient = total(params)
    norm = np.sqrt(sum(np.sum(np.square(x)) for x in jax.tree.leaves(gradient)))

    def moved(by):
        step = jax.tree.map(
            lambda x, g: np.asarray(x) + by / norm * np.asarray(g), params, gradient
        )
        return total(step)[0]

    assert norm > 0.01
    assert (moved(2e-3) - moved(-2e-3)) / 4e-3 == pytest.approx(norm, rel=0.05)


def test_a_trained_models_own_module_and_calibration(fast_model, sample):
    batch, params = fast_model.encode(sample.test), fast_model.params
    scores = jax.jit(fast_model.apply)(params, batch)
    np.testing.assert_allclose(scores, fast_model.score(sample.test), atol=1e-5)
    outputs = jax.eval_shape(fast_model.module.apply, {"params": params}, batch)
    assert outputs.shape == (len(sample.test), 2)


def test_identical_texts_get_no_correction(random_model, small_task):
    model = random_model("fast", ("no", "yes"), vectors=small_task[1], symmetric=True)
    params = jax.tree.map(np.array, model.params)  # The correction is to say "unlike" of any pair.
    params["start"]["kernel"][0], params["heads"]["output"]["bias"][:] = [-1, 1], [9, -9]
    network = model._trained.network.with_params(params)
    model._trained = dataclasses.replace(model._trained, network=network)
    pairs = [("waa", "waa"), ("waa", "waa waa"), *PAIRS[2:]]
    scores = compiling.jit(model.apply)(params, model.encode(pairs))
    assert scores[0] > scores[1] + 0.1
    np.testing.assert_allclose(scores, model.score(pairs), atol=1e-5)


def test_neither_the_callers_changes_nor_a_later_fit_reach_the_other(small_presets):
    model = PairModel(**small_presets["fast"], epochs=0)
    before = model.fit(PAIRS, [1, 1, 1, 0, 0]).score(PAIRS)
    apply, params, batch = model.apply, model.params, model.encode(PAIRS)
    model.params["start"]["bias"] += 5
    np.testing.assert_array_equal(model.score(PAIRS), before)
    assert model.fit(PAIRS, [10.5, 20, 30, 40, 50]).score(PAIRS).min() > 10
    np.testing.assert_allclose(compiling.jit(apply)(params, batch), before, atol=1e-5)


def test_misuse(fast_model):
    assert fast_model.apply(fast_model.params, fast_model.encode([])).shape == (0,)
    with pytest.raises(InputError, match="must come from `encode`"):
        fast_model.apply(fast_model.params, PAIRS)
    for name in ("params", "module", "apply"):
        with pytest.raises(InputError, match="not trained yet"):
            getattr(PairModel(), name)
