import dataclasses
import shutil

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import baselines
from baselines import ridge, stand_ins
from baselines.methods import ENSEMBLES
from baselines.paper import PUBLISHED
from smd_jax import Scorer
from smd_jax.base.errors import InputError
from smd_jax.data import Pairs, load_sets


def fitted(name, resources, **options):
    system = baselines.build(name, resources, **options)
    return system.fit(resources.training) if hasattr(system, "fit") else system


@pytest.mark.parametrize("name", PUBLISHED)
def test_what_every_system_promises(name, resources):
    system, (a, b) = fitted(name, resources), ("Seaa seab lawa.", "Seaa lawb artc seac.")
    awkward = [("", ""), ("?!", "seaa"), ("猫咪", "汽车"), ("zooa " * 60, "zoob")]
    scores = system.score([*awkward, (a, b), (b, a), (f" {a}  ", b.replace(" ", "\t"))])
    assert isinstance(system, Scorer) and np.isfinite(scores).all()
    assert system.score([]).shape == (0,)
    np.testing.assert_allclose(scores[-3:], system.score([(a, b)])[0], atol=1e-5)
    if not hasattr(system, "fit"):
        assert scores[0] == 0.5 and system.score([(a, a)])[0] == 1
    with pytest.raises(InputError, match="pairs of texts"):
        system.score((a, b))


def test_average_is_the_mean_of_its_members(resources, topic_pairs):
    pairs, average = topic_pairs(2), baselines.build("average", resources)
    mean = np.mean([fitted(name, resources).score(pairs) for name in ENSEMBLES["average"]], axis=0)
    np.testing.assert_allclose(average.score(pairs), mean)
    scaled = average.fit(resources.training).score(pairs)
    assert np.corrcoef(scaled, mean)[0, 1] > 0.999
    assert 1.5 <= scaled.min() < scaled.max() <= 4.5


@pytest.mark.parametrize("name", ["regression", "skip-thoughts-reg"])
def test_ridge_systems_predict_on_the_labels_scale(name, resources, topic_pairs):
    pairs = topic_pairs(2)
    with pytest.raises(InputError, match="fit"):
        baselines.build(name, resources).score(pairs)
    errors = fitted(name, resources).score(pairs) - np.array(pairs.labels, float)
    assert np.sqrt(np.mean(errors**2)) < 0.45  # Noise alone gives 0.29, and guessing 1.04.


def test_the_strength_is_chosen_on_held_out_sets():
    random = np.random.default_rng(0)
    features, sets = random.normal(size=(60, 8)), np.repeat([0, 1, 2], 20)
    gold = features[:, 0] + sets + random.normal(size=60)

    def error(strength, held):
        model = Ridge(strength).fit(features[~held], gold[~held])
        return np.var(model.predict(features[held]) - gold[held]) * held.sum()

    expected = [sum(error(s, sets == i) for i in range(3)) for s in ridge.STRENGTHS]
    np.testing.assert_allclose(ridge.held_out_errors(features, gold, sets), expected)


@pytest.mark.parametrize(
    ("name", "members"),
    [("average", None), ("regression", ["skip-thoughts-reg", "baseline-tfidf", "mover"])],
)
def test_a_saved_ensemble_needs_nothing_else(
    name, members, prepared, vector_file, topic_pairs, tmp_path
):
    own = shutil.copytree(prepared, tmp_path / "own")
    (own / "stop.txt").write_text("seaa")
    resources = baselines.Resources(
        own,
        vectors=shutil.copy(vector_file, own),
        stopwords=own / "stop.txt",
        training=topic_pairs(1),
    )
    ensemble, pairs = fitted(name, resources, members=members), topic_pairs(2).texts
    pairs.append(("unseen seaa", "nowhere seab"))
    expected = ensemble.score(pairs)
    ensemble.save(tmp_path / "saved")
    shutil.rmtree(own)
    moved = (tmp_path / "saved").rename(tmp_path / "moved")
    np.testing.assert_allclose(baselines.load_ensemble(moved).score(pairs), expected, atol=1e-6)
    assert {f.suffix for f in moved.rglob("*") if f.is_file()} <= {".json", ".npy", ".safetensors"}
    shutil.rmtree(moved / "idf")
    with pytest.raises(InputError, match="missing"):
        baselines.load_ensemble(moved)


def test_a_new_method_is_a_row_and_a_member(resources, topic_pairs, monkeypatch):
    class SameStart:
        def score(self, pairs):
            return np.array([float(left[:3] == right[:3]) for left, right in pairs])

    monkeypatch.setitem(baselines.METHODS, "start", baselines.Method(lambda _: SameStart()))
    sets = {"all": topic_pairs(2)}
    rows = baselines.compare(sets, ["start", "regression"], resources, members=["start"])
    assert list(rows["start"].pearson) == ["all (set)", "all"]
    assert rows["regression"].pearson["all"] == pytest.approx(rows["start"].pearson["all"])
    assert rows["start"].pearson["all"] > 0.9


def test_test_labels_change_no_score_and_overlap_is_reported(resources, topic_pairs, caplog):
    pairs = topic_pairs(1)
    sets = {"a": pairs, "b": Pairs.of(pairs.texts, pairs.labels[::-1])}
    first, second = (baselines.compare({"x": p}, ["regression"], resources) for p in sets.values())
    np.testing.assert_array_equal(first["regression"].scores["x"], second["regression"].scores["x"])
    assert "80 of the 80 scored pairs are also in" in caplog.text


def test_with_nothing_prepared_and_no_network_there_are_ten_rows(monkeypatch, tmp_path):
    pytest.importorskip("gensim")
    monkeypatch.setenv("SMD_CACHE_DIR", str(tmp_path))
    brief = dataclasses.replace(stand_ins._SKIP_THOUGHTS, steps=3, hidden_size=16)
    monkeypatch.setattr(stand_ins, "_SKIP_THOUGHTS", brief)
    rows = baselines.compare(load_sets("sample"), list(PUBLISHED))
    assert list(rows) == list(PUBLISHED)
    for name, row in rows.items():
        assert ("builtin" if name.startswith("word2vec") else "stand-in") in row.resource
        assert np.isfinite(row.pearson["all"]) and not row.published

    monkeypatch.setattr(stand_ins, "corpus_of", None)
    cached = ["paragraph-vectors", "skip-thoughts"]
    for name, row in baselines.compare(load_sets("sample"), cached).items():
        assert row.pearson == pytest.approx(rows[name].pearson)


@pytest.mark.parametrize(
    ("methods", "members", "message"),
    [
        (["baseline"], None, "no method 'baseline'"),
        (["average"], ["regression"], "cannot be a member"),
        (["average"], [], "one or more"),
        (["baseline-bin"], ["wmd"], "`members` needs"),
    ],
)
def test_bad_names_are_refused(methods, members, message):
    with pytest.raises(InputError, match=message):
        baselines.compare({}, methods, members=members)


def test_a_wrong_resource_folder_is_not_passed_over_for_stand_ins(prepared):
    with pytest.raises(InputError, match="no such folder"):
        baselines.Resources(prepared / "nowhere")
    with pytest.raises(InputError, match="the folder above"):
        baselines.Resources(prepared / "idf")
