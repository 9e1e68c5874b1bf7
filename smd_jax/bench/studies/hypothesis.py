"""Does an all-pairs layer learn the Earth Mover's Distance, as the paper supposes?

Every model sees the same frozen unit vectors that the exact distance is computed from.
"""

import dataclasses
import itertools
import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from smd_jax import PairModel, WordMoversDistance
from smd_jax.base import InputError
from smd_jax.bench.studies import records
from smd_jax.data import Dataset, Labels, Pairs, load_dataset
from smd_jax.data.metrics import pearson
from smd_jax.tables import display
from smd_jax.text import Vectors, load_vectors
from smd_jax.text.encoding import TextReader
from smd_jax.text.tokens import normalise
from smd_jax.text.words import WordTokenizer, split_words

_log = logging.getLogger(__name__)

# Adam, since the question is what a layer can learn, not how soon the paper's SGD finds it.
_TRAINING = {
    "optimizer": "adam",
    "learning_rate": 3e-3,
    "averaging": 0.25,
    "batch_size": 64,
    "epochs": 1000,  # Far more than any takes: dev decides.
    "patience": 25,  # A lucky early epoch can take many more to beat.
    "tune_vectors": False,
}
_MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "paper, no LSTM": ("paper", {**_TRAINING, "layers": 0}),
    "paper": ("paper", _TRAINING),
    "energy, no LSTM": ("paper", {**_TRAINING, "layers": 0, "relation": "energy"}),
    "energy": ("paper", {**_TRAINING, "relation": "energy"}),
    "flow": ("flow", {"epochs": 1000}),
}
_TASK_MODELS = ("paper", "energy", "flow")
_MEANS = "distance between means"
_LENGTH = 4  # Of every vector that a model sees: one at which its default weights start well.


def run(name: str, seeds: int, vectors: str | None, folder: Path) -> list[records.Record]:
    """Makes the runs that `folder` has no record of, and returns those for this set."""
    dataset = load_dataset(name)
    if dataset.task != "regression" or not (dataset.train and dataset.test):
        raise InputError(f"This study needs scores, and {name} has none. Try stsb or sick-r.")
    log, vectors = records.Log(folder / "hypothesis.json"), vectors or "builtin"
    study = {"set": name, "vectors": vectors}
    with tempfile.TemporaryDirectory() as scratch:
        unit = Path(scratch) / "vectors"
        _save_unit_vectors(vectors, dataset, unit)
        by_distance = _relabelled(dataset, WordMoversDistance(unit))
        if not log.find(fixed := study | {"model": _MEANS}):
            assert by_distance.test
            exact, gold = (
                Labels(None).encode(p).tolist() for p in (by_distance.test, dataset.test)
            )
            between_means = _distances_between_means(dataset.test, unit)
            log.add(fixed | {"target": "distance", "seed": 0, "scores": between_means})
            log.add(study | {"model": "exact", "scores": exact, "gold": gold})
        plan = [("distance", by_distance, model) for model in _MODELS]
        plan += [("task", dataset, model) for model in _TASK_MODELS]
        for target, data, model in plan:
            for seed in range(seeds):
                key = study | {"model": model, "target": target, "seed": seed, "converged": True}
                if log.find(key):
                    continue
                _log.info("%s, fitted to the %s, seed %d", model, target, seed)
                preset, settings = _MODELS[model]
                fitted = PairModel(preset, vectors=unit, seed=seed, **settings).fit(data)
                scores = fitted.score(dataset.test).round(5).tolist()
                log.add(key | {"scores": scores, "epochs": len(fitted.history) - 1})
    # The folder may also hold runs that an earlier release stopped after a few epochs.
    found = (record for record in log.records if study.items() <= record.items())
    return [run for run in found if run["model"] not in _MODELS or "converged" in run]


def _save_unit_vectors(source: str, dataset: Dataset, folder: Path) -> None:
    """A table of the set's whole words, so that all the models read the same tokens."""
    splits = filter(None, (dataset.train, dataset.dev, dataset.test))
    text = " ".join(text for pairs in splits for pair in pairs.texts for text in pair)
    words = sorted(set(split_words(normalise(text).lower())))
    table, found = load_vectors(source).word_vectors(words)
    table = _LENGTH * table[found] / np.linalg.norm(table[found], axis=1, keepdims=True)
    Vectors(source, WordTokenizer(list(itertools.compress(words, found))), table).save(folder)


def _relabelled(dataset: Dataset, exact: WordMoversDistance) -> Dataset:
    """The same pairs, each labelled with its exact distance."""
    splits = (dataset.train, dataset.dev, dataset.test)
    train, dev, test = (p and Pairs.of(p.texts, 2 * (1 - exact.score(p))) for p in splits)
    return dataclasses.replace(dataset, train=train, dev=dev, test=test)


def _distances_between_means(pairs: Pairs, unit: Path) -> list[float]:
    vectors = load_vectors(unit)
    reader = TextReader(vectors.tokenizer, 1024)
    tokens = reader.uncut_tokens([text for pair in pairs.texts for text in pair])
    means = tokens.sums(vectors.full_table()) / (_LENGTH * tokens.lengths[:, None])
    return np.linalg.norm(means[::2] - means[1::2], axis=1).tolist()


def _select(runs: Sequence[records.Record], model: str, target: str) -> list[np.ndarray]:
    chosen = (run for run in runs if (run["model"], run.get("target")) == (model, target))
    return [np.array(run["scores"]) for run in chosen]


def _truth(runs: Sequence[records.Record]) -> tuple[np.ndarray, np.ndarray]:
    exact = next(run for run in runs if run["model"] == "exact")
    return np.array(exact["scores"]), np.array(exact["gold"])


def tables(runs: Sequence[records.Record]) -> str:
    exact, gold = _truth(runs)

    def beyond_gold(values: np.ndarray) -> np.ndarray:
        return values - np.polyval(np.polyfit(gold, values, 1), gold)

    def epochs(model: str, target: str) -> str:
        chosen = (run for run in runs if (run["model"], run.get("target")) == (model, target))
        return f"{np.mean([run.get('epochs', 0) for run in chosen]):.0f}"

    fitted = [["fitted to the exact distance", "r with it", "epochs"]]
    for model in (_MEANS, *_MODELS):
        found = [pearson(scores, exact) for scores in _select(runs, model, "distance")]
        fitted.append([model, records.mean_and_spread(found), epochs(model, "distance")])
    task = [["trained on the task", "r with gold", "r with −distance", "the same, gold held fixed"]]
    task[0].append("epochs")
    for model in _TASK_MODELS:
        figures = [
            (pearson(s, gold), pearson(s, -exact), pearson(beyond_gold(s), -beyond_gold(exact)))
            for s in _select(runs, model, "task")
        ]
        means = map(records.mean_and_spread, zip(*figures, strict=True))
        task.append([model, *means, epochs(model, "task")])
    task.append(["the gold scores", "1", f"{pearson(gold, -exact):.3f}", "", ""])
    return f"{display.markdown(fitted)}\n\n{display.markdown(task)}"


def plot(runs: Sequence[records.Record], path: Path) -> None:
    """The first seed of each model against the exact distance."""
    exact, gold = _truth(runs)
    rows = {"distance": (_MEANS, *_TASK_MODELS), "task": ("gold scores", *_TASK_MODELS)}
    with display.figure(path, 10, 5) as figure:
        grid = figure.subplots(2, 4, sharex=True)
        for line, (target, models) in zip(grid, rows.items(), strict=True):
            line[0].set_ylabel(f"Fitted to the {target}")
            for axes, model in zip(line, models, strict=True):
                scores = (_select(runs, model, target) or [gold])[0]
                colour = "#c2410c" if model in _MODELS else "#64748b"
                axes.scatter(exact, scores, s=4, alpha=0.4, linewidths=0, color=colour)
                axes.set_title(f"{model}: r = {pearson(exact, scores):.2f}", fontsize=10)
        figure.supxlabel("Exact Earth Mover's Distance of held-out pairs", fontsize=10)
