"""Epochs of training, stopped early on dev, and saved so that they can go on after a kill."""

import collections
import dataclasses
import functools
import logging
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from smd_jax.base import InputError, option
from smd_jax.base.progress import Advance, progress
from smd_jax.batching.encoded import EncodedPairs
from smd_jax.data import metrics
from smd_jax.inference import devices, scoring
from smd_jax.models.network import Network
from smd_jax.models.readout import Readout, Terms
from smd_jax.models.settings import Settings
from smd_jax.training import precompute, start
from smd_jax.training.board import Record
from smd_jax.training.calibration import calibrate, clear_gain, pair_losses
from smd_jax.training.checkpoints import Checkpoints, Outcome, Progress
from smd_jax.training.interrupts import Interrupts
from smd_jax.training.step import Params
from smd_jax.training.trainer import Examples, Trainer

_log = logging.getLogger(__name__)

# The host reads a loss only this many dispatches later, so that the device is not kept waiting.
_IN_FLIGHT = 4
_RUINED = 10  # A best dev loss this many times that of the start gives no model.
_LABELLED_REPEATS = 2

Evaluate = Callable[[Params, int, dict[str, float]], tuple[Outcome, dict[str, float]]]


def fit(
    network: Network,
    readout: Readout,
    train: Examples,
    dev: Examples,
    settings: Settings,
    inherited: bool,
    checkpoints: Checkpoints | None,
    record: Record,
    taught: np.ndarray | None = None,
) -> tuple[Network, Outcome, list[dict[str, float]]]:
    """The network of the epoch that did best on dev, that epoch, and a summary of each.

    `inherited` says that the network and the readout are already trained for these labels. If
    pairs are `taught`, they follow those of `train` in its `pairs`, which has no targets for them.
    """
    saved = checkpoints.check() if checkpoints else None
    sets = [train.pairs, dev.pairs]
    restore: Callable[[Network], Network] | None = None
    if settings.tune_vectors:
        network, sets, restore = precompute.with_used_vectors(network, sets)
    elif settings.epochs != 0:
        sets = [precompute.with_frozen_states(network, pairs) for pairs in sets]
    train, dev = dataclasses.replace(train, pairs=sets[0]), dataclasses.replace(dev, pairs=sets[1])

    everything = train.pairs
    train = dataclasses.replace(
        train, pairs=everything.with_pairs(everything.pairs[: len(train.targets)])
    )
    useful_start = inherited or network.family.start_layer is not None
    if useful_start and not inherited:
        network = start.from_similarity(network, train, settings.seed)
    if useful_start:
        train, dev = (start.without_set_biases(network, examples) for examples in (train, dev))
    labelled = train
    if taught is not None:
        train = _with_lessons(train, everything, taught)
    evaluate = functools.partial(evaluate_dev, network, readout, dev, settings.calibrate)
    first, summary = evaluate({}, 0, {})
    done = Progress(first, [summary])
    if settings.epochs != 0 or saved:
        trainer = Trainer(network, train, settings)
        if checkpoints and saved:
            done, leaves = checkpoints.load(saved, jax.tree.leaves(trainer.state))
            trainer.restore(leaves)
            _log.info("Going on after %d epoch(s) and %d step(s).", done.epochs, done.steps)
        _Run(trainer, done, settings, evaluate, useful_start, checkpoints, record).finish()

    best = first if useful_start and not _clearly_better(done.best, first) else done.best
    if best.epoch:
        _log.info("Keeping the weights of epoch %d.", best.epoch)
        if not _clearly_better(best, first):
            _log.warning(
                "On dev, this model is not clearly better than the random weights that it started "
                "from. It needs more pairs or more epochs. With few pairs, %s is safer.",
                option("preset", "fast"),
            )
    if not (best.epoch or inherited) and network.family.pretrained and readout.outputs == 2:
        calibration = start.keeping_cut(network, [labelled, dev], best.calibration)
        if calibration != best.calibration:
            _log.info("Keeping the pretrained cut: the one fitted above is not clearly better.")
        best = dataclasses.replace(best, calibration=calibration)
    network = network.with_params(best.weights)
    if best.dev_terms is None:  # It is from before the checkpoint.
        best = dataclasses.replace(best, dev_terms=_terms(network, dev.pairs, best.weights))
    return restore(network) if restore else network, best, done.history


def _with_lessons(train: Examples, everything: EncodedPairs, taught: np.ndarray) -> Examples:
    """The labelled pairs are repeated, so that a teacher's many pairs do not drown them."""
    targets = (
        np.eye(taught.shape[1], dtype="f4")[train.targets] if taught.ndim == 2 else train.targets
    )
    rows = np.concatenate(
        [
            np.tile(np.arange(len(targets)), _LABELLED_REPEATS),
            np.arange(len(targets), len(everything)),
        ]
    )
    return Examples(
        everything.with_pairs(everything.pairs[rows]), np.concatenate([targets, taught])[rows]
    )


class _Diverged(Exception):
    pass


@dataclasses.dataclass
class _Run:
    trainer: Trainer
    done: Progress
    settings: Settings
    evaluate: Evaluate
    useful_start: bool
    checkpoints: Checkpoints | None
    record: Record

    def __post_init__(self) -> None:
        self._interrupts = Interrupts(enabled=self.checkpoints is not None)
        self._pending: collections.deque[tuple[int, Any]] = collections.deque()
        self._steps_in_epoch = len(self.trainer.schedule.epoch(0))

    def finish(self) -> None:
        done, pairs = self.done, sum(len(rows) for _, rows in self.trainer.schedule.buckets)
        devices.check_same("the checkpoint that they see", [done.epochs, done.dispatches])
        epochs = self.settings.epochs_for(pairs)
        left = round((epochs - done.epochs - done.steps / self._steps_in_epoch) * pairs)
        if not done.epochs:
            self._record_epoch()
        try:
            with self._interrupts, progress("Training", left, "pairs") as advance:
                while done.epochs < min(epochs, done.best.epoch + self.settings.patience):
                    self._train_epoch(advance)
                    self._end_epoch()
                    self._save_if_wanted(always=True)
        except _Diverged:
            self._report_divergence()
        if self._worsening > _RUINED:
            raise InputError(f"Training made the dev loss far worse. {_lower_rate()}")

    def _train_epoch(self, advance: Advance) -> None:
        for pairs, steps, loss in self.trainer.run(self.done.epochs, self.done.dispatches):
            self._pending.append((steps, loss))
            self._collect_losses(_IN_FLIGHT)
            advance(pairs)
            # Processes must agree on when to stop, which is too slow to do at every dispatch.
            dispatches = self.done.dispatches + len(self._pending)
            if devices.process()[1] == 1 or dispatches % 16 == 0:
                self._save_if_wanted(always=False)
        self._collect_losses(0)

    def _collect_losses(self, in_flight: int) -> None:
        done = self.done
        while len(self._pending) > in_flight:
            steps, loss = self._pending.popleft()
            if not np.isfinite(loss := float(loss)):
                raise _Diverged
            done.dispatches += 1
            done.steps += steps
            done.loss += loss
            self.record(self._step, {"train_batch_loss": loss / steps})

    def _end_epoch(self) -> None:
        done = self.done
        figures = {"train_loss": done.loss / done.steps}
        outcome, summary = self.evaluate(self.trainer.weights(), done.epochs + 1, figures)
        # Random weights are no candidate, however well a constant answer happens to suit dev.
        unrivalled = outcome.epoch == 1 and not self.useful_start
        if unrivalled or outcome.dev_losses.mean() < done.best.dev_losses.mean():
            done.best = outcome
        done.history.append(summary)
        done.dispatches, done.steps, done.loss = 0, 0, 0.0
        self._record_epoch()

    def _save_if_wanted(self, *, always: bool) -> None:
        if self.checkpoints is None:
            return
        wishes = np.array([self._interrupts.received, self.checkpoints.due()])
        signal, due = devices.from_all(wishes).max(axis=0)
        if not (signal or due or always):
            return
        self._collect_losses(0)
        state = [np.asarray(leaf) for leaf in jax.tree.leaves(self.trainer.state)]
        if not all(np.isfinite(leaf).all() for leaf in state):
            raise _Diverged
        self.checkpoints.save(self.done, state)
        if signal:
            devices.from_all(wishes)  # No process leaves before the first has written.
            folder, resume = self.checkpoints.folder, option("resume", True)
            _log.warning("Saved the run in %s. %s goes on from it.", folder, resume)
            self._interrupts.received = int(signal)
            raise KeyboardInterrupt

    def _report_divergence(self) -> None:
        message = f"The loss stopped being finite in epoch {self.done.epochs + 1}. {_lower_rate()}"
        if self.done.epochs and self._worsening <= _RUINED:
            _log.warning("%s The best earlier epoch is kept.", message)
            return
        if not self.done.epochs and self.checkpoints and self.checkpoints.exists():
            good = f"the good state in {self.checkpoints.folder}"
            message += f" With {option('resume', True)}, it goes on from {good}."
        raise InputError(message)

    @property
    def _worsening(self) -> float:
        """The best epoch's dev loss, over that of the start."""
        return float(self.done.best.dev_losses.mean()) / (self.done.history[0]["dev_loss"] + 1e-9)

    @property
    def _step(self) -> int:
        return self.done.epochs * self._steps_in_epoch + self.done.steps

    def _record_epoch(self) -> None:
        self.record(self._step, self.done.history[-1])


def evaluate_dev(
    network: Network,
    readout: Readout,
    dev: Examples,
    recalibrate: bool,
    weights: Params,
    epoch: int,
    figures: dict[str, float],
) -> tuple[Outcome, dict[str, float]]:
    """How these weights do on dev, and the epoch's `figures` with the dev figures added."""
    terms, calibration = _terms(network, dev.pairs, weights), readout.calibration
    if epoch and not np.isfinite(terms).all():
        raise _Diverged
    if recalibrate:
        calibration = calibrate(terms, dev.targets, calibration)
    outputs = calibration(terms)
    losses = pair_losses(outputs, dev.targets)
    figures = dict(figures)
    if dev.queries is not None:  # What counts is where the first right answer stands.
        ranks = metrics.first_ranks(outputs[:, 1] - outputs[:, 0], dev.targets, dev.queries)
        losses, figures["dev_top_1"] = 1 - 1 / ranks, float(np.mean(ranks == 1))
    figures["dev_loss"] = float(losses.mean())
    if dev.targets.dtype.kind == "f":
        figures["dev_pearson"] = metrics.pearson(outputs[:, 0], dev.targets)
    else:
        chosen = Readout(readout.labels, calibration).choices(terms)
        figures["dev_accuracy"] = float(np.mean(chosen == dev.targets))
    shown = ", ".join(f"{name.replace('_', ' ')} {value:.4f}" for name, value in figures.items())
    _log.info("Epoch %d: %s", epoch, shown)
    return Outcome(weights, calibration, epoch, losses, terms), {"epoch": epoch, **figures}


def _terms(network: Network, pairs: EncodedPairs, weights: Params) -> Terms:
    network = network.with_params(weights)
    if "embedding" in weights and pairs.vectors is not None:  # They are from the table as it was.
        pairs = network.encoder.words(network.params, pairs)
    return scoring.terms(network, pairs)


def _clearly_better(outcome: Outcome, first: Outcome) -> bool:
    return clear_gain(first.dev_losses - outcome.dev_losses)


def _lower_rate() -> str:
    return f"Try a lower {option('learning_rate')}."
