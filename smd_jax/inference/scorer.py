"""What every model and every STS system has in common."""

from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from jaxtyping import Float

from smd_jax.base import InputError, TextPairs


@runtime_checkable
class Scorer(Protocol):
    """Anything with a `score` method. `evaluate`, `find_duplicates` and `match` take any.

    >>> class SameLength:
    ...     def score(self, pairs):
    ...         return np.array([len(left) == len(right) for left, right in pairs], float)
    >>> isinstance(SameLength(), Scorer)
    True
    """

    def score(self, pairs: TextPairs) -> Float[np.ndarray, " pairs"]:
        """One score for each pair, in order. It is higher for texts that are more alike."""
        ...


class Predictions(NamedTuple):
    """Each pair's score and, unless the task is regression, its class."""

    scores: Float[np.ndarray, " pairs"]
    labels: list[str] | list[int] | None


def predict(scorer: Scorer, pairs: TextPairs) -> Predictions:
    """The scorer's own predictions if it makes any, and otherwise its scores alone."""
    own = getattr(scorer, "predict", None)
    return own(pairs) if own else Predictions(np.asarray(scorer.score(pairs)), None)


def finite(results: np.ndarray) -> np.ndarray:
    """What a model has computed. Even finite weights can overflow, if they are huge."""
    if not np.isfinite(results).all():
        raise InputError(
            "The model gave a score that is NaN or infinite, so its weights are damaged. Get a "
            "good copy of it, or train it again."
        )
    return results


def unwrapped(model: Any) -> Any:
    """A fitted scikit-learn estimator's own model. Its `score` means something else."""
    return getattr(model, "model_", model)
