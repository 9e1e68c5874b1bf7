"""The pretrained model's encoder: a word's state is its vector, and then its spelling."""

import dataclasses
from collections.abc import Sequence

import flax.linen as nn
import numpy as np
from jaxtyping import Float, Int, Num

from smd_jax.models.encoders.encoder import Embed, Origin, Params
from smd_jax.models.encoders.head import unit
from smd_jax.models.encoders.static import StaticVectors
from smd_jax.models.settings import Settings
from smd_jax.text.characters import SPELLING_SIZE
from smd_jax.text.encoding import TextReader
from smd_jax.text.readings import Readings
from smd_jax.text.vocabulary import Vocabulary
from smd_jax.text.word_reader import WordReader

_SPELLING_WEIGHT = 0.8  # In a text's embedding, beside 1 for its meaning.
_PAIRS_AT_ONCE = 512


@dataclasses.dataclass(eq=False)
class SpeltVectors(StaticVectors):
    tokenizer: Vocabulary  # type: ignore[assignment]
    builtin: bool = True

    def reader(self, max_tokens: int) -> TextReader:
        return WordReader(self.tokenizer, max_tokens)

    def embedder(self, module: nn.Module, params: Params, reader: TextReader) -> Embed:
        """It holds the spelling too, or a text would not be found from its copy with a typo."""
        table = np.asarray(params["embedding"]["table"])

        def embed(texts: Sequence[str]) -> np.ndarray:
            encoded, size = Readings.of(reader, texts).encoded(), table.shape[1]
            assert encoded.distinct is not None
            words = encoded.distinct.vectors(table)[:, : size + SPELLING_SIZE]
            words[:, size:] *= np.linalg.norm(words[:, :size], axis=1, keepdims=True)
            meaning, spelling = np.hsplit(encoded.tokens.sums(words), [size])
            return np.hstack([unit(meaning), _SPELLING_WEIGHT * unit(spelling)])

        return embed

    def origin(self, settings: Settings) -> Origin:
        english = type(self.tokenizer) is Vocabulary
        return Origin("vectors", "pretrained", english, pretrained=True)


def cosines_of(
    embeddings: Num[np.ndarray, "texts width"], pairs: Int[np.ndarray, "pairs 2"]
) -> Float[np.ndarray, "2 pairs"]:
    """By meaning and by spelling. The embeddings may have any lengths."""
    found, cut = np.empty((2, len(pairs)), np.float32), embeddings.shape[1] - SPELLING_SIZE
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        both = embeddings.take(pairs[start : start + _PAIRS_AT_ONCE].T, 0).astype("f4", copy=False)
        for out, (left, right) in zip(found, (both[..., :cut], both[..., cut:]), strict=True):
            squares = np.vecdot(left, left) * np.vecdot(right, right)
            out[start : start + _PAIRS_AT_ONCE] = np.vecdot(left, right) / np.sqrt(squares + 1e-24)
    return found
