import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from smd_jax import InputError, PairModel, export, find_duplicates, ops, write_report
from smd_jax.data import read_pairs
from smd_jax.models import SupervisedMoversDistance
from smd_jax.saving.runtime.exported import ExportedScorer
from smd_jax.training import checkpoints


class BestMatch(nn.Module):
    """The task's label says whether the texts share a word, which the best cosine shows."""

    outputs: int = 2
    size: int = 4

    @nn.compact
    def __call__(self, batch, *, train=False):
        units = batch.states / jnp.sqrt(jnp.sum(batch.states**2, -1, keepdims=True) + 1e-9)
        units = units * batch.mask[..., None]
        best = jnp.max(units[:, 0] @ units[:, 1].mT, axis=(1, 2))
        features = jnp.stack([20 * (best - 0.95), batch.mask[:, 0].sum(-1) / 50], axis=1)
        hidden = nn.Dropout(0.05, deterministic=not train)(nn.Dense(self.size)(features))
        return nn.Dense(self.outputs)(hidden)


class Plain(nn.Module):
    """It takes no `train`, has a field that cannot be hashed, and gives a flat score."""

    sizes: list

    @nn.compact
    def __call__(self, batch):
        states, mask = nn.Dense(self.sizes[0])(batch.states), batch.mask
        return ops.mover_similarity(states[:, 0], states[:, 1], mask[:, 0], mask[:, 1])


class Normalised(nn.Module):
    @nn.compact
    def __call__(self, batch):
        return nn.BatchNorm(use_running_average=False)(batch.states[:, :, 0, 0])


MODULE = BestMatch()


@pytest.fixture(scope="module")
def pairs(small_task):
    return read_pairs(small_task[0])


@pytest.fixture(scope="module")
def fit(small_task, pairs):
    def fit(module=MODULE, settings=None, **options):
        usual = {"vectors": small_task[1], "learning_rate": 0.1, "warmup_steps": 0, "epochs": 4}
        return PairModel(module=module, **usual | (settings or {})).fit(pairs, **options)

    return fit


@pytest.fixture(scope="module")
def model(fit):
    return fit()


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    model.save(folder := tmp_path_factory.mktemp("own") / "model")
    return folder


def test_it_learns_and_is_calibrated(model, pairs):
    assert model.evaluate(pairs)["accuracy"] > 0.95
    assert model.history[-1]["dev_loss"] < model.history[0]["dev_loss"] / 2
    assert model._trained.readout.calibration.scales != (1.0,)


def test_the_module_and_the_parameters_are_the_users_own(model, pairs):
    batch = model.encode(pairs)
    assert model.module is MODULE and set(model.params) == {"Dense_0", "Dense_1"}
    assert MODULE.apply({"params": model.params}, batch).shape == (len(pairs), 2)
    scores = jax.jit(model.apply)(model.params, batch)
    np.testing.assert_allclose(scores, model.score(pairs), atol=1e-5)


def test_it_loads_given_the_module_and_holds_no_code(model, folder, pairs):
    assert {file.suffix for file in folder.iterdir()} == {".json", ".md", ".safetensors"}
    loaded = PairModel.load(folder, module=BestMatch())
    np.testing.assert_array_equal(loaded.score(pairs), model.score(pairs))
    again = PairModel(init_from=folder, module=MODULE, epochs=0, calibrate=False).fit(pairs)
    np.testing.assert_array_equal(again.score(pairs), model.score(pairs))


def test_loading_says_when_the_module_is_missing_or_another(folder, default_model, smd):
    assert "own Flax module" in smd("score", f"--model={folder}", "a", "b", ok=False).stderr
    with pytest.raises(InputError, match="pass it as `module`"):
        PairModel.load(folder)
    with pytest.raises(InputError, match="does not have the parameters"):
        PairModel.load(folder, module=BestMatch(size=5))
    with pytest.raises(InputError, match="not trained with a `module`"):
        PairModel.load(default_model, module=MODULE)


def test_a_stopped_run_goes_on_to_the_same_weights(model, fit, tmp_path, monkeypatch):
    save = checkpoints.Checkpoints.save

    def save_and_stop(self, progress, state):
        save(self, progress, state)
        if progress.epochs == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoints.Checkpoints, "save", save_and_stop)
        fit(checkpoint=tmp_path / "run")
    with pytest.raises(InputError, match="another model"):
        fit(BestMatch(size=5), checkpoint=tmp_path / "run", resume=True)
    resumed = fit(checkpoint=tmp_path / "run", resume=True)
    assert resumed.history == model.history
    jax.tree.map(np.testing.assert_array_equal, resumed.params, model.params)


def test_a_plain_module_regresses_on_an_encoders_states(tiny_encoder, sample):
    texts = sample.train.texts[:40]
    model = PairModel("accurate", module=Plain([3]), encoder=tiny_encoder, epochs=1, symmetric=True)
    scores = model.fit(texts, np.linspace(0, 5, 40)).score(texts)
    assert np.ptp(scores) > 1e-3 and model.params["Dense_0"]["kernel"].shape == (16, 3)
    np.testing.assert_array_equal(model.score([pair[::-1] for pair in texts]), scores)
    found = jax.jit(model.apply)(model.params, model.encode(texts))
    np.testing.assert_allclose(found, scores, atol=1e-4)


def test_it_works_with_the_rest_of_the_library(model, pairs, tmp_path):
    export(model, tmp_path / "out")
    exported = ExportedScorer(tmp_path / "out").score(pairs.texts)
    np.testing.assert_allclose(exported, model.score(pairs), atol=1e-5)
    assert find_duplicates(["waa wab", "wac", "wab waa"], model, threshold=0.5).groups == [[0, 2]]
    assert write_report(model, pairs, path=tmp_path / "report.html")["accuracy"] > 0.95
    with pytest.raises(InputError, match="no Flax module of your own"):
        model.explain("waa", "wab")


@pytest.mark.parametrize(
    ("module", "settings", "message"),
    [
        (BestMatch(outputs=3), {}, r"shape \[pairs, 2\].* gave \[1, 3\]"),
        (BestMatch, {}, "must be an instance"),
        (Normalised(), {}, "has 'batch_stats'"),
        (MODULE, {"encoder": "any", "vectors": "builtin", "tuned_layers": 1}, "stays frozen"),
        (MODULE, {"relation": "energy"}, "takes the place of `relation`"),
        (None, {"relation": "module"}, "pass it as `module`"),
    ],
)
def test_what_cannot_be_trained_is_refused(fit, module, settings, message):
    with pytest.raises(InputError, match=message):
        fit(module, settings)


@pytest.mark.parametrize("tuned", [False, True])
def test_the_papers_model_takes_another_relation(fit, pairs, model, tmp_path, tuned):
    class Mover(SupervisedMoversDistance):
        def relate(self, left, right, *masks):
            return ops.mover_similarity(*map(nn.Dense(4), (left, right)), *masks)[:, None]

    module, some = Mover(hidden_size=8), pairs.texts[:5]
    found = fit(module, {"tune_vectors": tuned, "learning_rate": 0.03})
    assert set(found.params) == {"lstm_0", "Dense_0", "output"}
    assert found.history[-1]["train_loss"] < found.history[1]["train_loss"]
    assert np.allclose(found.encode(some).states, model.encode(some).states) != tuned
    found.save(tmp_path / "model")
    loaded = PairModel.load(tmp_path / "model", module=module)
    assert loaded.apply(loaded.params, loaded.encode(some)) == pytest.approx(
        found.score(some), 1e-4
    )


def test_a_plain_masked_mean_is_not_spoilt_by_the_pairs_that_fill_a_batch(fit):
    class Means(nn.Module):
        @nn.compact
        def __call__(self, batch):
            means = (batch.states * batch.mask[..., None]).sum(2) / batch.mask.sum(2)[..., None]
            return nn.Dense(2)(means[:, 0] * means[:, 1])

    assert np.isfinite(fit(Means(), {"epochs": 1}).history[1]["train_loss"])
