"""The batches of a training run: of a few padded lengths, in a seeded order."""

import dataclasses
from typing import Any, Self

import numpy as np
from jaxtyping import Int

from smd_jax.batching.encoded import Rows


def work(length: Any) -> Any:
    """The cost of a pair padded to `length`: a part for each token, and one for each two."""
    return length + length * length // 64


def bucket_lengths(lengths: Int[np.ndarray, " pairs"], most: int, price: int = 0) -> list[int]:
    """The padded lengths that leave the least work: at most `most`, each saving over `price`."""
    options, counts = np.unique(np.maximum(-(-lengths // 4) * 4, 4), return_counts=True)
    covered, costs = np.cumsum(counts), work(options)
    # best[j]: the least work, and its lengths, for the pairs no longer than options[j].
    best = [(covered[j] * costs[j], [int(length)]) for j, length in enumerate(options)]
    for _ in range(min(most, len(options)) - 1):
        longer = [
            [
                (total + price + (covered[j] - covered[i]) * costs[j], [*chosen, int(length)])
                for i, (total, chosen) in enumerate(best[:j])
            ]
            for j, length in enumerate(options)
        ]
        best = [min([kept, *others]) for kept, others in zip(best, longer, strict=True)]
    return best[-1][1]


@dataclasses.dataclass(frozen=True)
class Schedule:
    """Which pairs make up each training step. It follows from the seed and the epoch alone."""

    buckets: list[tuple[int, Rows]]  # A padded length, and the pairs that have it.
    batch_size: int
    seed: int
    steps_per_dispatch: int = 1

    @classmethod
    def of(
        cls, lengths: Rows, batch_size: int, most: int, seed: int, steps: int = 1, price: int = 0
    ) -> Self:
        """`most` and `price` are as for `bucket_lengths`, and `steps` are those in a dispatch."""
        padded = bucket_lengths(lengths, most, price)
        bucket = np.searchsorted(padded, lengths)
        buckets = [(length, np.flatnonzero(bucket == i)) for i, length in enumerate(padded)]
        return cls(buckets, batch_size, seed, steps)

    def epoch(self, epoch: int) -> list[tuple[Rows, int, int]]:
        """Each step's rows, padded number of pairs and padded length."""
        runs = self.dispatches(epoch)
        return [(rows, size, length) for parts, size, length in runs for rows in parts]

    def dispatches(self, epoch: int) -> list[tuple[list[Rows], int, int]]:
        """The same steps in runs of one shape, each of which goes to the device at once."""
        random, most = np.random.default_rng([self.seed, epoch]), self.steps_per_dispatch
        runs = []
        for length, rows in self.buckets:
            size = self._size(length, rows)
            # Even parts, so that no step rests on a last pair or two.
            parts = np.array_split(random.permutation(rows), -(-len(rows) // size))
            runs += [(parts[i : i + most], size, length) for i in range(0, len(parts), most)]
        return [runs[i] for i in random.permutation(len(runs))]

    def _size(self, length: int, rows: Rows) -> int:
        """Memory grows with the square of the length, so very long texts go in smaller batches."""
        return min(self.batch_size, 1 << (len(rows) - 1).bit_length(), max(1, 2**22 // length**2))
