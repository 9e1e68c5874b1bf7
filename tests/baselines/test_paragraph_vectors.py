import dataclasses
import subprocess
import sys

import numpy as np
import pytest
from scipy.special import expit
from sklearn.preprocessing import normalize as unit_rows

import baselines
from baselines.corpus.corpus import corpus_of, open_corpus
from baselines.paragraph_vectors import inference, training
from baselines.paragraph_vectors.model import ParagraphVectors
from baselines.settings import ParagraphSettings
from baselines.tokens import paragraph_words
from smd_jax.base.errors import InputError

TEXT = "Seaa seab seac lawa seab."


def test_the_defaults_are_the_papers():
    assert dataclasses.astuple(ParagraphSettings())[:5] == (400, 8, 20, 1e-5, 5)


def test_inference_is_near_the_mean_of_gensims(corpus_file, topic_pairs, monkeypatch):
    pytest.importorskip("gensim")
    from gensim.models.doc2vec import Doc2Vec, TaggedDocument

    lines = corpus_file.read_text().split("\n")
    documents = [TaggedDocument(paragraph_words(line), [i]) for i, line in enumerate(lines)]
    theirs = Doc2Vec(documents, vector_size=16, window=8, negative=20, sample=5e-3, workers=1)
    ours = training.from_gensim(theirs, "test")
    keep = inference.keep_chances(ours.counts, ours.sample)
    np.testing.assert_allclose(keep, theirs.wv.expandos["sample_int"] / 2**32, atol=1e-5)

    texts = [f"{left} {right}" for left, right in topic_pairs(0, 8).texts]
    rate = 2 * inference.TOTAL_RATE / 1500  # The same total, in steps small enough to settle.
    expected = np.array(
        [
            np.mean([theirs.infer_vector(words, rate, epochs=1500) for _ in range(2)], axis=0)
            for words in map(paragraph_words, texts)
        ]
    )
    found = ours.embed(texts)
    assert np.median(np.sum(unit_rows(found) * unit_rows(expected), axis=1)) > 0.75
    # Only the direction is scored. The length is checked because overshooting multiplies it.
    assert 0.5 < np.linalg.norm(found) / np.linalg.norm(expected) < 2

    # The default steps are few and capped, so they stop short. Many small ones follow gensim.
    monkeypatch.setattr(inference, "STEPS", 1500)
    inference.infer.clear_cache()
    found = ours.embed(texts)
    inference.infer.clear_cache()
    assert np.median(np.sum(unit_rows(found) * unit_rows(expected), axis=1)) > 0.9


def test_inference_against_a_plain_loop():
    random = np.random.default_rng(0)
    inputs, outputs, noise = random.normal(0, 1.5, (3, 6, 4)).astype(np.float32)
    keep, window, negative = np.array([1, 0.2, 0.9, 1, 0.5, 0], np.float32), 2, 3

    def share(i, j):
        between = keep[min(i, j) + 1 : max(i, j)].sum()
        return (i != j) * keep[j] * max(1 - between / window, 0)

    def descent(paragraph):
        move = np.zeros(4)
        for i in range(5):
            shares = np.array([share(i, j) for j in range(5)])
            hidden = (paragraph + shares @ inputs[:5]) / (1 + shares.sum())
            push = np.mean([expit(word @ hidden) * word for word in noise], axis=0)
            move += keep[i] * (expit(-outputs[i] @ hidden) * outputs[i] - negative * push)
        return move

    paragraph, falling = np.zeros(4), np.arange(inference.STEPS, 0, -1)
    for rate in inference.TOTAL_RATE * falling / falling.sum():
        move = descent(paragraph)
        curvature = move @ (move - descent(paragraph + 1e-6 * move)) / 1e-6
        paragraph += min(rate, move @ move / curvature) * move
    batch = inputs[None], outputs[None], keep[None]
    found = inference.infer(*batch, noise, window=window, negative=negative)
    np.testing.assert_allclose(found[0], paragraph, atol=1e-3)


def test_inference_is_repeatable_across_calls_company_and_processes(prepared):
    folder = prepared / "paragraph-vectors"
    model = ParagraphVectors.load(folder)
    [alone] = model.embed([TEXT])
    among = model.embed(["lawb " * 60, "arta artb", TEXT, ""])
    np.testing.assert_array_equal(among[2], alone)
    assert not among[3].any()
    script = (
        "import sys; sys.modules['gensim'] = None\n"
        "from baselines.paragraph_vectors.model import ParagraphVectors\n"
        f"print(ParagraphVectors.load(sys.argv[1]).embed([{TEXT!r}]).tobytes().hex())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, folder], text=True)
    assert printed.strip() == alone.tobytes().hex()


def test_training_in_shards_learns_the_topics(corpus_file, small_settings, monkeypatch):
    pytest.importorskip("gensim")
    renew, held = training._renew_paragraph_vectors, []

    def watch(model, *arguments):
        renew(model, *arguments)
        held.append(len(model.dv.vectors))

    monkeypatch.setattr(training, "_renew_paragraph_vectors", watch)
    with open_corpus(corpus_file) as corpus:
        settings = dataclasses.replace(small_settings[0], shard_paragraphs=200)
        model = training.train_paragraph_vectors(corpus, settings)
    assert held == [200, 200, 200]
    cosines = unit_rows(model.inputs) @ unit_rows(model.inputs).T - 2 * np.eye(len(model.words))
    nearest = [model.words[i] for i in cosines.argmax(axis=1)]
    assert [word[:3] for word in nearest] == [word[:3] for word in model.words]


def test_cutting_a_long_text_is_reported(prepared, caplog):
    vectors = ParagraphVectors.load(prepared / "paragraph-vectors").embed(["seaa " * 3000])
    assert np.isfinite(vectors).all() and "cut 1 text" in caplog.text


def test_too_little_text_and_no_gensim_are_explained(monkeypatch):
    pytest.importorskip("gensim")
    with corpus_of(["one two three four five six"], "tiny") as corpus:
        with pytest.raises(InputError, match="tiny is too small"):
            training.train_paragraph_vectors(corpus, ParagraphSettings())
        monkeypatch.setitem(sys.modules, "gensim.models", None)
        with pytest.raises(InputError, match="pip install gensim"):
            training.train_paragraph_vectors(corpus, ParagraphSettings())


def test_without_gensim_the_table_says_which_rows_need_it(monkeypatch, tmp_path):
    monkeypatch.setenv("SMD_CACHE_DIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "gensim", None)
    with pytest.raises(InputError, match=r"paragraph-vectors .* needs gensim"):
        baselines.build("regression", baselines.Resources(stopwords="none"))
