"""The default model's label, and what `explain` says of conflicts."""

import csv
import json
import random

import numpy as np
import pytest

from smd_jax import Mover, PairModel
from smd_jax.conflicts import verdicts
from smd_jax.conflicts.accounting import account
from smd_jax.data import Pairs

NEAR_MISSES = [
    ("Take 20 mg at night", "Take 20 mcg at night"),
    ("Switch on the heating", "Switch off the heating"),
    ("Why is my card working abroad?", "Why is my card not working abroad?"),
    ("Trains from Bath to Hull", "Trains from Hull to Bath"),
    ("Send it to Paula Reed", "Send it to Paul Reed"),
]
THE_SAME = [
    ("Take 20 mg at night", "take 20mg at nihgt"),
    ("I bought a cheap sofa", "I bought an inexpensive couch"),
    ("I was not able to pay the bill", "I was unable to pay the bill"),
    ("How do I close my account?", "What is the way to shut down my account?"),
]


@pytest.fixture(scope="module")
def model():
    return PairModel.pretrained()


def test_a_near_miss_gets_0_and_keeps_its_score(model):
    scores, labels = model.predict(NEAR_MISSES + THE_SAME)
    assert labels == [0] * len(NEAR_MISSES) + [1] * len(THE_SAME) and scores.min() > 0.63
    np.testing.assert_array_equal(scores, model.score(NEAR_MISSES + THE_SAME))


def test_other_models_keep_their_own_labels():
    assert Mover().predict(NEAR_MISSES[:1]).labels == [1]


def test_a_model_that_is_kept_as_it_started_has_the_same_labels(model, sample, tmp_path):
    PairModel(epochs=0).fit(sample.train.take(range(40))).save(tmp_path / "kept")
    kept, pairs = PairModel.load(tmp_path / "kept"), [*NEAR_MISSES, *THE_SAME, *sample.test.texts]
    assert list(map(int, kept.predict(pairs).labels)) == model.predict(pairs).labels
    assert "are no match" in (tmp_path / "kept/README.md").read_text(encoding="utf-8")
    again = PairModel(init_from=tmp_path / "kept", epochs=0).fit(sample.dev)
    assert set(map(int, again.predict(NEAR_MISSES).labels)) == {0}


def test_near_misses_match_if_the_labels_say_so(sample, caplog):
    orders = [(f"Cancel order {i}", f"Cancel order {i + 50}") for i in range(20)]
    others = [(left, sample.train.texts[i][0]) for i, (left, _) in enumerate(orders)]
    kept = PairModel(epochs=0).fit(Pairs.of(orders + others, [1] * 20 + [0] * 20))
    assert list(map(int, kept.predict([("Track parcel 7", "Track parcel 8")]).labels)) == [1]
    assert "near misses are matches" in caplog.text


def test_labels_that_run_backwards_go_by_the_score_alone(sample, caplog):
    pairs = Pairs.of(sample.train.texts, [1 - int(x) for x in sample.train.labels])
    kept = PairModel(epochs=0).fit(pairs)
    assert list(map(int, kept.predict([THE_SAME[0], ("Snow", "A tax form")]).labels)) == [0, 1]
    assert caplog.text.count("run backwards") == 1


def test_one_word_counts_as_much_in_a_long_text(model):
    text = "When all of the work is done, we will sweep the floor and then send the keys to the {}."
    assert model.predict([(text.format("bank"), text.format("school"))]).labels == [0]
    assert model.score([(text.format("bank"), text.format("school"))])[0] > 0.63


def test_the_quick_test_passes_the_pairs_with_one_conflict(sample):
    pairs = [*sample.train.texts, *NEAR_MISSES]
    accounts = {pair: account(*pair) for pair in pairs}
    one = [x for x, found in accounts.items() if found.stuck in (1, 2) and not found.reworded]
    assert len(one) > 20 and np.mean([verdicts.much_the_same(*pair) for pair in one]) > 0.8


def test_the_shortcut_changes_no_label(sample, monkeypatch):
    draw, pairs = random.Random(0), []
    words = [
        "a",
        "the",
        "I",
        "you",
        "to",
        "from",
        "or",
        "and",
        "only",
        "not",
        "one",
        "two",
        "good",
        "red",
        "cheap",
        "tenant",
        "landlord",
        "Rome",
        "5",
    ]
    for text in [text for pair in sample.train.texts for text in pair if text.endswith("?")]:
        for _ in range(6):
            edited = text[:-1].split()
            place, new = draw.randrange(1, len(edited) + 1), draw.sample(words, draw.randrange(2))
            edited[place : place + draw.randrange(2)] = new
            pairs.append((text, " ".join(edited) + "?"))
    scores = np.full(len(pairs), 0.8)
    assert sum(verdicts.plainly_reworded(*pair) for pair in pairs) > len(pairs) / 4 > 100
    quick = verdicts.labels(pairs, scores, lambda x: np.ones(len(x)), 0.63, 0.94)
    monkeypatch.setattr(verdicts, "plainly_reworded", lambda *_: False)
    plain = verdicts.labels(pairs, scores, lambda x: np.ones(len(x)), 0.63, 0.94)
    assert [pair for pair, a, b in zip(pairs, quick, plain, strict=True) if a != b] == []


def test_the_shared_near_misses_get_0(model, shared):
    with (shared / "inputs/near-misses.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    labels = np.array(model.predict([(row["text1"], row["text2"]) for row in rows]).labels)
    same = np.array([row["same"] == "1" for row in rows])
    assert np.mean(labels[~same] == 0) >= 0.85 and labels[same].all()


def test_explain_names_the_conflict(model, smd):
    found = model.explain("Use <b> for 20 mg", "Use <i> for 20 mg")
    assert '"<b>" against "<i>" (code)' in str(found)
    assert "&quot;&lt;b&gt;&quot; against" in found.to_html()
    assert "Not duplicates" not in str(model.explain(*THE_SAME[0]))
    printed = json.loads(smd("explain", *NEAR_MISSES[1], "--json").stdout)
    assert printed["label"] == 0
    assert printed["conflicts"] == [{"kind": "opposite", "left": "on", "right": "off"}]
