"""Remembers sentence vectors, since several rows of a table ask for the same ones."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from smd_jax.inference.cosine import Embed


class Memo:
    """`embed`, called once for each text. It forgets them all on outgrowing `limit` bytes."""

    def __init__(self, embed: Embed, limit: int = 512 << 20) -> None:
        self._embed = embed
        self._limit = limit
        self._vectors: dict[str, np.ndarray] = {}

    def __call__(self, texts: Sequence[str]) -> Float[np.ndarray, "texts size"]:
        if new := [text for text in texts if text not in self._vectors]:
            self._vectors.update(zip(new, self._embed(new), strict=True))
        vectors = np.stack([self._vectors[text] for text in texts])
        if len(self._vectors) * vectors[0].nbytes > self._limit:
            self._vectors.clear()
        return vectors
