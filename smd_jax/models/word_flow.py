"""The pretrained model: each word moves to its match, and is compared with it in its context."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from smd_jax.batching.encoded import IDENTICAL, Batch
from smd_jax.models import flow, flow_features, word_training
from smd_jax.models.encoders.encoder import Encoder
from smd_jax.models.encoders.head import ACTIVATIONS
from smd_jax.models.family import Family, sizes
from smd_jax.models.flow_features import all_pairs, masked_softmax, other, shift
from smd_jax.models.layers import Dense, Embedding, drop_channels
from smd_jax.models.policy import Policy
from smd_jax.models.readout import SAFE_SCORE, softmax
from smd_jax.models.settings import Settings
from smd_jax.models.word_attribution import find_matches
from smd_jax.models.word_features import find_features
from smd_jax.text.characters import SPELLING_SIZE
from smd_jax.text.word_reader import TRAITS

# For each order of the two texts: the `JUDGED` values that `Judgement.of` reads, then the outputs.
Raw = Float[Any, "pairs 2 values"]
JUDGED = 6
_COSINE_SHIFT, _COSINE_SCALE = 0.6, 0.25
THRESHOLD = 0.63  # Chosen by the mean accuracy on the MRPC and Quora dev sets.


class Blend(NamedTuple):
    """How a `Judgement` becomes one score. A cost is a share of the score. All were set on dev."""

    cosine_share: float = 0.5
    different_cost: float = 0.15
    doubt: float = 2.0  # Half of that cost is paid where the logit `same` is this far below 0.
    contradiction_cost: float = 0.15
    one_way_cost: float = 0.15  # Where one text entails the other, but says more.
    safe: float = 0.814  # The value of the blend that is stretched to `SAFE_SCORE`.


class Judgement(NamedTuple):
    """What pretraining teaches. All but `cosine` are logits."""

    similarity: Float[Any, " pairs"]  # As people rate it, from unrelated to the same.
    cosine: Float[Any, " pairs"]  # That of a sentence encoder.
    same: Float[Any, " pairs"]  # Whether the texts mean the same.
    entailment: Float[Any, "pairs 2 3"]  # Contradiction, entailment and neither, in each order.

    @classmethod
    def of(cls, raw: Raw) -> "Judgement":
        similarity, cosine, same = ((raw[:, 0, :3] + raw[:, 1, :3]) / 2).T
        return cls(similarity, _COSINE_SHIFT + _COSINE_SCALE * cosine, same, raw[..., 3:JUDGED])

    def blended(
        self, blend: Float[Any, " values"], topic: bool = False
    ) -> Float[Any, "*two pairs"]:
        """The score. `blend` holds the values of a `Blend`.

        With `topic`, a second row has the score from the cosine alone, which follows the subject.
        It bears the same costs, so that it too is low for texts that contradict each other.
        """
        xp = self.same.__array_namespace__()
        share, different, doubt, contradicting, one_way, safe = xp.asarray(blend)
        share = xp.asarray([[share], [1]], blend.dtype) if topic else share
        classes = softmax(self.entailment.reshape(-1, 3)).reshape(-1, 2, 3).sum(1) / 2
        values = self.similarity, self.cosine.clip(0, 1), self.same, classes[:, 0], classes[:, 1]
        score = _costed(xp, *values, Blend(share, different, doubt, contradicting, one_way))
        return xp.where(score > safe, *_stretched(score, safe))


def score_of(raw: Sequence[Sequence[float]], blend: Blend) -> float:
    """`Judgement.of(raw).blended(blend)` for one pair, in Python's floats, which is far sooner."""
    similarity, cosine, same = [(raw[0][i] + raw[1][i]) / 2 for i in range(3)]
    contradicts = entails = 0.0
    for logits in raw[0][3:JUDGED], raw[1][3:JUDGED]:
        first, second, third = [math.exp(logit - max(logits)) for logit in logits]
        total = 2 * (first + second + third)
        contradicts, entails = contradicts + first / total, entails + second / total
    cosine = min(max(_COSINE_SHIFT + _COSINE_SCALE * cosine, 0), 1)
    score = _costed(math, similarity, cosine, same, contradicts, entails, blend)
    return _stretched(score, blend.safe)[score <= blend.safe]


def _costed(
    xp: Any, similarity: Any, cosine: Any, same: Any, contradicts: Any, entails: Any, by: Blend
) -> Any:
    sigmoid = ACTIVATIONS["sigmoid"]
    score = (1 - by.cosine_share) * sigmoid(xp, similarity) + by.cosine_share * cosine
    score *= 1 - by.different_cost * sigmoid(xp, -(same + by.doubt) / 2)
    score *= 1 - by.contradiction_cost * contradicts
    return score * (1 - by.one_way_cost * entails * sigmoid(xp, -same))


def _stretched(score: Any, safe: Any) -> tuple[Any, Any]:
    """Its value if it is above `safe`, and if it is not."""
    return SAFE_SCORE + (score - safe) * (1 - SAFE_SCORE) / (1 - safe), score * SAFE_SCORE / safe


class WordFlowModel(nn.Module):
    """Its outputs are a dense layer on the pretrained score, plus a correction that starts at 0.

    Attributes:
        tokens, vector_size: The shape of the table from which `Batch.states` is made.
        outputs, symmetric, dropout: As in `FlowModel`.
        layers: Convolutions before the words meet, and as many after. They are `hidden_size` wide.
        relation_size: The width of the layer that reads the two texts' summaries.
        kernel: An instruction set, to train on the CPU kernel with frozen vectors.
        topic: Whether to give the topic of `Judgement.blended` in place of the correction.
    """

    tokens: int
    vector_size: int
    outputs: int = 1
    layers: int = 1
    hidden_size: int = 64
    relation_size: int = 128
    symmetric: bool = True
    dropout: float = 0.0
    kernel: str | None = None
    topic: bool = False

    def setup(self) -> None:
        self.embedding = Embedding(self.tokens, self.vector_size)
        # Named as in `FlowModel`, so that code which tunes `params["heads"]` suits both.
        self.heads = _Head(
            self.layers, self.hidden_size, self.relation_size, self.dropout, self.kernel
        )
        self.judge = Dense(JUDGED, nn.initializers.zeros)
        self.start = Dense(self.outputs, nn.initializers.zeros)
        self.output = Dense(self.outputs, nn.initializers.zeros)
        self.blend = self.param("blend", lambda _: jnp.array(Blend()))

    def __call__(self, batch: Batch, *, train: bool = False) -> Float[Array, "pairs outputs"]:
        return self.terms(batch, train).sum(1)

    def terms(self, batch: Batch, train: bool = False) -> Float[Array, "pairs 2 outputs"]:
        """The two terms of the outputs: that of the pretrained score, and the correction."""
        assert batch.kinds is not None
        identical, empty = batch.kinds[:, 0, 0] & IDENTICAL > 0, ~batch.mask.any(-1).all(-1)
        score, correction = read(self, self.raw(batch, train), self.blend, identical, empty)
        return jnp.stack([self.start(score[:, None]), correction], axis=1)

    def raw(self, batch: Batch, train: bool = False) -> Raw:
        if self.is_initializing():  # The table is read outside the module, a word at a time.
            more = jnp.zeros((*batch.ids.shape, SPELLING_SIZE + TRAITS))
            batch = batch._replace(states=jnp.concatenate([self.embedding(batch.ids), more], -1))
        summaries = self.heads(batch, self.vector_size, train)
        return jnp.concatenate([self.judge(summaries), self.output(summaries)], axis=-1)


def read(
    module: nn.Module,
    raw: Raw,
    blend: Float[Any, " values"],
    identical: Bool[Any, " pairs"],
    empty: Bool[Any, " pairs"],
) -> tuple[Float[Any, " pairs"], Float[Any, "pairs outputs"]]:
    """The pretrained score and the correction, from NumPy or JAX arrays."""
    xp = raw.__array_namespace__()
    score = xp.where(identical, 1, Judgement.of(raw).blended(blend, module.topic))
    correction = raw[..., JUDGED:].sum(1) / 2 if module.symmetric else raw[:, 0, JUDGED:]
    if module.topic:
        score, correction = score[0], score[1, :, None]
    return xp.where(empty, 0, score), xp.where(empty[:, None], 0, correction)


class _Head(nn.Module):
    layers: int
    hidden_size: int
    relation_size: int
    dropout: float
    kernel: str | None

    @nn.compact
    def __call__(self, batch: Batch, size: int, train: bool) -> Float[Array, "pairs 2 values"]:
        """A summary of the pair, for each order of its texts. `size` is that of a word's vector."""
        rate = self.dropout * train
        kept = drop_channels(jnp.ones((batch.mask.shape[0], size), jnp.float32), rate)
        if self.kernel:
            texts = word_training.summarise(self.variables["params"], batch, kept, self.kernel)
        else:
            texts = self._summarise(batch, kept)
        pooled, rest = jnp.split(texts, [2 * self.hidden_size], axis=-1)
        texts = jnp.concatenate([drop_channels(pooled, rate), rest], axis=-1)
        pair = jnp.concatenate([texts, other(texts)], axis=-1)
        hidden = nn.relu(Dense(self.relation_size, name="combine")(pair))
        learnt_cosine, best_match = rest[..., -2:-1], rest[..., :1]
        return jnp.concatenate([hidden, learnt_cosine, 3 * best_match - 1], axis=-1)

    def _summarise(
        self, batch: Batch, kept: Float[Array, "pairs size"]
    ) -> Float[Array, "pairs 2 values"]:
        """Each text's pooled comparisons and matches, two cosines and its length."""
        features, mask = find_features(batch, kept.shape[1]), batch.mask
        real, width = mask[..., None], self.hidden_size

        def in_context(x: Array, name: str) -> Array:
            for layer in range(self.layers):
                window = jnp.concatenate([shift(x, 1), x, shift(x, -1)], axis=-1)
                x += nn.relu(Dense(width, name=f"{name}_{layer}")(window)) * real
            return x

        scale = kept[:, None, None] * kept.shape[1] ** 0.5 / 2
        word = jnp.concatenate([scale * features.directions, features.traits], axis=-1)
        states = Dense(width, name="project")(word) + Dense(width, name="mark")(features.matches)
        states = in_context(states * real, "before")

        sharpness = 10 * self.param("sharpness", lambda _: jnp.array([0.8, 0.15]))
        logits = sharpness[0] * features.likeness + sharpness[1] * features.support
        moves = masked_softmax(logits + all_pairs(states) / width**0.5, other(mask)[:, :, None])
        met = moves @ other(states)
        alike = [(moves * x).sum(-1, keepdims=True) for x in (features.cosines, features.spellings)]
        seen = jnp.concatenate([states, states - met, states * met, *alike], axis=-1)
        compared = in_context(nn.relu(Dense(width, name="compare")(seen)) * real, "after")

        # One mass pools the comparisons, and another pools the vectors and the matches.
        count = jnp.maximum(mask.sum(-1, keepdims=True), 1)
        log_mass = jnp.log(features.mass * count + 0.02)
        weights = Dense(2, nn.initializers.zeros, name="weigh")(compared).mT
        masses = masked_softmax(weights + jnp.stack([log_mass / 2, log_mass], 2), mask[:, :, None])
        self.sow("intermediates", "moves", (masses[:, :, 1, :, None] * moves, features.likeness))
        sums = jnp.stack([features.mass, masses[:, :, 1]], 2) @ features.directions
        means, _ = flow_features.directions_and_lengths(sums)
        cosines = 6 * jnp.sum(means * other(means), axis=-1) - 4
        pooled = jnp.concatenate([(masses[:, :, :1] @ compared)[:, :, 0], compared.max(2)], -1)
        matches = (masses[:, :, 1:] @ features.matches)[:, :, 0] - 1
        return jnp.concatenate([pooled, matches, cosines, jnp.log(count / 12)], axis=-1)


def _build(settings: Settings, encoder: Encoder, **given: Any) -> WordFlowModel:
    return WordFlowModel(**given, **sizes(settings))


def _on_training_kernel(
    module: WordFlowModel, instructions: str, settings: Settings
) -> WordFlowModel:
    fits = word_training.fits(module.vector_size, module.hidden_size)
    return module.clone(kernel=instructions) if fits and not settings.tune_vectors else module


def _trains(path: tuple[str, ...], settings: Settings, encoder: Encoder) -> bool:
    return settings.tune_vectors if path[0] == "embedding" else path[0] not in ("blend", "judge")


WORD_FLOW: Family = dataclasses.replace(
    flow.FLOW,
    title="The pretrained model",
    build=_build,
    start_threshold=THRESHOLD,
    trains=_trains,
    on_training_kernel=_on_training_kernel,
    explain=find_matches,
    kernel="words",
    pretrained=True,
    policy=Policy(candidates=(8, 8)),
)
