"""From labelled texts and settings to a trained model: all that comes before the training loop."""

import dataclasses
import functools
import logging
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import numpy as np

from smd_jax.base import InputError, option
from smd_jax.data import Dataset, Labels, Pairs, split_off
from smd_jax.data.named import NAMED
from smd_jax.data.outliers import without_outliers
from smd_jax.data.overlap import fingerprint, warn_of_overlap, warn_of_shared_texts
from smd_jax.data.pairs import has_minus_one
from smd_jax.inference.answers import Answers
from smd_jax.inference.predictor import Predictor
from smd_jax.models.network import FAMILIES, Network
from smd_jax.models.readout import Readout
from smd_jax.models.settings import Settings
from smd_jax.text import input_warnings, passages
from smd_jax.text.encoding import IF_CUT, IF_LONG
from smd_jax.training import checkpoints, group_vectors, list_blend, loop, mining, start, warm_start
from smd_jax.training.board import Record
from smd_jax.training.teaching.lessons import Teaching
from smd_jax.training.trained import Trained
from smd_jax.training.trainer import Examples

_log = logging.getLogger(__name__)

_LONG_SHARE = 0.02  # Of the training pairs, from which a model learns to read long texts itself.


def fit(
    dataset: Dataset,
    settings: Settings,
    parent: Trained | None,
    module: nn.Module | None,
    saves: checkpoints.Checkpoints | None,
    record: Record,
    teaching: Teaching | None,
    list_scores: Callable[..., Any],
) -> Trained:
    """`parent` is the model to go on from, and `module` the user's own, if there is either.

    `list_scores` is a `list_blend.ListScores` that first takes whether the model is English.
    """
    by_teacher = teaching is not None and dataset.train is None
    if teaching and by_teacher:
        dataset = teaching.label(dataset, settings.dev_fraction)
        _log.info("With no labels, the dev figures show agreement with the teacher.")
    if dataset.train is None:
        raise InputError(f"{dataset.name} has no training pairs.")
    task, queries, grouped = settings.task or dataset.task, None, None
    train, given_dev, test = _usable(dataset, task, parent)
    english = bool(saves and saves.english)
    if task != "regression" and mining.all_match(train):
        train, given_dev, queries, grouped = _mined(train, given_dev, settings, english)
    labels = _read_labels(train, task, settings.positive, parent)
    if teaching and by_teacher:
        labels = teaching.teacher.labels or labels
    train, dev = _split(train, given_dev, labels, settings)
    if queries is None and dataset.name not in NAMED and dev is not train:
        warn_of_shared_texts(train, dev)
    readout = parent.readout if parent and labels is parent.labels else Readout(labels)
    targets = [readout.targets(pairs) for pairs in (train, dev)]
    inherited = parent is not None and readout is parent.readout
    if test:
        labels.encode(test)  # A bad label is better found before training.
        warn_of_overlap(train, test)
    if settings.symmetric is None:
        symmetric = _is_symmetric(labels, settings, dataset.symmetric)
        if parent and inherited:
            symmetric = bool(parent.settings.symmetric)
        settings = dataclasses.replace(settings, symmetric=symmetric)

    network = _starting_point(settings, readout, parent, module, english)
    if saves and saves.has_old_words():
        network, saves.old_words = network.with_reading(old_words=True), True
    if parent.network.reader.reading.passages if parent else network.multilingual:
        long = np.mean([any(map(passages.is_long, pair)) for pair in train.texts]) >= _LONG_SHARE
        network = network.with_reading(passages=IF_CUT if long else IF_LONG)
    tuned = None
    if grouped and network.family.pretrained and not parent and settings.epochs != 0:
        tuned = group_vectors.tuned(network, grouped, settings.seed)
    network = tuned or network
    _log.info(
        "Training on %s pairs, with %s as dev: %s.",
        *(f"{len(train):,}", f"{len(dev):,}", _describe(labels, settings)),
    )
    more: list[tuple[str, str]] = []
    taught = None
    if teaching:
        more, taught = teaching.lessons(
            train, [dev, dataset.test], readout, bool(settings.symmetric)
        )
    with input_warnings.gathered():
        train_set = Examples(
            network.encode(train.texts + more), targets[0], train.groups, mined=bool(grouped)
        )
        dev_set = Examples(network.encode(dev.texts), targets[1], dev.groups, queries)
    if saves:
        saves.settings = settings
        saves.data = checkpoints.digest(network, train_set, dev_set, taught)
    network, best, history = loop.fit(
        network, readout, train_set, dev_set, settings, inherited, saves, record, taught
    )
    if not (best.epoch or tuned) and settings.epochs != 0:
        _log.warning("Training gave no clear gain on dev, so the model is kept as it started.")
    readout = Readout(labels, best.calibration)
    is_matcher = network.family.pretrained and readout.outputs == 2 and settings.symmetric
    if is_matcher and not (best.epoch or tuned) and (not parent or parent.readout.heeds_conflicts):
        readout = start.keeping_near_misses(network, readout, [train, dev])
    scores = readout.scores(best.dev_terms)
    chosen = Predictor(network, readout).choices(dev.texts, best.dev_terms)
    dev_metrics = Answers(dev, labels.encode(dev), scores, labels.classes, chosen).metrics()
    if queries is not None:
        dev_metrics |= {
            "queries": int(queries.max()) + 1,
            "top_1": history[best.epoch]["dev_top_1"],
        }
    if is_matcher:
        learnt = best.epoch or parent or tuned
        odds = np.diff(best.calibration(best.dev_terms))[:, 0] if learnt else None
        blend, figures = list_blend.fit(
            functools.partial(list_scores, network.english),
            (train, dev),
            targets,
            odds,
            queries,
            proven=bool(tuned),
        )
        readout, dev_metrics = dataclasses.replace(readout, list_blend=blend), dev_metrics | figures
    # Any name but a named set's would be a path, which has no place in a model card.
    name = dataset.name if dataset.name in NAMED else None
    training: dict[str, Any] = {"name": name, "pairs": len(train), "dev_pairs": len(dev)}
    if dataset.train.label_column and not name:
        training["label_column"] = dataset.train.label_column
    if teaching:
        training |= {"teacher_pairs": len(more), "teacher_labelled": by_teacher}
        training["teacher"] = teaching.teacher.name
    seen = fingerprint(dataset.train.texts, parent.fingerprint if parent else "")
    return Trained(network, readout, settings, best.epoch, history, dev_metrics, training, seen)


def _usable(
    dataset: Dataset, task: str | None, parent: Trained | None
) -> tuple[Pairs, Pairs | None, Pairs | None]:
    """The pairs of each split that have a label. Training and dev also lose any wild scores."""
    assert dataset.train is not None
    known = parent.readout.labels if parent else None
    keep = task == "regression" or (known is not None and has_minus_one(known.classes))
    train = dataset.train.labelled(keep_minus_one=keep)
    keep = keep or has_minus_one(train.labels)
    dev, test = (
        None if pairs is None else pairs.labelled(keep_minus_one=keep)
        for pairs in (dataset.dev, dataset.test or None)
    )
    if task == "classification":
        return train, dev, test
    return without_outliers(train), dev and without_outliers(dev, train), test


def _mined(train: Pairs, dev: Pairs | None, settings: Settings, english: bool) -> mining.Mined:
    """As `mining.mine`, but with the user's own `dev`, if there is one."""
    _log.info("Only matches are given, so mismatches are drawn from the other texts.")
    mined = mining.mine(train, settings.dev_fraction if dev is None else 0, settings.seed, english)
    if dev is not None and not mining.all_match(dev):
        return mined._replace(dev=dev, queries=None)
    held = mined if dev is None else mining.mine(dev, 1, settings.seed, english)
    if held.queries is not None:
        _log.info("Dev is a search for the best match of %s texts.", f"{held.queries.max() + 1:,}")
    return mined._replace(dev=held.dev, queries=held.queries)


def _read_labels(
    pairs: Pairs, task: str | None, positive: str | None, parent: Trained | None
) -> Labels:
    if (
        parent
        and parent.readout.labels
        and not positive
        and warm_start.same_task(parent.labels, pairs, task)
    ):
        return parent.labels
    return Labels.infer(pairs, task, positive)


def _split(
    train: Pairs, dev: Pairs | None, labels: Labels, settings: Settings
) -> tuple[Pairs, Pairs]:
    if dev is not None:
        return train, dev
    stratify = labels.classes is not None
    rest, held_out = split_off(train, settings.dev_fraction, settings.seed, stratify=stratify)
    if not len(held_out):
        _log.warning("There are too few pairs to hold any out, so the training pairs serve as dev.")
        return train, train
    return rest, held_out


def _is_symmetric(labels: Labels, settings: Settings, known: bool | None) -> bool:
    if (usual := FAMILIES[settings.relation].symmetric) is not None:
        return usual
    if known is not None:
        return known
    classes = labels.classes or ()
    return len(classes) <= 2 and not any("entail" in name.lower() for name in classes)


def _starting_point(
    settings: Settings,
    readout: Readout,
    parent: Trained | None,
    module: nn.Module | None,
    english: bool,
) -> Network:
    if parent is None:
        network = Network.pretrained(settings, readout.outputs, module, english)
    else:
        old, params = parent.network, parent.network.params
        if old.family.trains is None:
            raise InputError(
                "A sentence-transformers model has no layers of ours to go on from. To train on "
                f"its token states, give it as {option('encoder')} instead."
            )
        if readout is not parent.readout and old.family.output_layers:
            if parent.readout.labels or parent.readout.scale:
                _log.warning(
                    "The labels differ from the saved model's, so its last layer starts anew."
                )
            params = warm_start.without_layers(params, old.family.output_layers)
        network = Network.assemble(
            settings, readout.outputs, old.encoder, params, module, old.reader.reading
        )
    return network.with_missing_params(settings.seed)


def _describe(labels: Labels, settings: Settings) -> str:
    order = "symmetric" if settings.symmetric else "the order of the texts counts"
    if labels.classes is None:
        return f"scores from {labels.low:g} to {labels.high:g}; {order}"
    if len(labels.classes) == 2:
        return f"{labels.classes[1]!r} (positive) against {labels.classes[0]!r}; {order}"
    return f"{len(labels.classes)} classes; {order}"
