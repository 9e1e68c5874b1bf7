"""Any scorer as a judge of how alike two texts are: its scale, its threshold and its directions."""

import contextlib
import dataclasses
import functools
import logging
import math
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from jaxtyping import Float, Int

from smd_jax.data import Labels
from smd_jax.data.batching import EncodedPairs
from smd_jax.data.spelling import class_key, number, polarity, show
from smd_jax.errors import InputError
from smd_jax.model_folder import Trained, regression_scores
from smd_jax.models.network import Network
from smd_jax.pair_model import PairModel
from smd_jax.progress import progress
from smd_jax.scorer import Scorer, unwrapped
from smd_jax.text import troubles
from smd_jax.training.calibration import probabilities
from smd_jax.untrained import Mover

_log = logging.getLogger(__name__)

Model = Scorer | str | os.PathLike[str] | None
IndexPairs = Int[np.ndarray, "pairs 2"]
Scores = Float[np.ndarray, " pairs"]
_Advance = Callable[[float], None]

# Of those tried, the lowest cuts at which nine in ten pairs are duplicates, on each dev set that
# `smd study duplicates --parts=defaults` measures.
SIMILARITY_THRESHOLD = 0.94
PROBABILITY_THRESHOLD = 0.8
SCALE_THRESHOLD = 0.9  # A share of the range of a regression model's labels.

# Each text is tokenised once for a chunk of pairs, so chunks are as large as memory allows.
_PAIRS_AT_ONCE, _CHARACTERS_AT_ONCE = 2_000_000, 10_000_000
_PAIRS_FOR_SCORER = 65_536


@dataclasses.dataclass(frozen=True)
class Judge:
    """A scorer whose higher scores mean "more alike".

    Attributes:
        function: Scores pairs of indices into some texts, and reports its progress.
        top: The highest score, which exact repeats get. Infinite if the scale is not known.
        threshold: From this score up, two texts are duplicates by default.
        symmetric: Whether the order of the texts is known not to count.
        network: The scorer's network, if it is one of ours.
        untrained: Whether the score is the mover's similarity blended with the cosine.
    """

    function: Callable[[list[str], IndexPairs, _Advance], Any]
    top: float
    threshold: float
    symmetric: bool = False
    network: Network | None = None
    untrained: bool = False

    @classmethod
    def of(cls, model: Model, positive: str | None = None) -> Self:
        model = unwrapped(model)
        if model is None:
            model = Mover()
        elif isinstance(model, str | os.PathLike):
            model = PairModel.load(model)
        if not isinstance(model, Scorer):
            raise InputError(f"Expected a model or its folder, but got {type(model).__name__}.")
        if positive is not None and not (type(model) is PairModel and model.labels.classes):
            raise InputError("--positive names a class, but this model has none. Leave it out.")
        # A subclass may score in its own way, so it counts as any other scorer.
        if type(model) is PairModel:
            return cls._of_trained(model._fitted, positive)
        if type(model) is Mover:
            network = model._network
            function = functools.partial(_on_network, network, network.similarities)
            return cls(function, 1.0, SIMILARITY_THRESHOLD, True, network, untrained=True)
        function, labels = functools.partial(_on_scorer, model), getattr(model, "labels", None)
        if isinstance(labels, Labels) and labels.classes is None:
            return cls(function, labels.high, _on_scale(SCALE_THRESHOLD, labels))
        return cls(function, math.inf, SIMILARITY_THRESHOLD)

    @classmethod
    def _of_trained(cls, trained: Trained, positive: str | None) -> Self:
        labels, network, settings = trained.labels, trained.network, trained.settings
        if labels.classes is None:
            top, threshold = labels.high, _on_scale(SCALE_THRESHOLD, labels)
        else:
            alike = _alike_class(labels.classes, positive)
            own = trained.calibration.threshold if alike == 1 else 0
            top, threshold = 1.0, max(PROBABILITY_THRESHOLD, own)

        def compute(pairs: EncodedPairs, advance: _Advance) -> Scores:
            outputs = trained.calibration(network.terms(pairs, advance))
            if labels.classes is None:
                return regression_scores(outputs, labels)
            return probabilities(outputs)[:, alike]

        function = functools.partial(_on_network, network, compute)
        symmetric = bool(settings.symmetric) or settings.relation == "energy"
        return cls(function, top, threshold, symmetric, network)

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
        if threshold is not None and 0 < threshold < 1 and 2 < self.top < math.inf:
            _log.warning("This model's scores run up to %g, so %g is low.", self.top, threshold)

    def score(self, texts: Sequence[str], pairs: IndexPairs) -> Scores:
        """The scores of pairs of indices into `texts`."""
        scores = np.empty(len(pairs))
        with progress("Comparing", len(pairs), "pairs") as advance:
            for rows in _chunks(texts, pairs):
                present, local = np.unique(pairs[rows], return_inverse=True)
                some = [texts[i] for i in present.tolist()]
                scores[rows] = self.function(some, local.reshape(-1, 2), advance)
        return scores.round(6)  # Float32's last digit would fail equal texts at a threshold of 1.

    def warning_once(self) -> contextlib.AbstractContextManager[None]:
        """For a whole job. A survey gives a network's warnings, and counts each text once."""
        return troubles.gathered(silent=self.network is not None)


def _on_network(
    network: Network,
    compute: Callable[[EncodedPairs, _Advance], Scores],
    texts: list[str],
    pairs: IndexPairs,
    advance: _Advance,
) -> Scores:
    """As the model's own `score`, which would tokenise a text again for most of its pairs."""
    encoded = network.encode([(text, text) for text in texts])
    return compute(encoded.with_pairs(encoded.pairs[:, 0][pairs]), advance)


def _on_scorer(scorer: Scorer, texts: list[str], pairs: IndexPairs, advance: _Advance) -> Scores:
    parts = []
    for part in np.array_split(pairs, -(-len(pairs) // _PAIRS_FOR_SCORER)):
        parts.append(np.asarray(scorer.score([(texts[a], texts[b]) for a, b in part.tolist()])))
        if parts[-1].shape != (len(part),) or not np.isfinite(parts[-1]).all():
            raise InputError("The model did not give one finite score for each pair.")
        advance(len(part))
    return np.concatenate(parts)


def _on_scale(share: float, labels: Labels) -> float:
    return labels.low + share * (labels.high - labels.low)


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
    start = 0
    while start < len(pairs):
        ahead = pairs[start : start + _PAIRS_AT_ONCE]
        present, first = np.unique(ahead, return_index=True)
        lengths = [len(texts[i]) for i in present.tolist()]
        read = np.cumsum(np.bincount(first // 2, lengths, len(ahead)))
        size = max(1, int(np.searchsorted(read, _CHARACTERS_AT_ONCE)))
        yield slice(start, start + size)
        start += size
