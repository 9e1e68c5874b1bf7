"""From labelled texts and settings to a trained model: all that comes before the training loop."""

import dataclasses
import logging

import numpy as np

from smd_jax import continuing
from smd_jax.data import Dataset, Labels, Pairs, fingerprint, split_off
from smd_jax.data.overlap import warn_of_overlap
from smd_jax.errors import InputError
from smd_jax.model_folder import TARGET_SPAN, Trained, count_outputs, training_record
from smd_jax.models.network import Network
from smd_jax.settings import Settings
from smd_jax.text import troubles
from smd_jax.training import checkpoints, loop
from smd_jax.training.board import Record
from smd_jax.training.calibration import Calibration
from smd_jax.training.trainer import Examples

_log = logging.getLogger(__name__)


def fit(
    dataset: Dataset,
    settings: Settings,
    parent: Trained | None,
    saving: checkpoints.Saving | None,
    record: Record,
) -> tuple[Trained, Pairs]:
    """The trained model, and the dev pairs that chose its epoch."""
    if dataset.train is None:
        raise InputError(f"{dataset.name} has no training pairs.")
    train = dataset.train.labelled()
    labels = _read_labels(train, settings.task or dataset.task, settings.positive, parent)
    train, dev = _split(train, dataset.dev, labels, settings)
    targets = [_targets(labels, pairs) for pairs in (train, dev)]
    if dataset.test:
        labels.encode(dataset.test.labelled())  # A bad label is better found before training.
        warn_of_overlap(train, dataset.test)
    if settings.symmetric is None:
        symmetric = _is_symmetric(labels, settings, dataset.symmetric)
        if parent and labels is parent.labels:
            symmetric = bool(parent.settings.symmetric)
        settings = dataclasses.replace(settings, symmetric=symmetric)

    network, calibration = _starting_point(settings, labels, parent)
    _log.info(
        "Training on %s pairs, with %s as dev: %s.",
        *(f"{len(train):,}", f"{len(dev):,}", _describe(labels, settings)),
    )
    with troubles.gathered():
        train_set, dev_set = (
            Examples(network.encode(pairs.texts), values, pairs.groups)
            for pairs, values in zip((train, dev), targets, strict=True)
        )
    saves = saving and checkpoints.Checkpoints(
        *saving, settings, checkpoints.digest(network, train_set, dev_set)
    )
    network, best, history = loop.fit(
        network, train_set, dev_set, settings, calibration, saves, record
    )
    training = training_record(dataset.name, len(train), len(dev))
    seen = fingerprint.of(dataset.train.texts, parent.fingerprint if parent else "")
    outcome = best.calibration, best.epoch, history
    return Trained(settings, network, labels, *outcome, {}, training, seen), dev


def _read_labels(
    pairs: Pairs, task: str | None, positive: str | None, parent: Trained | None
) -> Labels:
    if parent and not positive and continuing.same_task(parent.labels, pairs, task):
        return parent.labels
    return Labels.infer(pairs, task, positive)


def _split(
    train: Pairs, dev: Pairs | None, labels: Labels, settings: Settings
) -> tuple[Pairs, Pairs]:
    if dev is not None:
        return train, dev.labelled()
    stratify = labels.classes is not None
    rest, held_out = split_off(train, settings.dev_fraction, settings.seed, stratify=stratify)
    if not len(held_out):
        _log.warning("There are too few pairs to hold any out, so the training pairs serve as dev.")
        return train, train
    return rest, held_out


def _targets(labels: Labels, pairs: Pairs) -> np.ndarray:
    values = labels.encode(pairs)
    if labels.classes is not None:
        return values
    shares = (values - labels.low) / (labels.high - labels.low)
    return ((shares - 0.5) * TARGET_SPAN).astype(np.float32)


def _is_symmetric(labels: Labels, settings: Settings, known: bool | None) -> bool:
    if settings.relation != "flow":
        return settings.relation == "energy"
    if known is not None:
        return known
    classes = labels.classes or ()
    return len(classes) <= 2 and not any("entail" in name.lower() for name in classes)


def _starting_point(
    settings: Settings, labels: Labels, parent: Trained | None
) -> tuple[Network, Calibration | None]:
    """The network to train, and its calibration if it already answers in these labels."""
    outputs = count_outputs(labels)
    if parent is None:
        return Network.pretrained(settings, outputs).with_missing_params(settings.seed), None
    old, same = parent.network, labels is parent.labels
    if not same:
        _log.warning("The labels differ from the saved model's, so its last layer starts anew.")
    params = old.params if same else continuing.without_outputs(old.params)
    network = Network.assemble(settings, outputs, old.reader.tokenizer, old.bert, params)
    return network.with_missing_params(settings.seed), parent.calibration if same else None


def _describe(labels: Labels, settings: Settings) -> str:
    order = "symmetric" if settings.symmetric else "the order of the texts counts"
    if labels.classes is None:
        return f"scores from {labels.low:g} to {labels.high:g}; {order}"
    if len(labels.classes) == 2:
        return f"{labels.classes[1]!r} (positive) against {labels.classes[0]!r}; {order}"
    return f"{len(labels.classes)} classes; {order}"
