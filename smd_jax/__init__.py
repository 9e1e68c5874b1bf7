"""Compare two texts with models that learn how meaning moves between their tokens."""

from typing import TYPE_CHECKING

from smd_jax import lazy

if TYPE_CHECKING:
    from smd_jax.errors import InputError
    from smd_jax.estimators import PairClassifier, PairRegressor
    from smd_jax.evaluation import evaluate
    from smd_jax.exporting import export
    from smd_jax.lists import Duplicates, Matches, find_duplicates, match
    from smd_jax.pair_model import PairModel
    from smd_jax.scorer import Scorer
    from smd_jax.untrained import Mover, WordMoversDistance

__all__ = [
    "Duplicates",
    "InputError",
    "Matches",
    "Mover",
    "PairClassifier",
    "PairModel",
    "PairRegressor",
    "Scorer",
    "WordMoversDistance",
    "evaluate",
    "export",
    "find_duplicates",
    "match",
]

_HOMES = {
    "InputError": "errors",
    "Mover": "untrained",
    "PairClassifier": "estimators",
    "PairModel": "pair_model",
    "PairRegressor": "estimators",
    "export": "exporting",
    "Scorer": "scorer",
    "WordMoversDistance": "untrained",
    "evaluate": "evaluation",
    **dict.fromkeys(["Duplicates", "Matches", "find_duplicates", "match"], "lists"),
}
__getattr__, __dir__ = lazy.exports(__name__, _HOMES)
