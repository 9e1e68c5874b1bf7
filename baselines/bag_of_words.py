"""The three baselines: cosines of sparse vectors of word presence, counts or tf-idf."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from baselines.cosine import NO_EVIDENCE, in_chunks, tidy
from baselines.count_matrix import count_matrix
from baselines.idf import Idf
from baselines.tokens import baseline_words
from smd_jax.data import Pairs


@dataclasses.dataclass(frozen=True)
class BagOfWords:
    stopwords: frozenset[str]
    binary: bool = False
    idf: Idf | None = None

    def score(self, pairs: Pairs | Sequence[tuple[str, str]]) -> Float[np.ndarray, " pairs"]:
        return in_chunks(self._score, pairs)

    def _score(self, pairs: Sequence[tuple[str, str]]) -> Float[np.ndarray, " pairs"]:
        texts = (baseline_words(text, self.stopwords) for pair in pairs for text in pair)
        vectors, words = count_matrix(texts)
        if self.binary:
            vectors = vectors.sign()
        if self.idf:
            vectors.data *= self.idf.weights(words)[vectors.indices]
        left, right = vectors[0::2], vectors[1::2]
        norms = np.sqrt((left * left).sum(axis=1) * (right * right).sum(axis=1))
        scores = np.full(len(pairs), NO_EVIDENCE)
        return tidy(np.divide((left * right).sum(axis=1), norms, out=scores, where=norms > 0))
