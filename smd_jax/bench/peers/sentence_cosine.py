"""The cosine of two sentence-transformers embeddings."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import transformers
from jaxtyping import Float
from sentence_transformers import SentenceTransformer

from smd_jax.bench.peers.embedding_cosine import EmbeddingCosine

_BATCH_SIZES = {"cpu": (16, 32, 64, 128), "cuda": (128, 256, 512, 1024)}


class SentenceCosine(EmbeddingCosine):
    """The library itself sorts texts by length, so that its batches hold little padding."""

    name = "sentence-transformers"

    def __init__(self, folder: Path, device: str) -> None:
        super().__init__(_BATCH_SIZES[device], 2 * _BATCH_SIZES[device][-1])
        transformers.logging.disable_progress_bar()
        self._model = SentenceTransformer(str(folder), device=device, local_files_only=True)
        kinds: dict[str, Any] = {type(module).__name__: module for module in self._model}
        plain = kinds.keys() <= {"Transformer", "Pooling", "Normalize"}
        pooling = kinds["Pooling"].get_config_dict() if plain else {}
        self.takes_the_mean = pooling.get("pooling_mode") == "mean" or bool(
            pooling.get("pooling_mode_mean_tokens")
        )

    def embed_in_batches(self, texts: Sequence[str], size: int) -> Float[np.ndarray, "texts width"]:
        vectors = self._model.encode(
            list(texts), batch_size=size, normalize_embeddings=True, show_progress_bar=False
        )
        return np.asarray(vectors)
