"""Correlations on each set and over all of them, with bootstrap intervals."""

from collections.abc import Callable, Mapping

import numpy as np
from jaxtyping import Float

ALL = "all"
RESAMPLES = 1000

Metric = Callable[[np.ndarray, np.ndarray], float]
BySet = Mapping[str, Float[np.ndarray, " pairs"]]


def correlations(metric: Metric, scores: BySet, gold: BySet) -> dict[str, float]:
    """`all` is the mean over the sets, weighted by their sizes."""
    each = {name: metric(scores[name], gold[name]) for name in gold}
    sizes = [len(values) for values in gold.values()]
    return {**each, ALL: float(np.average(list(each.values()), weights=sizes))}


def intervals(metric: Metric, scores: BySet, gold: BySet) -> dict[str, tuple[float, float]]:
    """95% percentile intervals, from resampling the pairs of each set, alike for every method."""
    random, draws = np.random.default_rng(0), []
    for _ in range(RESAMPLES):
        rows = {
            name: random.integers(len(values), size=len(values)) for name, values in gold.items()
        }
        resampled = ({name: side[name][rows[name]] for name in rows} for side in (scores, gold))
        draws.append(list(correlations(metric, *resampled).values()))
    bounds = np.percentile(draws, [2.5, 97.5], axis=0).T.tolist()
    return {name: (low, high) for name, (low, high) in zip([*gold, ALL], bounds, strict=True)}
