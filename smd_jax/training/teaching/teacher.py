"""A teacher's outputs for many pairs: within a budget, and cached so that no work is done twice."""

import dataclasses
import itertools
import logging
import math
import numbers
from collections.abc import Iterable, Sized
from typing import Any

import numpy as np

from smd_jax.base import InputError, option
from smd_jax.base.progress import progress
from smd_jax.data import Labels
from smd_jax.inference import devices
from smd_jax.inference.predictor import Predictor, own_predictor
from smd_jax.inference.scorer import Scorer, unwrapped
from smd_jax.models.settings import TEACHER_PAIRS
from smd_jax.storage import cache
from smd_jax.text import input_warnings
from smd_jax.training.teaching import runner
from smd_jax.training.teaching.forming import Pair
from smd_jax.training.teaching.runner import Outputs
from smd_jax.training.trained import Trained

_log = logging.getLogger(__name__)

# A stop loses one block at most. The first are small, so that a short budget is kept to.
_BLOCKS = (16, 16, 32, 64, 128, 256, 512)


class Teacher:
    """Scores pairs until it has done `pairs` of them or spent `minutes`, whichever comes first.

    Cached scores count for the time that they once took. So a run with the same budget gets the
    same pairs, which is how a stopped one goes on.
    """

    def __init__(self, scorer: Scorer, pairs: int | None, minutes: float | None) -> None:
        self._scorer = unwrapped(scorer)
        if not isinstance(self._scorer, Scorer):
            raise InputError(f"A teacher is a model or its folder, not {type(scorer).__name__}.")
        if pairs is not None and not (isinstance(pairs, numbers.Integral) and pairs >= 1):
            raise InputError(
                f"{option('teacher_pairs')} must be a whole number from 1, not {pairs}."
            )
        if minutes is not None and not (
            isinstance(minutes, numbers.Real) and 0 < minutes < math.inf
        ):
            raise InputError(f"{option('teacher_minutes')} must be above 0, not {minutes}.")
        self.predictor = predictor = own_predictor(self._scorer)
        self.name = None  # That of a published model, for the student's card.
        if isinstance(predictor, Trained) and not predictor.history:
            self.name = predictor.network.encoder.origin(predictor.settings).name
        # Two texts mean the same if each entails the other, so such a teacher may be asked twice.
        self.directed = bool(
            predictor and predictor.readout.outputs > 2 and not predictor.network.module.symmetric
        )
        if predictor:  # Twice the pairs teach more than the mean of each pair's two orders.
            self.predictor = Predictor(predictor.network.in_one_order(), predictor.readout)
        self._pairs_left = pairs or (math.inf if minutes else TEACHER_PAIRS)
        self._seconds_left = 60 * minutes if minutes else math.inf
        # Of any other scorer we cannot tell whether it is the one that filled the cache.
        folder = (
            cache.cache_dir() / "teachers" / _identity(self.predictor) if self.predictor else None
        )
        self._run = runner.Runner(self._outputs, folder, "f8")

    @property
    def labels(self) -> Labels | None:
        return self.predictor.readout.labels if self.predictor else None

    def score(
        self,
        pairs: Iterable[Pair],
        what: str = "pairs",
        *,
        share: float = 1.0,
        both_orders: bool = False,
    ) -> tuple[list[Pair], Outputs]:
        """The first pairs, up to a `share` of the budget that is left, and the outputs for them.

        Those are a score, or the probability of each class. With `both_orders`, those of the
        swapped pair follow. `what` says in the log which pairs they are.
        """
        most, seconds = max(share * self._pairs_left, 1), share * self._seconds_left
        most = min(most, len(pairs)) if isinstance(pairs, Sized) else most
        by_time, pairs = math.isinf(most), iter(pairs)
        done: list[Pair] = []
        outputs, cached = [], 0
        total, unit = (seconds, "seconds") if by_time else (most, "pairs")
        with progress("Teaching", total, unit) as advance, input_warnings.gathered():
            for size in itertools.chain(_BLOCKS, itertools.repeat(_BLOCKS[-1])):
                block = list(itertools.islice(pairs, int(min(size, most - len(done)))))
                if not block:
                    break
                swapped = [(right, left) for left, right in block] * both_orders
                values, times, stored = self._run(block + swapped)
                took = float(times.sum())
                outputs.append(np.hstack(np.split(values, 1 + both_orders)))
                done, cached = done + block, cached + int(stored[: len(block)].sum())
                seconds, self._seconds_left = seconds - took, self._seconds_left - took
                advance(took if by_time else len(block))
                if seconds <= 0:
                    break
        self._pairs_left -= len(done)
        if done:
            message = "The teacher scored %s %s (%s from its cache)."
            _log.info(message, f"{len(done):,}", what, f"{cached:,}")
        return done, np.concatenate(outputs) if done else np.zeros((0, 1))

    def _outputs(self, pairs: list[Pair]) -> Outputs:
        if self.predictor:
            return runner.outputs(self.predictor, pairs)
        scores = np.asarray(self._scorer.score(pairs), float)
        if scores.shape != (len(pairs),) or not np.isfinite(scores).all():
            raise InputError("The teacher did not give one finite score for each pair.")
        return scores[:, None]


def _identity(predictor: Predictor) -> str:
    network, reader = predictor.network, predictor.network.reader
    parts: list[Any] = [
        devices.checksum(network.params),
        network.family.title,
        network.module.symmetric,
    ]
    parts += [network.encoder.shape, network.encoder.head, network.encoder.int8]
    *reading, passages = dataclasses.astuple(reader.reading)
    parts += [reader.max_tokens, tuple(reading), predictor.readout, *filter(None, [passages])]
    return cache.key(repr(parts))
