"""Any scorer as a judge of how alike two texts are: its scale, its threshold and its directions."""

import contextlib
import dataclasses
import logging
import math
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from jaxtyping import Float, Int

from smd_jax.data import Labels
from smd_jax.data.spelling import class_key, number, polarity, show
from smd_jax.errors import InputError
from smd_jax.models.network import Network
from smd_jax.pair_model import PairModel
from smd_jax.scorer import Scorer
from smd_jax.untrained import Mover

Model = Scorer | str | os.PathLike[str] | None
IndexPairs = Int[np.ndarray, "pairs 2"]
Scores = Float[np.ndarray, " pairs"]

# The lowest cuts at which nine in ten of the pairs that pass are duplicates, on each dev set that
# `smd study duplicates --parts=defaults` measures.
SIMILARITY_THRESHOLD = 0.94
PROBABILITY_THRESHOLD = 0.9
SCALE_THRESHOLD = 0.9  # A share of the range of a regression model's labels.

# A scorer reads each text once in a call, so calls are as large as memory allows.
_PAIRS_AT_ONCE, _CHARACTERS_AT_ONCE = 1_000_000, 20_000_000


@dataclasses.dataclass(frozen=True)
class Judge:
    """A scorer whose higher scores mean "more alike".

    Attributes:
        top: The highest score, which exact repeats get. Infinite if the scale is not known.
        threshold: From this score up, two texts are duplicates by default.
        symmetric: Whether the order of the texts is known not to count.
        network: The scorer's network, if it is one of ours.
        untrained: Whether the score is the mover's similarity blended with the cosine.
    """

    function: Callable[[Sequence[tuple[str, str]]], Any]
    top: float
    threshold: float
    symmetric: bool = False
    network: Network | None = None
    untrained: bool = False

    @classmethod
    def of(cls, model: Model, positive: str | None = None) -> Self:
        if model is None:
            model = Mover()
        elif isinstance(model, str | os.PathLike):
            model = PairModel.load(model)
        if not isinstance(model, Scorer):
            raise InputError(f"Expected a model or its folder, but got {type(model).__name__}.")
        labels: Labels | None = getattr(model, "labels", None)
        if positive is not None and not (isinstance(model, PairModel) and model.labels.classes):
            raise InputError("--positive names a class, but this model has none. Leave it out.")
        if isinstance(model, Mover):
            return cls(model.score, 1.0, SIMILARITY_THRESHOLD, True, model._network, untrained=True)
        judge = cls(model.score, math.inf, SIMILARITY_THRESHOLD)
        if isinstance(labels, Labels) and labels.classes is None:
            cut = labels.low + SCALE_THRESHOLD * (labels.high - labels.low)
            judge = cls(model.score, labels.high, round(cut, 9))
        if not isinstance(model, PairModel):
            return judge
        trained = model._fitted
        if trained.labels.classes is not None:
            chance, alike = model.probabilities, _alike_class(trained.labels.classes, positive)
            cut = max(PROBABILITY_THRESHOLD, trained.calibration.threshold if alike == 1 else 0)
            judge = cls(lambda pairs: chance(pairs)[:, alike], 1.0, cut)
        symmetric = bool(trained.settings.symmetric) or trained.settings.relation == "energy"
        return dataclasses.replace(judge, symmetric=symmetric, network=trained.network)

    @property
    def repeat_score(self) -> float:
        return self.top if math.isfinite(self.top) else 1.0

    def check(self, threshold: float | None) -> None:
        if threshold is not None and not (math.isfinite(threshold) and threshold <= self.top):
            scale = f"up to {self.top:g}, " if math.isfinite(self.top) else ""
            raise InputError(
                f"--threshold={threshold:g} cannot be reached. Give a number {scale}on the scale "
                "of `smd score`."
            )

    def score(self, texts: Sequence[str], pairs: IndexPairs) -> Scores:
        """The scores of pairs of indices into `texts`."""
        scores = np.empty(len(pairs))
        for rows in _chunks(texts, pairs):
            left, right = ([texts[i] for i in side] for side in pairs[rows].T.tolist())
            values = np.asarray(self.function(list(zip(left, right, strict=True))), np.float64)
            if values.shape != (len(left),) or not np.isfinite(values).all():
                raise InputError("The model did not give one finite score for each pair.")
            scores[rows] = values
        return scores.round(6)  # Float32's last digit would fail equal texts at a threshold of 1.

    @contextlib.contextmanager
    def warning_once(self) -> Iterator[None]:
        """The reader warns in each call, of that call's texts. A survey counts the whole list."""
        seen: set[object] = set()

        def is_news(record: logging.LogRecord) -> bool:
            news = self.network is None and record.msg not in seen
            seen.add(record.msg)
            return news

        reader = logging.getLogger("smd_jax.text.encoding")
        reader.addFilter(is_news)
        try:
            yield
        finally:
            reader.removeFilter(is_news)


def _alike_class(classes: tuple[str, ...], positive: str | None) -> int:
    if positive is not None:
        found = [i for i, name in enumerate(classes) if class_key(name) == class_key(str(positive))]
    elif len(classes) == 2:
        found = [1]
    else:  # Of 0, 1 and 2, any may stand for entailment.
        found = [i for i, name in enumerate(classes) if polarity(name) > 0 and number(name) is None]
    if len(found) != 1:
        raise InputError(
            "Name the class that means a match with --positive. The model's classes are "
            f"{', '.join(map(show, classes[:20]))}."
        )
    return found[0]


def _chunks(texts: Sequence[str], pairs: IndexPairs) -> Iterator[slice]:
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    start = 0
    while start < len(pairs):
        ahead = pairs[start : start + _PAIRS_AT_ONCE]
        present, first = np.unique(ahead, return_index=True)
        read = np.cumsum(np.bincount(first // 2, lengths[present], len(ahead)))
        size = max(1, int(np.searchsorted(read, _CHARACTERS_AT_ONCE)))
        yield slice(start, start + size)
        start += size
