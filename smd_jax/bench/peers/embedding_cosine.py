"""What the peers of the scoring suite share: the cosine of two embeddings, in tuned batches."""

import abc
import functools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from smd_jax.base import TextPairs
from smd_jax.bench.timing import time_in_turns


class EmbeddingCosine(abc.ABC):
    """`sizes` are the batch sizes to try, in whatever unit `embed_in_batches` takes."""

    name: str
    unit = "texts"
    precision = "float32"
    takes_the_mean = True  # An embedding is the mean token state and no more, as ours is.

    def __init__(self, sizes: Sequence[int], trial_texts: int) -> None:
        self._sizes, self._trial_texts = sizes, trial_texts
        self.batch_size = sizes[1]

    @abc.abstractmethod
    def embed_in_batches(self, texts: Sequence[str], size: int) -> Float[np.ndarray, "texts width"]:
        """A unit vector for each text."""

    def tune(self, pairs: TextPairs) -> None:
        """Takes the batch size that is quickest on texts as alike as those of a real batch."""
        texts = sorted(_distinct(pairs), key=len)
        middle = texts[max(len(texts) - self._trial_texts, 0) // 2 :][: self._trial_texts]
        trials = [functools.partial(self.embed_in_batches, middle, size) for size in self._sizes]
        times = [timing.lower_quartile_ms for timing in time_in_turns(trials, 0, rounds=2)]
        self.batch_size = self._sizes[times.index(min(times))]

    def embed(self, texts: Sequence[str]) -> Float[np.ndarray, "texts width"]:
        return self.embed_in_batches(texts, self.batch_size)

    def score(self, pairs: TextPairs) -> Float[np.ndarray, " pairs"]:
        index = {text: i for i, text in enumerate(_distinct(pairs))}
        vectors = self.embed(list(index))
        left, right = (vectors[[index[pair[side]] for pair in pairs]] for side in (0, 1))
        return np.einsum("ij,ij->i", left, right)


def _distinct(pairs: TextPairs) -> list[str]:
    return list(dict.fromkeys(text for pair in pairs for text in pair))
