"""Pairs of tokenised texts, and their padded batches."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Array, Bool, Float, Int

from smd_jax.base import TextPairs
from smd_jax.batching.joining import Joiner
from smd_jax.text.encoding import EncodedTexts, TextReader
from smd_jax.text.input_warnings import InputWarnings

Rows = Int[np.ndarray, " rows"]

IDENTICAL = 8  # The bit of `Batch.kinds` that marks a pair of one text twice.


class Batch(NamedTuple):
    """Padded pairs. The second axis of each array holds the left text, then the right.

    For a cross-encoder it holds both texts in one sequence, and then the same in the other order.

    Attributes:
        ids: Each token's number. Equal tokens have equal ids.
        mask: True at real tokens, and false at padding.
        words: A hash of the word that each token is part of. The paper's model does not read it.
        kinds: Bits that mark the start of a word (1), a number (2), punctuation (4), and every
            token of a pair whose two texts are the same (8). The paper's model does not read it.
            With static vectors, 128 marks the unknown token.
            For a cross-encoder they mark a sequence's first text (16), its second (32), and all
            from the second on (64).
        states: The tokens' vectors, if they are not to be looked up by `ids`.
    """

    ids: Int[Array, "pairs 2 tokens"]
    mask: Bool[Array, "pairs 2 tokens"]
    words: Int[Array, "pairs 2 tokens"] | None = None
    kinds: Int[Array, "pairs 2 tokens"] | None = None
    states: Float[Array, "pairs 2 tokens width"] | None = None


@dataclasses.dataclass(frozen=True)
class EncodedPairs:
    """Pairs as indices into their distinct texts.

    A batch takes its `states` from `states`, which has a row for each token of the texts, or from
    `vectors`, which has one for each id. With a `joiner`, it holds the `joined` pairs.
    """

    texts: EncodedTexts
    pairs: Int[np.ndarray, "pairs 2"]
    states: Float[np.ndarray, "tokens width"] | None = None
    vectors: Float[np.ndarray, "ids width"] | None = None
    joiner: Joiner | None = None

    @classmethod
    def of(cls, pairs: TextPairs, reader: TextReader) -> Self:
        # Sorted, so that the result does not depend on which side a text was given.
        given = list(itertools.chain.from_iterable(pairs))
        prepared = {text: reader.prepare(text) for text in set(given)}
        texts = sorted(set(prepared.values()))
        index = dict(zip(texts, itertools.count()))
        indices = np.fromiter(map(index.get, map(prepared.get, given)), np.int64, len(given))  # type: ignore[arg-type]
        encoded = cls(reader.encode(texts), indices.reshape(-1, 2))
        if not reader.reading.joined:
            return encoded
        joiner = Joiner(reader.subwords.pair_frame, reader.max_tokens)
        cut = encoded.sizes.sum(axis=1) + joiner.framing > reader.max_tokens
        InputWarnings(cut_pairs=int(cut.sum()), room=reader.max_tokens).report()
        return dataclasses.replace(encoded, joiner=joiner)

    def __len__(self) -> int:
        return len(self.pairs)

    @property
    def lengths(self) -> Int[np.ndarray, " pairs"]:
        """The length of each pair's longer text, or of the two if they are joined."""
        return (
            self.sizes.sum(axis=1) + self.joiner.framing if self.joiner else self.sizes.max(axis=1)
        )

    @property
    def sizes(self) -> Int[np.ndarray, "pairs 2"]:
        """How many tokens of each text the model reads."""
        lengths = self.texts.tokens.lengths[self.pairs]
        return self.joiner.kept(lengths) if self.joiner else lengths

    @property
    def identical(self) -> Bool[np.ndarray, " pairs"]:
        """Whether each pair holds one text twice. Texts that differ can still have equal tokens."""
        return self.pairs[:, 0] == self.pairs[:, 1]

    @property
    def content(self) -> list[np.ndarray]:
        """Arrays that differ if the pairs do."""
        return [self.texts.words, self.texts.tokens.offsets, self.pairs]

    def with_pairs(self, pairs: Int[np.ndarray, "pairs 2"]) -> Self:
        return dataclasses.replace(self, pairs=pairs)

    @property
    def table_ids(self) -> Int[np.ndarray, " ids"]:
        """The rows of the table that the tokens, or the pieces of whole words, are looked up by."""
        return (self.texts.distinct.pieces if self.texts.distinct else self.texts.tokens).ids

    def with_table_ids(self, ids: Int[np.ndarray, " ids"]) -> Self:
        """The same pairs, numbered for another table."""
        texts, replace, ids = self.texts, dataclasses.replace, ids.astype(np.int32)
        if words := texts.distinct:
            texts = replace(texts, distinct=replace(words, pieces=replace(words.pieces, ids=ids)))
        else:
            texts = replace(texts, tokens=replace(texts.tokens, ids=ids))
        return replace(self, texts=texts)

    def compacted(self) -> Self:
        """The same pairs, without the texts that none of them holds."""
        used, pairs = np.unique(self.pairs, return_inverse=True)
        return self.of_texts(used).with_pairs(pairs.reshape(-1, 2))

    def of_texts(self, used: Rows) -> Self:
        """Some of the texts, in this order, and no pairs."""
        tokens, positions = self.texts.tokens.take(used)
        words, kinds = self.texts.words[positions], self.texts.kinds[positions]
        texts = EncodedTexts(tokens, words, kinds, self.texts.distinct)
        states = None if self.states is None else self.states[positions]
        return dataclasses.replace(self, texts=texts, pairs=self.pairs[:0], states=states)

    def whole_words(self, table: Float[np.ndarray, "ids width"]) -> Self:
        """The same pairs with a token for each word, and the `vectors` that this table gives."""
        texts = self.texts.whole_words()
        assert texts.distinct is not None
        return dataclasses.replace(self, texts=texts, vectors=texts.distinct.vectors(table))

    def joined(self) -> Self:
        """In place of each pair's texts, the two as one sequence, in each of the two orders."""
        assert self.joiner is not None
        orders = np.stack([self.pairs, self.pairs[:, ::-1]], axis=1).reshape(-1, 2)
        tokens, kinds = self.joiner.join(self.texts.tokens, self.texts.kinds, orders)
        sequences = EncodedTexts(tokens, np.zeros_like(kinds), kinds)
        return type(self)(sequences, np.arange(len(orders)).reshape(-1, 2))

    def batch(self, rows: Rows, size: int, length: int) -> Batch:
        """The given pairs, then empty ones up to `size`."""
        if self.joiner:
            sequences = self.with_pairs(self.pairs[rows]).joined()
            return sequences.batch(np.arange(len(rows)), size, length)
        positions, mask = self.texts.tokens.positions(self.pairs[rows], length)
        positions, mask = pad(positions, size), pad(mask, size)

        def gather(values: np.ndarray) -> Any:
            return values[positions] if len(values) else np.zeros(mask.shape, values.dtype)

        states = None if self.states is None else gather(self.states)
        ids, words, kinds = map(gather, (self.texts.tokens.ids, self.texts.words, self.texts.kinds))
        if self.vectors is not None:
            states = self.vectors[ids]
        kinds[: len(rows)][np.equal(*self.pairs[rows].T)] |= IDENTICAL
        return Batch(ids, mask, words.astype(np.int32), kinds, states)  # type: ignore[arg-type]


def in_parts(sizes: Int[np.ndarray, " rows"], room: int) -> list[Rows]:
    """Consecutive rows whose sizes add up to about `room`. No part is empty."""
    ends = np.flatnonzero(np.diff(np.cumsum(sizes) // room)) + 1
    return np.split(np.arange(len(sizes)), ends) if len(sizes) else []


def pad(values: np.ndarray, size: int) -> np.ndarray:
    """Appends rows of zeros up to `size`."""
    if len(values) == size:
        return values
    return np.concatenate([values, np.zeros((size - len(values), *values.shape[1:]), values.dtype)])


def scoring_batches(
    pairs: EncodedPairs, *, costly: bool = False, scale: int = 1, boost: int = 1
) -> Iterator[tuple[Rows, Batch]]:
    """Batches whose shapes do not depend on the data, so that later calls compile nothing.

    Every number of pairs is a multiple of `scale`. `costly` is as for `padded_length`. Batches are
    `boost` times as large, but for a last one whose pairs fit into the usual size.
    """
    lengths = padded_length(pairs.lengths, costly=costly)
    for length in np.unique(lengths).tolist():
        size = scale * max(1, (512 if costly else 1024) // length)
        members = np.flatnonzero(lengths == length)
        for start in range(0, len(members), boost * size):
            rows = members[start : start + boost * size]
            yield rows, pairs.batch(rows, size if len(rows) <= size else boost * size, length)


def padded_length(lengths: Any, *, costly: bool = False) -> Any:
    """The next of a few lengths, which double from 16.

    A `costly` model gets the lengths between as well, since padding then wastes more time than
    compiling.
    """
    ladder = 16 << np.arange(10)
    ladder = np.union1d(ladder, ladder * 3 // 2) if costly else ladder
    return ladder[np.searchsorted(ladder, lengths)]
