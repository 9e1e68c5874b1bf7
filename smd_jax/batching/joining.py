"""A pair's two texts as one sequence, which is what a cross-encoder reads."""

import dataclasses

import numpy as np
from jaxtyping import Int

from smd_jax.text.subwords import PairFrame
from smd_jax.text.tokens import Tokens

# Bits of `Batch.kinds`: a token of either text, and any token from the second text on.
FIRST_TEXT, SECOND_TEXT, SECOND_PART = 16, 32, 64

Lengths = Int[np.ndarray, "pairs 2"]
Kinds = Int[np.ndarray, " tokens"]


@dataclasses.dataclass(frozen=True)
class Joiner:
    """Puts the special tokens around two texts, and cuts the whole to `max_tokens`."""

    frame: PairFrame
    max_tokens: int

    @property
    def framing(self) -> int:
        return sum(map(len, self.frame))

    def kept(self, lengths: Lengths) -> Lengths:
        """The longer text is cut first, as in Hugging Face's tokenisers."""
        room = self.max_tokens - self.framing
        short = np.minimum(lengths.min(axis=1), room // 2)
        both = np.stack([short, np.minimum(lengths.max(axis=1), room - short)], axis=1)
        return np.where(lengths[:, :1] > lengths[:, 1:], both[:, ::-1], both)

    def join(self, texts: Tokens, kinds: Kinds, pairs: Lengths) -> tuple[Tokens, Kinds]:
        """A sequence for each pair of indices into `texts`, and its tokens' kinds."""
        starts, lengths = np.empty((2, len(pairs), 5), np.int64)
        sizes = np.array(list(map(len, self.frame)))
        starts[:, ::2], lengths[:, ::2] = np.cumsum(sizes) - sizes - self.framing, sizes
        starts[:, 1::2], lengths[:, 1::2] = texts.offsets[pairs], self.kept(texts.lengths[pairs])
        starts, counts = starts.ravel(), lengths.ravel()
        ends = np.cumsum(counts)
        # A negative position counts from the end of the special tokens.
        positions = np.repeat(starts - ends + counts, counts) + np.arange(counts.sum())
        ids, special = np.empty(len(positions), np.int32), positions < 0
        ids[special] = np.array([i for part in self.frame for i in part])[positions[special]]
        ids[~special] = texts.ids[positions[~special]]
        parts = np.tile([0, FIRST_TEXT, 0, SECOND_TEXT | SECOND_PART, SECOND_PART], len(pairs))
        joined_kinds = np.repeat(parts, counts).astype(np.int32)
        joined_kinds[~special] |= kinds[positions[~special]]
        return Tokens(ids, np.append(0, ends[4::5])), joined_kinds
