"""A system that scores a pair by the cosine of its two sentence vectors."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float

from smd_jax.data import Pairs

Embed = Callable[[Sequence[str]], Float[np.ndarray, "texts size"]]

# The paper's score for a pair with a text that has no vector. Its figures depend on this rule.
NO_EVIDENCE = 0.5
_PAIRS_AT_ONCE = 4096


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


@dataclasses.dataclass(frozen=True)
class Cosine:
    embed: Embed

    def score(self, pairs: Pairs | Sequence[tuple[str, str]]) -> Float[np.ndarray, " pairs"]:
        return in_chunks(self._score, pairs)

    def _score(self, pairs: Sequence[tuple[str, str]]) -> Float[np.ndarray, " pairs"]:
        left, right = (unit_rows(side.astype(float)) for side in embed_pairs(self.embed, pairs))
        cosines = tidy(np.einsum("ij,ij->i", left, right))
        return np.where(left.any(axis=1) & right.any(axis=1), cosines, NO_EVIDENCE)


def in_chunks(
    function: Callable[[Sequence[tuple[str, str]]], np.ndarray],
    pairs: Pairs | Sequence[tuple[str, str]],
) -> np.ndarray:
    """`function(pairs)`, with a bounded number of sentence vectors in memory at a time."""
    texts = Pairs.of(pairs).texts
    starts = range(0, len(texts), _PAIRS_AT_ONCE)
    results = [function(texts[start : start + _PAIRS_AT_ONCE]) for start in starts]
    return np.concatenate(results) if results else np.zeros(0)


def tidy(cosines: Float[np.ndarray, " pairs"]) -> Float[np.ndarray, " pairs"]:
    """Without the rounding noise that would put a cosine over 1, or break a tie of ranks."""
    return np.round(cosines, 12)
