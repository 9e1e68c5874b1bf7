"""Sentence vectors composed from word vectors. Words that have none are left out."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from scipy import sparse

from baselines.count_matrix import count_matrix
from baselines.tokens import word2vec_words
from smd_jax.text import Vectors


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
    counts, words = count_matrix(map(word2vec_words, texts))
    table, found = vectors.word_vectors(words)
    known = np.flatnonzero(found & table.any(axis=1))
    return counts[:, known], table[known].astype(float)
