"""Compare two texts with models that learn how meaning moves between their tokens."""

from typing import TYPE_CHECKING

from smd_jax.base import InputError, imports

if TYPE_CHECKING:
    from smd_jax.api.estimators import PairClassifier, PairRegressor
    from smd_jax.api.evaluation import evaluate
    from smd_jax.api.pair_model import PairModel
    from smd_jax.api.score_files import score_files
    from smd_jax.api.untrained import Mover, WordMoversDistance
    from smd_jax.explaining import Explanation, explain, explain_pairs
    from smd_jax.inference.scorer import Scorer
    from smd_jax.matching import Duplicates, Index, Matches, Overlaps, find_duplicates, match
    from smd_jax.reports import write_report
    from smd_jax.saving.exporting import export

__all__ = [
    "Duplicates",
    "Explanation",
    "Index",
    "InputError",
    "Matches",
    "Mover",
    "Overlaps",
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
    "score_files",
    "write_report",
]

_HOMES = {
    ".api.estimators": "PairClassifier PairRegressor",
    ".api.evaluation": "evaluate",
    ".api.pair_model": "PairModel",
    ".api.score_files": "score_files",
    ".api.untrained": "Mover WordMoversDistance",
    ".explaining": "Explanation explain explain_pairs",
    ".inference.scorer": "Scorer",
    ".matching": "Duplicates Index Matches Overlaps find_duplicates match",
    ".reports": "write_report",
    ".saving.exporting": "export",
}
__getattr__, __dir__ = imports.lazy(__name__, _HOMES)
