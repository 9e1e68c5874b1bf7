"""Static vectors as an encoder: a token's state is its row of a table."""

import dataclasses
import logging
import os
from collections.abc import Sequence

import flax.linen as nn
import numpy as np

from smd_jax.base import option
from smd_jax.batching.encoded import EncodedPairs
from smd_jax.models.encoders.encoder import Embed, Origin, Params
from smd_jax.models.settings import Settings
from smd_jax.text.encoding import TextReader
from smd_jax.text.subwords import SubwordTokenizer
from smd_jax.text.vector_loading import DOWNLOADS, load_vectors
from smd_jax.text.vectors import Tokenizer

_log = logging.getLogger(__name__)


@dataclasses.dataclass(eq=False)
class StaticVectors:
    """An `Encoder`."""

    tokenizer: Tokenizer
    builtin: bool = False

    shape, head, costly, pairs_at_once, texts_at_once = None, None, False, 8192, 16_384
    slow_parts: tuple[str, ...] = ()
    int8 = False

    def reader(self, max_tokens: int) -> TextReader:
        return TextReader(self.tokenizer, max_tokens)

    def words(self, params: Params, pairs: EncodedPairs) -> EncodedPairs:
        return pairs.whole_words(np.asarray(params["embedding"]["table"]))

    def seconds(self, tokens: float) -> float:
        return 2e-6 * tokens

    def in_int8(self) -> "StaticVectors":
        _log.warning(
            "This model has no encoder, so %s changes nothing.", option("precision", "int8")
        )
        return self

    def with_states(
        self, module: nn.Module, params: Params, pairs: EncodedPairs, *, lower: bool = False
    ) -> EncodedPairs:
        return self.words(params, pairs) if pairs.vectors is None else pairs

    def embedder(self, module: nn.Module, params: Params, reader: TextReader) -> Embed:
        if isinstance(self.tokenizer, SubwordTokenizer):
            table = np.asarray(params["embedding"]["table"], np.float32)
            return lambda texts: reader.checked_tokens(texts).sums(table)
        return builtin_embedder(reader)  # Sums of GloVe or word2vec vectors are all alike.

    def trains(self, path: tuple[str, ...], settings: Settings) -> bool:
        return settings.tune_vectors

    def origin(self, settings: Settings) -> Origin:
        name = os.path.basename(settings.vectors.replace("\\", "/").rstrip("/"))
        return Origin("vectors", name, english=settings.vectors in ("builtin", *DOWNLOADS))


def builtin_embedder(of_model: TextReader | None = None) -> Embed:
    """Sums the built-in vectors of each text. It warns for the model that it stands in for."""
    vectors = load_vectors("builtin")
    reader, table = TextReader(vectors.tokenizer, 0), vectors.table.astype(np.float32)

    def embed(texts: Sequence[str]) -> np.ndarray:
        if of_model:
            of_model.checked_tokens(texts)
        return reader.uncut_tokens(texts).sums(table)

    return embed
