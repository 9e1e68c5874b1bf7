"""From a model's name to the model. Every command and function that takes a name comes here."""

import os

import flax.linen as nn

from smd_jax.base import InputError, StrPath
from smd_jax.inference.predictor import Predictor
from smd_jax.models import published
from smd_jax.models.network import Network
from smd_jax.models.readout import UNTRAINED_THRESHOLD, Calibration, Readout
from smd_jax.saving import model_folder
from smd_jax.storage import folders, hub
from smd_jax.training.trained import Trained


class OtherKind(InputError):
    """The name leads to a saved `folder` of another `kind`, such as an ensemble."""

    folder: StrPath
    kind: str


def is_builtin(name: object) -> bool:
    """Whether it names a model that comes with the package. A folder of that name comes first."""
    named = isinstance(name, str) and name in ("english", "mover") and not os.path.isdir(name)
    return named or name is None


def find(name: StrPath | None, module: nn.Module | None = None) -> Predictor:
    """The default model for None. Otherwise `english`, `mover`, a folder or a name on the hub.

    `module` is the user's own, if the model was trained with one.
    """
    if name is None:
        return model_folder.pretrained()
    found = name if is_builtin(name) else hub.find_model(name)
    if not (isinstance(found, hub.Checkpoint) or is_builtin(name)):
        if (kind := folders.read_manifest(found)["kind"]) == model_folder.KIND:
            return model_folder.load(found, module)
        error = OtherKind(f"{name} holds a saved {kind}, not a {model_folder.KIND}.")
        error.folder, error.kind = found, kind
        raise error
    if module is not None:
        raise InputError(f"{name} was not trained with a `module`. Leave that out.")
    if isinstance(found, hub.Checkpoint):
        try:
            return Trained(*published.load(found), epoch=0, history=[], dev_metrics={})
        except hub.Unavailable as cause:
            raise InputError(f"{found.source} could not be fetched whole ({cause}).") from None
    if name == "english":
        return model_folder.english()
    return Predictor(Network.untrained(), Readout(None, Calibration(threshold=UNTRAINED_THRESHOLD)))


def find_trained(name: StrPath, module: nn.Module | None = None) -> Trained:
    """As `find`, for a job that needs a model's weights and settings."""
    if not isinstance(found := find(name, module), Trained):
        raise InputError(f"`{name}` is the untrained score. In Python it is `Mover()`.")
    return found
