"""The usual alternatives to a pair model: the cosine of two sentence vectors."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from baselines.cosine import embed_pairs
from smd_jax.data import Labels, Pairs
from smd_jax.errors import InputError
from smd_jax.scorer import Predictions, Scorer
from smd_jax.text import load_vectors
from smd_jax.text.encoding import TextReader
from smd_jax.text.tokens import Tokens


class Cosine:
    """As a peer's user would take it: none of the STS paper's rules, and vectors may be sparse."""

    def __init__(self, embed: Callable[[list[str]], Any]) -> None:
        self._embed = embed

    def score(self, pairs: Sequence[tuple[str, str]]) -> Float[np.ndarray, " pairs"]:
        from sklearn.preprocessing import normalize

        left, right = embed_pairs(lambda texts: normalize(self._embed(list(texts))), pairs)
        products = left * right if isinstance(left, np.ndarray) else left.multiply(right)
        return np.asarray(products.sum(axis=1)).ravel()


def tfidf(train: Pairs) -> Cosine:
    from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
    from sklearn.pipeline import make_pipeline

    # Hashed, so that words which training never saw still match each other.
    counts = HashingVectorizer(token_pattern=r"\w+", alternate_sign=False, norm=None)
    pipeline = make_pipeline(counts, TfidfTransformer(sublinear_tf=True))
    return Cosine(pipeline.fit([text for pair in train.texts for text in pair]).transform)


def static() -> Cosine:
    import scipy.sparse

    vectors = load_vectors("builtin")
    table, reader = vectors.table.astype(np.float32), TextReader(vectors.tokenizer, 1024)

    def embed(texts: list[str]) -> np.ndarray:
        tokens = Tokens.of(vectors.tokenizer.encode(list(map(reader.prepare, texts))))
        counts = (np.ones(len(tokens.ids), np.float32), tokens.ids, tokens.offsets)
        return scipy.sparse.csr_array(counts, shape=(len(texts), len(table))) @ table

    return Cosine(embed)


def minilm() -> Cosine:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise InputError('MiniLM needs the peers extra: pip install ".[peers]".') from None
    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    return Cosine(lambda texts: model.encode(texts, batch_size=64, show_progress_bar=False))


class Thresholded:
    """A similarity cut into classes where that gives the best accuracy on dev."""

    def __init__(self, scorer: Scorer, dev: Pairs) -> None:
        self.score = scorer.score
        self.labels = Labels.infer(dev, "classification")
        scores, gold = self.score(dev.texts), self.labels.encode(dev)
        # Classes in order of their mean similarity, with a cut between each and the next.
        self._order = np.argsort(np.bincount(gold, scores) / np.bincount(gold))
        ranks = np.argsort(self._order)[gold]
        options = np.quantile(scores, np.linspace(0, 1, 201))
        self._cuts = max(
            itertools.combinations_with_replacement(options, len(self._order) - 1),
            key=lambda cuts: np.sum(np.digitize(scores, cuts) == ranks),
        )

    def predict(self, pairs: Sequence[tuple[str, str]]) -> Predictions:
        scores, classes = self.score(pairs), self.labels.classes or ()
        chosen = self._order[np.digitize(scores, self._cuts)]
        return Predictions(scores, [classes[index] for index in chosen])
