"""Why a pair of texts got its score, in whole words."""

import json
import os
from pathlib import Path
from typing import Any

from smd_jax.base import InputError, StrPath
from smd_jax.explaining import markup, terminal, web
from smd_jax.explaining.alignment import Alignment, Word
from smd_jax.storage.atomic import atomic_file

_VERSION = 1
_SUFFIXES = (".html", ".htm", ".json", ".txt")


class Explanation(Alignment):
    """What `explain` returns. Print it, show it in a notebook, or `save` it.

    Attributes:
        score, label: As the scorer's `predict` gives them.
        output: The number that is explained: a score before any clipping, or the log-odds.
        output_name: Which of those it is.
        left, right: The words that the model read.
        kind: What `matrix` holds. `flow` is the share of all mass that moved between two words.
            `contributions`, with `bias`, add up to `output`. Long texts have `passages`: then
            `left` and `right` hold those in place of words, and `matrix` is empty.
        ranking: All the words, most telling first: those that pull the output the stronger way, up
            or down, and then the rest.
        cut: Whether each text goes on past what the model read.
        clashes: The indices of linked words that differ, and without both of which the score would
            be clearly higher. They are not sought for a transformer.
        conflicts: The differences that nothing in the other text accounts for, each with its
            `kind`, `left` and `right`. Any of them keeps the texts apart in `find_duplicates`.
    """

    def to_json(self) -> dict[str, Any]:
        """A dictionary of plain values."""
        ranks = {word: rank for rank, word in enumerate(self.ranking)}
        alone = set(self.unmatched)

        def side(text: str, words: tuple[Word, ...], cut: bool) -> dict[str, Any]:
            kept = ("text", "start", "end", "effect", "partner", "cosine")
            kept += ("shared",) * (self.kind == "passages")  # type: ignore[assignment]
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
            "conflicts": [
                {"kind": x.kind, "left": x.left, "right": x.right} for x in self.conflicts
            ],
            "matrix": self.matrix.round(10).tolist(),
        }

    def to_html(self) -> str:
        """A whole page, which needs no network and runs no script."""
        return markup.page("Why this score", f"<h1>Why this score</h1>{web.view(self)}")

    def save(self, path: StrPath) -> None:
        """Writes the page (`.html`), JSON (`.json`) or the terminal view (`.txt`)."""
        suffix = output_format(path)
        if suffix == ".json":
            content = json.dumps(self.to_json()) + "\n"
        else:
            content = f"{self}\n" if suffix == ".txt" else self.to_html()
        with atomic_file(path) as draft:
            draft.write_text(content, encoding="utf-8")

    def __str__(self) -> str:
        return terminal.view(self)

    def __repr__(self) -> str:
        unit = " words" * (self.kind != "passages")
        sizes = f"{len(self.left)} × {len(self.right)}"
        return f"<Explanation of the score {self.score:.4f}: {self.kind}, {sizes}{unit}>"

    def _repr_html_(self) -> str:
        return markup.fragment(web.view(self))


def output_format(path: StrPath) -> str:
    suffix = Path(path).suffix.lower()
    if not os.fspath(path) or (suffix and suffix not in _SUFFIXES):
        raise InputError(f"Cannot write '{path}': end its name in .html, .json or .txt.")
    return suffix
