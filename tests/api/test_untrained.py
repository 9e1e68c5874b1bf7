import numpy as np
import pytest

from smd_jax import Mover, Scorer, WordMoversDistance
from smd_jax.text import load_vectors


@pytest.fixture(scope="module")
def mover():
    return Mover()


def test_the_score_blends_the_mover_on_whole_words_with_the_cosine(mover):
    vectors = load_vectors("builtin")
    texts = ("a dachshund ran 250 yards", "the puppy is running")
    a, b = (vectors.word_vectors(text.split())[0] for text in texts)
    mass_a, mass_b = np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=1)
    cosines = a @ b.T / np.outer(mass_a, mass_b)
    moved = np.average(cosines.max(1), weights=mass_a) + np.average(cosines.max(0), weights=mass_b)
    cosine = a.sum(0) @ b.sum(0) / np.linalg.norm(a.sum(0)) / np.linalg.norm(b.sum(0))
    assert isinstance(mover, Scorer)
    assert mover.score([texts])[0] == pytest.approx(0.6 * moved / 2 + 0.4 * cosine, abs=1e-5)


def test_awkward_texts(mover):
    long = " ".join(f"item {i}" for i in range(150))
    pairs = [("cat", "cat cat"), ("猫咪", "汽车"), ("", "cat"), (f"{long} yes", f"{long} zebra")]
    scores, labels = mover.predict(pairs)
    assert 1 - 1e-6 < scores[0] <= 1
    assert labels[:3] == [1, 0, 0]
    assert scores[2] == 0
    assert scores[3] < 1 - 1e-4
    assert mover.score([]).shape == (0,)
    assert mover.score([("", " ")]).tolist() == [0]


def test_word_movers_distance_agrees_with_gensim(tmp_path):
    keyed = pytest.importorskip("gensim.models").KeyedVectors(5)
    keyed.add_vectors(list("abcdef"), np.random.default_rng(0).normal(size=(6, 5)))
    keyed.save_word2vec_format(str(tmp_path / "vectors.txt"))
    pairs = [("a b b c", "d e a"), ("a", "a a"), ("", "a")]
    expected = [1 - keyed.wmdistance(list("abbc"), list("dea")) / 2, 1, 0]
    scores = WordMoversDistance(tmp_path / "vectors.txt").score(pairs)
    np.testing.assert_allclose(scores, expected, atol=1e-3)


def test_it_reaches_the_2016_winner(mover, public_data):
    from smd_jax import evaluate
    from smd_jax.data import load_split

    metrics = evaluate(mover, load_split("sts16", "test"))
    assert metrics["pairs"] == 1186
    assert metrics["pearson"] >= 0.778
