import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from smd_jax.models.readout import Calibration, softmax
from smd_jax.training import calibration


def draw(pairs, mean=0.0):
    """True log-odds, and labels drawn from them."""
    random = np.random.default_rng(0)
    odds = random.normal(mean, 1.5, pairs)
    return odds, (random.random(pairs) < 1 / (1 + np.exp(-odds))).astype(np.int32)


def test_an_overconfident_biased_model_gets_its_true_probabilities_back():
    odds, labels = draw(20_000)
    outputs = np.stack([0 * odds, 3 * odds + 2], axis=1)[:, None]
    fitted = calibration.calibrate(outputs, labels, Calibration())
    found = softmax(fitted(outputs))[:, 1]
    np.testing.assert_allclose(found, 1 / (1 + np.exp(-odds)), atol=0.02)
    assert fitted.threshold == pytest.approx(0.5, abs=0.06)


def test_a_correction_that_is_only_noise_is_turned_off():
    signal, noise = np.random.default_rng(0).normal(size=(2, 2000))
    terms = np.stack([signal, noise], axis=1)[..., None]
    fitted = calibration.calibrate(terms, signal, Calibration())
    assert fitted.scales == pytest.approx((1, 0), abs=0.02)


def test_a_handful_of_pairs_changes_little():
    outputs = np.array([[0.0, 1.0], [0.0, 2.0], [0.0, -1.0], [0.0, -0.5]])[:, None]
    fitted = calibration.calibrate(outputs, np.array([1, 1, 0, 0]), Calibration())
    assert fitted.scales == pytest.approx((1,), abs=0.1)
    assert fitted.threshold == 0.5


def test_a_few_pairs_neither_move_the_threshold_nor_invert_the_untrained_score():
    terms, labels = np.array([[[0.0, -2.0]], [[0.0, -3.0]]]), np.array([0, 0])
    assert calibration.calibrate(terms, labels, Calibration(threshold=0.52)).threshold == 0.52
    misleading = np.linspace(0.5, 0.9, 12), np.array([1] * 6 + [0] * 6)
    [[negative, positive]] = calibration.fit_start(*misleading, 2)["kernel"]
    assert positive > negative


def test_a_rare_class_gets_a_threshold_that_finds_it():
    odds, labels = draw(5000, mean=-4)
    scores = 1 / (1 + np.exp(-odds))
    threshold = calibration.choose_threshold(scores, labels)
    assert np.mean(scores[labels == 1] >= threshold) > 2 * np.mean(scores[labels == 1] >= 0.5)
    assert calibration.choose_threshold(1 - scores, 1 - labels) == pytest.approx(1 - threshold)


def test_the_start_is_a_logistic_or_a_linear_regression():
    odds, labels = draw(2000)
    similarities = odds / 10 + 0.6
    start = calibration.fit_start(similarities, labels, 2)
    found = softmax(similarities[:, None] @ start["kernel"] + start["bias"])
    peer = LogisticRegression(C=1e6, tol=1e-8).fit(similarities[:, None], labels)
    np.testing.assert_allclose(found, peer.predict_proba(similarities[:, None]), atol=2e-3)

    start = calibration.fit_start(similarities, 3 * similarities - 1, 1)
    assert (start["kernel"].item(), start["bias"].item()) == pytest.approx((3, -1), abs=1e-3)
