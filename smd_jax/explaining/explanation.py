"""Why a pair of texts got its score, in whole words."""

import dataclasses
import json
import os
from pathlib import Path
from typing import Any, Literal

import numpy as np
from jaxtyping import Float

from smd_jax.errors import InputError
from smd_jax.storage.atomic import atomic_file

_VERSION = 1
_SUFFIXES = (".html", ".htm", ".json", ".txt")


@dataclasses.dataclass(frozen=True)
class Word:
    """A word as the user spelt it.

    Attributes:
      side, index: its text (0 for the left, 1 for the right) and its place among that text's words.
      start, end: its place among that text's characters.
      effect: an estimate of how much lower `Explanation.output` would be without it.
      partner: the index of the other text's word that it moved to, or None if it found none.
      cosine: how like its nearest choice it is. The paper's model has none.
    """

    text: str
    side: int
    index: int
    start: int
    end: int
    effect: float
    partner: int | None
    cosine: float | None


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """What `explain` returns. Print it, show it in a notebook, or `save` it.

    Attributes:
      score, label: as the scorer's `predict` gives them.
      output: the number that is explained: a score before any clipping, or the log-odds.
      output_name: which of those it is.
      left, right: the words that the model read.
      kind: what `matrix` holds. `flow` is the share of all mass that moved between two words.
        `contributions`, with `bias`, add up to `output`.
      ranking: all the words, most telling first: those that pull the output the stronger way, up or
        down, and then the rest.
      cut: whether each text goes on past what the model read.
    """

    texts: tuple[str, str]
    score: float
    label: str | int | None
    output: float
    output_name: str
    left: tuple[Word, ...]
    right: tuple[Word, ...]
    kind: Literal["flow", "contributions"]
    matrix: Float[np.ndarray, "left_words right_words"]
    bias: float | None
    ranking: tuple[Word, ...]
    cut: tuple[bool, bool]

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

    def to_json(self) -> dict[str, Any]:
        """A dictionary of plain values."""
        ranks = {word: rank for rank, word in enumerate(self.ranking)}
        alone = set(self.unmatched)

        def side(text: str, words: tuple[Word, ...], cut: bool) -> dict[str, Any]:
            kept = ("text", "start", "end", "effect", "partner", "cosine")
            records = [
                {key: getattr(word, key) for key in kept}
                | {"unmatched": word in alone, "rank": ranks[word]}
                for word in words
            ]
            return {"text": text, "cut": cut, "words": records}

        same = ("score", "label", "output", "output_name", "kind", "bias")
        return {
            "version": _VERSION,
            **{key: getattr(self, key) for key in same},
            "left": side(self.texts[0], self.left, self.cut[0]),
            "right": side(self.texts[1], self.right, self.cut[1]),
            "matrix": self.matrix.round(10).tolist(),
        }

    def to_html(self) -> str:
        """A whole page, which needs no network and runs no script."""
        from smd_jax.explaining import markup, web

        return markup.page("Why this score", f"<h1>Why this score</h1>{web.view(self)}")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the page (`.html`), JSON (`.json`) or the terminal view (`.txt`)."""
        suffix = output_format(path)
        if suffix == ".json":
            content = json.dumps(self.to_json()) + "\n"
        else:
            content = f"{self}\n" if suffix == ".txt" else self.to_html()
        with atomic_file(path) as draft:
            draft.write_text(content, encoding="utf-8")

    def __str__(self) -> str:
        from smd_jax.explaining import terminal

        return terminal.view(self)

    def __repr__(self) -> str:
        sizes = f"{len(self.left)} × {len(self.right)} words"
        return f"<Explanation of the score {self.score:.4f}: {self.kind}, {sizes}>"

    def _repr_html_(self) -> str:
        from smd_jax.explaining import markup, web

        return markup.fragment(web.view(self))


def output_format(path: str | os.PathLike[str]) -> str:
    suffix = Path(path).suffix.lower()
    if not os.fspath(path) or (suffix and suffix not in _SUFFIXES):
        raise InputError(f"Cannot write '{path}': end its name in .html, .json or .txt.")
    return suffix
