"""How often a pair that passes a threshold is a duplicate, on dev: the ground for the defaults."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from smd_jax.bench.studies import records
from smd_jax.bench.studies.duplicates import linker_of, model_of
from smd_jax.data import load_dataset
from smd_jax.tables import display
from smd_jax.tables.spelling import number, polarity

_SIMILARITIES, _PROBABILITIES = (0.8, 0.9, 0.93, 0.94), (0.5, 0.75, 0.8, 0.9)
_CASES = [
    *(("pretrained", name, _SIMILARITIES) for name in ("quora", "mrpc", "stsb")),
    *(("mover", name, _SIMILARITIES) for name in ("quora", "mrpc", "stsb")),
    *(("fast", name, _PROBABILITIES) for name in ("quora", "mrpc", "sick-e")),
    ("fast", "stsb", (3.5, 4, 4.25, 4.5)),
    ("fast", "sick-r", (3.8, 4.2, 4.4, 4.6)),
]
_EQUIVALENT = 4  # "Mostly equivalent" in STS, of 5.


def run(folder: Path) -> list[records.Record]:
    log = records.Log(folder / "duplicate-defaults.json")
    for method, name, cuts in _CASES:
        if log.find({"method": method, "set": name}):
            continue
        dataset = load_dataset(name)
        assert dataset.dev and dataset.dev.labels
        labels = [label or "" for label in dataset.dev.labels]
        if dataset.task == "regression":
            gold = np.array([(number(label) or 0) >= _EQUIVALENT for label in labels])
        else:
            gold = np.array([polarity(label) > 0 for label in labels])
        texts = [text for pair in dataset.dev.texts for text in pair]
        (linker, rows), figures = linker_of(texts, model_of(method, name, 0, folder)), []
        for cut in cuts:  # Which conflicts count depends on the threshold.
            joined = np.isfinite(linker.links(rows.of_row.reshape(-1, 2), cut))
            figures.append((cut, gold[joined].mean(), joined[gold].mean()))
        log.add({"method": method, "set": name, "figures": figures})
    return log.records


def table(runs: Sequence[records.Record]) -> str:
    rows = [["dev", "set", "threshold: precision, recall", "", "", ""]]
    for run in runs:
        cells = [f"{cut:g}: {right:.2f}, {found:.2f}" for cut, right, found in run["figures"]]
        rows.append([run["method"], run["set"], *cells])
    return display.markdown(rows)
