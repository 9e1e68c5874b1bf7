"""Labels that say nothing, or that hold one slip, do not turn the starting ranking round."""

import numpy as np
import pytest
from scipy.stats import spearmanr

from smd_jax import InputError, PairModel, find_duplicates, match
from smd_jax.training.calibration import fit_start


@pytest.fixture(scope="module")
def start(sample):
    pairs = sample.train.texts[:300]
    return pairs, PairModel.pretrained().score(pairs)


@pytest.mark.parametrize("count", [16, 150, 1000])
@pytest.mark.parametrize("outputs", [1, 2])
def test_noise_never_gives_a_falling_line_and_distances_always_do(count, outputs):
    def slope(targets):
        targets = (targets > np.median(targets)).astype(int) if outputs == 2 else targets
        return fit_start(similarities, targets, outputs)["kernel"][0, -1]

    draw = np.random.default_rng(0)
    similarities = draw.random(count)
    assert all(slope(draw.random(count)) > 0 for _ in range(20))
    assert slope(0.1 - 0.1 * similarities) < 0


def test_noise_leaves_the_ranking(start, caplog):
    pairs, scores = start
    labels = np.random.default_rng(1).integers(2, size=len(pairs))
    model = PairModel(epochs=1).fit(pairs, labels)
    assert spearmanr(model.score(pairs), scores).statistic > 0.99
    assert "kept as it started" in caplog.text


def test_one_wild_score_leaves_the_ranking_and_the_scale(start):
    pairs, scores = start
    labels = 5 * scores
    labels[scores.argmin()] = 9999
    model = PairModel(epochs=0).fit(pairs, labels)
    assert spearmanr(model.score(pairs), scores).statistic > 0.99 and model.labels.high <= 5


def test_distances_train_with_a_note(start, caplog):
    pairs, scores = start
    model = PairModel(epochs=0).fit(pairs, 1 - scores)
    assert spearmanr(model.score(pairs), scores).statistic < -0.99
    assert "The labels run backwards" in caplog.text
    with pytest.raises(InputError, match="high scores to texts that are unlike"):
        find_duplicates(["Tea is hot", "We left"], model)


def test_a_reversed_classifier_finds_duplicates_only_by_its_other_class(start):
    pairs, scores = start
    model, texts = PairModel(epochs=0).fit(pairs, (scores < 0.6) * 1), ["A b", "C d", "a b"]
    with pytest.raises(InputError, match="positive='0'"):
        match(texts, texts, model)
    assert find_duplicates(texts, model, positive="0").groups == [[0, 2]]
