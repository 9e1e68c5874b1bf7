"""Scorers that need no training."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import jax
import numpy as np
from jaxtyping import Float

from smd_jax import ops
from smd_jax.data import Pairs
from smd_jax.data.batching import EncodedPairs, scoring_batches
from smd_jax.models.matching import THRESHOLD
from smd_jax.models.network import Network
from smd_jax.progress import progress
from smd_jax.scorer import Predictions
from smd_jax.settings import Settings
from smd_jax.text import load_vectors
from smd_jax.text.encoding import TextReader

if TYPE_CHECKING:
    from smd_jax.explaining import Explanation

__all__ = ["Mover", "WordMoversDistance"]


class Mover:
    """The mover's similarity blended with the cosine: at most 1, and exactly symmetric.

    Args:
      vectors: as for `smd_jax.text.load_vectors`.
      encoder: a BERT-family hub name or folder, whose token states replace the vectors.
      threshold: `predict` gives 1 from this score up. The default suits the built-in vectors.
    """

    def __init__(
        self,
        vectors: str | os.PathLike[str] = "builtin",
        *,
        encoder: str | os.PathLike[str] | None = None,
        threshold: float = THRESHOLD,
    ) -> None:
        settings = Settings(vectors=vectors, encoder=encoder)  # type: ignore[arg-type]
        self._network = Network.pretrained(settings, 1)
        self.threshold = threshold

    def score(self, pairs: Pairs | Sequence[tuple[str, str]]) -> Float[np.ndarray, " pairs"]:
        """Each pair's similarity."""
        network, texts = self._network, Pairs.of(pairs).texts
        with progress("Scoring", len(texts), "pairs") as advance:
            return network.over_texts(texts, lambda part: network.similarities(part, advance))

    def predict(self, pairs: Pairs | Sequence[tuple[str, str]]) -> Predictions:
        """The scores, and 1 or 0 for whether each reaches the threshold."""
        scores = self.score(pairs)
        return Predictions(scores, [int(score >= self.threshold) for score in scores])

    def explain(self, left: str, right: str) -> "Explanation":
        """See `smd_jax.explain`."""
        from smd_jax.explaining import explain

        return explain(self, left, right)


class WordMoversDistance:
    """Exact Word Mover's Distance between unit word vectors, each word with the same mass.

    The score is 1 - distance / 2, from 0 to 1. An empty text scores 0.
    """

    def __init__(self, vectors: str | os.PathLike[str] = "builtin") -> None:
        loaded = load_vectors(vectors)
        self._table = loaded.full_table()
        self._reader = TextReader(loaded.tokenizer, Settings().max_tokens)

    def score(self, pairs: Pairs | Sequence[tuple[str, str]]) -> Float[np.ndarray, " pairs"]:
        """1 - distance / 2, for each pair."""
        encoded = EncodedPairs.of(Pairs.of(pairs).texts, self._reader).whole_words(self._table)
        scores = np.zeros(len(encoded))
        for rows, batch in scoring_batches(encoded):
            vectors = np.asarray(batch.states)
            vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
            distances = _distance(vectors[:, 0], vectors[:, 1], batch.mask[:, 0], batch.mask[:, 1])
            has_tokens = batch.mask.any(axis=-1).all(axis=-1)
            scores[rows] = np.where(has_tokens, 1 - np.asarray(distances) / 2, 0)[: len(rows)]
        return scores


_distance = jax.jit(ops.word_movers_distance)
