"""Epochs of training, stopped early on dev."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Iterator

import jax
import numpy as np

from smd_jax.data.batching import EncodedPairs, Schedule, pad
from smd_jax.errors import InputError
from smd_jax.models import compiling
from smd_jax.models.network import Network
from smd_jax.progress import progress
from smd_jax.settings import Settings
from smd_jax.training import metrics, shortcuts
from smd_jax.training.calibration import Calibration, Targets, calibrate, fit_start, pair_losses
from smd_jax.training.optimizers import make_optimizer, partition
from smd_jax.training.step import TrainState, init_state, merge, train_step

_log = logging.getLogger(__name__)

# A useful start is given up only for a gain on dev of this many standard errors (one-sided 95%).
_CLEAR_GAIN = 1.645
_PAIRS_FOR_START = 1000  # Plenty for a straight line.
_STEPS_IN_FLIGHT = 8


@dataclasses.dataclass(frozen=True)
class Examples:
    pairs: EncodedPairs
    targets: Targets
    groups: list[str] | None = None


@dataclasses.dataclass(frozen=True)
class Outcome:
    """A network as it stood after some epoch, with each dev pair's loss."""

    network: Network
    calibration: Calibration
    epoch: int
    dev_losses: np.ndarray
    summary: dict[str, float]


def fit(
    network: Network,
    train: Examples,
    dev: Examples,
    settings: Settings,
    calibration: Calibration | None = None,
) -> tuple[Outcome, list[dict[str, float]]]:
    """The epoch that did best on dev, and a summary of each.

    `calibration` is given when the network's outputs are already trained.
    """
    sets = [train.pairs, dev.pairs]
    restore: Callable[[Network], Network] | None = None
    if settings.tune_vectors:
        network, sets, restore = shortcuts.with_used_vectors(network, sets)
    elif settings.epochs != 0:
        sets = [shortcuts.with_frozen_states(network, pairs) for pairs in sets]
    train, dev = dataclasses.replace(train, pairs=sets[0]), dataclasses.replace(dev, pairs=sets[1])

    useful_start = calibration is not None or settings.relation == "flow"
    if useful_start and calibration is None:
        network = _started_from_similarity(network, train, settings.seed)
    if useful_start:
        train, dev = (_without_set_biases(network, examples) for examples in (train, dev))
    judge = functools.partial(_judge, dev, calibration or Calibration(), settings.calibrate)
    start = best = judge(network, 0, {})
    history = [start.summary]
    for epoch, (trained, train_loss) in enumerate(_epochs(network, train, settings), 1):
        outcome = judge(trained, epoch, {"train_loss": train_loss})
        history.append(outcome.summary)
        # Random weights are no candidate, however well a constant answer happens to suit dev.
        if (epoch == 1 and not useful_start) or outcome.dev_losses.mean() < best.dev_losses.mean():
            best = outcome
        elif epoch - best.epoch >= settings.patience:
            break

    if useful_start and not _clearly_better(best, start):
        best = start
    if best.epoch:
        _log.info("Keeping the weights of epoch %d.", best.epoch)
    elif settings.epochs != 0:
        _log.warning("Training gave no clear gain on dev, so the model is kept as it started.")
    if restore:
        best = dataclasses.replace(best, network=restore(best.network))
    return best, history


def _started_from_similarity(network: Network, train: Examples, seed: int) -> Network:
    order = np.random.default_rng(seed).permutation(len(train.targets))
    # One pair of every class is among them, however rare it is.
    firsts = np.unique(train.targets, return_index=True)[1][: network.module.outputs]
    rows = np.union1d(order[:_PAIRS_FOR_START], firsts)
    # With an identity for its layer, the first term is the similarity, and nothing new compiles.
    outputs = network.module.outputs
    identity = {"kernel": np.ones((1, outputs), "f4"), "bias": np.zeros(outputs, "f4")}
    terms = network.with_params({"start": identity}).terms(
        train.pairs.with_pairs(train.pairs.pairs[rows])
    )
    start = fit_start(terms[:, 0, 0], train.targets[rows], outputs)
    return network.with_params({"start": start})


def _without_set_biases(network: Network, examples: Examples) -> Examples:
    """Where scores come from several sets, removes how much more generously each was labelled.

    A model would otherwise learn to tell the sets apart, which is of no use on a new one.
    """
    if examples.groups is None or examples.targets.dtype.kind != "f":
        return examples
    sets = np.unique(examples.groups, return_inverse=True)[1]
    errors = examples.targets - network.terms(examples.pairs).sum(axis=1)[:, 0]
    biases = np.bincount(sets, errors) / np.bincount(sets) - errors.mean()
    return dataclasses.replace(examples, targets=(examples.targets - biases[sets]).astype("f4"))


def _epochs(
    network: Network, train: Examples, settings: Settings
) -> Iterator[tuple[Network, float]]:
    """Yields the network and the mean training loss after each epoch."""
    schedule = Schedule.of(
        train.pairs.lengths, settings.batch_size, settings.buckets, settings.seed
    )
    epochs = settings.epochs_for(len(train.targets))
    params, frozen = partition(network, settings)
    optimizer = make_optimizer(settings)
    rule = {"model": network.module, "optimizer": optimizer, "averaging": settings.averaging}
    step = compiling.jit(functools.partial(train_step, **rule), donate_argnums=0)
    # Each step overwrites its state, so whatever must outlive a step is a copy.
    copy = functools.partial(jax.tree.map, lambda x: jax.device_put(x, may_alias=False))
    begin = compiling.jit(lambda p: init_state(p, optimizer, averaging=settings.averaging))
    state: TrainState = begin(copy(params))
    key = jax.random.fold_in(jax.random.key(settings.seed), 1)

    with progress("Training", epochs * len(train.targets), "pairs") as advance:
        for epoch in range(epochs):
            losses = []
            for rows, size, length in schedule.epoch(epoch):
                batch = train.pairs.batch(rows, size, length)
                weights = pad(np.ones(len(rows), np.float32), size)
                targets = pad(train.targets[rows], size)
                state, loss = step(state, batch, targets, weights, key=key, frozen=frozen)
                losses.append(loss)
                # An earlier step's loss, so that the device is not kept waiting.
                if len(losses) > _STEPS_IN_FLIGHT and not np.isfinite(losses[-_STEPS_IN_FLIGHT]):
                    break
                advance(len(rows))
            mean_loss = float(np.mean(jax.device_get(losses)))
            if not np.isfinite(mean_loss):
                _diverged(epoch + 1)
                return
            latest = state.params if state.average is None else state.average
            yield network.with_params(merge(frozen, copy(latest))), mean_loss


def _diverged(epoch: int) -> None:
    message = f"The loss stopped being finite in epoch {epoch}. Try a lower --learning_rate."
    if epoch == 1:
        raise InputError(message)
    _log.warning("%s The best earlier epoch is kept.", message)


def _judge(
    dev: Examples,
    calibration: Calibration,
    recalibrate: bool,
    network: Network,
    epoch: int,
    figures: dict[str, float],
) -> Outcome:
    terms = network.terms(dev.pairs)
    if recalibrate:
        calibration = calibrate(terms, dev.targets, calibration)
    outputs = calibration(terms)
    losses = pair_losses(outputs, dev.targets)
    figures = {**figures, "dev_loss": float(losses.mean())}
    if dev.targets.dtype.kind == "f":
        figures["dev_pearson"] = metrics.pearson(outputs[:, 0], dev.targets)
    else:
        figures["dev_accuracy"] = float(np.mean(calibration.classes(outputs) == dev.targets))
    shown = ", ".join(f"{name.replace('_', ' ')} {value:.4f}" for name, value in figures.items())
    _log.info("Epoch %d: %s", epoch, shown)
    return Outcome(network, calibration, epoch, losses, {"epoch": epoch, **figures})


def _clearly_better(outcome: Outcome, start: Outcome) -> bool:
    gains = start.dev_losses - outcome.dev_losses
    if len(gains) < 2:
        return False
    return bool(gains.mean() > _CLEAR_GAIN * gains.std(ddof=1) / np.sqrt(len(gains)))
