"""How good a preset is with few labels. Its dev pairs come out of those few."""

import collections
import dataclasses
import itertools
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from smd_jax import PairModel
from smd_jax.bench.studies import records
from smd_jax.data import load_dataset
from smd_jax.tables import display

_log = logging.getLogger(__name__)

METHODS = ("fast", "flow")
_SIZES = (100, 1000)


def run(
    methods: Sequence[str], sets: Sequence[str], seeds: int, folder: Path
) -> list[records.Record]:
    log = records.Log(folder / "few-labels.json")
    for method, size, name, seed in itertools.product(methods, _SIZES, sets, range(seeds)):
        if log.find(key := {"method": method, "labels": size, "set": name, "seed": seed}) is None:
            _log.info("%s on %d pairs of %s, seed %d", method, size, name, seed)
            dataset = load_dataset(name, seed=seed)
            assert dataset.train and dataset.test
            rows = np.random.default_rng(seed).permutation(len(dataset.train))[:size]
            few = dataclasses.replace(dataset, train=dataset.train.take(rows.tolist()), dev=None)
            test = PairModel(method, seed=seed).fit(few).evaluate(dataset.test)
            log.add(key | {"test": test.get("accuracy", test.get("pearson"))})
    return log.records


def table(runs: Sequence[records.Record]) -> str:
    cells = collections.defaultdict(list)
    for run in runs:
        cells[f"{run['method']}, {run['labels']:,} labels", run["set"]].append(run["test"])
    titles, sets = (list(dict.fromkeys(keys)) for keys in zip(*cells, strict=True))
    rows = [
        [title, *(records.mean_and_spread(x) if (x := cells[title, name]) else "" for name in sets)]
        for title in titles
    ]
    return display.markdown([["test", *sets], *rows])
