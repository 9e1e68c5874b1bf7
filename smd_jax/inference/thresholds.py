"""Thresholds for a similarity that does not come with one."""

import logging

import numpy as np
from jaxtyping import Float, Int

from smd_jax.base import option

_log = logging.getLogger(__name__)

_FOLDS = 10

Scores = Float[np.ndarray, " pairs"]


def most_accurate(scores: Scores, gold: Int[np.ndarray, " pairs"]) -> float:
    """The cut, half-way between two scores, from which "1" is right most often."""
    values, places = np.unique(scores, return_inverse=True)
    gains = np.append(0, np.cumsum(np.bincount(places, 1 - 2.0 * gold)))
    edges = np.concatenate([values[:1] - 1e-6, values, values[-1:] + 1e-6])
    return float(edges[gains.argmax() :][:2].mean())


def cross_validated(scores: Scores, gold: Int[np.ndarray, " pairs"]) -> Int[np.ndarray, " pairs"]:
    """Each pair's class, by a threshold that was chosen on the other pairs."""
    folds, chosen = np.random.default_rng(0).permutation(len(gold)) % _FOLDS, np.zeros_like(gold)
    for fold in np.unique(folds):
        held = folds == fold
        chosen[held] = scores[held] >= most_accurate(scores[~held], gold[~held])
    _log.info(
        "This model has no threshold, so ten-fold cross-validation on these pairs chooses one. The "
        "best for all of them is %.4g.",
        most_accurate(scores, gold),
    )
    return chosen


def warn_of_borrowing(threshold: float) -> None:
    _log.warning(
        "The threshold %g was chosen for the untrained score on the built-in vectors, and may not "
        "suit this model. Give a %s of your own.",
        *(threshold, option("threshold")),
    )
