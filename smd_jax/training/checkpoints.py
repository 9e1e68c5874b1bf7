"""The stored form of a run in progress: arrays and JSON, from which it goes on bit for bit."""

import dataclasses
import logging
import os
import tempfile
import time
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from smd_jax.errors import InputError
from smd_jax.models import devices
from smd_jax.models.network import Network
from smd_jax.settings import Settings
from smd_jax.storage import folders
from smd_jax.training.calibration import Calibration
from smd_jax.training.step import Params
from smd_jax.training.trainer import Examples

_log = logging.getLogger(__name__)

KIND, VERSION = "checkpoint", 1
_ARRAYS = "state.safetensors"
# Settings that a run can go on without sharing, although it then ends elsewhere.
_MAY_CHANGE = ("epochs", "patience", "learning_rate", "encoder_learning_rate")
_IN_DIGEST = ("vectors", "encoder")  # Their paths may differ from one machine to the next.


@dataclasses.dataclass(frozen=True)
class Outcome:
    """The trained weights as they stood after some epoch, with each dev pair's loss."""

    weights: Params
    calibration: Calibration
    epoch: int
    dev_losses: np.ndarray


@dataclasses.dataclass
class Progress:
    """How far a run has come. `history` has an entry for the start and for each whole epoch."""

    best: Outcome
    history: list[dict[str, float]]
    dispatches: int = 0  # These three count within the epoch that is under way.
    steps: int = 0
    loss: float = 0.0

    @property
    def epochs(self) -> int:
        return len(self.history) - 1


class Saving(NamedTuple):
    """Where a run is to be saved, how often, and whether it goes on from what is there."""

    folder: str | os.PathLike[str]
    seconds: float
    resume: bool


@dataclasses.dataclass
class Checkpoints:
    """The `Saving` of one run. `data` is the `digest` of what it learns from."""

    folder: str | os.PathLike[str]
    seconds: float
    resume: bool
    settings: Settings
    data: str
    _saved_at: float = dataclasses.field(default_factory=time.monotonic)

    def exists(self) -> bool:
        return Path(self.folder, folders.MANIFEST).exists()

    def due(self) -> bool:
        return time.monotonic() - self._saved_at >= self.seconds

    def save(self, progress: Progress, state: Sequence[np.ndarray]) -> None:
        """`state` holds the leaves of the trainer's state."""
        best = progress.best
        fields = {
            "settings": dataclasses.asdict(self.settings),
            "data": self.data,
            "history": progress.history,
            "position": [progress.dispatches, progress.steps, progress.loss],
            "best": {"epoch": best.epoch, "calibration": dataclasses.asdict(best.calibration)},
        }
        leaves = {str(i): leaf for i, leaf in enumerate(state)}
        arrays = {"state": leaves, "best": best.weights, "dev_losses": best.dev_losses}
        if devices.is_first():
            with folders.write_folder(self.folder, KIND, VERSION, fields) as draft:
                folders.write_arrays(draft / _ARRAYS, flatten_dict(arrays, sep="/"))
        self._saved_at = time.monotonic()

    def check(self) -> dict[str, Any] | None:
        """The manifest of the run to go on with, if there is one. Refuses another run's."""
        if not self.exists():
            folders.check_replaceable(self.folder, KIND)
            if self.resume:
                _log.info("%s holds no earlier run, so training starts afresh.", self.folder)
            return None
        if not self.resume:
            folders.check_replaceable(self.folder, KIND)
            _log.warning("Starting afresh. --resume would go on from %s.", self.folder)
            return None
        manifest = folders.open_folder(self.folder, KIND, VERSION)
        advice = "Repeat that run's flags, or leave --resume out to start afresh."
        for name, value in dataclasses.asdict(self.settings).items():
            saved = manifest.get("settings", {}).get(name, getattr(Settings, name))
            if saved != value and name not in _MAY_CHANGE + _IN_DIGEST:
                raise InputError(f"{self.folder} is of a run with --{name}={saved}. {advice}")
        if manifest.get("data") != self.data:
            raise InputError(f"{self.folder} is of a run on other pairs or vectors. {advice}")
        return manifest

    def load(
        self, manifest: dict[str, Any], like: Sequence[Any]
    ) -> tuple[Progress, list[np.ndarray]]:
        """The progress, and leaves for a state that now has the leaves `like`."""
        arrays = unflatten_dict(folders.read_arrays(Path(self.folder, _ARRAYS)), sep="/")
        try:
            state = [arrays["state"][str(i)] for i in range(len(arrays["state"]))]
            if [(x.shape, x.dtype) for x in state] != [(x.shape, x.dtype) for x in like]:
                raise ValueError("its arrays do not fit the model")
            stored = manifest["best"]["calibration"]
            lines = tuple(stored["scales"]), tuple(stored["shift"])
            calibration = Calibration(*lines, stored["threshold"])
            epoch = manifest["best"]["epoch"]
            best = Outcome(arrays.get("best", {}), calibration, epoch, arrays["dev_losses"])
            return Progress(best, manifest["history"], *manifest["position"]), state
        except (KeyError, TypeError, ValueError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{self.folder} is damaged: {cause}.") from None


def digest(network: Network, *sets: Examples) -> str:
    """Differs if the pairs, their labels or the pretrained weights do."""
    arrays = jax.tree.leaves([network.params.get(part) for part in ("embedding", "encoder")])
    for examples in sets:
        texts = examples.pairs.texts
        arrays += [texts.words, texts.tokens.offsets, examples.pairs.pairs, examples.targets]
    total = 0
    for array in arrays:
        total = zlib.crc32(np.ascontiguousarray(array).data, total)
    return f"{total:08x}"


def remove(folder: str | os.PathLike[str]) -> None:
    """Moves the folder away first, so that a kill leaves no part of one."""
    if Path(folder, folders.MANIFEST).exists():
        with tempfile.TemporaryDirectory(prefix=".", dir=Path(folder).parent) as away:
            os.rename(folder, Path(away, "old"))
