"""A published sentence-transformers model: a vector for each text, and their similarity."""

import functools
from typing import Any

import flax.linen as nn
from jaxtyping import Array, Float

from smd_jax.base import InputError, option
from smd_jax.batching.encoded import Batch
from smd_jax.models.encoders.encoder import Encoder
from smd_jax.models.encoders.head import Head, HeadLayers, Vectors, unit
from smd_jax.models.family import Family, PairModule
from smd_jax.models.policy import Policy
from smd_jax.models.settings import Settings

# Each computes alike on NumPy and on JAX arrays. Distances are negated, so that higher is closer.
SIMILARITIES = {
    "cosine": lambda x, y: (unit(x) * unit(y)).sum(-1),
    "dot": lambda x, y: (x * y).sum(-1),
    "euclidean": lambda x, y: -((((x - y) ** 2).sum(-1) + 1e-24) ** 0.5),
    "manhattan": lambda x, y: -abs(x - y).sum(-1),
}


class SentenceSimilarity(PairModule):
    head: Head

    @nn.compact
    def __call__(self, batch: Batch, *, train: bool = False) -> Float[Array, "pairs 1"]:
        pooled = self.head.pool(self.states(batch), batch.mask)
        vectors = HeadLayers(self.head, name="top")(pooled)
        return self.compare(vectors[:, 0], vectors[:, 1])

    @nn.nowrap
    def compare(self, left: Vectors, right: Vectors) -> Float[Any, "pairs 1"]:
        return SIMILARITIES[self.head.similarity](left, right)[:, None]


def _build(settings: Settings, encoder: Encoder, **given: Any) -> SentenceSimilarity:
    if encoder.head is None:
        raise InputError(
            f"{option('relation', 'sentence')} is that of a published model, which cannot be "
            f"trained. To train on such a model, give it as {option('encoder')} alone."
        )
    return SentenceSimilarity.build(settings, encoder, head=encoder.head, **given)


SENTENCE = Family(
    title="A sentence-transformers model",
    build=_build,
    symmetric=True,
    trains=None,
    kernel="sentence",
    # Its own vectors are searched, so a low threshold holds.
    policy=Policy(least_cosine=functools.partial(min, -1.0)),
)
