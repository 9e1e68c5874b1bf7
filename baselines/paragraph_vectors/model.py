"""A trained PV-DM model: its two word tables, which are all that inference needs."""

import dataclasses
import functools
import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
from jaxtyping import Float, Int

from baselines.paragraph_vectors import inference
from baselines.tokens import paragraph_words
from smd_jax.base import StrPath
from smd_jax.storage import folders

_log = logging.getLogger(__name__)
_LONGEST_TEXT = 2048  # Inference takes memory in the square of this.
_WORDS_AT_ONCE = 1024
_ARRAYS = ("counts", "inputs", "outputs")
_FIELDS = ("name", "window", "negative", "sample")


@dataclasses.dataclass(frozen=True, eq=False)
class ParagraphVectors:
    """Words are in order of falling count. The tables may be memory-mapped."""

    KIND = "paragraph-vectors"

    name: str
    words: Sequence[str]
    counts: Int[np.ndarray, " words"]
    inputs: Float[np.ndarray, "words size"]
    outputs: Float[np.ndarray, "words size"]
    window: int
    negative: int
    sample: float

    def embed(self, texts: Sequence[str]) -> Float[np.ndarray, "texts size"]:
        """Each text's inferred vector, which is zero if it has no known word."""
        ids = [[self._index[w] for w in paragraph_words(t) if w in self._index] for t in texts]
        if cut := sum(len(text) > _LONGEST_TEXT for text in ids):
            _log.warning("Paragraph vectors cut %d text(s) to %d words.", cut, _LONGEST_TEXT)
        # A text's own length fixes the shape of its batch, so its company cannot change its vector.
        by_length = defaultdict(list)
        for row, text in enumerate(ids):
            by_length[min(max(8, 1 << (len(text) - 1).bit_length()), _LONGEST_TEXT)].append(row)
        vectors = np.zeros((len(texts), self.inputs.shape[1]), np.float32)
        for length, rows in by_length.items():
            size = max(_WORDS_AT_ONCE // length, 1)
            for batch in (rows[start : start + size] for start in range(0, len(rows), size)):
                vectors[batch] = self._infer([ids[row][:length] for row in batch], size, length)
        return vectors

    def save(self, path: StrPath) -> None:
        fields = {name: getattr(self, name) for name in _FIELDS}
        with folders.write_folder(path, self.KIND, 1, fields) as draft:
            folders.write_json(draft / "words.json", list(self.words))
            for name in _ARRAYS:
                folders.write_array(draft / f"{name}.npy", getattr(self, name))

    @classmethod
    def load(cls, path: StrPath) -> Self:
        with folders.loading(path, cls.KIND, 1) as manifest:
            fields = {name: manifest[name] for name in _FIELDS}
            fields |= {name: folders.map_array(Path(path) / f"{name}.npy") for name in _ARRAYS}
            return cls(words=folders.read_json(Path(path) / "words.json"), **fields)

    def _infer(
        self, texts: list[list[int]], size: int, length: int
    ) -> Float[np.ndarray, "texts size"]:
        ids = np.full((size, length), -1)
        for row, text in zip(ids, texts, strict=False):
            row[: len(text)] = text
        arrays = self.inputs[ids], self.outputs[ids], self._keep[ids] * (ids >= 0), self._noise
        vectors = inference.infer(*arrays, window=self.window, negative=self.negative)
        return np.asarray(vectors)[: len(texts)]

    @functools.cached_property
    def _index(self) -> dict[str, int]:
        return {word: i for i, word in enumerate(self.words)}

    @functools.cached_property
    def _keep(self) -> Float[np.ndarray, " words"]:
        return inference.keep_chances(self.counts, self.sample)

    @functools.cached_property
    def _noise(self) -> Float[np.ndarray, "noise size"]:
        return self.outputs[inference.noise_ids(self.counts)]
