"""The words of two texts, and how they are linked."""

import dataclasses
from typing import Literal

import numpy as np
from jaxtyping import Float

from smd_jax.conflicts.kinds import Conflict


@dataclasses.dataclass(frozen=True)
class Word:
    """A word as the user spelt it or, of long texts, a passage.

    Attributes:
        side, index: Its text (0 for the left, 1 for the right) and its place among that text's
            words.
        start, end: Its place among that text's characters.
        effect: An estimate of how much lower `Explanation.output` would be without it.
        partner: The index of the other text's word that it moved to, or None if it found none.
        cosine: How like its nearest choice it is. The paper's model has none. For a passage, this
            is the score of the two.
        shared: Whether it is a passage that the other text has word for word.
    """

    text: str
    side: int
    index: int
    start: int
    end: int
    effect: float
    partner: int | None
    cosine: float | None
    shared: bool = False


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Alignment:
    """The content of an `Explanation`, which describes each field. The views are drawn from it."""

    texts: tuple[str, str]
    score: float
    label: str | int | None
    output: float
    output_name: str
    left: tuple[Word, ...]
    right: tuple[Word, ...]
    kind: Literal["flow", "contributions", "passages"]
    matrix: Float[np.ndarray, "left_words right_words"]
    bias: float | None
    ranking: tuple[Word, ...]
    cut: tuple[bool, bool]
    clashes: tuple[tuple[int, int], ...] = ()
    conflicts: tuple[Conflict, ...] = ()

    @property
    def links(self) -> list[tuple[Word, Word]]:
        """The left and right words of which at least one moved to the other, in reading order."""
        there = {(word.index, word.partner) for word in self.left if word.partner is not None}
        back = {(word.partner, word.index) for word in self.right if word.partner is not None}
        return [(self.left[i], self.right[j]) for i, j in sorted(there | back)]

    @property
    def unmatched(self) -> list[Word]:
        """The words that found no partner, and were not found by one."""
        linked = {word for link in self.links for word in link}
        return [word for word in self.left + self.right if word not in linked]
