"""A network with its readout: all that scoring, matching, explaining and export need of a model."""

import abc
import dataclasses
import functools
import weakref
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from smd_jax.base import InputError, TextPairs
from smd_jax.batching.encoded import Batch
from smd_jax.conflicts import verdicts
from smd_jax.data import AnyPairs, Labels, Pairs
from smd_jax.inference import scoring, thresholds
from smd_jax.inference.scorer import Predictions, unwrapped
from smd_jax.models.encoders.encoder import Encoder, Params
from smd_jax.models.network import Network
from smd_jax.models.readout import SAFE_SCORE, Calibration, Readout, Terms
from smd_jax.text import input_warnings

_warned = weakref.WeakSet[Encoder]()


@dataclasses.dataclass(frozen=True)
class Predictor:
    network: Network
    readout: Readout

    def terms(self, pairs: AnyPairs) -> Terms:
        return scoring.terms_of_texts(self.network, Pairs.of(pairs).texts)

    def choices(self, pairs: TextPairs, terms: Terms) -> Int[np.ndarray, " pairs"]:
        """Each pair's class, as an index into the readout's."""
        readout = self.readout
        if not readout.heeds_conflicts:
            return readout.choices(terms)
        with input_warnings.gathered(silent=True):
            chosen = verdicts.labels(pairs, readout.scores(terms), self.scores, **self.label_rule)
        return chosen.astype(np.int32)

    @functools.cached_property
    def label_rule(self) -> dict[str, Any]:
        """The settings of `verdicts.labels`, for a model that heeds conflicts."""
        network, calibration = self.network, self.readout.calibration
        return {
            "threshold": calibration.threshold,
            "safe": SAFE_SCORE,
            "multilingual": network.multilingual,
            "log_odds": start_log_odds(network, calibration) if self.readout.labels else None,
        }

    def scores(self, pairs: AnyPairs) -> Float[np.ndarray, " pairs"]:
        return self.readout.scores(self.terms(pairs))

    def warn_of_borrowed_threshold(self) -> None:
        """For wherever its classes are used. It warns once."""
        if self.readout.borrowed and self.network.encoder not in _warned:
            _warned.add(self.network.encoder)
            thresholds.warn_of_borrowing(self.readout.calibration.threshold)

    def apply(self, params: Params, batch: Batch) -> Float[Array, " *pairs"]:
        """See `PairModel.apply`."""
        if not isinstance(batch, Batch):
            raise InputError(f"`batch` must come from `encode`, but is a {type(batch).__name__}.")
        leading = batch.mask.shape[:-2]  # None are left under `vmap`.
        flat = jax.tree.map(lambda x: jax.lax.collapse(x[None], 0, len(leading) + 1), batch)
        if not len(flat.mask):
            return jax.numpy.zeros(leading)
        return self.readout.scores(self.network.public_terms(params, flat)).reshape(leading)


def start_log_odds(network: Network, calibration: Calibration) -> tuple[float, float]:
    """The slope and the shift from a similarity to an untrained network's log-odds of its class."""
    layer = jax.tree.map(np.asarray, network.params[str(network.family.start_layer)])
    ends = np.array([[0.0], [1.0]]) * layer["kernel"] + layer["bias"]
    low, high = np.diff(calibration(np.stack([ends, 0 * ends], axis=1)))[:, 0].tolist()
    return high - low, low


class NetworkScorer(abc.ABC):
    """What `PairModel` and `Mover` share. The rest of the library calls `predictor_of` on them."""

    @property
    @abc.abstractmethod
    def _predictor(self) -> Predictor: ...

    def score(self, pairs: AnyPairs) -> Float[np.ndarray, " pairs"]:
        """One score for each pair, in order.

        Args:
            pairs: Pairs of texts, in any form that `Pairs.of` takes.

        Returns:
            For two classes, the positive one's probability; for more, the chosen one's. For a
            regression, a value on the training labels' scale. For a `Mover`, the similarity.
            For a published model with one output, the score that its authors give.
        """
        return self._predictor.scores(pairs)

    def predict(self, pairs: AnyPairs) -> Predictions:
        """Each pair's score and class, as the named tuple `(scores, labels)`.

        Classes are spelt as in the training labels, and a regression or a published similarity has
        None. A `Mover` gives 1 for a score that reaches its threshold, and otherwise 0. So does
        the pretrained model, but it gives 0 to texts that contradict each other, or are the same
        but for one conflict, such as another number. A `fast` model does so too, if training
        kept it as it started.
        """
        predictor, texts = self._predictor, Pairs.of(pairs).texts
        terms, readout = predictor.terms(texts), predictor.readout
        classes: Any = readout.classes
        predictor.warn_of_borrowed_threshold()
        labels = classes and [classes[index] for index in predictor.choices(texts, terms).tolist()]
        return Predictions(readout.scores(terms), labels)


def predictor_of(scorer: object) -> Predictor | None:
    """That of a `PairModel`, a `Mover` or a fitted estimator. Other scorers have none."""
    scorer = unwrapped(scorer)
    return scorer._predictor if isinstance(scorer, NetworkScorer) else None


def own_predictor(scorer: object) -> Predictor | None:
    """As `predictor_of`, but none for a user's subclass, which may score in its own way."""
    return predictor_of(scorer) if NetworkScorer in type(unwrapped(scorer)).__bases__ else None


def labels_of(scorer: object) -> Labels | None:
    """Those that it was trained on. The untrained and the pretrained scores have none."""
    predictor = predictor_of(scorer)
    bare = predictor and not predictor.readout.labels and not predictor.readout.scale
    return None if bare else getattr(scorer, "labels", None)


def gives_classes(scorer: object) -> bool:
    """Whether its predictions have labels as well as scores."""
    own = labels_of(scorer)
    return hasattr(scorer, "predict") and (own is None or own.classes is not None)
