"""The cosine of two sentence-transformers embeddings."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import transformers
from jaxtyping import Float
from sentence_transformers import SentenceTransformer

from smd_jax.base import TextPairs
from smd_jax.bench.timing import time_in_turns

_BATCH_SIZES = {"cpu": (16, 32, 64, 128), "cuda": (128, 256, 512, 1024)}


class SentenceCosine:
    """The library itself sorts texts by length, so that its batches hold little padding."""

    def __init__(self, folder: Path, device: str) -> None:
        transformers.logging.disable_progress_bar()
        self._model = SentenceTransformer(str(folder), device=device, local_files_only=True)
        self.folder, self._sizes = folder, _BATCH_SIZES[device]
        self.batch_size = self._sizes[1]

    def tune(self, pairs: TextPairs) -> None:
        """Takes the batch size that is quickest on texts as alike as those of a real batch."""
        texts = sorted(_distinct(pairs), key=len)
        middle = texts[max(len(texts) // 2 - self._sizes[-1], 0) :][: 2 * self._sizes[-1]]
        trials = [functools.partial(self._embed, middle, size) for size in self._sizes]
        times = [timing.lower_quartile_ms for timing in time_in_turns(trials, 0, rounds=2)]
        self.batch_size = self._sizes[np.argmin(times)]

    def embed(self, texts: Sequence[str]) -> Float[np.ndarray, "texts width"]:
        return self._embed(texts, self.batch_size)

    def score(self, pairs: TextPairs) -> Float[np.ndarray, " pairs"]:
        index = {text: i for i, text in enumerate(_distinct(pairs))}
        vectors = self.embed(list(index))
        left, right = (vectors[[index[pair[side]] for pair in pairs]] for side in (0, 1))
        return np.einsum("ij,ij->i", left, right)

    @property
    def takes_the_mean(self) -> bool:
        """Whether an embedding is the mean token state and no more, so that ours can equal it."""
        kinds: dict[str, Any] = {type(module).__name__: module for module in self._model}
        if not kinds.keys() <= {"Transformer", "Pooling", "Normalize"}:
            return False
        pooling = kinds["Pooling"].get_config_dict()
        return pooling.get("pooling_mode") == "mean" or bool(
            pooling.get("pooling_mode_mean_tokens")
        )

    def _embed(self, texts: Sequence[str], size: int) -> np.ndarray:
        vectors = self._model.encode(
            list(texts), batch_size=size, normalize_embeddings=True, show_progress_bar=False
        )
        return np.asarray(vectors)


def _distinct(pairs: TextPairs) -> list[str]:
    return list(dict.fromkeys(text for pair in pairs for text in pair))
