"""Which words of two texts match, and which of them made the score."""

from typing import TYPE_CHECKING

from smd_jax.base import imports

if TYPE_CHECKING:
    from smd_jax.explaining.alignment import Word
    from smd_jax.explaining.explainer import explain, explain_pairs
    from smd_jax.explaining.explanation import Explanation

__all__ = ["Explanation", "Word", "explain", "explain_pairs"]

_HOMES = {
    ".alignment": "Word",
    ".explanation": "Explanation",
    ".explainer": "explain explain_pairs",
}
__getattr__, __dir__ = imports.lazy(__name__, _HOMES)
