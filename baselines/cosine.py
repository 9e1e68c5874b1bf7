"""A system that scores a pair by the cosine of its two sentence vectors."""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float

Embed = Callable[[Sequence[str]], Float[np.ndarray, "texts size"]]

# The paper's score for a pair with a text that has no vector. Its figures depend on this rule.
NO_EVIDENCE = 0.5
PAIRS_AT_ONCE = 4096


def unit_rows(vectors: Float[np.ndarray, "rows size"]) -> Float[np.ndarray, "rows size"]:
    """Each row at length 1. A row of zeros stays as it is."""
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(norms > 0, norms, 1)


def embed_pairs(
    embed: Embed, pairs: Sequence[tuple[str, str]]
) -> tuple[Float[np.ndarray, "pairs size"], Float[np.ndarray, "pairs size"]]:
    """The left and right vectors. A text that recurs is embedded once."""
    index: dict[str, int] = {}
    rows = np.array([[index.setdefault(text, len(index)) for text in pair] for pair in pairs])
    vectors = embed(list(index))
    return vectors[rows[:, 0]], vectors[rows[:, 1]]


def cosine_scores(embed: Embed, pairs: Sequence[tuple[str, str]]) -> Float[np.ndarray, " pairs"]:
    scores = np.empty(len(pairs))
    for start in range(0, len(pairs), PAIRS_AT_ONCE):
        chunk = slice(start, start + PAIRS_AT_ONCE)
        left, right = (unit_rows(side.astype(float)) for side in embed_pairs(embed, pairs[chunk]))
        cosines = np.einsum("ij,ij->i", left, right)
        scores[chunk] = np.where(left.any(axis=1) & right.any(axis=1), cosines, NO_EVIDENCE)
    return tidy(scores)


def tidy(cosines: Float[np.ndarray, " pairs"]) -> Float[np.ndarray, " pairs"]:
    """Without the rounding noise that would put a cosine over 1, or break a tie of ranks."""
    return np.round(cosines, 12)
