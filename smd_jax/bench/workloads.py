"""What the suites of one run share: data, vectors, models, and the peers that can join."""

import contextlib
import dataclasses
import functools
import importlib.util
import logging
from pathlib import Path
from typing import Any

import jax
import numpy as np

from smd_jax.api.pair_model import PairModel
from smd_jax.base import InputError, TextPairs
from smd_jax.bench.options import Options
from smd_jax.data import Dataset, Pairs, load_dataset, load_split
from smd_jax.models.encoders.loading import SHIPPED
from smd_jax.models.settings import PRESETS
from smd_jax.storage import folders, hub
from smd_jax.text.tokens import normalise
from smd_jax.text.vectors import Vectors
from smd_jax.text.words import WordTokenizer, split_words

_log = logging.getLogger(__name__)

_ADD_PEERS = "To add it, run `pip install '.[peers]'` in a checkout of smd-jax."


@dataclasses.dataclass(frozen=True)
class Model:
    """A saved model. `remark` says what stands in for a trained one."""

    name: str
    folder: Path
    remark: str | None = None


class Workloads:
    """Makes each thing when it is first needed. Whatever is missing goes into `notes`."""

    def __init__(self, options: Options, scratch: Path) -> None:
        self.options, self.scratch = options, scratch
        self.notes: list[str] = []

    def note(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(message)
            _log.warning("%s", message)

    def has_module(self, module: str, name: str, advice: str = _ADD_PEERS) -> bool:
        found = importlib.util.find_spec(module) is not None
        if not found:
            self.note(f"{name} is not installed, so what needs it is left out. {advice}")
        return found

    @functools.cached_property
    def torch_device(self) -> str | None:
        """PyTorch's name for the device that JAX is on, or None if it cannot join."""
        if not (self.options.peers and self.has_module("torch", "PyTorch")):
            return None
        from smd_jax.bench.peers import torch_device

        device = {"gpu": "cuda"}.get(jax.default_backend(), jax.default_backend())
        if problem := torch_device.cannot_run(device):
            self.note(f"PyTorch is left out, because it fails on {device} here: {problem}")
            return None
        return device

    @functools.cached_property
    def torch_compiles(self) -> bool:
        if not self.torch_device:
            return False
        from smd_jax.bench.peers import torch_device

        if problem := torch_device.cannot_compile(self.torch_device):
            self.note(f"torch.compile is left out, because it fails here: {problem}")
        return not problem

    @functools.cached_property
    def datasets(self) -> list[Dataset]:
        """Those that could be loaded. The first serves the suites that take only one."""
        found = []
        for name in self.options.data:
            try:
                found.append(load_dataset(name))
            except InputError as error:
                used = "is left out"
                with contextlib.suppress(InputError):  # Scoring needs no labels or training split.
                    if test := load_split(name, "test"):
                        found.append(Dataset(name, None, None, test))
                        used = "is only scored"
                self.note(f"{name} {used}: {error}")
        return found

    @property
    def dataset(self) -> Dataset:
        if not self.datasets:
            raise InputError("There is no data. --data=sample needs no download.")
        return self.datasets[0]

    @property
    def training_sets(self) -> list[Dataset]:
        for dataset in self.datasets:
            if not dataset.train:
                self.note(f"{dataset.name} has no labelled training pairs to time training on.")
        if found := [dataset for dataset in self.datasets if dataset.train]:
            return found
        raise InputError("There is nothing to train on. --data=sample needs no download.")

    @functools.cached_property
    def test_texts(self) -> TextPairs:
        """The test pairs, or else whichever there are, in a seeded order."""
        splits = (self.dataset.test, self.dataset.dev, self.dataset.train)
        texts = next(pairs for pairs in splits if pairs).texts
        return [texts[i] for i in np.random.default_rng(0).permutation(len(texts))]

    @functools.cached_property
    def all_texts(self) -> TextPairs:
        splits = (self.dataset.test, self.dataset.dev, self.dataset.train)
        return [pair for pairs in splits if pairs for pair in pairs.texts]

    @functools.cached_property
    def given_models(self) -> list[Model]:
        paths = self.options.models
        names = [Path(path).resolve().name for path in paths]
        distinct = names if len(set(names)) == len(names) else paths
        return [Model(name, Path(path)) for name, path in zip(distinct, paths, strict=True)]

    @functools.cached_property
    def fast_model(self) -> Model:
        """The first model given, or else the default, or `fast`'s shape on the vectors given."""
        if self.given_models:
            return self.given_models[0]
        if self.options.vectors:
            return self._untrained("fast", vectors=self.options.vectors)
        return Model("fast", SHIPPED, "")

    @functools.cached_property
    def accurate_model(self) -> Model | None:
        return self._untrained("accurate", encoder=self.encoder) if self.encoder else None

    @property
    def encoder_name(self) -> str:
        """The one asked for, or else that of a given model, or else that of the preset."""
        manifests = (folders.read_manifest(model.folder) for model in self.given_models)
        theirs = (manifest.get("settings", {}).get("encoder") for manifest in manifests)
        return next(filter(None, [self.options.encoder, *theirs, PRESETS["accurate"].encoder]))

    @functools.cached_property
    def encoder(self) -> Path | None:
        return self.find_encoder(self.encoder_name)

    def find_encoder(self, name: str) -> Path | None:
        """Its folder. A benchmark does not download one."""
        if Path(name).is_dir():
            return Path(name)
        if folder := hub.cached(name, "model.safetensors"):
            return folder
        self.note(
            f"{name} is not a folder or in the hub's cache, so what needs that encoder is left "
            f"out. Run `hf download {name}`, or give --encoder a folder."
        )
        return None

    def saved(self, vectors: Vectors) -> Path:
        folder = self.scratch / f"vectors-{len(list(self.scratch.iterdir()))}"
        vectors.save(folder)
        return folder

    def _untrained(self, preset: str, **settings: Any) -> Model:
        """Its weights do not change how long a model takes."""
        pairs = Pairs.of([(f"a {i}", f"a {i // 2 * 2}") for i in range(16)], [1, 0] * 8)
        model = PairModel(preset, epochs=0, **settings).fit(pairs, dev=pairs)
        model.save(self.scratch / preset)
        return Model(preset, self.scratch / preset, "a preset's shape with untrained weights")


def words_of(text: str) -> list[str]:
    return [word.lower() for word in split_words(normalise(text))]


def random_vectors(texts: TextPairs, width: int) -> Vectors:
    """A seeded vector for each word of these pairs, of about the size of GloVe's."""
    pieces = {piece for pair in texts for text in pair for piece in normalise(text).split()}
    words = sorted({word for piece in pieces for word in words_of(piece)} | {"."})
    table = np.random.default_rng(0).normal(0, 0.5, (len(words), width)).astype(np.float32)
    return Vectors(f"random vectors of width {width}", WordTokenizer(words), table)


def part_of(name: str, used: int, total: int) -> str:
    share = f"all {total:,}" if used >= total else f"a seeded {used:,} of the {total:,}"
    return f"{share} pairs of {Path(name).name}"
