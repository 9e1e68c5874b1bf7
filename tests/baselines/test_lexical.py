import gzip

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics.pairwise import paired_cosine_distances

import baselines
from baselines.stopwords import load_stopwords
from baselines.tokens import baseline_words
from smd_jax.base.errors import InputError
from smd_jax.data import load_sets, load_split


def test_baselines_beside_the_paper(public_data):
    methods = ["baseline-freq", "baseline-bin"]
    rows = baselines.compare(load_sets("sts16"), methods)
    figures = [round(r, 5) for r in rows["baseline-freq"].pearson.values()]
    assert figures == [0.44204, 0.72754, 0.79604, 0.79483, 0.65749, 0.68118]
    assert rows["baseline-bin"].pearson["all"] == pytest.approx(0.67881, abs=0.02)


def test_the_organisers_layout_gives_the_same_figures(public_data):
    sets = load_sets(public_data / "sts2016-official")
    row = baselines.compare(sets, ["baseline-freq"])["baseline-freq"]
    assert row.published == {"answer-answer": 0.44204, "headlines": 0.72754}
    assert {name: round(row.pearson[name], 5) for name in sets} == row.published


@pytest.mark.parametrize("method", ["baseline-bin", "baseline-freq", "baseline-tfidf"])
def test_baselines_agree_with_scikit_learn(method):
    pairs, resources = load_split("sample", "dev").texts, baselines.Resources(stopwords="none")
    counter = CountVectorizer(analyzer=baseline_words, binary=method == "baseline-bin")
    vectors = counter.fit_transform([text for pair in pairs for text in pair]).toarray()
    if method == "baseline-tfidf":
        vectors = vectors * resources.idf.weights(counter.get_feature_names_out())
    expected = 1 - paired_cosine_distances(vectors[0::2], vectors[1::2])
    np.testing.assert_allclose(baselines.build(method, resources).score(pairs), expected, atol=1e-9)


def test_the_built_in_idf_favours_rare_words():
    weights = baselines.Resources().idf.weights(["the", "house", "aardvark", "qzxqzx"])
    assert weights[0] > 0 and np.all(np.diff(weights) > 0)


@pytest.mark.parametrize(
    "content",
    [
        b"the\nof\ndon't\n",
        "The\r\nOF \r\n\r\nDon't".encode("utf-8-sig"),
        "the\nof\ndon't\n".encode("utf-16"),
        gzip.compress(b"the\nof\ndon't\n"),
        b'# my list\n"the", "of"; don\'t | a contraction\n',
    ],
    ids=["plain", "windows", "utf-16", "gzip", "comments"],
)
def test_stop_lists_as_people_save_them(tmp_path, content):
    (tmp_path / "stop").write_bytes(content)
    assert load_stopwords(tmp_path / "stop").words == {"the", "of", "don't"}


def test_onix_has_a_stand_in_unless_it_was_asked_for():
    assert load_stopwords(None).name == "stand-in sklearn stop list"
    with pytest.raises(InputError, match="stopwords='sklearn'"):
        load_stopwords("onix")
    with pytest.raises(InputError, match="onix, sklearn and none"):
        load_stopwords("onyx")


@pytest.fixture
def tiny_vectors(tmp_path):
    (tmp_path / "v.txt").write_text("a 0.01 -0.02 0.03\nb -0.3 -0.1 0.2\nc 0.5 0.0 -0.25\n")
    return baselines.Resources(vectors=tmp_path / "v.txt")


@pytest.mark.parametrize(("method", "compose"), [("sum", np.sum), ("prod", np.prod)])
def test_word_vectors_are_composed_as_defined(tiny_vectors, method, compose):
    a, b, c = np.array([[0.01, -0.02, 0.03], [-0.3, -0.1, 0.2], [0.5, 0.0, -0.25]])
    left, right = compose([a, b, b], axis=0), compose([c, a], axis=0)
    expected = left @ right / np.linalg.norm(left) / np.linalg.norm(right)
    system = baselines.build(f"word2vec-{method}", tiny_vectors)
    assert system.score([("A b, unknown b!", "c a")]) == pytest.approx([expected], abs=1e-6)


def test_a_long_product_does_not_underflow(tiny_vectors):
    # 0.03 ** 1001 is far below the least float, and all but the third element vanish beside it.
    scores = baselines.build("word2vec-prod", tiny_vectors).score([("a " * 1001, "b")])
    assert scores == pytest.approx([0.2 / np.linalg.norm([0.3, 0.1, 0.2])], abs=1e-6)
