"""One pass over a list: a vector for each text, and whether the model can read it whole."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np
from jaxtyping import Bool, Float

from smd_jax.base.progress import progress
from smd_jax.inference.neighbours import UnitVectors
from smd_jax.models.network import Network
from smd_jax.text.input_warnings import InputWarnings


@dataclasses.dataclass(frozen=True)
class TextEmbeddings:
    """What is known of each text before any pair is scored.

    Attributes:
        vectors: The direction of the mean of its token vectors, or of an encoder's states.
        fill: Its length as a share of what the model reads: over 1 if it is cut.
        unreadable: Whether the model knows few of its words.
    """

    vectors: UnitVectors
    fill: Float[np.ndarray, " texts"]
    unreadable: Bool[np.ndarray, " texts"]

    @classmethod
    def of(cls, texts: Sequence[str], network: Network | None) -> Self:
        """`network` is the scorer's. One that has none searches as the untrained score does."""
        model = network or Network.untrained()
        reader, size = model.reader, model.encoder.texts_at_once
        embed = model.embedder()
        vectors = np.zeros((0, 0), np.float32)
        framing = sum(map(len, reader.frame()))
        fill, unreadable = np.zeros(len(texts)), np.zeros(len(texts), bool)
        with progress("Reading", len(texts), "texts") as advance:
            for start in range(0, len(texts), size):
                rows = slice(start, start + size)
                # Uncut, so that texts which share only a long opening are not neighbours.
                tokens = reader.uncut_tokens(texts[rows])
                sums = embed(texts[rows], tokens)
                if not start:
                    vectors = np.empty((len(texts), sums.shape[1]), np.float32)
                vectors[rows] = sums / np.maximum(np.linalg.norm(sums, axis=1)[:, None], 1e-12)
                if network:
                    fill[rows] = (tokens.lengths + framing) / (reader.room + framing)
                    unreadable[start + reader.unreadable(tokens)] = True
                advance(len(sums))
        if unreadable.any():
            example = texts[int(unreadable.argmax())]
            count = int(unreadable.sum())
            InputWarnings(unreadable=count, example=example, by_spelling=reader.by_spelling).warn()
        return cls(vectors, fill, unreadable)

    def followed_by(self, others: Self) -> Self:
        if not len(others.fill):
            return self
        parts = zip(vars(self).values(), vars(others).values(), strict=True)
        return type(self)(*map(np.concatenate, parts))
