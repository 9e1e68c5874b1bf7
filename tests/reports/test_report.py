import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
import scipy.stats
from sklearn.calibration import calibration_curve
from sklearn.metrics import confusion_matrix, precision_score

from smd_jax import InputError, Mover, PairModel, evaluate
from smd_jax.data import Labels, Pairs, read_pairs
from smd_jax.inference.answers import Answers
from smd_jax.inference.scorer import Predictions
from smd_jax.reports import statistics, write_report


class Reads:
    """Scores a pair by the number that is its left text. Like an ensemble, it cannot explain."""

    def score(self, pairs):
        return np.array([float(left) for left, _ in pairs])


class Classifies(Reads):
    labels = Labels(("<i>", "b", "c"))

    def predict(self, pairs):
        return Predictions(self.score(pairs), [right for _, right in pairs])


def answers_of(gold, scores, classes=None, chosen=None, groups=None):
    pairs = Pairs([("", "")] * len(gold), groups=groups)
    return Answers(pairs, np.array(gold), np.array(scores), classes, chosen)


@pytest.fixture(scope="module")
def guesses():
    random = np.random.default_rng(0)
    scores = random.random(400)
    gold = (random.random(400) < scores**2).astype(int)
    return answers_of(gold, scores, ("no", "yes"), (scores > 0.5).astype(int))


def test_intervals_agree_with_the_formulas_and_follow_the_seed(guesses):
    found = statistics.intervals(guesses, 0)
    right = int(np.sum(guesses.chosen == guesses.gold))
    exact = scipy.stats.binomtest(right, 400).proportion_ci(method="wilson")
    assert found[None]["accuracy"] == pytest.approx(tuple(exact), abs=0.008)
    assert found == statistics.intervals(guesses, 0) != statistics.intervals(guesses, 1)

    x, noise = np.random.default_rng(0).normal(size=(2, 400))
    found = statistics.intervals(answers_of(x, x + noise), 0)[None]
    exact = scipy.stats.pearsonr(x, x + noise).confidence_interval()
    assert found["pearson"] == pytest.approx(tuple(exact), abs=0.015)


def test_sets_are_resampled_apart_and_weighted():
    x = np.arange(80.0)
    answers = answers_of(x, np.where(x < 60, x, -x), groups=["a"] * 60 + ["b"] * 20)
    found = statistics.intervals(answers, 0)
    assert found["b"]["spearman"] == pytest.approx((-1, -1))
    assert found[None]["pearson"] == pytest.approx((0.5, 0.5))


def test_calibration_and_confusion_agree_with_scikit_learn(guesses):
    bins = statistics.calibration(guesses)
    outcomes, scores = calibration_curve(
        guesses.gold, guesses.scores, n_bins=10, strategy="quantile"
    )
    np.testing.assert_allclose([bins.outcomes, bins.scores], [outcomes, scores])
    assert bins.error == pytest.approx(np.abs(outcomes - scores).mean())
    assert (statistics.confusion(guesses) == confusion_matrix(guesses.gold, guesses.chosen)).all()


def test_the_worst_errors_come_first():
    scores = np.array([0.6, 0.9, 0.1, 0.4, 0.99, 0.7])
    two = answers_of([0, 0, 1, 1, 1, 0], scores, ("no", "yes"), (scores > 0.5).astype(int))
    assert statistics.worst(two, 10) == [1, 2, 5, 3, 0]
    assert statistics.worst(answers_of([1.0, 2, 3], [1.5, 2, 1]), 10) == [2, 0]
    # On their own scale, the largest label would always look the worst.
    similarities = answers_of([0.0, 1, 2, 3, 4, 5], [0, 0.7, 0.4, 0.6, 0.8, 1])
    assert statistics.worst(statistics.on_label_scale(similarities), 1) == [1]


def test_a_models_report_has_every_part(fast_model, sample, tmp_path):
    metrics = write_report(fast_model, sample.test, path=tmp_path / "report.html")
    low, high = metrics.pop("intervals")["accuracy"]
    assert metrics == evaluate(fast_model, sample.test)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert low < metrics["accuracy"] < high
    assert f'{metrics["accuracy"]:.4f}</div><div class="soft">{low:.3f} to {high:.3f}' in page
    titles = ["Precision and recall", "Threshold", "Confusion matrix", "Calibration"]
    titles += ["Learning curves", "Accuracy on dev", "Worst errors"]
    assert re.findall("<h2>(.*?)</h2>", page) == titles
    assert page.count("<article>") == page.count('class="ribbons"') == 10
    assert not re.search("https?:|<script", page)
    for chart in re.findall('<svg class="chart".*?</svg>', page, re.S):
        assert ElementTree.fromstring(chart.replace("xlink:", "")).findall(".//text")


def test_any_scorer_gets_a_report_in_which_text_stays_text(tmp_path):
    texts = [(str(score), "</script><b>x\x1b") for score in (1, 2, 4, 1, 3, 2)]
    pairs = Pairs(texts, list("123456"), "/private/<u>.csv", groups=["<s>"] * 3 + ["b"] * 3)
    for name in ("a.html", "b.html"):
        metrics = write_report(Reads(), pairs, path=tmp_path / name, name="<em>")
    page = (tmp_path / "a.html").read_text("utf-8")
    assert page == (tmp_path / "b.html").read_text("utf-8")
    assert "Scatter plot" in page and "intervals" in metrics["sets"]["<s>"]
    assert r"&lt;/script&gt;&lt;b&gt;x\x1b" in page
    assert not re.search('<(u|s|em|/script)>|private|class="ribbons"', page)

    texts = [("0.5", "<i>"), ("0.9", "c"), ("0.6", "c"), ("0.7", "b")]
    write_report(Classifies(), texts, ["b", "<i>", "c", "b"], path=tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text("utf-8")
    assert re.findall(r"score <b>([\d.]+)", page) == ["0.900", "0.500"]
    assert "".join(re.findall(r"<td style[^>]*>(\d+)<div", page)) == "001110001"
    assert "<i>" not in page


def test_one_pair_is_enough(tmp_path):
    assert write_report(Reads(), [("1", "")], [2.5], path=tmp_path / "a.html")["pairs"] == 1


def test_an_input_is_never_overwritten(tmp_path):
    data = tmp_path / "pairs"
    data.write_text(content := "text1,text2,score\n1,one dog,1.5\n2,two dogs,2.5\n")
    (tmp_path / "link.html").symlink_to(data)
    for path in (data, tmp_path / "link.html", tmp_path / "other.csv", tmp_path):
        with pytest.raises(InputError, match=r"overwrite the input|ends in \.html"):
            write_report(Reads(), read_pairs(data), path=path)
    assert data.read_text() == content


def test_the_command_with_no_model(smd, tmp_path):
    rows = (
        "text1,text2,label\nA cat sleeps,A cat sleeps,no\nA dog runs,Stocks fell,no\ntea,tea,yes\n"
    )
    (tmp_path / "pairs.csv").write_text(rows)
    flags = f"--data={tmp_path}/pairs.csv", f"--report={tmp_path}/report.html", "--json"
    metrics = json.loads(smd("evaluate", *flags).stdout)
    assert metrics["accuracy"] == pytest.approx(2 / 3)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "not a probability" in page
    assert re.findall(r"pairs\.csv, line \d", page) == ["pairs.csv, line 2"]


@pytest.mark.parametrize(("positives", "first"), [(10, "F1"), (50, "Accuracy")])
def test_uneven_classes_lead_with_f1_beside_the_default_model(sample, tmp_path, positives, first):
    rows = [[i for i, x in enumerate(sample.test.labels) if x == label] for label in "10"]
    pairs = sample.test.take(rows[0][:positives] + rows[1][:50])
    write_report(Mover(), pairs, path=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    tiles = dict(re.findall(r'<div>(\w+)<div class="big">([\d.]+)', page))
    gold, said = list(map(int, pairs.labels)), Mover().predict(pairs).labels
    assert next(iter(tiles)) == first
    assert tiles["Precision"] == f"{precision_score(gold, said):.4f}"
    assert f"F1 {evaluate(PairModel.pretrained(), pairs)['f1']:.4f}" in page
