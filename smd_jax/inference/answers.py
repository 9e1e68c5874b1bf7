"""A scorer's answers on labelled pairs, and their metrics."""

import collections
import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int, Shaped

from smd_jax.base import InputError, option
from smd_jax.data import Labels, Pairs, metrics
from smd_jax.data.pairs import has_minus_one
from smd_jax.inference import thresholds
from smd_jax.inference.predictor import gives_classes, labels_of, predictor_of
from smd_jax.inference.scorer import Scorer, predict
from smd_jax.tables.spelling import class_key

_YES_OR_NO = Labels(("0", "1"))


@dataclasses.dataclass(frozen=True)
class Answers:
    """A scorer's answers beside the right ones. Classes are indices into `classes`."""

    examples: Pairs
    gold: Shaped[np.ndarray, " pairs"]
    scores: Float[np.ndarray, " pairs"]
    classes: tuple[str, ...] | None = None
    chosen: Int[np.ndarray, " pairs"] | None = None
    cross_validated: bool = False  # Whether thresholds were chosen on these pairs themselves.

    def metrics(self) -> dict[str, Any]:
        """See `evaluate`."""
        if self.classes is None or self.chosen is None:
            return _correlations(self.scores, self.gold, self.examples.groups)
        return _agreement(self.chosen, self.gold, self.classes)


def pairs_for(scorer: Scorer, pairs: Any, labels: Sequence[Any] | None, task: str | None) -> Pairs:
    """Where a table has both classes and scores, takes the ones that the scorer gives."""
    return Pairs.of(pairs, labels, prefer_scores=task == "regression" or not gives_classes(scorer))


def answer(scorer: Scorer, pairs: Pairs, task: str | None, positive: str | None) -> Answers:
    """Runs the scorer on the pairs that have a label."""
    own = labels_of(scorer)
    known_to_it = own is not None and (has_minus_one(own.classes) if own.classes else own.low < 0)
    examples = pairs.labelled(keep_minus_one=task == "regression" or known_to_it)
    known = _known_classes(own, examples, task)
    predictor = predictor_of(scorer)
    if predictor and predictor.readout.scale:
        return _of_similarity(np.asarray(scorer.score(examples.texts)), examples, task, positive)
    if task is None and not gives_classes(scorer):
        task = "regression"
    meaning = known or _read_labels(examples, task, positive)
    if positive is not None and own is not None:
        raise InputError(f"A trained model has its positive class. Leave {option('positive')} out.")
    gold = meaning.encode(examples)
    if meaning.classes is None:
        return Answers(examples, gold, np.asarray(scorer.score(examples.texts)))
    if not known and len(meaning.classes) > 2:
        raise _too_many_classes(examples, meaning.classes)
    predictions = predict(scorer, examples.texts)
    chosen: Any = predictions.labels
    if chosen is None:
        raise InputError(f"This model gives no classes. Give {option('task', 'regression')}.")
    if known:
        index = {name: i for i, name in enumerate(meaning.classes)}
        chosen = [index[name] for name in chosen]
    return Answers(examples, gold, predictions.scores, meaning.classes, np.array(chosen))


def _of_similarity(
    scores: Float[np.ndarray, " pairs"], examples: Pairs, task: str | None, positive: str | None
) -> Answers:
    """Those of a published model that has no threshold. One pair is too few to choose one."""
    meaning = _read_labels(examples, task, positive)
    gold = meaning.encode(examples)
    if meaning.classes is None or len(gold) < 2:
        return Answers(examples, gold, scores)
    if len(meaning.classes) > 2:
        raise _too_many_classes(examples, meaning.classes)
    chosen = thresholds.cross_validated(scores, gold)
    return Answers(examples, gold, scores, meaning.classes, chosen, cross_validated=True)


def _too_many_classes(examples: Pairs, classes: Sequence[str]) -> InputError:
    return InputError(
        f"{examples.source} has {len(classes)} classes, and a similarity can tell only two apart. "
        f"Train a model on them, or give {option('task', 'regression')} if they are scores."
    )


def _read_labels(examples: Pairs, task: str | None, positive: str | None) -> Labels:
    """Unlike training, measuring makes sense when every label is the same."""
    if task == "regression":
        return Labels(None)
    if len({class_key(label or "") for label in examples.labels or ()}) > 1:
        return Labels.infer(examples, task, positive)
    try:
        _YES_OR_NO.encode(examples)
    except InputError:
        return Labels(None)
    return _YES_OR_NO


def _known_classes(own: Labels | None, examples: Pairs, task: str | None) -> Labels | None:
    """The scorer's own classes, unless it is to be correlated with scores."""
    if own is None or own.classes is None:
        return None
    if task == "regression":
        if len(own.classes) > 2:
            raise InputError("A model of more than two classes gives no score to correlate.")
        return None
    try:
        own.encode(examples)
    except InputError:
        if len(own.classes) > 2 or task or _read_labels(examples, None, None).classes:
            raise
        return None
    return own


def _agreement(
    chosen: Int[np.ndarray, " pairs"], gold: Int[np.ndarray, " pairs"], classes: Sequence[str]
) -> dict[str, Any]:
    def figures(answers: np.ndarray) -> dict[str, float]:
        accuracy = float(np.mean(answers == gold))
        return {"accuracy": accuracy, "f1": metrics.f1(answers, gold, len(classes))}

    counts = np.bincount(gold)
    commonest = int(np.flatnonzero(counts == counts.max())[-1])
    majority = {"label": classes[commonest], **figures(np.full_like(gold, commonest))}
    return {"pairs": len(gold), **figures(chosen), "majority": majority}


def _correlations(
    scores: Float[np.ndarray, " pairs"], gold: Float[np.ndarray, " pairs"], sets: list[str] | None
) -> dict[str, Any]:
    rows = collections.defaultdict(list)
    for row, name in enumerate(sets or ()):
        rows[name].append(row)
    if len(rows) < 2:
        pearson, spearman = metrics.pearson(scores, gold), metrics.spearman(scores, gold)
        return {"pairs": len(gold), "pearson": pearson, "spearman": spearman}
    each = {name: _correlations(scores[r], gold[r], None) for name, r in rows.items()}
    means = {
        metric: sum(one[metric] * one["pairs"] for one in each.values()) / len(gold)
        for metric in ("pearson", "spearman")
    }
    return {"pairs": len(gold), **means, "sets": each}
