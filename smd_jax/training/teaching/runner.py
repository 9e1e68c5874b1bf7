"""Runs a teacher, for `smd train` and `smd pretrain`, so that no text or pair is run twice."""

import hashlib
import json
import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from smd_jax.base import InputError
from smd_jax.base.progress import Advance, quiet
from smd_jax.inference import devices
from smd_jax.inference.predictor import Predictor
from smd_jax.storage import cache, folders

KIND, VERSION = "teacher's results", 1
_FILE = "results.safetensors"
_BLOCK = 2048  # A stop loses one block at most.

Outputs = Float[np.ndarray, "items outputs"]


class Results(NamedTuple):
    """Each item's outputs, the seconds that they once took, and whether they were stored before."""

    outputs: Outputs
    seconds: Float[np.ndarray, " items"]
    stored: Bool[np.ndarray, " items"]


def outputs(teacher: Predictor, pairs: Sequence[tuple[str, str]]) -> Outputs:
    """Its score, or its probability of each class."""
    readout, terms = teacher.readout, teacher.terms(pairs)
    return readout.probabilities(terms) if readout.outputs > 1 else readout.scores(terms)[:, None]


class Runner:
    """Keeps what `compute` gives, as `dtype`, in `folder` if there is one. `more` is only read."""

    def __init__(
        self,
        compute: Callable[[list[Any]], Outputs],
        folder: Path | None,
        dtype: str = "f4",
        more: Path | None = None,
    ) -> None:
        self._compute, self._folder, self._dtype = compute, folder, dtype
        places = [place for place in (more, folder) if place]
        self._blocks: dict[Path, Int[np.ndarray, " items"] | None] = dict.fromkeys(
            block for place in places for block in sorted(place.glob("[0-9a-f]*"))
        )

    def __call__(self, items: Sequence[Any], advance: Advance = lambda _: None) -> Results:
        if earlier := self._from_release_0_5(items):
            return earlier
        every = np.fromiter(map(_key, items), np.int64, len(items))
        keys, firsts, places = np.unique(every, return_index=True, return_inverse=True)
        found, seconds = np.zeros((0, 1), self._dtype), np.full(len(keys), np.nan, "f4")

        def note(some: np.ndarray, values: Outputs, took: float) -> None:
            nonlocal found
            found = found if len(found) else np.zeros((len(keys), values.shape[1]), self._dtype)
            wanted = np.isin(some, keys)
            rows = np.searchsorted(keys, some[wanted])
            found[rows], seconds[rows] = values[wanted], took / len(some)

        for block, held in self._blocks.items() if len(keys) else ():
            if (held is None or np.isin(held, keys).any()) and (content := self._read(block)):
                note(*content)
        stored = ~devices.from_all(np.isnan(seconds)).max(axis=0)
        advance(int(stored[places].sum()))
        missing = np.sort(firsts[~stored])
        for start in range(0, len(missing), _BLOCK):
            rows, started = missing[start : start + _BLOCK], time.monotonic()
            with quiet():
                values = self._compute([items[row] for row in rows]).astype(self._dtype)
            took = float(devices.from_all(np.array([time.monotonic() - started], "f4")).max())
            if self._folder:
                block = self._folder / cache.key(every[rows].tobytes().hex())
                with folders.write_folder(block, KIND, VERSION, {"seconds": took}) as draft:
                    folders.write_arrays(draft / _FILE, {"keys": every[rows], "values": values})
                self._blocks[block] = every[rows]
            note(every[rows], values, took)
            advance(len(rows))
        return Results(found[places], devices.from_all(seconds).max(axis=0)[places], stored[places])

    def _read(self, block: Path) -> tuple[np.ndarray, Outputs, float] | None:
        """A damaged block is removed, to be computed again."""
        self._blocks[block] = np.zeros(0, np.int64)
        try:
            if folders.read_manifest(block)["kind"] != KIND:
                return None
            with folders.loading(block, KIND, VERSION) as manifest:
                arrays = folders.read_arrays(block / _FILE)
                self._blocks[block] = arrays["keys"]
                return arrays["keys"], arrays["values"], manifest.get("seconds", 0)
        except InputError:
            if block.parent == self._folder:
                shutil.rmtree(block, ignore_errors=True)
            return None

    def _from_release_0_5(self, items: Sequence[Any]) -> Results | None:
        """Its `smd train` named a block by all of its pairs. A stopped run needs those outputs."""
        if not self._folder or len(items) > _BLOCK:
            return None
        block, found = self._folder / cache.key(json.dumps(items)), None
        try:
            with folders.loading(block, "teacher's scores", 1) as manifest:
                values = np.array(folders.map_array(block / "scores.npy"))
                seconds = np.full(len(items), manifest["seconds"] / len(items))
                found = Results(values, seconds, np.ones(len(items), bool))
        except InputError:
            pass
        return found if devices.from_all(np.array([found is not None])).all() else None


def _key(item: Any) -> int:
    return int.from_bytes(hashlib.blake2b(json.dumps(item).encode(), digest_size=6).digest(), "big")
