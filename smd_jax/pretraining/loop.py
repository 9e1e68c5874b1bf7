"""The epochs of pretraining, with their checkpoints."""

import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from smd_jax.base import InputError
from smd_jax.base.progress import progress
from smd_jax.batching.encoded import EncodedPairs
from smd_jax.inference.predictor import Predictor
from smd_jax.models.network import Network
from smd_jax.models.readout import Calibration, Readout
from smd_jax.models.word_flow import THRESHOLD
from smd_jax.pretraining import checkpoint, learning
from smd_jax.pretraining.targets import Targets
from smd_jax.pretraining.teachers import Pair
from smd_jax.text.encoding import IF_LONG
from smd_jax.text.word_reader import WordReader

_log = logging.getLogger(__name__)

_CHECKPOINT_SECONDS = 60
READOUT = Readout(None, Calibration(threshold=THRESHOLD), heeds_conflicts=True)


def train(
    network: Network,
    lessons: Callable[[int], tuple[Sequence[Pair], Targets]],
    measure: Callable[[Predictor], dict[str, float]],
    folder: Path,
    run: dict[str, Any],
    rate: float = 1.0,
    row_rates: Float[np.ndarray, " ids"] | float = 1.0,
) -> tuple[Network, list[dict[str, float]]]:
    """Goes on from the checkpoint in `folder`. Also returns each epoch's figures.

    Args:
        lessons: Gives an epoch's pairs.
        run: Tells this run from another. It has the `epochs` and the `seed`.
        rate, row_rates: Scale the steps of the layers, and those of each row of the table.
    """
    params, epochs = dict(network.params), run["epochs"]
    table = np.asarray(params.pop("embedding")["table"], np.float32)
    trained = {name: params.pop(name) for name in learning.TRAINED}
    scales = row_rates * np.maximum(np.linalg.norm(table, axis=1), 0.5)
    learner = learning.Learner(network.module, params, scales, rate)
    state, at = checkpoint.load(folder, learner.begin(trained, table))
    reader, saved = WordReader(network.reader.tokenizer, learning.MOST_TOKENS), time.monotonic()  # type: ignore[arg-type]

    def current() -> Network:
        rows = state.table.astype("f2")
        return network.with_params(state.params | {"embedding": {"table": rows}})

    while at.epoch < epochs:
        texts, wanted = lessons(at.epoch)
        pairs = EncodedPairs.of(texts, reader)
        batches = learning.batches(pairs, [run["seed"], at.epoch])
        with progress(f"Epoch {at.epoch + 1}", len(batches) - at.step, "steps") as advance:
            for batch in batches[at.step :]:
                done = (at.epoch + at.step / len(batches)) / epochs
                state, loss = learner.step(state, pairs, wanted, batch, at.steps, done)
                if not np.isfinite(loss):
                    raise InputError(f"The loss stopped being finite in epoch {at.epoch + 1}.")
                at.step, at.steps, at.loss = at.step + 1, at.steps + 1, at.loss + loss
                advance(1)
                if time.monotonic() - saved > _CHECKPOINT_SECONDS:
                    checkpoint.save(folder, run, state, at)
                    saved = time.monotonic()
        figures = {"train_loss": at.loss / at.step, **measure(Predictor(current(), READOUT))}
        shown = ", ".join(f"{name} {value:.3f}" for name, value in figures.items())
        _log.info("Epoch %d: %s", at.epoch + 1, shown)
        at = checkpoint.Position(at.epoch + 1, 0, at.steps, 0.0, [*at.history, figures])
        checkpoint.save(folder, run, state, at)
    return current().with_reading(passages=IF_LONG), at.history
