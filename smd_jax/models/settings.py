"""Every setting of a model and its training, and the presets.

The launchers make their flags from this file, so it imports nothing heavy.
"""

import dataclasses
import logging
import math
import numbers
import os
import typing
from collections.abc import Collection
from typing import Any

from smd_jax.base import InputError, option

_log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 30.0
TEACHER_PAIRS = 50_000  # A teacher's budget, if none is given.


def _setting(default: Any, meaning: str, **limits: Any) -> Any:
    """`limits` may hold `choices`, `least`, `below`, and `shape` if it fixes the weights' shape."""
    return dataclasses.field(default=default, metadata={"meaning": meaning, **limits})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """A model's shape and how it is trained. The defaults are the `flow` preset.

    `PairModel` takes each field as a keyword, and `smd train` as a flag. `smd train --help` and the
    reference page say what each one means.

    >>> Settings(epochs=3).hidden_size
    48
    """

    # The task
    task: str | None = _setting(
        None, "Told from the labels if not given.", choices=("classification", "regression")
    )
    positive: str | None = _setting(None, "The positive one of two classes, if it is not obvious.")
    symmetric: bool | None = _setting(
        None,
        "Whether swapping the texts must keep the score. If not given: yes for scores and for "
        "two classes, and no for entailment, for more classes and for the paper's own relation.",
    )

    # The model
    relation: str = _setting(
        "flow",
        "How tokens are compared: by the paper's layer, by its energy form, by a siamese LSTM, by "
        "the flow model, by a cross-encoder, by the pretrained model or, in Python only, by your "
        "own module. A published sentence-transformers model has `sentence`.",
        choices=("paper", "energy", "flow", "cross", "module", "sentence", "pretrained", "siamese"),
        shape=True,
    )
    vectors: str = _setting(
        "builtin",
        "builtin, glove-100, google-news, a GloVe or word2vec file, or a model2vec folder.",
        shape=True,
    )
    encoder: str | None = _setting(
        None,
        "A BERT-family folder or hub NAME[@REVISION], to use in place of the vectors.",
        shape=True,
    )
    layers: int = _setting(
        1, "LSTM layers, or convolutions in the flow model.", least=0, shape=True
    )
    bidirectional: bool = _setting(False, "Run the LSTM in both directions.", shape=True)
    hidden_size: int = _setting(48, "The width of a token's state.", least=1, shape=True)
    relation_size: int = _setting(64, "The width of the comparing layer.", least=1, shape=True)
    members: int = _setting(3, "Flow heads to train at once and average.", least=1, shape=True)
    max_tokens: int = _setting(1024, "Longer texts are cut, with a warning.", least=4, below=8193)

    # Training
    tune_vectors: bool = _setting(False, "Fine-tune the table of token vectors.")
    tuned_layers: int = _setting(
        0, "The most encoder layers to fine-tune, from the top; 0 freezes them all.", least=0
    )
    optimizer: str = _setting(
        "adam",
        "The optimiser. Muon leaves vectors, narrow matrices and the encoder to Adam.",
        choices=("adam", "sgd", "muon"),
    )
    learning_rate: float = _setting(2e-3, "The step size.", least=0)
    encoder_learning_rate: float = _setting(
        1e-4, "The step size in the encoder, or in the flow model's vectors.", least=0
    )
    momentum: float = _setting(0.9, "SGD's momentum, or Adam's first decay.", least=0, below=1)
    weight_decay: float = _setting(0.05, "Decay of the matrices trained from scratch.", least=0)
    warmup_steps: int = _setting(30, "Steps over which the step size rises from 0.", least=0)
    linear_decay: bool = _setting(
        False,
        "Then lower the step size evenly, to 0 at the last epoch's end. The warm-up then takes at "
        "most a tenth of the run.",
    )
    dropout: float = _setting(0.2, "The share of channels dropped.", least=0, below=1)
    averaging: float = _setting(
        0.25, "Average the weights over about this share of the latest steps.", least=0, below=1
    )
    batch_size: int = _setting(32, "Pairs in a step.", least=1)
    buckets: int = _setting(6, "The most padded lengths; each costs a compilation.", least=1)
    steps_per_dispatch: int | None = _setting(
        None,
        "Steps sent to the device at once. If not given: 8, but on a CPU 1 for flow, 4 for cross.",
        least=1,
        below=1025,
    )
    precision: str = _setting(
        "float32",
        "What matrix products multiply in training. They always add up in float32. int8 is only "
        "for scoring.",
        choices=("float32", "bfloat16"),
    )
    epochs: int | None = _setting(
        None,
        "The most passes over the training pairs. If not given, enough to see 300,000 pairs, "
        "but from 3 to 10.",
        least=0,
    )
    patience: int = _setting(2, "Stop after this many epochs with no gain on dev.", least=1)
    dev_fraction: float = _setting(
        0.15, "The share of pairs held out when no dev set is given.", least=0.001, below=1
    )
    calibrate: bool = _setting(True, "Calibrate the scores, and choose the threshold, on dev.")
    seed: int = _setting(0, "Fixes the split, the weights and the batches.", least=0, below=2**31)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, _checked(field, getattr(self, field.name)))
        lstm = self.relation in ("paper", "energy", "siamese")
        if self.encoder and lstm:
            raise InputError(f"An encoder does not work with {option('relation', self.relation)}.")
        if self.relation == "cross" and not self.encoder:
            raise InputError(
                f"A cross-encoder needs an {option('encoder')}: see {option('preset', 'cross')}."
            )
        if self.encoder and self.vectors != "builtin":
            raise InputError(f"An encoder has its own vectors. Leave {option('vectors')} out.")
        if self.tuned_layers and not self.encoder:
            raise InputError(f"{option('tuned_layers')} needs an {option('encoder')}.")
        if self.relation in ("energy", "siamese") and self.symmetric is False:
            raise InputError(f"The {self.relation} relation is always symmetric.")
        if self.relation == "module" and self.tuned_layers:
            raise InputError("Beside a `module`, the encoder stays frozen. Give `tuned_layers=0`.")
        if self.bidirectional and not lstm:
            raise InputError(f"{option('bidirectional')} is for the LSTM of the paper's model.")

    def epochs_for(self, pairs: int) -> int:
        """The most epochs for a training set of this size."""
        if self.epochs is not None:
            return self.epochs
        return min(max(math.ceil(300_000 / pairs), 3), 10)


def value_type(field: dataclasses.Field[Any]) -> Any:
    """The type of a setting, leaving None aside."""
    return (typing.get_args(field.type) or (field.type,))[0]


def _checked(field: dataclasses.Field[Any], value: Any) -> Any:
    """`value` as a plain Python value, if the setting allows it."""
    if value is None and field.default is None:
        return None
    kind, limits, name = value_type(field), field.metadata, option(field.name)
    accepted: dict[type, Any] = {
        int: numbers.Integral,
        float: numbers.Real,
        str: (str, os.PathLike, numbers.Real),
        bool: bool,
    }
    if not isinstance(value, accepted[kind]):
        raise InputError(f"{name} must be of type {kind.__name__}, not {value!r}.")
    value = kind(value)
    if "choices" in limits and value not in limits["choices"]:
        raise InputError(f"{name} must be {' or '.join(limits['choices'])}, not {value!r}.")
    if "least" in limits and not limits["least"] <= value < limits.get("below", math.inf):
        upper = f" and below {limits['below']}" if "below" in limits else ""
        raise InputError(f"{name} must be at least {limits['least']}{upper}, not {value}.")
    return value


PRESETS = {
    "fast": Settings(
        relation="pretrained",
        hidden_size=64,
        relation_size=128,
        members=1,
        optimizer="muon",
        dropout=0.3,
        patience=3,
    ),
    "flow": Settings(),
    "accurate": Settings(encoder="sentence-transformers/all-MiniLM-L6-v2"),
    "cross": Settings(
        relation="cross",
        encoder="cross-encoder/nli-MiniLM2-L6-H768",
        tuned_layers=100,
        learning_rate=1e-4,
        encoder_learning_rate=3e-5,
        linear_decay=True,
        dropout=0.1,
        averaging=0.0,
        batch_size=16,
        epochs=2,
    ),
    "paper": Settings(
        relation="paper",
        vectors="glove-100",
        hidden_size=100,
        relation_size=100,
        members=1,
        tune_vectors=True,
        optimizer="sgd",
        learning_rate=1e-3,
        weight_decay=0.0,
        warmup_steps=0,
        dropout=0.0,
        averaging=0.0,
        batch_size=8,
        epochs=30,
        patience=5,
        calibrate=False,
    ),
}


def shape_of(settings: Settings) -> dict[str, Any]:
    """The settings that fix the shape of the weights."""
    shaping = (field for field in dataclasses.fields(settings) if field.metadata.get("shape"))
    return {field.name: getattr(settings, field.name) for field in shaping}


def from_preset(name: str, changes: dict[str, Any]) -> Settings:
    """The pretrained weights have one shape, so `fast` in any other shape is `flow`."""
    if changes.get("relation", PRESETS[name].relation) != "pretrained":
        return dataclasses.replace(PRESETS["flow" if name == "fast" else name], **changes)
    settings = dataclasses.replace(PRESETS[name], **changes)
    if shape_of(settings) == shape_of(PRESETS["fast"]):
        return settings
    _log.info("The pretrained model has another shape, so a flow model is trained in its place.")
    return from_preset(name, changes | {"relation": "flow"})


def for_user_module(changes: dict[str, Any]) -> dict[str, Any]:
    """The user's changes to a preset, with those that a `module` of their own implies."""
    if changes.get("relation", "module") != "module":
        raise InputError("A `module` takes the place of `relation`. Leave that out.")
    return {"tune_vectors": False, **changes, "relation": "module"}


def for_teacher(settings: Settings, given: Collection[str]) -> Settings:
    """With a teacher's many pairs, `flow` does better with gentler steps and less dropout.

    What the user has `given` stays, and so do the settings of any other kind of model.
    """
    if settings.relation != "flow" or settings.encoder or settings.optimizer != "adam":
        return settings
    taught: dict[str, Any] = {"learning_rate": 1e-3, "batch_size": 64, "dropout": 0.1, "epochs": 6}
    return dataclasses.replace(settings, **{k: v for k, v in taught.items() if k not in given})
