"""Picks the scorer that a command is to use."""

import logging
from typing import TYPE_CHECKING, Any

from absl import flags

from smd_jax.base import InputError

if TYPE_CHECKING:
    from smd_jax import Scorer

_log = logging.getLogger("launch.loading")

MODEL_HELP = (
    "A model's folder, or its OWNER/NAME[@REVISION] on the hub: one of ours, or a published "
    "cross-encoder or sentence-transformers model. `mover` is the untrained score, and "
    "`english` the English part of the pretrained model. If unset, the pretrained "
    "model."
)


def precision_flag(name: str = "precision") -> flags.FlagHolder[str]:
    meaning = "With int8, a model that has an encoder scores about twice as fast on a CPU."
    return flags.DEFINE_enum(name, "float32", ["float32", "int8"], meaning)


def load_scorer(path: str | None, precision: str = "float32", flag: str = "model") -> "Scorer":
    """The model in a folder or on the hub, by its manifest's kind. With none, the default."""
    from smd_jax.api.pair_model import named_scorer
    from smd_jax.saving.finding import OtherKind

    if path == "":  # An unset shell variable must not pass for a choice of the default model.
        raise InputError(f"--{flag} is empty. Give a folder, or leave the flag out.")
    try:
        return named_scorer(path, precision)
    except OtherKind as other:
        if other.kind != "ensemble":
            raise InputError(
                f"{path} holds a saved {other.kind}, which cannot score pairs."
            ) from None
        import baselines

        if precision == "int8":
            _log.warning("An ensemble has no encoder, so int8 changes nothing.")
        return baselines.load_ensemble(other.folder)


def by_name(path: str | None, precision: str = "float32") -> Any:
    """As `load_scorer`, but one that comes with the package stays a name, to send to workers."""
    from smd_jax.saving.finding import is_builtin

    return path if is_builtin(path) and precision == "float32" else load_scorer(path, precision)


def scheduler_flag() -> flags.FlagHolder[str | None]:
    meaning = "Run on the Dask cluster at this address, such as tcp://127.0.0.1:8786."
    return flags.DEFINE_string("scheduler", None, meaning)


def seed_of(scorer: "Scorer") -> int:
    """The seed it was trained with, so that a seeded split is the one that it did not see."""
    return getattr(getattr(scorer, "settings", None), "seed", 0)
