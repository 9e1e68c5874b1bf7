"""Scorers that need no training."""

import jax
import numpy as np
from jaxtyping import Float

from smd_jax import explaining, ops
from smd_jax.base import StrPath
from smd_jax.batching.encoded import IDENTICAL, EncodedPairs, scoring_batches
from smd_jax.data import AnyPairs, Pairs
from smd_jax.inference.predictor import NetworkScorer, Predictor
from smd_jax.models.network import Network
from smd_jax.models.readout import UNTRAINED_THRESHOLD, Calibration, Readout
from smd_jax.models.settings import Settings
from smd_jax.text import load_vectors
from smd_jax.text.encoding import TextReader


class Mover(NetworkScorer):
    """The untrained score: 0.6 × the mover's similarity + 0.4 × the cosine of the mean vectors.

    It is at most 1, and exactly symmetric. See `ops.mover_similarity` for the first part.

    Args:
        vectors: As for `smd_jax.text.load_vectors`.
        encoder: A BERT-family hub name or folder, whose token states replace the vectors.
        threshold: `predict` gives 1 from this score up. The default, 0.68, suits the built-in
            vectors. With others, `predict` warns until you give one.
        precision: As for `PairModel.load`.

    >>> Mover().predict([("A dog runs", "The dog is running"), ("A dog runs", "Tax law")]).labels
    [1, 0]
    """

    def __init__(
        self,
        vectors: StrPath = "builtin",
        *,
        encoder: StrPath | None = None,
        threshold: float | None = None,
        precision: str = "float32",
    ) -> None:
        self._network = Network.untrained(vectors, encoder).at_precision(precision)
        self._threshold = threshold

    @property
    def threshold(self) -> float:
        """The score from which `predict` gives 1. It can be set."""
        return UNTRAINED_THRESHOLD if self._threshold is None else self._threshold

    @threshold.setter
    def threshold(self, value: float) -> None:
        self._threshold = value

    @property
    def _predictor(self) -> Predictor:
        borrowed = self._threshold is None and not self._network.encoder.builtin
        readout = Readout(None, Calibration(threshold=self.threshold), borrowed=borrowed)
        return Predictor(self._network, readout)

    def explain(self, left: str, right: str) -> "explaining.Explanation":
        """Which words of two texts match, and which made the score. See `smd_jax.explain`."""
        return explaining.explain(self, left, right)


class WordMoversDistance:
    """Exact Word Mover's Distance between unit word vectors, each word with the same mass.

    The score is 1 - distance / 2, from 0 to 1. An empty text scores 0.

    Args:
        vectors: As for `smd_jax.text.load_vectors`.

    >>> WordMoversDistance().score([("a big dog", "dog a big")]).round(2)
    array([1.])
    """

    def __init__(self, vectors: StrPath = "builtin") -> None:
        loaded = load_vectors(vectors)
        self._table = loaded.full_table()
        self._reader = TextReader(loaded.tokenizer, Settings().max_tokens)

    def score(self, pairs: AnyPairs) -> Float[np.ndarray, " pairs"]:
        """1 - distance / 2 for each pair, in order. `pairs` is as for `Pairs.of`."""
        encoded = EncodedPairs.of(Pairs.of(pairs).texts, self._reader).whole_words(self._table)
        scores = np.zeros(len(encoded))
        for rows, batch in scoring_batches(encoded):
            vectors = np.asarray(batch.states)
            vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
            # A word with no vector lies at right angles to those of any other text.
            void = ~vectors.any(axis=-1, keepdims=True)
            sides = np.eye(2, dtype="f4")[
                np.where(np.asarray(batch.kinds) & IDENTICAL, 0, [[0], [1]])
            ]
            vectors = np.concatenate([vectors, void * sides], axis=-1)
            distances = _distance(vectors[:, 0], vectors[:, 1], batch.mask[:, 0], batch.mask[:, 1])
            has_tokens = batch.mask.any(axis=-1).all(axis=-1)
            scores[rows] = np.where(has_tokens, 1 - np.asarray(distances) / 2, 0)[: len(rows)]
        return scores


_distance = jax.jit(ops.word_movers_distance)
