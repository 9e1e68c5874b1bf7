"""What labels teach the confidence: a small correction to its odds, which stays near 0 until the
labels agree that it is needed."""

import math

import numpy as np
from jaxtyping import Bool, Float

from smd_jax.matching.confidence.levels import BLANK, LEVELS
from smd_jax.matching.confidence.network import Weighed, probability
from smd_jax.matching.confidence.rounds import Evidence

_STEPS = 25
_SLIPS = 0.02  # The share of the labels that may be wrong.
# How far the odds are expected to move: as a whole, by their size, for a column's level of
# agreement, by how alike its cells are, and by the network's last layer.
_SPREADS = 1.5, 0.6, 0.7, 1.0, 0.15


def terms(weighed: Weighed, found: Evidence) -> Float[np.ndarray, "pairs terms"]:
    """The correction is linear in these. It fades for pairs that were never in question."""
    count, filled = len(weighed.odds), found.levels != BLANK
    levels = found.levels[..., None] == np.arange(len(LEVELS))
    likeness = [(found.cells[..., :2] - 0.5) * filled[..., None], found.whole[:, None, :2] - 0.5]
    parts = (
        np.ones(count),
        weighed.odds.clip(-8, 8) / 2,
        levels,
        np.hstack(likeness),
        weighed.summary,
    )
    flat = [
        x * y.reshape(count, math.prod(y.shape[1:])) for x, y in zip(_SPREADS, parts, strict=True)
    ]
    return np.hstack(flat, dtype=np.float32) * probability(weighed.odds + 7)[:, None]


def fit(
    odds: Float[np.ndarray, " pairs"],
    given: Float[np.ndarray, "pairs terms"],
    same: Bool[np.ndarray, " pairs"],
) -> Float[np.ndarray, " terms"]:
    """The likeliest weights, under a normal prior. A label far from the rest counts less."""
    weights, signs = np.zeros(given.shape[1]), 2 * same - 1
    for _ in range(_STEPS):
        right = probability(signs * (odds + given @ weights))
        trusted = right * (1 - _SLIPS) / (right * (1 - _SLIPS) + (1 - right) * _SLIPS)
        slope = given.T @ (signs * (trusted - right)) - weights
        curve = (given.T * (right * (1 - right) + 0.05)) @ given + np.eye(len(weights))
        weights += np.linalg.solve(curve, slope)
    return weights.astype(np.float32)
