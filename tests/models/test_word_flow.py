import dataclasses
import json
import subprocess

import jax
import numpy as np
import pytest

import smd_jax
from smd_jax import PairModel
from smd_jax.inference import scoring
from smd_jax.models import word_features
from smd_jax.ops import _library
from smd_jax.saving import model_folder

AWKWARD = [
    ("Call (555) 123-4567 for ice cream", "call 5551234567 for icecream!"),
    ("the dog bit the man", "the man bit the dog"),
    ("a", "a b c d e f g h i j k l m n o p"),
    ("Drill model 4120", "drill, model 2140"),
    ("猫咪", "汽车"),
    ("", "cat"),
    ("", ""),
    ("cat", "CAT"),
]


@pytest.fixture(scope="module")
def model(tiny_pretrained):
    return PairModel.load(tiny_pretrained)


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("instructions", _library.instruction_sets())
def test_the_kernel_agrees_with_flax(tiny_pretrained, sample, instructions, symmetric):
    network = model_folder.load(tiny_pretrained).network
    network = dataclasses.replace(network, module=network.module.clone(symmetric=symmetric))
    network = network.with_params(
        {"output": {"kernel": np.linspace(-1, 1, 22, dtype="f4")[:, None]}}
    )
    long = [" ".join(texts) for texts in zip(*sample.test.texts[:10], strict=True)]
    pairs = network.encode([*AWKWARD, *sample.test.texts[:20], tuple(long)])
    assert pairs.lengths.max() > 96
    batch = pairs.batch(np.arange(len(pairs)), len(pairs), 128 + 16)
    expected = jax.jit(network.family.terms, static_argnums=0)(
        network.module, network.params, batch
    )
    [(_, found)] = scoring.on_kernel(network, pairs, instructions)
    assert np.std(found, axis=0).min() > 0.05
    np.testing.assert_allclose(found, expected, atol=3e-5)


def test_words_that_are_joined_in_the_other_text_are_linked(model):
    batch = model.encode([("my ice-cream 12 34", "icecream 4321 1234"), ("cream ice", "icecream")])
    likeness = np.asarray(word_features.find_features(batch, 40).likeness)
    links = [[0, 1, 0], [0, 2, 0], [0, 3, 0], [0, 4, 2], [0, 5, 2]]
    assert np.argwhere(likeness[:, 0] == 1).tolist() == links
    np.testing.assert_array_equal(likeness[:, 1], likeness[:, 0].swapaxes(1, 2))


def test_the_score_is_symmetric_and_from_0_to_1(model, sample):
    pairs = AWKWARD + sample.test.texts
    scores, labels = model.predict(pairs)
    np.testing.assert_array_equal(model.score([pair[::-1] for pair in pairs]), scores)
    assert scores.min() >= 0 and scores.max() <= 1
    assert scores[5:8].tolist() == [0, 0, 1]
    assert labels == (scores >= 0.7).astype(int).tolist()
    np.testing.assert_allclose(
        model.apply(model.params, model.encode(AWKWARD)), scores[:8], atol=1e-5
    )


def test_it_is_measured_on_any_two_classes_or_on_scores(model, sample):
    names = ["same" if label == "1" else "different" for label in sample.test.labels]
    assert (
        model.evaluate(sample.test.texts, names)["accuracy"]
        == model.evaluate(sample.test)["accuracy"]
    )
    assert "pearson" in model.evaluate(AWKWARD[:3], [0.5, 2.0, 4.5])


def test_an_effect_is_what_deleting_the_word_would_lose(model):
    left, right = "<b>Cheap</b> caf&eacute; table", "table for a cafe"
    found = model.explain(left, right)
    assert [word.text for word in found.left] == ["Cheap", "caf&eacute;", "table"]
    assert [(a.text, b.text) for a, b in found.links][-2:] == [
        ("caf&eacute;", "cafe"),
        ("table", "table"),
    ]
    [shorter] = model.score([("Cheap table", right)])
    assert found.left[1].effect == pytest.approx(found.score - shorter, abs=1e-5)


def test_a_typo_alone_in_its_text_is_a_candidate_duplicate(model):
    texts = ["subscription", "parcel", "subscirption"]
    threshold = model.score([(texts[0], texts[2])])[0] - 1e-4
    assert smd_jax.find_duplicates(texts, model, threshold=threshold).groups == [[0, 2]]


def test_its_export_gives_the_same_scores(model, python, tmp_path):
    smd_jax.export(model, tmp_path / "export")
    lines = "".join(json.dumps(pair) + "\n" for pair in AWKWARD)
    ran = subprocess.run(
        [*python, tmp_path / "export/scorer.py"], input=lines, text=True, capture_output=True
    )
    np.testing.assert_allclose(json.loads(ran.stdout)["scores"], model.score(AWKWARD), atol=1e-5)


def test_training_starts_from_its_ranking_and_keeps_its_credits(model, sample, tmp_path, caplog):
    start = PairModel(init_from=model, epochs=0).fit(sample)
    assert "differ" not in caplog.text
    assert smd_jax.data.metrics.spearman(start.score(sample.test), model.score(sample.test)) > 0.999
    start.save(tmp_path / "model")
    assert "Tatoeba" in (tmp_path / "model/README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("pretrained", [True, False])
def test_tuned_vectors_are_what_dev_was_measured_with(model, sample, pretrained):
    given = {"init_from": model} if pretrained else {"members": 1}
    tuning = {"tune_vectors": True, "encoder_learning_rate": 0.01, "epochs": 2, "buckets": 1}
    before, tuned = (PairModel(**given, **tuning | x).fit(sample) for x in ({"epochs": 0}, {}))
    moved = np.any(
        tuned.params["embedding"]["table"] != before.params["embedding"]["table"], axis=1
    )
    assert 100 < moved.sum() < len(moved) / 2
    chances = tuned.probabilities(sample.dev)[
        np.arange(len(sample.dev)), tuned.labels.encode(sample.dev)
    ]
    assert -np.log(chances).mean() == pytest.approx(
        min(x["dev_loss"] for x in tuned.history), abs=1e-4
    )
