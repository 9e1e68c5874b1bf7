"""Pairs of tokenised texts in padded batches of a few fixed shapes."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Array, Bool, Float, Int

from smd_jax.text.encoding import EncodedTexts, TextReader

Rows = Int[np.ndarray, " rows"]

# One more shape takes as long to compile as this much `work` in each epoch of a usual run.
_WORK_OF_COMPILING = 40_000


class Batch(NamedTuple):
    """Padded pairs. The second axis holds the left text, then the right.

    The paper's model reads neither `words` nor `kinds`.
    """

    ids: Int[Array, "pairs 2 tokens"]
    mask: Bool[Array, "pairs 2 tokens"]
    words: Int[Array, "pairs 2 tokens"] | None = None  # Equal for the pieces of equal words.
    kinds: Int[Array, "pairs 2 tokens"] | None = None  # Bits: starts a word, number, punctuation.
    states: Float[Array, "pairs 2 tokens width"] | None = None  # In place of looking `ids` up.


@dataclasses.dataclass(frozen=True)
class EncodedPairs:
    """Pairs as indices into their distinct texts.

    A batch takes its `states` from `states`, which has a row for each token of the texts, or from
    `vectors`, which has one for each id.
    """

    texts: EncodedTexts
    pairs: Int[np.ndarray, "pairs 2"]
    states: Float[np.ndarray, "tokens width"] | None = None
    vectors: Float[np.ndarray, "ids width"] | None = None

    @classmethod
    def of(cls, pairs: Sequence[tuple[str, str]], reader: TextReader) -> Self:
        # Sorted, so that the result does not depend on which side a text was given.
        prepared = {text: reader.prepare(text) for text in {t for pair in pairs for t in pair}}
        texts = sorted(set(prepared.values()))
        index = {text: i for i, text in enumerate(texts)}
        indices = np.array([index[prepared[text]] for pair in pairs for text in pair], np.int64)
        return cls(reader.encode(texts), indices.reshape(-1, 2))

    def __len__(self) -> int:
        return len(self.pairs)

    @property
    def lengths(self) -> Int[np.ndarray, " pairs"]:
        """The length of each pair's longer text."""
        return self.texts.tokens.lengths[self.pairs].max(axis=1)

    @property
    def content(self) -> list[np.ndarray]:
        """Arrays that differ if the pairs do."""
        return [self.texts.words, self.texts.tokens.offsets, self.pairs]

    def with_pairs(self, pairs: Int[np.ndarray, "pairs 2"]) -> Self:
        return dataclasses.replace(self, pairs=pairs)

    def compacted(self) -> Self:
        """The same pairs, without the texts that none of them holds."""
        used, pairs = np.unique(self.pairs, return_inverse=True)
        tokens, positions = self.texts.tokens.take(used)
        texts = EncodedTexts(tokens, self.texts.words[positions], self.texts.kinds[positions])
        states = None if self.states is None else self.states[positions]
        return dataclasses.replace(self, texts=texts, pairs=pairs.reshape(-1, 2), states=states)

    def whole_words(self, table: Float[np.ndarray, "ids width"]) -> Self:
        texts, vectors = self.texts.whole_words(table)
        return dataclasses.replace(self, texts=texts, vectors=vectors)

    def batch(self, rows: Rows, size: int, length: int) -> Batch:
        """The given pairs, then empty ones up to `size`."""
        positions, mask = self.texts.tokens.positions(self.pairs[rows], length)
        positions, mask = pad(positions, size), pad(mask, size)

        def gather(values: np.ndarray) -> Any:
            return values[positions] if len(values) else np.zeros(mask.shape, values.dtype)

        states = None if self.states is None else gather(self.states)
        ids, words, kinds = map(gather, (self.texts.tokens.ids, self.texts.words, self.texts.kinds))
        if self.vectors is not None:
            states = self.vectors[ids]
        return Batch(ids, mask, words.astype(np.int32), kinds, states)  # type: ignore[arg-type]


def pad(values: np.ndarray, size: int) -> np.ndarray:
    """Appends rows of zeros up to `size`."""
    if len(values) == size:
        return values
    return np.concatenate([values, np.zeros((size - len(values), *values.shape[1:]), values.dtype)])


def scoring_batches(
    pairs: EncodedPairs, *, costly: bool = False, scale: int = 1
) -> Iterator[tuple[Rows, Batch]]:
    """Batches whose shapes do not depend on the data, so that later calls compile nothing.

    Lengths double from 16. A `costly` model gets the lengths between as well, since padding then
    wastes more time than compiling. Every size is a multiple of `scale`.
    """
    ladder = [16 << step for step in range(10)]
    if costly:
        ladder = sorted(ladder + [length * 3 // 2 for length in ladder])
    bucket = np.searchsorted(ladder, pairs.lengths)
    for step in np.unique(bucket):
        length = ladder[step]
        size = scale * max(1, (512 if costly else 1024) // length)
        members = np.flatnonzero(bucket == step)
        for start in range(0, len(members), size):
            rows = members[start : start + size]
            yield rows, pairs.batch(rows, size, length)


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
        cls,
        lengths: Int[np.ndarray, " pairs"],
        batch_size: int,
        most: int,
        seed: int,
        steps_per_dispatch: int = 1,
    ) -> Self:
        padded = bucket_lengths(lengths, most, _WORK_OF_COMPILING)
        bucket = np.searchsorted(padded, lengths)
        buckets = [(length, np.flatnonzero(bucket == i)) for i, length in enumerate(padded)]
        return cls(buckets, batch_size, seed, steps_per_dispatch)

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
