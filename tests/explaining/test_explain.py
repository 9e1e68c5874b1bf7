import dataclasses
import logging

import jax
import numpy as np
import pytest

from smd_jax import InputError, Mover, WordMoversDistance, ops
from smd_jax.bench.studies import deletion
from smd_jax.explaining import explain, explain_pairs
from smd_jax.models import flow_features
from smd_jax.models.flow_features import COMPARED

PAIRS = [("A dog runs.", "a puppy sleeps"), ("well-known dog", "Don't"), ("", "a dog"), ("a", "a")]
TWO, THREE = ("no", "yes"), ("x", "y", "z")


def texts(words):
    return [word.text for word in words]


def output_of(model, pair):
    """From the public probabilities or score."""
    if model.labels.classes is None:
        return model.score([pair])[0]
    chances = model.probabilities([pair])[0]
    against, chosen = chances if len(chances) == 2 else np.sort(chances)[-2:]
    return np.log(chosen / against)


def test_partners_and_flow_worked_by_hand(word_vectors):
    found = explain(Mover(word_vectors), "A dog runs", "a PUPPY")
    assert [texts(link) for link in found.links] == [["A", "a"], ["dog", "PUPPY"]]
    assert texts(found.unmatched) == ["runs"]
    assert found.left[1].cosine == pytest.approx(0.8, abs=1e-3)
    expected = [[1 / 6 + 1 / 4, 0], [0, 1 / 6 + 1 / 4], [1 / 12, 1 / 12]]
    np.testing.assert_allclose(found.matrix, expected, atol=1e-3)
    assert found.left[2].effect < 0 < found.left[1].effect


def test_the_untrained_flow_is_that_of_the_op(mover):
    pair = "The courier left the parcel", "My package was left outside"
    found, encoded = explain(mover, *pair), mover._network.encode([pair])
    batch = encoded.batch(np.array([0]), 1, 5)
    _, flow = ops.mover_similarity(*batch.states[0], *batch.mask[0], return_flow=True)
    np.testing.assert_allclose(found.matrix, flow, atol=1e-6)
    assert (found.score, found.label) == tuple(x[0] for x in mover.predict([pair]))


def test_a_repeated_word_goes_to_the_one_among_like_neighbours(mover):
    found = explain(mover, "the cat saw the dog", "so the dog ran from the cat")
    assert (found.left[0].partner, found.left[3].partner) == (5, 1)


@pytest.mark.parametrize(
    ("classes", "settings"),
    [
        (TWO, {}),
        (THREE, {"symmetric": True, "bidirectional": True, "layers": 2}),
        (None, {"relation": "energy"}),
        (TWO, {"vectors": "builtin", "layers": 0}),
    ],
)
def test_contributions_add_up_to_the_logit(random_model, word_vectors, classes, settings):
    model = random_model("paper", classes, **{"vectors": word_vectors, **settings})
    explanations = explain_pairs(model, PAIRS)
    assert [found.score for found in explanations] == model.score(PAIRS).tolist()
    for pair, found in zip(PAIRS, explanations, strict=True):
        assert found.matrix.sum() + found.bias == pytest.approx(output_of(model, pair), abs=1e-4)
        assert found.output == pytest.approx(output_of(model, pair), abs=1e-4)
    assert explanations[1].matrix.shape == (2, 1)
    assert "make the" in str(explanations[0])


@pytest.mark.parametrize("relation", ["paper", "energy"])
def test_without_an_lstm_a_cell_and_an_effect_follow_from_scores(
    random_model, word_vectors, relation
):
    model = random_model("paper", TWO, vectors=word_vectors, layers=0, relation=relation)
    found = explain(model, "a dog runs", "puppy sleeps")
    if relation == "paper":
        alone = output_of(model, ("runs", "puppy"))
        assert 6 * found.matrix[2, 0] + found.bias == pytest.approx(alone, abs=1e-5)
    # One more `runs` in five of each changes its weight by a fifth, and one fewer the other way.
    more, fewer = (
        output_of(model, ("a dog " * 5 + "runs " * count, "puppy sleeps")) for count in (6, 4)
    )
    assert found.left[2].effect == pytest.approx((more - fewer) / 0.4, rel=0.05)


def test_a_flow_model_mixes_its_heads_flow_with_the_movers(random_model, word_vectors):
    model, pair = random_model("fast", THREE, vectors=word_vectors, symmetric=False), PAIRS[0]
    found, network = explain(model, *pair), model._predictor.network
    assert found.output == pytest.approx(output_of(model, pair), abs=1e-4)

    batch = network.encode([pair]).batch(np.array([0]), 1, 4)
    run = jax.jit(lambda p: network.module.apply({"params": p}, batch, mutable="intermediates"))
    mass, flow = map(np.asarray, run(network.params)[1]["intermediates"]["heads"]["moves"][0])
    there, back = (mass[..., None] * flow).mean(0)[0]
    untrained = explain(Mover(word_vectors), *pair)
    expected = (0.5 * untrained.matrix + 1.5 * (there + back.T)[:, :3] / 2) / 2
    np.testing.assert_allclose(found.matrix, expected, atol=1e-5)

    # With no correction, the heads have no say.
    heads = dict(network.params["heads"])
    heads["output"] = jax.tree.map(np.zeros_like, heads["output"])
    model._trained = dataclasses.replace(
        model._predictor, network=network.with_params({"heads": heads})
    )
    plain = explain(model, *pair)
    np.testing.assert_allclose(plain.matrix, untrained.matrix, atol=1e-6)
    ratios = [a.effect / b.effect for a, b in zip(plain.left, untrained.left, strict=True)]
    np.testing.assert_allclose(ratios, ratios[0], rtol=1e-3)


def test_the_features_lie_where_effects_expect_them(mover):
    batch = mover._network.encode([PAIRS[0]]).batch(np.array([0]), 1, 4)
    matches = jax.device_get(jax.jit(flow_features.find_features)(batch.states, batch))
    compared = matches.of_tokens[0, 0, :, :COMPARED] / 2
    mass = np.linalg.norm(batch.states[0, 0], axis=-1)
    means = 3 * np.concatenate([compared.mean(0), mass @ compared / mass.sum()])
    np.testing.assert_allclose(matches.of_texts[0, 0, : 2 * COMPARED], means, atol=1e-5)


def test_an_encoders_special_tokens_are_left_out(random_model, tiny_encoder):
    model = random_model("accurate", None, encoder=tiny_encoder, symmetric=True)
    pairs = [("My [SEP] parcel", "Unrefundable parcel"), ("", "parcel")]
    found, empty = explain_pairs(model, pairs)
    assert texts(found.left) == ["My", "[", "SEP", "]", "parcel"]
    assert found.left[4].partner == 1
    assert 0.3 < found.matrix.sum() < 1
    assert found.score == model.score(pairs)[0]
    assert (empty.left, texts(empty.unmatched)) == ((), ["parcel"])


def test_a_batch_gives_each_pair_what_it_gets_alone_and_warns_once(mover, caplog):
    with caplog.at_level(logging.WARNING, "smd_jax"):
        together = explain_pairs(mover, PAIRS)
    assert caplog.text.count("empty") == 1
    for pair, found in zip(PAIRS, together, strict=True):
        alone = explain(mover, *pair)
        np.testing.assert_allclose(found.matrix, alone.matrix, atol=1e-6)
        assert texts(found.ranking) == texts(alone.ranking)
    assert explain_pairs(mover, []) == []


def test_the_ranking_beats_random_words(mover, fast_model, sample):
    pairs = [p for p in sample.dev.texts if max(map(len, p)) < 50][:64]
    # Chance is about a half. A small classifier's effects are rougher than the mover's.
    for scorer, least in ((mover, 0.9), (fast_model, 0.65)):
        runs = [{"model": "m", **run} for run in deletion.measure(scorer, pairs)]
        assert all(run["wins"] > least and run["top"] > run["random"] for run in runs), runs
    assert f"| m | 3 words | {runs[1]['wins']:.3f} |" in deletion.tables(runs)


def test_the_study_can_fail(mover, sample, monkeypatch):
    def least_first(scorer, pairs):
        return [
            dataclasses.replace(e, ranking=sorted(e.ranking, key=lambda word: abs(word.effect)))
            for e in explain_pairs(scorer, pairs)
        ]

    monkeypatch.setattr(deletion, "explain_pairs", least_first)
    pairs = [p for p in sample.dev.texts if max(map(len, p)) < 50][:32]
    assert all(run["wins"] < 0.3 for run in deletion.measure(mover, pairs))


def test_what_cannot_be_explained_is_refused(mover, word_vectors):
    with pytest.raises(InputError, match="not this WordMoversDistance"):
        explain(WordMoversDistance(word_vectors), "a", "dog")
    with pytest.raises(InputError, match="None"):
        explain(mover, "a", None)
