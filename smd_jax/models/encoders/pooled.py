"""A published static model as an encoder: its `Head` takes the mean of a text's rows."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import numpy as np
from jaxtyping import Float

from smd_jax.batching.encoded import EncodedPairs
from smd_jax.models.encoders.encoder import Embed, Params
from smd_jax.models.encoders.static import StaticVectors
from smd_jax.text.encoding import TextReader


@dataclasses.dataclass(eq=False)
class PooledVectors(StaticVectors):
    """An `Encoder`. Every piece counts in the mean, so pieces are never joined into words."""

    head: Any = None

    def words(self, params: Params, pairs: EncodedPairs) -> EncodedPairs:
        return pairs

    def with_states(
        self, module: nn.Module, params: Params, pairs: EncodedPairs, *, lower: bool = False
    ) -> EncodedPairs:
        rows = np.asarray(params["embedding"]["table"])[pairs.texts.tokens.ids]
        return dataclasses.replace(pairs, states=rows.astype(np.float32, copy=False))

    def embedder(self, module: nn.Module, params: Params, reader: TextReader) -> Embed:
        table = np.asarray(params["embedding"]["table"], np.float32)

        def embed(texts: Sequence[str]) -> Float[np.ndarray, "texts width"]:
            tokens = reader.encode([reader.prepare(text) for text in texts]).tokens
            means = tokens.sums(table) / np.maximum(tokens.lengths, 1).astype("f4")[:, None]
            return self.head.project(params.get("top", {}), means)

        return embed
