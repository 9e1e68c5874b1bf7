import numpy as np
import pytest

import baselines
from baselines.preparation import prepare
from baselines.settings import PREPARED, ParagraphSettings, SkipThoughtSettings
from smd_jax.data import Pairs
from smd_jax.storage import downloads

TOPICS = [
    [f"{topic}{letter}" for letter in "abcdefghijkl"] for topic in ("sea", "law", "art", "zoo")
]


def sentence(random, topic):
    return " ".join(random.choice(TOPICS[topic], 7)).capitalize() + "."


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    def refuse(remote, target):
        raise OSError("the tests have no network")

    monkeypatch.setattr(downloads, "_download_once", refuse)


@pytest.fixture(scope="session")
def corpus_file(tmp_path_factory):
    """Each document keeps to one of four topics, which share no word."""
    random = np.random.default_rng(0)
    documents = (
        "".join(f"{sentence(random, i % 4)} {sentence(random, i % 4)}\n" for _ in range(5))
        for i in range(120)
    )
    file = tmp_path_factory.mktemp("corpus") / "topics.txt"
    file.write_text("\n".join(documents))
    return file


@pytest.fixture(scope="session")
def vector_file(tmp_path_factory):
    """Random vectors, which say nothing of topic, for the corpus's words and one more."""
    random = np.random.default_rng(1)
    words = [*(word for topic in TOPICS for word in topic), "unseen"]
    file = tmp_path_factory.mktemp("vectors") / "random.txt"
    file.write_text("".join(f"{w} {' '.join(map(str, random.normal(size=16)))}\n" for w in words))
    return file


@pytest.fixture(scope="session")
def small_settings():
    return (
        ParagraphSettings(size=16, sample=1e-2, epochs=8, learning_rate=0.05, threads=1),
        SkipThoughtSettings(
            hidden_size=16, steps=250, batch_size=16, learning_rate=0.02, length=9, noise_words=32
        ),
    )


@pytest.fixture(scope="session")
def prepared(tmp_path_factory, corpus_file, vector_file, small_settings):
    pytest.importorskip("gensim")
    folder = tmp_path_factory.mktemp("resources")
    list(prepare(corpus_file, folder, PREPARED, str(vector_file), *small_settings))
    return folder


@pytest.fixture(scope="session")
def topic_pairs():
    """`make(seed)` gives pairs that score about 4 within a topic, and about 2 across two."""

    def make(seed, count=80):
        random = np.random.default_rng(seed)
        topics = [(i % 4, (i + i // 4 % 2) % 4) for i in range(count)]
        texts = [(sentence(random, a), sentence(random, b)) for a, b in topics]
        scores = [round(2 + 2 * (a == b) + random.uniform(-0.5, 0.5), 2) for a, b in topics]
        return Pairs.of(texts, scores)

    return make


@pytest.fixture
def resources(prepared, vector_file, topic_pairs):
    return baselines.Resources(
        prepared, vectors=vector_file, stopwords="none", training=topic_pairs(1)
    )
