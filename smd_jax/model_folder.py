"""The stored form of a trained model: JSON and safetensors, with nothing outside the folder."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Float

from smd_jax.data import Labels
from smd_jax.data.named import NAMED
from smd_jax.errors import InputError
from smd_jax.models.bert import BertShape
from smd_jax.models.network import Network
from smd_jax.settings import Settings
from smd_jax.storage import folders
from smd_jax.text.vectors import load_tokenizer
from smd_jax.training.calibration import Calibration, Outputs

KIND, VERSION = "pair model", 1
_WEIGHTS = "model.safetensors"

# A regression output runs from -2 to 2, whatever the labels' own scale, so one step size suits all.
TARGET_SPAN = 4


@dataclasses.dataclass(frozen=True)
class Trained:
    """All that training leaves behind."""

    settings: Settings
    network: Network
    labels: Labels
    calibration: Calibration
    epoch: int
    history: list[dict[str, float]]
    dev_metrics: dict[str, Any]
    training: dict[str, Any] | None = None  # From `training_record`. Early folders have none.
    fingerprint: str = ""  # Hashes of the training pairs, which tell a seen set from a new one.


def regression_scores(outputs: Outputs, labels: Labels) -> Float[np.ndarray, " pairs"]:
    """Calibrated outputs as values within the range of the training labels."""
    shares = np.clip(outputs[:, 0] / TARGET_SPAN + 0.5, 0, 1)
    return labels.low + shares * (labels.high - labels.low)


def training_record(name: str, pairs: int, dev_pairs: int) -> dict[str, Any]:
    """What the model card says of the data. Any name but a named set's would be a path."""
    return {"name": name if name in NAMED else None, "pairs": pairs, "dev_pairs": dev_pairs}


def count_outputs(labels: Labels) -> int:
    return len(labels.classes) if labels.classes else 1


def save(path: str | os.PathLike[str], trained: Trained) -> None:
    from smd_jax import model_card

    bert = trained.network.bert
    fields = {
        "settings": dataclasses.asdict(trained.settings),
        "encoder": bert and dataclasses.asdict(bert),
        "labels": trained.labels.to_json(),
        "calibration": dataclasses.asdict(trained.calibration),
        "epoch": trained.epoch,
        "history": trained.history,
        "dev_metrics": trained.dev_metrics,
        "training": trained.training,
        "fingerprint": trained.fingerprint,
    }
    with folders.write_folder(path, KIND, VERSION, fields) as draft:
        trained.network.reader.tokenizer.save(draft)
        folders.write_arrays(draft / _WEIGHTS, flatten_dict(trained.network.params, sep="/"))
        (draft / model_card.FILE).write_bytes(model_card.render(trained).encode())


def load(path: str | os.PathLike[str]) -> Trained:
    """Opens a folder, or a model on the hub."""
    if not os.path.isdir(path):
        from smd_jax.storage import hub

        path = hub.saved_folder(path)
    manifest = folders.open_folder(path, KIND, VERSION)
    tokenizer = load_tokenizer(Path(path))
    arrays = folders.read_arrays(Path(path) / _WEIGHTS)
    try:
        settings = Settings(**manifest["settings"])
        labels = Labels.from_json(manifest["labels"])
        bert = BertShape(**manifest["encoder"]) if manifest["encoder"] else None
        params = unflatten_dict(arrays, sep="/")
        network = Network.assemble(settings, count_outputs(labels), tokenizer, bert, params)
        calibration = Calibration.from_json(manifest["calibration"])
        # Tracing the model takes a second, and a folder that its checksums vouch for needs none.
        fits = "checksum" in manifest or network.fits_module()
        if not fits or len(calibration.shift) not in (1, count_outputs(labels)):
            raise ValueError(f"its settings do not fit {_WEIGHTS}")
        record = (manifest[key] for key in ("epoch", "history", "dev_metrics"))
        added = {key: manifest[key] for key in ("training", "fingerprint") if key in manifest}
        return Trained(settings, network, labels, calibration, *record, **added)
    except (KeyError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{Path(path) / folders.MANIFEST} is damaged: {cause}.") from None
