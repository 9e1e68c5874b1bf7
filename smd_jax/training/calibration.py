"""Straight-line fits from a model's raw outputs to its targets, and the choice of a threshold."""

import dataclasses

import numpy as np
from jaxtyping import Float, Int, Shaped

from smd_jax.models.readout import UNTRAINED_THRESHOLD, Calibration, Outputs, Terms, softmax

Targets = Shaped[np.ndarray, " pairs"]  # Integers for classes, reals for scores.

# How firmly calibration holds to "no change": 1 / variance of a normal prior. A dozen dev pairs
# then move it little, and a few hundred decide it.
_FIRMNESS = 25.0
_LEAST_SCALE = 0.01  # Of the first term, whose ranking a few dev pairs must not turn round.
_CLEAR_GAIN = 1.645  # Standard errors: one-sided 95%.
_RARE_CLASS = 0.25
_FEWEST_FOR_THRESHOLD = 12
_FEWEST_FOR_FREE_START = 200
# By the number of outputs: the mix of them that is to rise with the starting score.
_RISING = {1: np.array([1.0]), 2: np.array([-1.0, 1.0])}
_LEAST_SLOPE, _LEAST_MINED_SLOPE = 0.05, 4.0
_SURE = 3.1  # Standard errors, which chance gives once in a thousand times.


def pair_losses(outputs: Outputs, targets: Targets) -> Float[np.ndarray, " pairs"]:
    """Each pair's term of the training loss."""
    if targets.dtype.kind == "f":
        return (outputs[:, 0] - targets) ** 2
    return np.logaddexp.reduce(outputs, axis=1) - outputs[np.arange(len(targets)), targets]


def clear_gain(gains: Float[np.ndarray, " pairs"]) -> bool:
    """Whether their mean is above 0 by more than chance would put it."""
    if len(gains) < 2:
        return False
    return bool(gains.mean() > _CLEAR_GAIN * gains.std(ddof=1) / np.sqrt(len(gains)))


def fit_start(
    similarities: Float[np.ndarray, " pairs"],
    targets: Targets,
    outputs: int,
    cut: float | None = UNTRAINED_THRESHOLD,
    *,
    mined: bool = False,
) -> dict[str, np.ndarray]:
    """The dense layer that best turns a starting score into the targets.

    `cut` is that score's usual threshold, if it has one. The layer keeps the score's ranking unless
    the labels clearly run the other way. `mined` ones only seem to, as their mismatches were chosen
    for being alike.
    """
    centre, slope, firmness = similarities.mean(), np.zeros((1, outputs)), 0.002
    backwards = outputs <= 2 and not mined and _run_backwards(similarities, targets)
    sign = -1 if backwards else 1
    if len(targets) < _FEWEST_FOR_FREE_START:
        # A few pairs could tilt the line either way, so they start from the usual slope.
        usual = {1: [4.0], 2: [-6.0, 6.0]}
        centre = centre if cut is None else cut
        slope, firmness = sign * (slope + usual.get(outputs, 0.0)), 0.3
    terms = np.repeat(similarities[:, None, None] - centre, outputs, axis=2)
    slope, shift = _fit_line(terms, targets, slope, np.zeros(outputs), firmness)
    least = _LEAST_MINED_SLOPE if mined else _LEAST_SLOPE
    if outputs <= 2 and (rising := sign * _RISING[outputs]) @ slope[0] < least:
        flatter = least * rising[None] / outputs
        slope, shift = flatter, shift + (slope - flatter)[0] * (similarities.mean() - centre)
    return {"kernel": slope.astype("f4"), "bias": (shift - slope[0] * centre).astype("f4")}


def _run_backwards(similarities: Float[np.ndarray, " pairs"], targets: Targets) -> bool:
    """By their ranks, so that one outlying label cannot decide it."""
    from scipy.stats import spearmanr

    if not (np.ptp(similarities) and np.ptp(targets)):
        return False
    return bool(spearmanr(similarities, targets).statistic * np.sqrt(len(targets) - 1) < -_SURE)


def calibrate(terms: Terms, targets: Targets, before: Calibration) -> Calibration:
    """The calibration that suits these pairs, which is near `before` if they are few."""
    scales = np.broadcast_to(before.scales, terms.shape[1])[:, None]
    shift = np.broadcast_to(before.shift, terms.shape[2])
    scales, shift = _fit_line(terms, targets, scales, shift, _FIRMNESS, first_above=_LEAST_SCALE)
    fitted = Calibration(tuple(scales[:, 0].tolist()), tuple(shift.tolist()), before.threshold)
    if len(shift) != 2 or len(targets) < _FEWEST_FOR_THRESHOLD:
        return fitted
    threshold = choose_threshold(softmax(fitted(terms))[:, 1], targets)
    return dataclasses.replace(fitted, threshold=threshold)


def choose_threshold(
    scores: Float[np.ndarray, " pairs"], labels: Int[np.ndarray, " pairs"]
) -> float:
    """The cut with the best accuracy or, if one class is rare, the best F1 on that class.

    The best cut of a small set is mostly luck, so the labels are blended with the calibrated
    probabilities, which count for less as the set grows.
    """
    trust = len(labels) / (len(labels) + 1000)
    truth = trust * labels + (1 - trust) * scores
    cuts = np.linspace(0.02, 0.98, 97)
    cuts = cuts[np.argsort(np.abs(cuts - 0.5), kind="stable")]  # Ties go to the cut nearest 0.5.
    chosen = scores >= cuts[:, None]
    if truth.mean() > 0.5:
        chosen, truth = ~chosen, 1 - truth
    hits = chosen @ truth
    if truth.mean() < _RARE_CLASS:
        merit = hits / (chosen.sum(axis=1) + truth.sum() + 1e-9)
    else:
        merit = hits + ~chosen @ (1 - truth)
    return round(float(cuts[np.argmax(merit)]), 2)


def _fit_line(
    terms: Terms,
    targets: Targets,
    slopes: np.ndarray,
    shift: np.ndarray,
    firmness: float,
    first_above: float | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The most probable sum of `slopes * terms` and `shift`, under a normal prior around those.

    `slopes` has a row for each term, with a column for each output or one that they share. The
    first of them stays above `first_above`.
    """
    from scipy.optimize import minimize

    prior = np.concatenate([slopes.ravel(), shift])

    def parts(line: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return line[: slopes.size].reshape(slopes.shape), line[slopes.size :]

    def objective(line: np.ndarray) -> tuple[float, np.ndarray]:
        slope, bias = parts(line)
        outputs = (slope * terms).sum(axis=1) + bias
        if targets.dtype.kind == "f":
            errors = 2 * (outputs - targets[:, None])
        else:
            errors = softmax(outputs)
            errors[np.arange(len(targets)), targets] -= 1
        by_slope = (errors[:, None] * terms).sum(axis=0).reshape(slopes.size, -1).sum(axis=1)
        away = line - prior
        value = pair_losses(outputs, targets).sum() + firmness * away @ away / 2
        return value, np.concatenate([by_slope, errors.sum(axis=0)]) + firmness * away

    bounds = [(first_above, None)] + [(None, None)] * (len(prior) - 1)
    return parts(minimize(objective, prior, jac=True, method="L-BFGS-B", bounds=bounds).x)
