"""Sentence vectors from the words of a text: their counts, or the sum or product of vectors."""

from collections.abc import Iterable, Sequence

import numpy as np
from jaxtyping import Float
from scipy import sparse

from baselines.idf import Idf
from baselines.tokens import baseline_words, word2vec_words
from smd_jax.text import Vectors
from smd_jax.text.tokens import Tokens


def count_matrix(texts: Iterable[Sequence[str]]) -> tuple[sparse.csr_array, list[str]]:
    """How often each text has each word, and the word of each column. There may be none."""
    index: dict[str, int] = {}
    tokens = Tokens.of([[index.setdefault(word, len(index)) for word in text] for text in texts])
    entries = np.ones(len(tokens.ids)), tokens.ids, tokens.offsets
    counts = sparse.csr_array(entries, shape=(len(tokens), len(index)))
    counts.sum_duplicates()
    return counts, list(index)


def counted(
    stopwords: frozenset[str], texts: Sequence[str], *, binary: bool = False, idf: Idf | None = None
) -> sparse.csr_array:
    """Word presence, counts or tf-idf."""
    vectors, words = count_matrix(baseline_words(text, stopwords) for text in texts)
    if idf:
        vectors.data *= idf.weights(words)[vectors.indices]
    return vectors.sign() if binary else vectors


def summed(vectors: Vectors, texts: Sequence[str]) -> Float[np.ndarray, "texts size"]:
    counts, table = _look_up(vectors, texts)
    return counts @ table


def multiplied(vectors: Vectors, texts: Sequence[str]) -> Float[np.ndarray, "texts size"]:
    """The elementwise product, over its largest element, since a long product would underflow."""
    counts, table = _look_up(vectors, texts)
    signs = 1 - 2 * ((counts @ (table < 0)) % 2)
    with np.errstate(divide="ignore"):  # A sparse product never multiplies this -inf by 0.
        logarithms = counts @ np.log(np.abs(table))
    logarithms[counts.sum(axis=1) == 0] = -np.inf
    largest = logarithms.max(axis=1, keepdims=True)
    return signs * np.exp(logarithms - np.where(np.isfinite(largest), largest, 0))


def _look_up(
    vectors: Vectors, texts: Sequence[str]
) -> tuple[sparse.csr_array, Float[np.ndarray, "words size"]]:
    """Words that have no vector are left out."""
    counts, words = count_matrix(map(word2vec_words, texts))
    table, found = vectors.word_vectors(words)
    known = np.flatnonzero(found & table.any(axis=1))
    return counts[:, known], table[known].astype(float)
