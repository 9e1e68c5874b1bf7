"""One record for each kind of model. The rest of the library reads it, and never asks which."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from smd_jax.base import TextPairs
from smd_jax.batching.encoded import Batch, EncodedPairs
from smd_jax.models.encoders.bert import BertShape
from smd_jax.models.encoders.encoder import PARTS, Encoder, Params
from smd_jax.models.encoders.reads_tokens import ReadsTokens
from smd_jax.models.policy import Policy
from smd_jax.models.readout import UNTRAINED_THRESHOLD
from smd_jax.models.settings import Settings
from smd_jax.text.encoding import TextReader


class Flows(NamedTuple):
    """An explanation by the share of its text's mass that each token sends to each other token."""

    effects: Float[Array, "pairs 2 tokens"]
    flow: Float[Array, "pairs 2 tokens other_tokens"]
    states: Float[Array, "pairs 2 tokens width"]


class FlowsByLikeness(NamedTuple):
    """As `Flows`, for a model in which two tokens may be more alike than their states are."""

    effects: Float[Array, "pairs 2 tokens"]
    flow: Float[Array, "pairs 2 tokens other_tokens"]
    likeness: Float[Array, "pairs left_tokens right_tokens"]


class Contributions(NamedTuple):
    """An explanation by what each two tokens add. With `bias`, the grid adds up to the output."""

    effects: Float[Array, "pairs 2 tokens"]
    grid: Float[Array, "pairs left_tokens right_tokens"]
    bias: Float[Array, " pairs"]


def _tokenised(
    pairs: TextPairs, reader: TextReader, encoder: Encoder, params: Params
) -> EncodedPairs:
    return EncodedPairs.of(pairs, reader)


def _one_term(module: nn.Module, params: Params, batch: Batch) -> Float[Array, "pairs 1 outputs"]:
    return jnp.expand_dims(module.apply({"params": params}, batch), 1)  # type: ignore[arg-type]


def _trains(path: tuple[str, ...], settings: Settings, encoder: Encoder) -> bool:
    return path[0] not in PARTS or encoder.trains(path, settings)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Family:
    """How to build, feed, train and explain one kind of model.

    Attributes:
        title: Its name in a model card.
        build: `(settings, encoder, tokens=, vector_size=, outputs=, symmetric=)` gives the module,
            which keeps those four as fields.
        encode: `(pairs, reader, encoder, params)` gives the tokenised pairs.
        joins_texts: Whether its module reads both texts of a pair as one sequence.
        terms: `(module, params, batch)` gives `[pairs, term_count, outputs]`, purely. The terms add
            up to the outputs, and calibration weighs each apart.
        symmetric: What the setting of that name is unless given. None leaves it to the labels.
        start_layer: A dense layer from an untrained score to the first term, if there is one. It is
            fitted before training, which must then clearly beat that start.
        start_threshold: From this value up, that score calls two texts alike.
        output_layers: The layers that start anew when a saved model goes on with other labels.
        trains: `(path, settings, encoder)` says whether a parameter is trained. If it is None,
            the family cannot be trained.
        on_training_kernel: `(module, instructions, settings)` gives a module that is quicker to
            train on one CPU in float32.
        cpu_steps_per_dispatch: The steps that a CPU takes in one compiled loop.
        work_of_compiling: The padding, in `schedule.work`, that one more batch shape must save.
        explain: `(module, params, batch, weights)` explains the sum of the terms times `weights`.
        kernel: The name of a CPU kernel in `inference/scoring.py` that computes the terms.
        pretrained: Whether it starts as a trained model, with a cut and word vectors of its own.
        policy: How `dedupe` and `match` treat it. `Network.policy` adds what the encoder decides.
    """

    title: str
    build: Callable[..., nn.Module]
    encode: Callable[..., EncodedPairs] = _tokenised
    joins_texts: bool = False
    terms: Callable[[nn.Module, Params, Batch], Array] = _one_term
    term_count: int = 1
    symmetric: bool | None = False
    start_layer: str | None = None
    start_threshold: float = UNTRAINED_THRESHOLD
    output_layers: tuple[str, ...] = ("output",)
    trains: Callable[[tuple[str, ...], Settings, Encoder], bool] | None = _trains
    on_training_kernel: Callable[[Any, str, Settings], nn.Module] | None = None
    cpu_steps_per_dispatch: int = 8
    work_of_compiling: int = 40_000
    explain: Callable[..., Flows | FlowsByLikeness | Contributions] | None = None
    kernel: str | None = None
    pretrained: bool = False
    policy: Policy = dataclasses.field(default_factory=Policy)


class PairModule(ReadsTokens):
    """A base for a family's module, with the fields that the library reads."""

    tokens: int
    vector_size: int
    outputs: int
    symmetric: bool
    bert: BertShape | None
    tuned_layers: int

    @classmethod
    def build(cls, settings: Settings, encoder: Encoder, **given: Any) -> Self:
        return cls(**given, bert=encoder.shape, tuned_layers=settings.tuned_layers)


def sizes(settings: Settings) -> dict[str, Any]:
    """The settings that the built-in modules all take as fields."""
    names = ("layers", "hidden_size", "relation_size", "dropout")
    return {name: getattr(settings, name) for name in names}
