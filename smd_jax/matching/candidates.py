"""Pairs of a list's texts that may be duplicates, as one number each, since there are many."""

from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Int

from smd_jax.inference.neighbours import Cells
from smd_jax.text.postings import IndexPairs, Indices, opens


class Candidates(NamedTuple):
    """The further ones of a text in a crowd are `spare`. Where a sieve is used, any are `far`."""

    codes: Int[np.ndarray, " pairs"] = np.zeros(0, np.int64)

    @classmethod
    def of(cls, left: Indices, right: Indices, spare: Any = False, far: Any = False) -> Self:
        both = np.minimum(left, right) << 30 | np.maximum(left, right)
        return cls((both << 2 | far * 2 | spare)[left != right])

    @classmethod
    def merged(cls, parts: list[Self]) -> Self:
        """Each pair once. It is spare or far only if it always was. This empties the list."""
        codes = np.concatenate([parts.pop().codes for _ in range(len(parts))])
        codes.sort()
        first = opens(codes >> 2)
        found, later = codes[first], np.flatnonzero(~first)
        np.bitwise_and.at(found, later - np.arange(1, len(later) + 1), codes[later])
        return cls(found)

    @property
    def pairs(self) -> IndexPairs:
        """With the lower text first."""
        found = np.empty((len(self.codes), 2), np.int64)
        np.right_shift(self.codes, 32, out=found[:, 0])
        np.right_shift(self.codes, 2, out=found[:, 1])
        return np.bitwise_and(found, 2**30 - 1, out=found)

    @property
    def spare(self) -> Bool[np.ndarray, " pairs"]:
        return self.codes.astype(np.int8) & 1 > 0

    @property
    def far(self) -> Bool[np.ndarray, " pairs"]:
        return self.codes.astype(np.int8) & 2 > 0

    def only(self, chosen: np.ndarray) -> Self:
        return type(self)(self.codes[chosen])

    def touching(self, texts: Bool[np.ndarray, " texts"]) -> Self:
        return self.only(texts[self.codes >> 32] | texts[self.codes >> 2 & 2**30 - 1])

    def by_cells(self, cells: Cells | None) -> Self:
        """Cell by cell, a part of the pairs holds few texts, and so few need be read or sent."""
        if cells is None:
            return self
        homes = cells.homes().astype(np.uint16)
        first = np.minimum(homes[self.codes >> 32], homes[self.codes >> 2 & 2**30 - 1])
        return self.only(np.argsort(first, kind="stable"))
