"""The vectors of the three baselines: sparse, and of word presence, counts or tf-idf."""

from collections.abc import Sequence

from scipy import sparse

from baselines.count_matrix import count_matrix
from baselines.idf import Idf
from baselines.tokens import baseline_words


def counted(
    stopwords: frozenset[str], texts: Sequence[str], *, binary: bool = False, idf: Idf | None = None
) -> sparse.csr_array:
    vectors, words = count_matrix(baseline_words(text, stopwords) for text in texts)
    if idf:
        vectors.data *= idf.weights(words)[vectors.indices]
    return vectors.sign() if binary else vectors
