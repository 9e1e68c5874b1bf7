"""The presets beside the usual alternatives: accuracy, training time and speed."""

import collections
import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from smd_jax import Mover, PairModel, Scorer, evaluate
from smd_jax.bench.studies import cosines, records
from smd_jax.data import Dataset, Pairs, load_dataset
from smd_jax.models.settings import PRESETS
from smd_jax.tables import display

_log = logging.getLogger(__name__)

_SIMILARITIES: dict[str, Callable[[Pairs], Scorer]] = {
    "tfidf": cosines.tfidf,
    "static-cosine": lambda train: cosines.static(),
    "mover": lambda train: Mover(),
    "minilm-cosine": lambda train: cosines.minilm(),
    "pretrained": lambda train: PairModel.pretrained(),
}
METHODS = (*_SIMILARITIES, *PRESETS)

_LONG_RUN_SECONDS = 600  # A run this long is made with one seed only.
_TIMED_SET, _TIMED_PAIRS = "quora", 4096


def run(
    methods: Sequence[str], sets: Sequence[str], seeds: int, vectors: str | None, folder: Path
) -> list[records.Record]:
    """Makes the runs that `folder` has no record of, and returns all its records."""
    log = records.Log(folder / "presets.json")
    for method in methods:
        settings = {"vectors": vectors} if vectors and method == "paper" else {}
        row = f"{method} ({Path(vectors).name})" if vectors and settings else method
        for name in sets:
            for seed in range(seeds if method in PRESETS else 1):
                key = {"method": row, "set": name, "seed": seed}
                record = log.find(key)
                if record is None:
                    _log.info("%s on %s, seed %d", row, name, seed)
                    saved = folder / f"{row}-{name}" if seed == 0 else None
                    dataset = load_dataset(name, seed=seed)
                    record = log.add(key | _measure(method, dataset, seed, settings, saved))
                if seed == 0 and record["seconds"] > _LONG_RUN_SECONDS:
                    break
    return log.records


def _measure(
    method: str, dataset: Dataset, seed: int, settings: dict[str, Any], saved: Path | None
) -> records.Record:
    assert dataset.train and dataset.test
    jax.clear_caches()  # Every run pays for its own compiling, as a user's would.
    started = time.perf_counter()
    scorer: Scorer
    if method in PRESETS:
        scorer = PairModel(method, seed=seed, **settings).fit(dataset)
    else:
        scorer = _SIMILARITIES[method](dataset.train)
        if dataset.task == "classification":
            scorer = cosines.Thresholded(scorer, dataset.dev or dataset.train)
    record = {"seconds": time.perf_counter() - started, "test": evaluate(scorer, dataset.test)}
    if method in PRESETS and isinstance(scorer, PairModel):
        record |= {"dev": scorer.dev_metrics, "history": scorer.history}
        if saved:
            scorer.save(saved)
    if dataset.name == _TIMED_SET and seed == 0:  # The evaluation above has warmed it up.
        record["pairs_per_second"] = _speed(scorer, dataset.test.texts[:_TIMED_PAIRS])
    return record


def _speed(scorer: Scorer, pairs: list[tuple[str, str]]) -> float:
    times: list[float] = []
    while sum(times) < 2:
        started = time.perf_counter()
        scorer.score(pairs)
        times.append(time.perf_counter() - started)
    return len(pairs) / float(np.median(times))


def _cells(runs: Sequence[records.Record]) -> dict[str, dict[str, list[records.Record]]]:
    cells: Any = collections.defaultdict(lambda: collections.defaultdict(list))
    for run in runs:
        cells[run["method"]][run["set"]].append(run)
    return cells


def _figures(runs: Sequence[records.Record]) -> list[float]:
    return [run["test"].get("accuracy", run["test"].get("pearson")) for run in runs]


def _pace(row: dict[str, list[records.Record]]) -> float | None:
    return row[_TIMED_SET][0]["pairs_per_second"] if _TIMED_SET in row else None


def tables(runs: Sequence[records.Record]) -> str:
    """Test accuracy (with F1) or Pearson's r, then the first seed's time and speed."""
    sets = list(dict.fromkeys(run["set"] for run in runs))
    quality, cost = [["test", *sets]], [["training seconds", *sets, "pairs/s"]]
    for method, row in _cells(runs).items():
        quality.append([method, *(_quality(row.get(name, [])) for name in sets)])
        trained = "dev" in next(iter(row.values()))[0]
        times = [
            f"{row[name][0]['seconds']:.0f}" if trained and name in row else "" for name in sets
        ]
        cost.append([method, *times, f"{pace:,.0f}" if (pace := _pace(row)) else ""])
    return f"{display.markdown(quality)}\n\n{display.markdown(cost)}"


def _quality(runs: Sequence[records.Record]) -> str:
    if not runs:
        return ""
    text = records.mean_and_spread(_figures(runs))
    if "f1" in runs[0]["test"]:
        text += f", F1 {np.mean([run['test']['f1'] for run in runs]):.3f}"
    return text + (" (one seed)" if len(runs) == 1 and "dev" in runs[0] else "")


def plot(runs: Sequence[records.Record], path: Path) -> None:
    """The mean test figure against scoring speed, for the methods that ran on every set."""
    sets = {run["set"] for run in runs}
    with display.figure(path, 6.4, 4) as figure:
        axes = figure.subplots()
        for method, row in _cells(runs).items():
            if set(row) == sets and (pace := _pace(row)):
                point = pace, np.mean([np.mean(_figures(cell)) for cell in row.values()])
                axes.scatter(*point, s=45, color="#c2410c" if method in PRESETS else "#64748b")
                rise = -15 if method == "static-cosine" else 7  # It lies beside `mover`.
                axes.annotate(method, point, (0, rise), textcoords="offset points", ha="center")
        axes.set(xscale="log", xlabel="Raw Quora pairs scored per second")
        axes.set_ylabel(f"Mean test accuracy or Pearson's r, {len(sets)} sets")
        axes.margins(0.15)
        axes.grid(alpha=0.25)
