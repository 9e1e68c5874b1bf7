"""The stored form of a trained model: JSON and safetensors, with nothing outside the folder."""

import dataclasses
import functools
from pathlib import Path

import flax.linen as nn
from flax.traverse_util import flatten_dict, unflatten_dict

from smd_jax.base import InputError, StrPath
from smd_jax.data import Labels
from smd_jax.inference.predictor import Predictor
from smd_jax.models.encoders import loading
from smd_jax.models.network import Network
from smd_jax.models.readout import Calibration, ListBlend, Readout
from smd_jax.models.settings import Settings
from smd_jax.saving import model_card
from smd_jax.storage import folders
from smd_jax.text.encoding import Reading
from smd_jax.text.word_reader import load_any_tokenizer
from smd_jax.training.trained import Trained

KIND, VERSION = "pair model", 3
_WEIGHTS, _NOTICE = "model.safetensors", "NOTICE.md"
_RECORD = ("epoch", "history", "dev_metrics", "training", "fingerprint")  # 0.1.0 has only three.


def save(path: StrPath, trained: Trained) -> None:
    shape, head = trained.network.encoder.shape, trained.network.encoder.head
    blend = trained.readout.list_blend
    fields = {
        "settings": dataclasses.asdict(trained.settings),
        "encoder": shape and dataclasses.asdict(shape),
        "head": head and dataclasses.asdict(head),
        "reading": dataclasses.asdict(trained.network.reader.reading),
        "labels": trained.readout.labels and trained.labels.to_json(),
        "scale": trained.readout.scale,
        "calibration": dataclasses.asdict(trained.readout.calibration),
        "heeds_conflicts": trained.readout.heeds_conflicts,
        "list_blend": blend and blend._asdict(),
        **{key: getattr(trained, key) for key in _RECORD},
    }
    with folders.write_folder(path, KIND, VERSION, fields) as draft:
        trained.network.reader.tokenizer.save(draft)
        folders.write_arrays(draft / _WEIGHTS, flatten_dict(trained.network.params, sep="/"))
        (draft / model_card.FILE).write_bytes(model_card.render(trained).encode())
        write_notice(draft, trained)


def write_notice(folder: Path, model: Predictor) -> None:
    """The terms of the built-in weights go wherever those do."""
    encoder = model.network.encoder
    named = isinstance(model, Trained) and encoder.origin(model.settings).name == "builtin"
    if encoder.builtin or named:
        (folder / _NOTICE).write_bytes((loading.SHIPPED / _NOTICE).read_bytes())


def load(path: StrPath, module: nn.Module | None = None) -> Trained:
    """`module` is the user's own, if the model was trained with one."""
    folder = Path(path)
    with folders.loading(folder, KIND, VERSION) as manifest:
        settings = Settings(**manifest["settings"])
        calibration = Calibration.from_json(manifest["calibration"])
        if manifest["version"] == 1:
            manifest |= {"head": None, "reading": {"old_words": True}, "scale": None}
        unlabelled = manifest["scale"] or manifest["labels"] is None
        labels = None if unlabelled else Labels.from_json(manifest["labels"])
        blend = ListBlend(**stored) if (stored := manifest.get("list_blend")) else None
        folders.check_weights(folder / folders.MANIFEST, vars(calibration) | (stored or {}))
        heeds = manifest.get("heeds_conflicts", False)
        readout = Readout(
            labels, calibration, manifest["scale"], list_blend=blend, heeds_conflicts=heeds
        )
        reading = Reading(**manifest["reading"])
        encoder = loading.saved(load_any_tokenizer(folder), manifest["encoder"], manifest["head"])
        params = unflatten_dict(folders.read_weights(folder / _WEIGHTS), sep="/")
        network = Network.assemble(settings, readout.outputs, encoder, params, module, reading)
        # Tracing the model takes a second, and a folder that its checksums vouch for needs none.
        fits = "checksum" in manifest or module or network.fits_module()
        if not fits or len(calibration.shift) not in (1, readout.outputs):
            raise ValueError(f"its settings do not fit {_WEIGHTS}")
        record = {key: manifest[key] for key in _RECORD if key in manifest or key in _RECORD[:3]}
    if module and not network.fits_module():
        raise InputError(f"`module` does not have the parameters that are saved in {path}.")
    return Trained(network, readout, settings, **record)


@functools.cache
def pretrained() -> Trained:
    """The default model."""
    return load(loading.SHIPPED)


@functools.cache
def english() -> Trained:
    """The model that the default one was made from."""
    default, record = pretrained(), folders.read_json(loading.ENGLISH / "record.json")
    network = Network.assemble(default.settings, 1, *loading.shipped(english=True))
    readout = Readout(None, Calibration(threshold=record.pop("threshold")), heeds_conflicts=True)
    return dataclasses.replace(default, network=network, readout=readout, **record)
