"""Compare two texts with models that learn how meaning moves between their tokens."""

from typing import TYPE_CHECKING

from smd_jax import lazy

if TYPE_CHECKING:
    from smd_jax.errors import InputError
    from smd_jax.estimators import PairClassifier, PairRegressor
    from smd_jax.evaluation import evaluate
    from smd_jax.explaining import Explanation, explain, explain_pairs
    from smd_jax.exporting import export
    from smd_jax.lists import Duplicates, Matches, find_duplicates, match
    from smd_jax.pair_model import PairModel
    from smd_jax.reports import write_report
    from smd_jax.scorer import Scorer
    from smd_jax.untrained import Mover, WordMoversDistance

__all__ = [
    "Duplicates",
    "Explanation",
    "InputError",
    "Matches",
    "Mover",
    "PairClassifier",
    "PairModel",
    "PairRegressor",
    "Scorer",
    "WordMoversDistance",
    "evaluate",
    "explain",
    "explain_pairs",
    "export",
    "find_duplicates",
    "match",
    "write_report",
]

_HOMES = {
    "InputError": "errors",
    "PairModel": "pair_model",
    "Scorer": "scorer",
    "evaluate": "evaluation",
    "export": "exporting",
    "write_report": "reports",
    **dict.fromkeys(["Mover", "WordMoversDistance"], "untrained"),
    **dict.fromkeys(["PairClassifier", "PairRegressor"], "estimators"),
    **dict.fromkeys(["Explanation", "explain", "explain_pairs"], "explaining"),
    **dict.fromkeys(["Duplicates", "Matches", "find_duplicates", "match"], "lists"),
}
__getattr__, __dir__ = lazy.exports(__name__, _HOMES)
