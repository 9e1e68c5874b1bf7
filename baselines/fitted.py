"""The systems that learn from scored pairs: a linear map over some features of a pair."""

import abc
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from jaxtyping import Float

from baselines.ridge import LinearMap, fit_ridge, training_pairs
from smd_jax.base import InputError, TextPairs
from smd_jax.data import AnyPairs, Labels, Pairs
from smd_jax.inference.cosine import Embed, embed_pairs, in_chunks


class Fitted(abc.ABC):
    """Scores are on the scale of the training labels, which `labels` gives."""

    map: LinearMap | None = None

    @property
    def labels(self) -> Labels | None:
        return self.map.labels if self.map else None

    def fit(self, pairs: AnyPairs, scores: Iterable[Any] | None = None) -> Self:
        """Learns from pairs and their scores, which `Pairs` may hold themselves."""
        examples, labels = training_pairs(pairs, scores)
        self.map = self._fit(examples, labels)
        return self

    def score(self, pairs: AnyPairs) -> Float[np.ndarray, " pairs"]:
        if (linear := self.map) is None:
            raise InputError("This system learns from scored pairs. Call its `fit` first.")
        return in_chunks(lambda chunk: linear(self._features(chunk)), pairs)

    def _fit(self, examples: Pairs, labels: Labels) -> LinearMap:
        return fit_ridge(in_chunks(self._features, examples), examples, labels)

    @abc.abstractmethod
    def _features(self, pairs: TextPairs) -> Float[np.ndarray, "pairs n"]: ...


class VectorRegression(Fitted):
    """Ridge on u∘v and |u − v|, for sentence vectors u and v."""

    def __init__(self, embed: Embed) -> None:
        self._embed = embed

    def _features(self, pairs: TextPairs) -> Float[np.ndarray, "pairs n"]:
        left, right = embed_pairs(self._embed, pairs)
        return np.hstack([left * right, np.abs(left - right)])
