import numpy as np
import pytest

from smd_jax import InputError, Mover, evaluate
from smd_jax.data import Labels, Pairs
from smd_jax.inference.scorer import Predictions


class Reads:
    """Scores a pair by the number that is its left text."""

    def score(self, pairs):
        return np.array([float(left) for left, _ in pairs])


class Classifies(Reads):
    labels = Labels(("no", "yes"))

    def predict(self, pairs):
        scores = self.score(pairs)
        return Predictions(scores, ["yes" if score > 0.5 else "no" for score in scores])


def texts(*scores):
    return [(str(score), "") for score in scores]


def test_classes_are_measured_beside_the_majority():
    metrics = evaluate(Classifies(), texts(1, 1, 0, 0, 1), ["YES", "yes", "yes", "no", "no"])
    majority = {"label": "yes", "accuracy": 0.6, "f1": 0.75}
    assert metrics == {"pairs": 5, "accuracy": 0.6, "f1": 2 / 3, "majority": majority}


def test_a_classifier_is_correlated_with_scores_but_refuses_a_strange_class():
    assert evaluate(Classifies(), texts(0.1, 0.2, 0.9), [0.5, 1, 4.5])["pearson"] == pytest.approx(
        1
    )
    with pytest.raises(InputError, match=r"index 2.*maybe"):
        evaluate(Classifies(), texts(0, 1, 1), ["no", "yes", "maybe"])


def test_sets_are_weighted_by_their_labelled_pairs():
    labels = ["1.5", "2.5", "3.5", None, "2", "1"]
    metrics = evaluate(Reads(), Pairs(texts(1, 2, 3, 9, 1, 2), labels, groups=list("aaaabb")))
    assert metrics["pairs"] == 5
    assert metrics["pearson"] == pytest.approx((3 - 2) / 5)
    assert metrics["sets"]["b"]["spearman"] == pytest.approx(-1)


def test_labels_that_are_all_the_same_can_be_measured():
    assert evaluate(Reads(), texts(0.2), [4.5])["pearson"] == 0
    metrics = evaluate(Mover(), [("tea", "tea"), ("tea", "tractor")], ["yes", "yes"])
    assert metrics["accuracy"] == 0.5
