import numpy as np
import pytest
import scipy.stats
import sklearn.metrics

from smd_jax.data import metrics


def test_correlations_agree_with_scipy_on_tied_values():
    a, b = np.random.default_rng(0).integers(0, 6, (2, 200))
    assert metrics.pearson(a, a + b) == pytest.approx(scipy.stats.pearsonr(a, a + b)[0])
    assert metrics.spearman(a, a + b) == pytest.approx(scipy.stats.spearmanr(a, a + b)[0])


def test_a_constant_answer_correlates_with_nothing():
    assert metrics.pearson([0.1] * 3, [1, 2, 3]) == metrics.spearman([2] * 3, [1, 2, 3]) == 0


@pytest.mark.parametrize(("classes", "average"), [(2, "binary"), (4, "macro")])
def test_f1_agrees_with_scikit_learn(classes, average):
    predicted, labels = np.random.default_rng(0).integers(0, classes, (2, 200))
    expected = sklearn.metrics.f1_score(labels, predicted, average=average)
    assert metrics.f1(predicted, labels, classes) == pytest.approx(expected)
