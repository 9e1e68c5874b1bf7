"""Training the paper's model: an epoch, and a step at two sizes of the table."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from smd_jax.base import InputError
from smd_jax.batching.encoded import Rows
from smd_jax.bench.contest import Contender, Contest, Work
from smd_jax.bench.options import Options
from smd_jax.bench.workloads import Workloads, part_of, random_vectors
from smd_jax.data import Dataset, Labels
from smd_jax.models.encoders.static import StaticVectors
from smd_jax.models.network import Network
from smd_jax.models.settings import PRESETS, Settings
from smd_jax.ops import _implementations
from smd_jax.text import load_vectors
from smd_jax.training.trainer import Examples, Trainer

_MOST_PAIRS, _MOST_PAIRS_FOR_STEPS = 4096, 2048
_SMALL_TABLE, _LARGE_TABLE = 15_000, 400_000
# The changes in the weights are compared, and rounding adds up over the steps.
_TOLERANCE = 2e-2


@dataclasses.dataclass(frozen=True)
class _Setup:
    """`examples` may be a part of the set. `used` lists the table's rows that all of it uses."""

    network: Network
    examples: Examples
    used: Rows
    part: str
    vectors: str


def epochs(workloads: Workloads) -> Iterator[Contest]:
    """Every set at the first batch size, and the first set at the others."""
    options = workloads.options
    for number, dataset in enumerate(workloads.training_sets):
        setup = _set_up(dataset, options, _MOST_PAIRS)
        for size in options.batch_sizes[: 1 if number else None]:
            yield _epoch(workloads, Path(dataset.name).name, setup, _settings(options, size))


def table_sizes(workloads: Workloads) -> Iterator[Contest]:
    """The same steps, on a small table and on a large one with those rows spread through it."""
    setup = _set_up(workloads.training_sets[0], workloads.options, _MOST_PAIRS_FOR_STEPS)
    settings = _settings(workloads.options, workloads.options.batch_sizes[0])
    pairs, random = setup.examples.pairs, np.random.default_rng(0)
    ids = np.searchsorted(setup.used, pairs.texts.tokens.ids) % _SMALL_TABLE
    width = setup.network.module.vector_size
    large = random.standard_normal((_LARGE_TABLE, width), np.float32) / 2
    places = random.choice(_LARGE_TABLE, _SMALL_TABLE, replace=False)

    def trainer_with(table: np.ndarray, rows: Rows) -> Trainer:
        examples = Examples(pairs.with_table_ids(rows), setup.examples.targets)
        return Trainer(setup.network.with_table(table), examples, settings)

    def contender(words: int, trainer: Trainer, role: Any) -> Contender:
        numbers = itertools.count()
        return Contender(f"{words:,} words", lambda: [trainer.run_epoch(next(numbers))], role=role)

    small = trainer_with(large[places], ids)
    contenders = [
        contender(_LARGE_TABLE, trainer_with(large, places[ids]), "ours"),
        contender(_SMALL_TABLE, small, "peer"),
    ]
    work = Work(
        op="step",
        title=f"a step of {settings.batch_size} pairs with a table of {_LARGE_TABLE:,} words",
        pairs=settings.batch_size,
        width=width,
        backward=True,
        reading="growth",
        remark=f"the mean step over {setup.part}, on random vectors",
    )
    yield Contest(work, contenders, calls=5, steps=len(small.schedule.epoch(0)))


def _epoch(workloads: Workloads, name: str, setup: _Setup, settings: Settings) -> Contest:
    trainer, numbers = Trainer(setup.network, setup.examples, settings), itertools.count()
    outcome = functools.partial(_outcome, _weights(setup.network, setup.used))
    steps = trainer.schedule.epoch(0)

    def run() -> tuple[float, Network]:
        """An epoch ends with weights that can be evaluated, so every row has caught up."""
        loss, network = trainer.run_epoch(next(numbers)), trainer.network()
        jax.block_until_ready(network.params)
        return loss, network

    def check() -> list[Any]:
        loss, network = run()
        return outcome(loss, _weights(network, setup.used))

    longest = max(length for _, _, length in steps)
    form = ", ".join(f"{_implementations.chosen(op, longest)} {op}" for op in ("lstm", "relation"))
    float32 = settings.precision == "float32"
    contenders = [Contender("smd-jax", run, form if float32 else None, "ours", check=check)]
    if device := workloads.torch_device:
        from smd_jax.bench.peers import torch_training

        task = torch_training.Task(
            setup.network.params, setup.used, setup.examples, settings, device, outcome
        )
        our_steps = [rows for rows, _, _ in steps]
        contenders += torch_training.contenders(task, our_steps, workloads.torch_compiles)

    pairs, width = setup.examples.pairs, setup.network.module.vector_size
    lengths, hidden = pairs.texts.tokens.lengths[pairs.pairs], settings.hidden_size
    of_token = 3 * (8 * hidden * (width + hidden) + 2 * hidden * settings.relation_size)
    work = Work(
        op="epoch",
        title=f"an epoch of paper on {name}, {len(pairs):,} pairs in batches of "
        f"{settings.batch_size}",
        pairs=len(pairs),
        tokens=round(lengths.mean()),
        width=width,
        backward=True,
        flops=int(of_token * lengths.sum() + 2 * settings.relation_size * lengths.prod(1).sum()),
        remark=f"{setup.part}, on {setup.vectors}, of which it uses {len(setup.used):,}",
    )
    return Contest(work, contenders, calls=3, tolerance=_TOLERANCE)


def _outcome(before: Sequence[np.ndarray], loss: float, after: Sequence[np.ndarray]) -> list[Any]:
    """The loss, and how each weight has changed.

    Most steps of a word's vector are lost in rounding when they are added one at a time, so only
    the table's smallest entries count, where float32 is fine enough to show them.
    """
    table, *others = (new - old for new, old in zip(after, before, strict=True))
    sizes = np.abs(before[0])
    return [loss, table[sizes <= np.quantile(sizes, 0.05)], *others]


def _settings(options: Options, batch_size: int) -> Settings:
    changes: dict[str, Any] = {"hidden_size": options.width, "relation_size": options.width}
    return dataclasses.replace(
        PRESETS["paper"], **changes, batch_size=batch_size, precision=options.precision
    )


def _set_up(dataset: Dataset, options: Options, most: int) -> _Setup:
    assert dataset.train is not None
    train = dataset.train.labelled()
    labels = Labels.infer(train, dataset.task)
    targets = labels.encode(train)
    if labels.classes is None:  # The loss costs next to nothing, so one kind serves for all.
        targets = (targets > np.median(targets)).astype(np.int32)
    if options.vectors:
        vectors = load_vectors(options.vectors)
    else:
        vectors = random_vectors(train.texts, options.width)

    params = {"embedding": {"table": vectors.full_table().astype(np.float32)}}
    settings, outputs = _settings(options, 1), max(int(targets.max()) + 1, 2)
    network = Network.assemble(settings, outputs, StaticVectors(vectors.tokenizer), params)
    pairs = network.encode(train.texts)
    if not len(pairs.texts.tokens.ids):
        raise InputError(f"All the texts of {dataset.name} are empty.")
    rows = np.random.default_rng(0).permutation(len(pairs))[: options.max_pairs or most]
    return _Setup(
        network.with_missing_params(0),
        Examples(pairs.with_pairs(pairs.pairs[rows]), targets[rows]),
        np.unique(pairs.texts.tokens.ids),
        part_of(f"{dataset.name}'s training split", len(rows), len(pairs)),
        vectors.name,
    )


def _weights(network: Network, used: Rows) -> list[np.ndarray]:
    params = network.params
    lstm = [params["lstm_0"][name] for name in ("input_kernel", "hidden_kernel", "bias")]
    head = [params[layer][name] for layer in ("relation", "output") for name in ("kernel", "bias")]
    return [np.asarray(params["embedding"]["table"])[used], *map(np.array, lstm + head)]
