"""Where training starts, in a family that has a `start_layer`: the untrained score, rescaled."""

import dataclasses
import logging

import numpy as np
from jaxtyping import Int

from smd_jax.data import Pairs
from smd_jax.inference import scoring
from smd_jax.inference.predictor import Predictor, start_log_odds
from smd_jax.models.network import Network
from smd_jax.models.readout import Calibration, Readout, softmax
from smd_jax.text import input_warnings
from smd_jax.training.calibration import clear_gain, fit_start
from smd_jax.training.trainer import Examples

_log = logging.getLogger(__name__)

_PAIRS_FOR_START = 1000  # Plenty for a straight line.


def from_similarity(network: Network, train: Examples, seed: int) -> Network:
    order = np.random.default_rng(seed).permutation(len(train.targets))
    # One pair of every class is among them, however rare it is.
    firsts = np.unique(train.targets, return_index=True)[1][: network.module.outputs]
    rows = np.union1d(order[:_PAIRS_FOR_START], firsts)
    # With an identity for its layer, the first term is the similarity, and nothing new compiles.
    outputs, layer = network.module.outputs, str(network.family.start_layer)
    identity = {"kernel": np.ones((1, outputs), "f4"), "bias": np.zeros(outputs, "f4")}
    pairs = train.pairs.with_pairs(train.pairs.pairs[rows])
    terms = scoring.terms(network.with_params({layer: identity}), pairs)
    cut = network.family.start_threshold if network.encoder.builtin else None
    line = fit_start(terms[:, 0, 0], train.targets[rows], outputs, cut, mined=train.mined)
    if outputs <= 2 and line["kernel"][0, -1] < 0:
        _log.warning(
            "The labels run backwards: the more alike two texts, the lower they are. So the model "
            "starts from the reversed similarity, and its high scores will mean unlike."
        )
    return network.with_params({layer: line})


def keeping_cut(network: Network, sets: list[Examples], fitted: Calibration) -> Calibration:
    """For an untrained model of two classes: the start's own cut, unless another is clearly better.

    A cut that is fitted to a few pairs is mostly luck.
    """
    slope, shift = start_log_odds(network, fitted)
    cut = float(softmax(np.array([[0, slope * network.family.start_threshold + shift]]))[0, 1])
    gains = []
    for examples in sets:
        rows = _some_rows(len(examples.targets))
        terms = scoring.terms(network, examples.pairs.with_pairs(examples.pairs.pairs[rows]))
        said = softmax(fitted(terms))[:, 1] >= np.array([[fitted.threshold], [cut]])
        gains.append(np.subtract(*(said == examples.targets[rows]).astype(int)))
    if clear_gain(np.concatenate(gains)):
        return fitted
    return dataclasses.replace(fitted, threshold=cut)


def keeping_near_misses(network: Network, readout: Readout, sets: list[Pairs]) -> Readout:
    """For an untrained model of two classes: the start's rule that a near miss is no match.

    It goes if the labels run backwards, or clearly say that near misses do match.
    """
    if start_log_odds(network, readout.calibration)[0] <= 0:
        return readout
    heeding, gains = Predictor(network, dataclasses.replace(readout, heeds_conflicts=True)), []
    for whole in sets:
        pairs = whole.take(_some_rows(len(whole)).tolist())
        with input_warnings.gathered(silent=True):
            terms = heeding.terms(pairs)
        said = np.array([readout.choices(terms), heeding.choices(pairs.texts, terms)])
        gains.append(np.subtract(*(said == readout.targets(pairs)).astype(int)))
    if not clear_gain(np.concatenate(gains)):
        return heeding.readout
    _log.warning(
        "In these labels, near misses are matches. So the model's label goes by its score alone, "
        "even where two texts differ in a number, a negation or an opposite."
    )
    return readout


def _some_rows(count: int) -> Int[np.ndarray, " rows"]:
    return np.random.default_rng(0).permutation(count)[:_PAIRS_FOR_START]


def without_set_biases(network: Network, examples: Examples) -> Examples:
    """Where scores come from several sets, removes how much more generously each was labelled.

    A model would otherwise learn to tell the sets apart, which is of no use on a new one.
    """
    if examples.groups is None or examples.targets.dtype.kind != "f":
        return examples
    sets = np.unique(examples.groups, return_inverse=True)[1]
    errors = examples.targets - scoring.terms(network, examples.pairs).sum(axis=1)[:, 0]
    biases = np.bincount(sets, errors) / np.bincount(sets) - errors.mean()
    return dataclasses.replace(examples, targets=(examples.targets - biases[sets]).astype("f4"))
