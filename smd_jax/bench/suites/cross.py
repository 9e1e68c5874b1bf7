"""Training steps of the `cross` preset, beside transformers in PyTorch."""

import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from smd_jax.base import InputError
from smd_jax.bench.contest import Contender, Contest, Work
from smd_jax.bench.workloads import Workloads
from smd_jax.inference import scoring
from smd_jax.models.network import Network
from smd_jax.models.settings import PRESETS
from smd_jax.training.trainer import Examples, Trainer

_STEPS = 4


def contests(workloads: Workloads) -> Iterator[Contest]:
    """The pairs are those of about the median length, so neither side has much padding."""
    options, name = workloads.options, workloads.options.encoder or str(PRESETS["cross"].encoder)
    if (folder := workloads.find_encoder(name)) is None:
        return
    settings = dataclasses.replace(
        PRESETS["cross"], encoder=str(folder), symmetric=False, precision=options.precision
    )
    network = Network.pretrained(settings, 2).with_missing_params(0)
    every = network.encode(workloads.all_texts[:4096])
    if not every.texts.tokens.lengths.any():
        raise InputError(f"All the texts of {workloads.dataset.name} are empty.")
    count = min(options.max_pairs or _STEPS * settings.batch_size, len(every))
    rows = np.argsort(every.lengths, kind="stable")[(len(every) - count) // 2 :][:count]
    pairs = every.with_pairs(every.pairs[rows])
    examples = Examples(pairs, np.arange(count, dtype=np.int32) % 2)
    trainer, epochs = Trainer(network, examples, settings), itertools.count()
    steps = [rows for rows, _, _ in trainer.schedule.epoch(0)]

    def run() -> None:
        trainer.run_epoch(next(epochs))

    def check() -> list[np.ndarray]:
        run()
        return [scoring.terms(network, pairs.with_pairs(pairs.pairs[steps[0]]))[:, 0]]

    contenders = [Contender("smd-jax", run, role="ours", check=check)]
    device = workloads.torch_device
    if device and workloads.has_module("transformers", "transformers"):
        from smd_jax.bench.peers import torch_cross

        contenders += torch_cross.contenders(network, examples, steps, settings, device)
    tokens = round(pairs.lengths.mean())
    work = Work(
        op="cross",
        title=f"a step of cross, {len(steps[0])} pairs of {tokens} tokens",
        pairs=len(steps[0]),
        tokens=tokens,
        width=network.module.vector_size,
        backward=True,
        remark=f"{Path(name).name}, on pairs of {Path(workloads.dataset.name).name}",
    )
    yield Contest(work, contenders, calls=3, steps=len(steps), tolerance=1e-3)
