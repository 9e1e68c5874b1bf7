"""Any scorer as a test for duplicates: its scale, its threshold and its directions."""

import dataclasses
import functools
import itertools
import logging
import math
import os
from collections.abc import Sequence
from typing import Any, Self, Union

import numpy as np
from jaxtyping import Float

from smd_jax.base import InputError, StrPath, option
from smd_jax.base.progress import Advance
from smd_jax.data import Labels, load_split
from smd_jax.inference import thresholds
from smd_jax.inference.predictor import Predictor, own_predictor
from smd_jax.inference.scorer import Scorer, unwrapped
from smd_jax.inference.scoring import terms_among
from smd_jax.models.encoders.encoder import Embed
from smd_jax.models.network import Network
from smd_jax.models.policy import Policy
from smd_jax.models.readout import SAFE_SCORE, ListBlend
from smd_jax.saving import finding
from smd_jax.tables.spelling import class_key, number, polarity, show
from smd_jax.text import input_warnings
from smd_jax.text.postings import IndexPairs

_log = logging.getLogger(__name__)

Model = Union[Scorer, StrPath, "ListScorer", None]
Scores = Float[np.ndarray, " pairs"]

# A published similarity has its own scale. Its cut keeps apart this share of the bundled sample's
# pairs that are not duplicates.
_KEPT_APART, _SAMPLE_PAIRS = 0.97, 300
_PAIRS_FOR_SCORER = 65_536
PROBES = [
    *("Where is my parcel?", "My delivery has not come", "Where was the parcel sent?"),
    *("Steel kettle 1.7 l", "Kettle, steel, 1.5 l", "A man is not playing a guitar"),
]
_SAME_SCORE = 2e-3  # Allows for the rounding of another processor.
_REWORDINGS = [
    ("How do I close my account?", "How can I close my account?"),
    ("A man is playing a guitar", "A man plays the guitar"),
    ("Steel kettle, 1.7 litres", "Steel kettle 1.7 l"),
]


@dataclasses.dataclass(frozen=True)
class ListScorer:
    """A scorer whose higher scores mean "more alike".

    Attributes:
        model: One of ours, as a `Predictor`, or else any `Scorer`.
        top: The highest score, which exact repeats get. Infinite if the scale is not known.
        threshold: From this score up, two texts are duplicates by default, if that is known.
        alike: The class that means a match, if the model has classes.
        borrowed: Whether the threshold was chosen for another scorer.
        blend: How a trained model shares its say with the default one, if it does.
        name: That of a model which comes with the package, so that a pickle need not hold it.
    """

    model: Any
    policy: Policy
    top: float
    threshold: float | None
    alike: int | None = None
    borrowed: bool = False
    blend: ListBlend | None = None
    name: tuple[Any, ...] = ()

    @classmethod
    def of(cls, model: Model | Predictor, positive: str | None = None) -> Self:
        if isinstance(model, cls):
            return model
        if (model := unwrapped(model)) is None or isinstance(model, str | os.PathLike):
            found = cls.of(finding.find(model), positive)
            return dataclasses.replace(found, name=(model,) if finding.is_builtin(model) else ())
        elif not isinstance(model, Scorer | Predictor):
            raise InputError(f"Expected a model or its folder, but got {type(model).__name__}.")
        ours = model if isinstance(model, Predictor) else own_predictor(model)
        if positive is not None and not (ours and ours.readout.outputs > 1):
            raise InputError(f"{option('positive')} names a class, but this model has none.")
        # Any other scorer may find texts alike whose vectors are not, so it has no floor.
        policy = ours.network.policy if ours else Policy(floor=-math.inf)
        labels = ours.readout.labels if ours else getattr(model, "labels", None)
        if isinstance(labels, Labels) and labels.classes is None:
            cut = labels.low + policy.scale_share * (labels.high - labels.low)
            scorer = cls(ours or model, policy, labels.high, cut)
        elif not ours:
            return cls(model, policy, math.inf, SAFE_SCORE, borrowed=True)
        elif labels and labels.classes:
            readout, alike = ours.readout, _alike_class(labels.classes, positive)
            cut = max(policy.probability, readout.calibration.threshold * (alike == 1))
            scorer = cls(ours, policy, 1.0, cut, alike, blend=readout.list_blend if alike else None)
        else:
            own = None if ours.readout.scale else SAFE_SCORE
            return cls(
                ours, policy, ours.readout.limits[1], own, None, not ours.network.encoder.builtin
            )
        if ours and positive is None and _starts_reversed(ours):
            scorer._refuse_if_reversed(ours.readout.classes)
        return scorer

    def __reduce__(self) -> tuple[Any, ...]:
        fields = tuple(getattr(self, field.name) for field in dataclasses.fields(self))
        return (self.of, self.name) if self.name else (type(self), fields)

    @property
    def network(self) -> Network | None:
        return self.model.network if isinstance(self.model, Predictor) else None

    @property
    def pretrained(self) -> bool:
        """Whether it is the default model, or another that `smd pretrain` made."""
        return self.policy.vocabulary is not None and self.model.readout.labels is None

    @property
    def repeat_score(self) -> float:
        return self.top if math.isfinite(self.top) else 1.0

    @functools.cached_property
    def default(self) -> Network | None:
        """The pretrained model that has a say in its scores. Its terms are a score and a topic."""
        if self.blend:  # That from which it was trained.
            return finding.find(
                "english" if self.model.network.english else None
            ).network.with_topic()
        return self.model.network.with_topic() if self.pretrained else None

    @functools.cached_property
    def embed(self) -> Embed:
        """A scorer that is not ours searches as the untrained score does, with no warning."""
        if self.network:
            return self.network.embedder()
        return input_warnings.gathered(silent=True)(Network.untrained().embedder())

    @functools.cached_property
    def own_threshold(self) -> float:
        """`threshold` or, failing that, one that keeps apart most of the sample's mismatches."""
        if self.threshold is not None:
            return self.threshold
        sample = load_split("sample", "train")
        labelled = zip(sample.texts, sample.labels or (), strict=True)
        scores = self.score_texts([x for x, label in labelled if label == "0"][:_SAMPLE_PAIRS])
        return min(float(f"{np.quantile(scores, _KEPT_APART):.4g}"), self.top)

    def default_threshold(self) -> float:
        """It warns unless the threshold was chosen for this kind of scorer."""
        if self.threshold is None:
            _log.warning(
                "This model comes with no threshold. Using %g, which keeps apart %.0f%% of the "
                "pairs that are not duplicates in our English sample. Those are hard, so it is "
                "strict: to find rewordings too, give a lower %s.",
                *(self.own_threshold, 100 * _KEPT_APART, option("threshold")),
            )
        elif self.borrowed:
            thresholds.warn_of_borrowing(self.threshold)
        return self.own_threshold

    def check(self, threshold: float | None, **counts: int | None) -> None:
        for name, count in counts.items():
            if count is not None and count < 1:
                raise InputError(f"{option(name)} must be at least 1, not {count}.")
        if threshold is not None and not (math.isfinite(threshold) and threshold <= self.top):
            scale = f"up to {self.top:g}, " if math.isfinite(self.top) else ""
            raise InputError(
                f"{option('threshold', threshold)} cannot be reached. Give a number {scale}on the "
                "scale of the model's scores."
            )
        if threshold is not None and 0 < threshold < 1 and 2 < self.top < math.inf:
            _log.warning("This model's scores run up to %g, so %g is low.", self.top, threshold)

    def score(self, texts: list[str], pairs: IndexPairs, advance: Advance) -> Scores:
        """The model's own scores of pairs of indices into `texts`."""
        if self.network:
            found, readout = terms_among(self.network, texts, pairs, advance), self.model.readout
            if self.alike is None:
                return readout.scores(found)
            return readout.probabilities(found)[:, self.alike]
        parts = []
        for part in np.array_split(pairs, -(-len(pairs) // _PAIRS_FOR_SCORER)):
            parts.append(np.asarray(self.model.score([(texts[a], texts[b]) for a, b in part])))
            if parts[-1].shape != (len(part),) or not np.isfinite(parts[-1]).all():
                raise InputError("The model did not give one finite score for each pair.")
            advance(len(part))
        return np.concatenate(parts)

    def score_texts(self, pairs: Sequence[tuple[str, str]]) -> Scores:
        texts = [text for pair in pairs for text in pair]
        with input_warnings.gathered(silent=True):
            return self.score(texts, np.arange(len(texts)).reshape(-1, 2), lambda _: None).round(6)

    def probes(self) -> list[float]:
        """Scores by which any scorer is known, whatever it is called and wherever it is kept."""
        return self.score_texts(list(itertools.combinations(PROBES, 2))).tolist()

    def identity(self) -> tuple[Any, ...]:
        """What a job's results depend on."""
        return np.round(self.probes(), 4).tolist(), self.threshold, self.blend

    def gives(self, probes: list[float]) -> bool:
        gaps = np.abs(np.subtract(self.probes(), probes))
        return bool(gaps.max() <= _SAME_SCORE * max(np.ptp(probes), 1))

    def _refuse_if_reversed(self, classes: Sequence[Any] | None) -> None:
        """It would take the least alike texts for duplicates."""
        unlike = [(left, _REWORDINGS[i - 1][1]) for i, (left, _) in enumerate(_REWORDINGS)]
        if self.score_texts(_REWORDINGS).mean() < self.score_texts(unlike).mean():
            mend = "Train it on labels that rise with likeness"
            if classes:
                mend = f"Give {option('positive', classes[0])} if that class means a match"
            raise InputError(f"This model gives its high scores to texts that are unlike. {mend}.")


def _starts_reversed(predictor: Predictor) -> bool:
    layer = predictor.network.params.get(str(predictor.network.family.start_layer))
    if not layer or predictor.readout.outputs > 2:
        return False
    return bool(np.diff(np.asarray(layer["kernel"])[0], prepend=0)[-1] < 0)


def _alike_class(classes: tuple[str, ...], positive: str | None) -> int:
    if positive is not None:
        found = [i for i, name in enumerate(classes) if class_key(name) == class_key(str(positive))]
    elif len(classes) == 2:
        found = [1]
    else:  # Of 0, 1 and 2, any may stand for entailment.
        found = [i for i, name in enumerate(classes) if polarity(name) > 0 and number(name) is None]
    if len(found) != 1:
        raise InputError(
            f"Name the class that means a match with {option('positive')}. The model's classes are "
            f"{', '.join(map(show, classes[:20]))}."
        )
    return found[0]
