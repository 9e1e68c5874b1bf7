"""The module that a pickled estimator names, if one of the first releases saved it."""

from smd_jax.api.estimators import PairClassifier, PairRegressor

__all__ = ["PairClassifier", "PairRegressor"]
