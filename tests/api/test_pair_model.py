import itertools
import json
import shutil
import unicodedata

import jax
import numpy as np
import pytest

from smd_jax import InputError, Mover, PairModel, Scorer, evaluate
from smd_jax.data import Layout, Pairs, load_dataset
from smd_jax.models.encoders.hugging_face import load_encoder
from smd_jax.saving import model_folder

PAIR = ("The café opens at nine.", "At nine the café is open")


@pytest.fixture(scope="module")
def scored():
    return load_dataset("sample", Layout(label="score"))


def test_training_beats_the_untrained_score_and_the_majority(fast_model, sample):
    metrics = fast_model.evaluate(sample.test)
    assert isinstance(fast_model, Scorer)
    assert metrics["accuracy"] > evaluate(Mover(), sample.test)["accuracy"] + 0.05
    assert metrics["accuracy"] > metrics["majority"]["accuracy"] + 0.05


def test_the_samples_model_takes_a_text_for_a_duplicate_of_itself(fast_model, sample):
    labels = fast_model.predict([(left, left) for left, _ in sample.test.texts]).labels
    assert set(labels) == {"1"}


def test_going_on_with_another_task_reads_it_afresh(fast_model, tmp_path):
    pairs = [PAIR, ("Tea is ready", "Tea is not ready"), ("A dog runs", "It rains")]
    labels = ["entailment", "contradiction", "neutral"]
    PairModel(init_from=fast_model, epochs=0).fit(pairs, labels).save(tmp_path / "directed")
    assert PairModel.load(tmp_path / "directed").settings.symmetric is False
    assert PairModel(init_from=tmp_path / "directed").settings.epochs is None

    shares = PairModel(init_from=fast_model, epochs=0).fit(pairs, [1, 0.5, 0])
    assert PairModel(init_from=shares, epochs=0).fit(pairs, [1, 0, 0]).labels.classes == ("0", "1")


def test_a_score_depends_on_nothing_but_the_two_texts(fast_model):
    [alone] = fast_model.score([PAIR])
    assert fast_model.score([PAIR[::-1]])[0] == alone
    respelt = (unicodedata.normalize("NFD", PAIR[0]), f"  {PAIR[1]}\t".replace(" ", "  "))
    assert fast_model.score([respelt])[0] == alone
    beside = fast_model.score([("word " * 60, "other " * 60), PAIR, ("", "")])
    assert beside[1] == pytest.approx(alone, abs=1e-5)
    assert np.isfinite(beside).all()
    assert fast_model.predict([]).labels == []


def test_a_saved_model_gives_the_same_answers(random_model, sample, tmp_path):
    model = random_model("fast", ("0", "1"), symmetric=True)
    model.save(tmp_path)
    loaded = PairModel.load(tmp_path)
    np.testing.assert_array_equal(loaded.score(sample.test), model.score(sample.test))
    assert {file.suffix for file in tmp_path.iterdir()} == {".json", ".md", ".safetensors"}


def test_the_dev_metrics_of_training_are_those_of_evaluating_the_saved_model(fast_model, sample):
    assert fast_model.evaluate(sample.dev) == fast_model.dev_metrics


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: manifest.update(version=99), "newer"),
        (lambda manifest: manifest.pop("labels"), "lacks 'labels'"),
        (lambda manifest: manifest["settings"].update(hidden_size=3), "do not fit"),
        (lambda manifest: manifest["files"].update({"model.safetensors": 1}), "is corrupt"),
    ],
)
def test_a_spoilt_folder_says_what_is_wrong(default_model, tmp_path, change, message):
    shutil.copytree(default_model, tmp_path, dirs_exist_ok=True)
    manifest = json.loads((default_model / "manifest.json").read_text())
    del manifest["checksum"]
    change(manifest)
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match=message):
        PairModel.load(tmp_path)


def test_a_hundred_pairs_of_noise_leave_the_untrained_ranking(scored):
    train = scored.train.take(range(100))
    noise = np.random.default_rng(0).normal(0, 2, 100)
    model = PairModel().fit(train.texts, np.array(train.labels, float) + noise)
    untrained = evaluate(Mover(), scored.test)["pearson"]
    assert model.evaluate(scored.test)["pearson"] > untrained - 0.03


def test_entailment_keeps_its_direction(sample):
    texts = [left.split() for left, _ in sample.train.texts if 6 <= len(left.split()) <= 9]
    pairs = [(" ".join(words), " ".join(words[:3])) for words in texts]
    labels = ["entailment"] * len(pairs) + ["neutral"] * len(pairs)
    model = PairModel(epochs=3).fit(pairs + [pair[::-1] for pair in pairs], labels)
    pair = ("A tall man plays a red guitar", "A tall man")
    assert model.predict([pair, pair[::-1]]).labels == ["entailment", "neutral"]


def test_a_rare_class_is_found(sample):
    common = [(left, right) for (left, _), (_, right) in itertools.pairwise(sample.train.texts)]
    rare = [p for p, y in zip(sample.train.texts, sample.train.labels, strict=True) if y == "1"]
    model = PairModel(epochs=0).fit(common + rare[:20], [0] * len(common) + [1] * 20)
    assert model.predict(rare[20:]).labels.count("1") > 0.7 * len(rare[20:])


def test_going_on_starts_from_the_saved_model(fast_model, default_model, sample, scored, caplog):
    again = PairModel(init_from=default_model, epochs=0, calibrate=False).fit(sample)
    np.testing.assert_array_equal(again.score(sample.test), fast_model.score(sample.test))

    other = PairModel(init_from=fast_model, epochs=0).fit(scored)
    assert "last layer starts anew" in caplog.text
    assert (other.labels.low, other.labels.high) == (0, 5)
    assert 3.5 < other.score([(PAIR[0], PAIR[0])])[0] <= 5
    with pytest.raises(InputError, match=r"`hidden_size` is \d+ in the saved model"):
        PairModel(init_from=default_model, hidden_size=3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"preset": "best"}, "no preset"),
        ({"epoch": 1}, "no setting 'epoch'"),
        ({"preset": "accurate", "vectors": "x"}, "own vectors"),
        ({"tuned_layers": 1}, "needs an `encoder`"),
        ({"batch_size": 0}, "at least 1"),
        ({"learning_rate": float("nan")}, "learning_rate"),
        ({"epochs": 1.5}, "type int"),
        ({"preset": "paper", "encoder": "x"}, "not work with `relation='paper'`"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        PairModel(**settings)


class TestPaper:
    """The task: which of three colours does the right text name?"""

    COLOURS = ("red", "green", "blue")

    @pytest.fixture
    def fit(self, tmp_path):
        words = [*self.COLOURS, "a", "big", "car", "crimson", "azure"]
        table = np.random.default_rng(0).normal(size=(len(words), 8))
        table[-2:] = table[[0, 2]]  # Never seen in training, but synonyms of words that are.
        file = tmp_path / "vectors.txt"
        lines = (" ".join([w, *map(str, row)]) for w, row in zip(words, table, strict=True))
        file.write_text("\n".join(lines))
        pairs = [(f"a {x} car", f"big {y}") for x in self.COLOURS for y in self.COLOURS] * 8
        labels = [right.split()[1] for _, right in pairs]
        settings = {"vectors": file, "hidden_size": 12, "learning_rate": 0.03, "epochs": 15}
        return lambda **more: PairModel("paper", **settings | more).fit(pairs, labels)

    def test_it_learns_keeps_unseen_vectors_and_needs_no_vector_file(self, fit, tmp_path):
        model = fit()
        assert model.dev_metrics["accuracy"] == 1
        model.save(tmp_path / "model")
        (tmp_path / "vectors.txt").unlink()
        loaded = PairModel.load((tmp_path / "model").rename(tmp_path / "moved"))
        pairs = [("a green car", "big crimson"), ("a green car", "big azure")]
        scores, labels = loaded.predict(pairs)
        assert labels == ["red", "blue"]
        np.testing.assert_array_equal(scores, model.probabilities(pairs).max(axis=1))

    def test_one_seed_gives_one_result(self, fit):
        first, again, other = (fit(epochs=2, seed=seed).score([PAIR]) for seed in (1, 1, 2))
        assert first == again != other

    def test_a_loss_that_overflows_is_an_error(self, fit):
        with pytest.raises(InputError, match="lower `learning_rate`"):
            fit(learning_rate=1e30, layers=0)


class TestAccurate:
    def test_with_no_epochs_it_ranks_as_the_untrained_mover(self, tiny_encoder, scored):
        model = PairModel("accurate", encoder=tiny_encoder, epochs=0).fit(scored)
        ours, mover = model.score(scored.test), Mover(encoder=tiny_encoder).score(scored.test)
        inside = (ours > 0) & (ours < 5)
        # Random weights know no meanings, so the fitted line may slope either way.
        assert abs(np.corrcoef(ours[inside], mover[inside])[0, 1]) == pytest.approx(1, abs=1e-6)

    def test_only_the_top_layer_is_tuned_and_the_folder_stands_alone(
        self, tiny_encoder, sample, tmp_path
    ):
        encoder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
        # One label says whether the left text is the longer: any model can learn that.
        texts = [pair for pair in sample.train.texts if max(map(len, pair)) < 45]
        labelled = Pairs.of(texts, [left.count(" ") > right.count(" ") for left, right in texts])
        settings = {"encoder": encoder, "tuned_layers": 1, "symmetric": False, "batch_size": 8}
        model = PairModel("accurate", **settings).fit(labelled, dev=labelled)
        model.save(tmp_path / "model")
        before = load_encoder(str(encoder))[2]["encoder"]
        shutil.rmtree(encoder)
        after = model_folder.load(tmp_path / "model").network.params["encoder"]
        same = {k: jax.tree.all(jax.tree.map(np.array_equal, before[k], after[k])) for k in before}
        assert same == {"positions": True, "norm": True, "layer_0": True, "layer_1": False}
        loaded = PairModel.load(tmp_path / "model")
        np.testing.assert_array_equal(loaded.score(texts), model.score(texts))
