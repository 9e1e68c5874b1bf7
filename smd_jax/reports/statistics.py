"""What a report works out beyond the metrics: intervals, calibration and the worst errors."""

import dataclasses
import itertools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from smd_jax.data import metrics
from smd_jax.inference.answers import Answers

Interval = tuple[float, float]
Rows = Int[np.ndarray, " rows"]

_BINS, _FEWEST_IN_BIN = 10, 10


def resamples(pairs: int) -> int:
    """Fewer for a very large set, whose intervals are narrow and slow to find."""
    return int(np.clip(20_000_000 // pairs, 200, 1000))


def intervals(answers: Answers, seed: int) -> dict[str | None, dict[str, Interval]]:
    """95% percentile bootstrap intervals of each metric: overall (under None), and for each set.

    Where a correlation is the weighted mean over several sets, each set is resampled apart.
    """
    random, total = np.random.default_rng(seed), len(answers.gold)
    names = ("pearson", "spearman") if answers.classes is None else ("accuracy", "f1")

    def draw(rows: Rows) -> Float[np.ndarray, "resamples 2"]:
        samples = (random.choice(rows, len(rows)) for _ in range(resamples(total)))
        return np.array([_figures(answers, sample) for sample in samples])

    sets = np.array(answers.examples.groups or [], object)
    draws: dict[str | None, np.ndarray]
    if answers.classes is None and len(set(sets)) > 1:
        draws = {name: draw(np.flatnonzero(sets == name)) for name in dict.fromkeys(sets)}
        draws[None] = np.sum([np.mean(sets == name) * one for name, one in draws.items()], axis=0)
    else:
        draws = {None: draw(np.arange(total))}
    ends = {key: np.quantile(one, [0.025, 0.975], axis=0).T.tolist() for key, one in draws.items()}
    return {key: dict(zip(names, map(tuple, both), strict=True)) for key, both in ends.items()}


def _figures(answers: Answers, rows: Rows) -> tuple[float, float]:
    gold = answers.gold[rows]
    if answers.classes is None or answers.chosen is None:
        scores = answers.scores[rows]
        return metrics.pearson(scores, gold), metrics.spearman(scores, gold)
    chosen = answers.chosen[rows]
    return float(np.mean(chosen == gold)), metrics.f1(chosen, gold, len(answers.classes))


def precision_and_recall(gold: Rows, chosen: Rows) -> dict[str, float]:
    """Of the positive class. With no positive answer, the precision is taken as 1."""
    hits, said, wanted = int(np.sum(gold & chosen)), int(chosen.sum()), int(gold.sum())
    precision, recall = hits / said if said else 1.0, hits / max(wanted, 1)
    return {"precision": precision, "recall": recall, "f1": 2 * hits / max(said + wanted, 1)}


def curve(gold: Rows, scores: Float[np.ndarray, " pairs"]) -> list[dict[str, float]]:
    """Those figures at about a hundred thresholds, which lie thickest among the positives."""
    shares = np.linspace(0, 1, 51)
    cuts = np.union1d(
        *(np.quantile(x, shares, method="lower") for x in (scores, scores[gold == gold.max()]))
    )
    return [{"threshold": float(cut), **precision_and_recall(gold, scores >= cut)} for cut in cuts]


class Bins(NamedTuple):
    """Pairs of like score, in groups of about equal size."""

    scores: Float[np.ndarray, " bins"]
    outcomes: Float[np.ndarray, " bins"]
    sizes: Int[np.ndarray, " bins"]

    @property
    def error(self) -> float:
        """The mean gap between score and outcome: the expected calibration error."""
        return float(np.average(np.abs(self.scores - self.outcomes), weights=self.sizes))


def calibration(answers: Answers) -> Bins:
    """The outcome is the label, or with more than two classes whether the answer was right."""
    several = len(answers.classes or ()) > 2
    outcomes = np.equal(np.asarray(answers.chosen), answers.gold) if several else answers.gold
    count = int(np.clip(len(outcomes) // _FEWEST_IN_BIN, 1, _BINS))
    # By value, so that equal scores are never parted.
    edges = np.quantile(answers.scores, np.linspace(0, 1, count + 1)[1:-1])
    bins = np.unique(np.searchsorted(edges, answers.scores), return_inverse=True)[1]
    sizes = np.bincount(bins)
    return Bins(
        np.bincount(bins, answers.scores) / sizes, np.bincount(bins, outcomes) / sizes, sizes
    )


def confusion(answers: Answers) -> Int[np.ndarray, "labels answers"]:
    assert answers.classes is not None and answers.chosen is not None
    counts = np.zeros((len(answers.classes),) * 2, int)
    np.add.at(counts, (answers.gold, answers.chosen), 1)
    return counts


def on_label_scale(answers: Answers) -> Answers:
    """The same answers, with scores moved and stretched to the labels' mean and spread."""
    scores, gold = answers.scores, answers.gold
    standard = (scores - scores.mean()) / (scores.std() or 1)
    return dataclasses.replace(answers, scores=gold.mean() + gold.std() * standard)


def worst(answers: Answers, most: int) -> list[int]:
    """The rows of the largest errors or the surest mistakes. Of two classes, each takes turns."""
    if answers.classes is None:
        errors = np.abs(answers.scores - answers.gold)
        return [int(row) for row in np.argsort(-errors, kind="stable")[:most] if errors[row] > 0]
    order = np.argsort(-answers.scores, kind="stable")
    assert answers.chosen is not None
    wrong = order[(answers.chosen != answers.gold)[order]]
    if len(answers.classes) > 2:
        return wrong[:most].tolist()
    positive = answers.gold[wrong] == 1
    turns = itertools.zip_longest(wrong[~positive][:most], wrong[positive][::-1][:most])
    return [int(row) for turn in turns for row in turn if row is not None][:most]
