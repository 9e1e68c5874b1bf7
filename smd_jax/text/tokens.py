"""Texts as token ids, stored end to end."""

import dataclasses
import itertools
import re
import unicodedata
from collections.abc import Sequence
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int

# Soft hyphens, zero-width spaces, direction marks, stray byte-order marks and lone surrogates.
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff\ud800-\udfff]")
_SINGLE, _DOUBLE = re.compile("[‘’]"), re.compile("[“”]")


def normalise(text: str) -> str:
    """One spelling for texts that look the same: NFKC, straight quotes and single spaces."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text))
        text = _SINGLE.sub("'", _DOUBLE.sub('"', text))
    # Any space but the plain one is unprintable.
    return text.strip() if text.isprintable() and "  " not in text else " ".join(text.split())


@dataclasses.dataclass(frozen=True)
class Tokens:
    """Text i is `ids[offsets[i] : offsets[i + 1]]`."""

    ids: Int[np.ndarray, " tokens"]
    offsets: Int[np.ndarray, " texts_and_one"]

    @classmethod
    def of(cls, texts: Sequence[Sequence[int]]) -> Self:
        offsets = np.cumsum([0, *map(len, texts)])
        ids = np.fromiter(itertools.chain.from_iterable(texts), np.int32, offsets[-1])
        return cls(ids, offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, text: int) -> Int[np.ndarray, " length"]:
        return self.ids[self.offsets[text] : self.offsets[text + 1]]

    @property
    def lengths(self) -> Int[np.ndarray, " texts"]:
        return self.offsets[1:] - self.offsets[:-1]

    def sums(self, table: Float[np.ndarray, "ids width"]) -> Float[np.ndarray, "texts width"]:
        """For each text, the sum of its tokens' rows."""
        import scipy.sparse

        counts = np.ones(len(self.ids), np.float32), self.ids, self.offsets
        return scipy.sparse.csr_array(counts, shape=(len(self), len(table))) @ table

    def take(self, texts: Int[np.ndarray, " chosen"]) -> tuple[Self, Int[np.ndarray, " tokens"]]:
        """The chosen texts, and where in `ids` their tokens lay."""
        starts = self.offsets[texts]
        lengths = self.offsets[texts + 1] - starts
        offsets = np.concatenate([[0], lengths.cumsum()])
        positions = (starts - offsets[:-1]).repeat(lengths) + np.arange(offsets[-1])
        return type(self)(self.ids[positions], offsets), positions

    def positions(
        self, texts: Int[np.ndarray, "*batch"], length: int
    ) -> tuple[Int[np.ndarray, "*batch length"], Bool[np.ndarray, "*batch length"]]:
        """Where in `ids` the tokens of these texts lie, padded to `length`, and their mask."""
        positions = self.offsets[texts][..., None] + np.arange(length)
        mask = positions < self.offsets[texts + 1][..., None]
        return np.where(mask, positions, 0), mask
