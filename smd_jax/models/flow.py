"""The flow model: the untrained mover's score, and a learnt correction to it."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from smd_jax.base import TextPairs
from smd_jax.batching.encoded import IDENTICAL, Batch, EncodedPairs
from smd_jax.models import flow_features
from smd_jax.models.encoders.bert import BertShape
from smd_jax.models.encoders.encoder import Encoder, Params
from smd_jax.models.encoders.reads_tokens import ReadsTokens
from smd_jax.models.family import Family, sizes
from smd_jax.models.flow_attribution import find_flows
from smd_jax.models.flow_features import FlowFeatures, Mask, masked_softmax, other, shift
from smd_jax.models.layers import Dense, drop_channels
from smd_jax.models.policy import Policy
from smd_jax.models.settings import Settings
from smd_jax.text.encoding import TextReader
from smd_jax.text.spellings import PUNCTUATION, VOID


class FlowModel(ReadsTokens):
    """Moves each token to the other text, compares it with what it met, and pools the results.

    Attributes:
        tokens, vector_size: The shape of the embedding table.
        outputs: The number of classes, or 1 for a real-valued score.
        layers: Convolutions over each text, which are `hidden_size` wide.
        relation_size: The width of the layer that compares a token with what it met.
        symmetric: Give a swapped pair the same outputs.
        dropout: The share of channels dropped in training, by the "dropout" random stream.
        members: Heads that learn apart, and whose corrections are averaged.
        bert: The shape of a transformer between the table and the comparison, if there is one.
        tuned_layers: Its top layers that are fine-tuned. `Batch.states` lies below those.
    """

    tokens: int
    vector_size: int
    outputs: int = 2
    layers: int = 1
    hidden_size: int = 48
    relation_size: int = 64
    symmetric: bool = True
    dropout: float = 0.0
    members: int = 1
    bert: BertShape | None = None
    tuned_layers: int = 0

    def setup(self) -> None:
        super().setup()
        self.start = Dense(self.outputs, nn.initializers.zeros)
        sizes = (self.outputs, self.layers, self.hidden_size, self.relation_size)
        heads = nn.vmap(
            _Head,
            in_axes=None,
            axis_size=self.members,
            variable_axes={"params": 0, "intermediates": 0},
            split_rngs={"params": True, "dropout": True},
        )
        self.heads = heads(*sizes, self.symmetric, self.dropout)

    def __call__(self, batch: Batch, *, train: bool = False) -> Float[Array, "... pairs outputs"]:
        """In training, each member's outputs along a first axis; otherwise their mean."""
        start, corrections = self._run(batch, train)
        return start + (corrections if train else corrections.mean(0))

    def terms(self, batch: Batch) -> Float[Array, "pairs 2 outputs"]:
        """The two terms of the outputs: that of the untrained score, and the correction."""
        start, corrections = self._run(batch, False)
        return jnp.stack([start, corrections.mean(0)], axis=1)

    def similarity(self, batch: Batch) -> Float[Array, " pairs"]:
        """The untrained score. It needs the `embedding` and `encoder` parameters only."""
        return _of_known(flow_features.untrained_similarity(self.states(batch), batch.mask), batch)

    def _run(self, batch: Batch, train: bool) -> tuple[Array, Array]:
        features = flow_features.find_features(self.states(batch), batch)
        corrections = self.heads(features, batch.mask, train)
        return self.start(_of_known(features.similarity, batch)[:, None]), corrections


def _of_known(similarity: Float[Array, " pairs"], batch: Batch) -> Float[Array, " pairs"]:
    if batch.kinds is None:
        return similarity
    words = batch.mask & (batch.kinds & PUNCTUATION == 0)
    void = (batch.mask & (batch.kinds & VOID > 0)).sum(-1)
    return with_unknown_words(similarity, void, words.sum(-1), batch.kinds[:, 0, 0] & IDENTICAL > 0)


def with_unknown_words(
    similarity: Float[Any, " pairs"],
    void: Int[Any, "pairs 2"],
    words: Int[Any, "pairs 2"],
    identical: Bool[Any, " pairs"],
) -> Float[Any, " pairs"]:
    """Words with no vector are like no others, so they take their share out of the similarity.

    A text is still like itself. The arrays may be NumPy's or JAX's.
    """
    xp = similarity.__array_namespace__()
    known = xp.sqrt(xp.prod(xp.maximum(1 - void / xp.maximum(words, 1), 0), axis=1))
    return xp.where(identical & xp.any(void > 0, axis=1), 1, similarity * known)


class _Head(nn.Module):
    outputs: int
    layers: int
    hidden_size: int
    relation_size: int
    symmetric: bool
    dropout: float

    @nn.compact
    def __call__(
        self, features: FlowFeatures, mask: Mask, train: bool
    ) -> Float[Array, "pairs outputs"]:
        rate, real = self.dropout * train, mask[..., None]
        scale = features.directions.shape[-1] ** 0.5
        own = Dense(self.hidden_size, name="project")(drop_channels(features.directions, rate))
        own = own * (scale / 2)

        # Each token's state, in the light of its neighbours and of how they match.
        states = (own + Dense(self.hidden_size, name="mark")(features.of_tokens)) * real
        for layer in range(self.layers):
            window = jnp.concatenate([shift(states, 1), states, shift(states, -1)], axis=-1)
            states += nn.relu(Dense(self.hidden_size, name=f"convolve_{layer}")(window)) * real

        sharpness = 10 * self.param("sharpness", nn.initializers.ones, ())
        agreement = flow_features.all_pairs(states) / self.hidden_size**0.5
        flow = masked_softmax(sharpness * features.cosines + agreement, other(mask)[:, :, None])
        met = flow @ other(states)

        seen = [states, states - met, states * met, features.of_tokens]
        compared = nn.relu(Dense(self.relation_size, name="compare")(jnp.concatenate(seen, -1)))
        weight = Dense(1, nn.initializers.zeros, name="weigh")(compared)[..., 0]
        mass = masked_softmax(features.log_mass / 2 + weight, mask)
        self.sow("intermediates", "moves", (mass, flow))
        means, peaks = (mass[:, :, None] @ compared)[:, :, 0], (compared * real).max(2)
        pooled = jnp.concatenate([means, peaks], axis=-1)

        texts = jnp.concatenate([drop_channels(pooled, rate), features.of_texts], axis=-1)
        gap = texts[:, 0] - texts[:, 1]
        pair = jnp.concatenate([texts.mean(1), jnp.abs(gap) if self.symmetric else gap], axis=-1)
        hidden = nn.relu(Dense(self.relation_size, name="combine")(pair))
        return Dense(self.outputs, nn.initializers.zeros, name="output")(hidden)


def zero_correction_for_identical(
    module: nn.Module, params: Params, terms: Any, identical: Bool[Any, " pairs"]
) -> Float[Any, "pairs 2 outputs"]:
    """In a symmetric task, drops any correction that would make a text less like itself.

    Training sets seldom hold identical texts, and their nearest pairs are often hard negatives.
    `terms` may be a NumPy or a JAX array.
    """
    if not module.symmetric or module.outputs > 2:
        return terms
    xp = terms.__array_namespace__()
    alike = xp.asarray(params["start"]["kernel"])[0]  # Which way a higher similarity moves them.
    alike = alike - alike.mean() if module.outputs == 2 else alike
    dropped = identical & (terms[:, 1] @ alike < 0)
    return xp.stack([terms[:, 0], xp.where(dropped[:, None], 0, terms[:, 1])], axis=1)


def _build(settings: Settings, encoder: Encoder, **given: Any) -> FlowModel:
    given |= {"members": settings.members, "tuned_layers": settings.tuned_layers}
    return FlowModel(**given, **sizes(settings), bert=encoder.shape)


def _encode(pairs: TextPairs, reader: TextReader, encoder: Encoder, params: Params) -> EncodedPairs:
    """Whole words match better than their pieces."""
    return encoder.words(params, EncodedPairs.of(pairs, reader))


def _terms(module: nn.Module, params: Params, batch: Any) -> Float[Array, "pairs 2 outputs"]:
    terms = module.apply({"params": params}, batch, method="terms")
    identical = batch.kinds[:, 0, 0] & IDENTICAL > 0
    return zero_correction_for_identical(module, params, terms, identical)


def _similarity(module: nn.Module, params: Params, batch: Batch) -> Float[Array, "pairs 1 1"]:
    return jnp.reshape(module.apply({"params": params}, batch, method="similarity"), (-1, 1, 1))  # type: ignore[arg-type]


FLOW = Family(
    title="The flow model",
    build=_build,
    encode=_encode,
    terms=_terms,
    term_count=2,
    symmetric=None,
    start_layer="start",
    output_layers=("start", "output"),
    cpu_steps_per_dispatch=1,  # One step keeps a CPU busy for long enough.
    explain=find_flows,
    kernel="flow",
)
# The untrained score: a flow model that has no heads.
MOVER = dataclasses.replace(
    FLOW, terms=_similarity, term_count=1, policy=Policy(least_cosine=flow_features.least_cosine)
)
