"""Turns a teacher's outputs into targets on the user's own labels."""

import dataclasses
import itertools
import logging
import random
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from smd_jax.base import InputError, option
from smd_jax.data import Dataset, Pairs, metrics
from smd_jax.data.overlap import text_key
from smd_jax.models.readout import Readout
from smd_jax.training.teaching.forming import Pair, allowed, form_pairs
from smd_jax.training.teaching.runner import Outputs
from smd_jax.training.teaching.teacher import Teacher

_log = logging.getLogger(__name__)

_PAIRS_FOR_LINE, _SHARE_FOR_LINE = 1024, 0.25  # To fit the teacher's outputs to the labels.
_DEV_PAIRS, _SHARE_FOR_DEV = 2000, 0.1
_FEWEST_TEXTS = 10
_BY_TEACHER, _NEW = "the teacher's pairs", "new pairs to train on as well"


class Lessons(NamedTuple):
    """Pairs with a teacher's targets: a regression's, or a probability for each class."""

    pairs: list[Pair]
    targets: np.ndarray


@dataclasses.dataclass(frozen=True)
class Teaching:
    """A teacher, and the user's unlabelled texts and pairs."""

    teacher: Teacher
    texts: Sequence[str] = ()
    pairs: Sequence[Pair] = ()

    def label(self, dataset: Dataset, dev_fraction: float) -> Dataset:
        """For a data set with no labels to train on: a few pairs, and dev pairs, by the teacher.

        The dev pairs are formed from texts that are held out.
        """
        if dataset.dev is not None:
            raise InputError(
                f"With no labelled pairs to train on, the teacher labels the dev pairs too. Give "
                f"your labelled pairs to train on, and leave {option('dev')} out."
            )
        tests = _keys(dataset.test)
        every = [*self.texts, *(text for pair in self.pairs for text in pair)]
        keys = sorted({text_key(text) for text in every if text.strip()} - tests)
        if len(keys) < _FEWEST_TEXTS:
            raise InputError(
                f"With no labels, a teacher needs at least {_FEWEST_TEXTS} different texts in "
                f"{option('unlabelled')}, but it has {len(keys)}."
            )
        held = set(
            random.Random(0).sample(keys, min(max(round(dev_fraction * len(keys)), 3), _DEV_PAIRS))
        )
        dev = self._labelled((set(keys) - held) | tests, _DEV_PAIRS, "dev pairs")
        train = self._labelled(_keys(dev) | held | tests, _PAIRS_FOR_LINE, "training pairs")
        labels = self.teacher.labels
        task = "classification" if labels and labels.classes else "regression"
        return dataclasses.replace(dataset, train=train, dev=dev, task=task)

    def lessons(
        self, train: Pairs, held_out: Sequence[Pairs | None], readout: Readout, symmetric: bool
    ) -> Lessons:
        """New pairs from the training and the unlabelled texts, without any that is `held_out`."""
        teacher, keys = self.teacher, _keys(*held_out)
        given = allowed(dict.fromkeys(self.pairs), keys)
        formed = itertools.chain(given, form_pairs([*train.texts, *given], self.texts, keys))
        both = symmetric and teacher.directed
        if teacher.labels == readout.labels or train.source == _BY_TEACHER:
            pairs, outputs = teacher.score(formed, _NEW, both_orders=both)
            targets = np.mean(np.split(outputs, 1 + both, axis=1), axis=0) if pairs else outputs
            targets = targets if readout.classes else readout.to_targets(targets[:, 0])
        else:
            line = self._fit_line(train, keys, readout, both)
            pairs, outputs = teacher.score(formed, _NEW, both_orders=both)
            targets = line(outputs) if pairs else outputs
        if not pairs:
            raise InputError(
                "No pairs could be formed for the teacher, since every text is also in the dev or "
                f"the test pairs. Give more texts with {option('unlabelled')}."
            )
        return Lessons(pairs, targets.astype(np.float32))

    def _labelled(self, held_out: set[str], most: int, what: str) -> Pairs:
        texts = [*self.texts, *itertools.chain(*self.pairs)]
        formed = itertools.islice(form_pairs(allowed(self.pairs, held_out), texts, held_out), most)
        pairs, outputs = self.teacher.score(formed, what, share=_SHARE_FOR_DEV)
        classes = self.teacher.labels.classes if self.teacher.labels else None
        labels = np.array(classes)[outputs.argmax(axis=1)] if classes else outputs[:, 0]
        return Pairs.of(Pairs(pairs, source=_BY_TEACHER), labels)

    def _fit_line(self, train: Pairs, held_out: set[str], readout: Readout, both: bool) -> Any:
        """A function from the teacher's outputs to targets, fitted on some training pairs."""
        from sklearn.linear_model import LogisticRegression, Ridge
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        known = dict(zip(train.texts, readout.targets(train), strict=True))
        usable = allowed(known, held_out)
        usable = random.Random(0).sample(usable, min(len(usable), _PAIRS_FOR_LINE))
        pairs, outputs = self.teacher.score(
            usable, "of the labelled pairs", share=_SHARE_FOR_LINE, both_orders=both
        )
        targets = np.array([known[pair] for pair in pairs])
        if len(set(targets)) < 2:
            raise InputError(
                "The teacher's scores are fitted to your labels on training pairs that share no "
                f"text with dev or test, but the {len(pairs)} that it scored do not have two "
                "different labels. Give more labelled pairs, or a larger "
                f"{option('teacher_pairs')}."
            )

        def features(outputs: Outputs) -> Outputs:
            if readout.classes and outputs.shape[1] > 1:
                outputs = np.log(outputs + 1e-3)
            orders = np.split(outputs, 1 + both, axis=1)
            return np.hstack(list(np.sort(orders, axis=0)))

        model = make_pipeline(
            StandardScaler(), LogisticRegression() if readout.classes else Ridge(0.1)
        )
        fitted = model.fit(features(outputs), targets).predict(features(outputs))
        if not readout.classes:
            _log.info(
                "On those, its scores correlate with the labels at %.3f.",
                metrics.pearson(fitted, targets),
            )
            return lambda outputs: model.predict(features(outputs))
        _log.info(
            "On those, it agrees with %.1f%% of the labels.", 100 * np.mean(fitted == targets)
        )
        return lambda outputs: (
            model.predict_proba(features(outputs)) @ np.eye(readout.outputs)[model.classes_]
        )


def _keys(*sets: Pairs | None) -> set[str]:
    return {text_key(text) for pairs in sets if pairs for pair in pairs.texts for text in pair}
