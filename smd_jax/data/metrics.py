"""Measures of agreement between predictions and labels."""

import numpy as np
from jaxtyping import Int
from numpy.typing import ArrayLike

METRICS = {"accuracy": "Accuracy", "f1": "F1", "pearson": "Pearson", "spearman": "Spearman"}


def pearson(a: ArrayLike, b: ArrayLike) -> float:
    """Pearson's r, or 0 where either side is constant and it is undefined."""
    x, y = np.asarray(a, np.float64), np.asarray(b, np.float64)
    if len(x) < 2 or np.ptp(x) == 0 or np.ptp(y) == 0:
        return 0.0
    return float(np.corrcoef(x, y)[0, 1])


def spearman(a: ArrayLike, b: ArrayLike) -> float:
    """Spearman's rho, with ties given their mean rank."""
    return pearson(_ranks(a), _ranks(b))


def f1(
    predicted: Int[np.ndarray, " pairs"], labels: Int[np.ndarray, " pairs"], classes: int
) -> float:
    """F1 of the positive class for two classes; for more, the mean over those that occur."""

    def of_class(label: int) -> float:
        chosen, true = predicted == label, labels == label
        return float(2 * np.sum(chosen & true) / max(chosen.sum() + true.sum(), 1))

    if classes == 2:
        return of_class(1)
    return float(np.mean([of_class(label) for label in np.union1d(predicted, labels)]))


def first_ranks(
    scores: ArrayLike, labels: Int[np.ndarray, " pairs"], queries: Int[np.ndarray, " pairs"]
) -> np.ndarray:
    """For each query, the place from 1 of its best pair that is labelled 1, or else infinity."""
    order = np.lexsort((-np.asarray(scores), queries))
    places = 1 + np.arange(len(order)) - np.searchsorted(queries[order], queries[order])
    ranks = np.full(queries.max() + 1, np.inf)
    np.minimum.at(ranks, queries[order], np.where(labels[order] == 1, places, np.inf))
    return ranks


def _ranks(values: ArrayLike) -> np.ndarray:
    _, inverse, counts = np.unique(np.asarray(values), return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[inverse]
