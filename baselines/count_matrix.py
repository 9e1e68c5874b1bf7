"""Tokenised texts as a sparse matrix."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse

from smd_jax.text.tokens import Tokens


def count_matrix(texts: Iterable[Sequence[str]]) -> tuple[sparse.csr_array, list[str]]:
    """How often each text has each word, and the word of each column. There may be none."""
    index: dict[str, int] = {}
    tokens = Tokens.of([[index.setdefault(word, len(index)) for word in text] for text in texts])
    entries = np.ones(len(tokens.ids)), tokens.ids, tokens.offsets
    counts = sparse.csr_array(entries, shape=(len(tokens), len(index)))
    counts.sum_duplicates()
    return counts, list(index)
