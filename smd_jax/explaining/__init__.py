"""Which words of two texts match, and which of them made the score."""

from typing import TYPE_CHECKING

from smd_jax import lazy

if TYPE_CHECKING:
    from smd_jax.explaining.explanation import Explanation, Word
    from smd_jax.explaining.pairs import explain, explain_pairs

__all__ = ["Explanation", "Word", "explain", "explain_pairs"]

_HOMES = {
    "Explanation": "explanation",
    "Word": "explanation",
    "explain": "pairs",
    "explain_pairs": "pairs",
}
__getattr__, __dir__ = lazy.exports(__name__, _HOMES)
