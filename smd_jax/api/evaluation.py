"""Measures any scorer on labelled pairs."""

from collections.abc import Sequence
from typing import Any

from smd_jax.data import AnyPairs
from smd_jax.inference.answers import answer, pairs_for
from smd_jax.inference.scorer import Scorer, unwrapped


def evaluate(
    scorer: Scorer,
    pairs: AnyPairs,
    labels: Sequence[Any] | None = None,
    *,
    task: str | None = None,
    positive: str | None = None,
) -> dict[str, Any]:
    """Measures a scorer against labels: by accuracy and F1 for classes, or else by correlation.

    Args:
        scorer: Any `Scorer`, or a fitted estimator. Without a `predict`, it is correlated.
        pairs: Pairs of texts, in any form that `Pairs.of` takes.
        labels: A class or a score for each pair, unless `pairs` holds them.
        task: "classification" or "regression", if the labels do not make that clear.
        positive: For an untrained scorer, the class that means "alike".

    Returns:
        The number of `pairs`, with `accuracy`, `f1` and the `majority` baseline, or with `pearson`
        and `spearman`. Over several `sets`, a correlation is their mean, weighted by size.

    >>> from smd_jax import Mover
    >>> evaluate(Mover(), [("a dog", "the dog"), ("a dog", "tax law")], [1, 0])["accuracy"]
    1.0
    """
    scorer = unwrapped(scorer)
    return answer(scorer, pairs_for(scorer, pairs, labels, task), task, positive).metrics()
