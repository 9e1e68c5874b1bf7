"""The paper's model and those that it is compared with, each trained until dev stops improving."""

import collections
import dataclasses
import itertools
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from smd_jax import PairModel
from smd_jax.bench.studies import records
from smd_jax.data import Dataset, Pairs, load_dataset, split_off
from smd_jax.tables import display
from smd_jax.training import checkpoints

_log = logging.getLogger(__name__)

_SETTINGS: dict[str, dict[str, Any]] = {
    "no-lstm": {"layers": 0},
    "siamese": {"relation": "siamese"},
}
_SHARES = {"eighth": 1 / 8, "quarter": 1 / 4, "half": 1 / 2, "paper": 1}  # Of the training pairs.
MODELS = ("paper", *_SETTINGS)
METHODS = (*_SHARES, "random-split", *_SETTINGS)
# The dev loss of plain SGD is so noisy that the preset's patience of 5 can stop a run half way.
_MOST_EPOCHS, _PATIENCE = 500, 15
_PUBLISHED_PAIRS, _PUBLISHED_ACCURACY = 364_000, 0.812  # On Quora.
_PUBLISHED = {
    ("mrpc", "paper"): 0.802,
    ("quora", "paper"): _PUBLISHED_ACCURACY,
    ("quora", "random-split"): _PUBLISHED_ACCURACY,
    ("quora", "siamese"): 0.8258,
}


def run(
    methods: Sequence[str], sets: Sequence[str], seeds: int, vectors: str | None, folder: Path
) -> list[records.Record]:
    log = records.Log(folder / "paper.json")
    for name, method, seed in itertools.product(sets, methods, range(seeds)):
        key = {
            "set": name,
            "method": method,
            "seed": seed,
            "vectors": vectors and Path(vectors).name,
        }
        if log.find(key) is not None:
            continue
        _log.info("%s on %s, seed %d", method, name, seed)
        dataset, saved = _pairs_for(method, name, seed), folder / f"{name}-{method}-{seed}"
        assert dataset.train and dataset.test
        settings: dict[str, Any] = _SETTINGS.get(method, {}) | (
            {"vectors": vectors} if vectors else {}
        )
        model = PairModel("paper", seed=seed, epochs=_MOST_EPOCHS, patience=_PATIENCE, **settings)
        model.fit(dataset, checkpoint=saved, resume=True)
        sizes = {"pairs": len(dataset.train), "epochs": len(model.history) - 1}
        log.add(key | sizes | {"test": model.evaluate(dataset.test), "history": model.history})
        checkpoints.remove(saved)
    return log.records


def _pairs_for(method: str, name: str, seed: int) -> Dataset:
    dataset = load_dataset(name, seed=seed)
    assert dataset.train
    if method == "random-split":  # The paper's protocol: 10% of all the pairs are the test.
        parts = [part for part in (dataset.train, dataset.dev, dataset.test) if part]
        labels = [label for part in parts for label in part.labels or ()]
        pooled = Pairs([pair for part in parts for pair in part.texts], labels, name)
        rest, test = split_off(pooled, 0.1, seed, stratify=False)
        train, dev = split_off(rest, 0.1, seed, stratify=False)
        return dataclasses.replace(dataset, train=train, dev=dev, test=test)
    order = np.random.default_rng(seed).permutation(len(dataset.train))
    rows = np.sort(order[: round(_SHARES.get(method, 1) * len(order))])
    return dataclasses.replace(dataset, train=dataset.train.take(rows))


def _rows(runs: Sequence[records.Record]) -> dict[tuple[str, str, Any], list[records.Record]]:
    rows = collections.defaultdict(list)
    for run in runs:
        rows[run["set"], run["method"], run["vectors"]].append(run)
    return rows


def table(runs: Sequence[records.Record]) -> str:
    lines = [["test", "vectors", "pairs", "seeds", "epochs", "accuracy", "F1"]]
    lines[0] += ["majority accuracy", "majority F1", "published accuracy"]
    for (name, method, vectors), row in _rows(runs).items():
        tests = [run["test"] for run in row]
        sizes = f"{row[0]['pairs']:,}", str(len(row)), f"{np.mean([x['epochs'] for x in row]):.0f}"
        figures = (records.mean_and_spread([x[key] for x in tests]) for key in ("accuracy", "f1"))
        majority = (
            f"{np.mean([x['majority'][key] for x in tests]):.3f}" for key in ("accuracy", "f1")
        )
        published = f"{_PUBLISHED[name, method]:.3f}" if (name, method) in _PUBLISHED else ""
        lines.append(
            [f"{name}, {method}", vectors or "glove-100", *sizes, *figures, *majority, published]
        )
    return display.markdown(lines)


def plot(runs: Sequence[records.Record], path: Path) -> None:
    """Accuracy on Quora against the training pairs, with the line that they lie along."""
    points = [
        (run["pairs"], run["test"]["accuracy"])
        for run in runs
        if run["set"] == "quora" and run["method"] in _SHARES
    ]
    if len({pairs for pairs, _ in points}) < 2:
        return
    pairs, accuracies = np.array(points).T
    line, ends = np.polyfit(np.log(pairs), accuracies, 1), np.array([pairs.min(), _PUBLISHED_PAIRS])
    with display.figure(path, 6.4, 4) as figure:
        axes = figure.subplots()
        axes.scatter(pairs, accuracies, color="#c2410c", label="Ours, each seed")
        axes.plot(ends, np.polyval(line, np.log(ends)), "--", color="#64748b", label="Their trend")
        axes.scatter(_PUBLISHED_PAIRS, _PUBLISHED_ACCURACY, marker="*", s=140, label="Published")
        axes.set(xscale="log", xlabel="Quora training pairs", ylabel="Test accuracy")
        axes.legend()
        axes.grid(alpha=0.25)
