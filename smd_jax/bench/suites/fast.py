"""An epoch of the `fast` preset, beside scoring the same pairs."""

import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from smd_jax.bench.contest import Contender, Contest, Work
from smd_jax.bench.suites.scoring import Scorer
from smd_jax.bench.workloads import Model, Workloads, part_of
from smd_jax.data import Dataset, Labels
from smd_jax.models.encoders.loading import SHIPPED
from smd_jax.models.network import Network
from smd_jax.models.readout import Readout
from smd_jax.models.settings import PRESETS
from smd_jax.training.trainer import Examples, Trainer

_MOST_PAIRS = 4096


def contests(workloads: Workloads) -> Iterator[Contest]:
    for dataset in workloads.training_sets:
        yield _contest(dataset, workloads.options.max_pairs or _MOST_PAIRS)


def _contest(dataset: Dataset, most: int) -> Contest:
    assert dataset.train is not None
    everything, name = dataset.train.labelled(), Path(dataset.name).name
    readout = Readout(Labels.infer(everything, dataset.task))
    pairs = everything.take(np.random.default_rng(0).permutation(len(everything))[:most])
    settings = dataclasses.replace(PRESETS["fast"], symmetric=True)
    network = Network.pretrained(settings, readout.outputs, None).with_missing_params(0)
    examples = Examples(network.encode(pairs.texts), readout.targets(pairs))
    trainer, numbers = Trainer(network, examples, settings), itertools.count()

    def epoch() -> None:
        trainer.run_epoch(next(numbers))

    scoring = Scorer(Model("scoring the same pairs", SHIPPED), "float32").on_a_new_file(pairs.texts)
    contenders = [
        Contender("smd-jax", epoch, role="ours"),
        dataclasses.replace(scoring, role="peer", form=None),
    ]
    work = Work(
        op="epoch",
        title=f"an epoch of fast on {name}, {len(pairs):,} pairs",
        pairs=len(pairs),
        backward=True,
        reading="growth",
        remark=part_of(f"{name}'s training split", len(pairs), len(everything)),
    )
    return Contest(work, contenders, calls=5)
