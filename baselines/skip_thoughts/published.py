"""Reads the weights of Kiros et al., and converts them once to a folder that holds no pickle."""

import hashlib
import logging
import os
import pickle
import shutil
import zipfile
from pathlib import Path
from typing import Any

import filelock
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from baselines.skip_thoughts.encoder import SkipThoughts
from baselines.skip_thoughts.gru import GRU
from baselines.skip_thoughts.lexicon import Lexicon
from smd_jax.errors import InputError
from smd_jax.storage.cache import cache_dir

_log = logging.getLogger(__name__)
FILES = ("dictionary.txt", "utable.npy", "btable.npy", "uni_skip.npz", "bi_skip.npz")


def load_published(folder: Path) -> SkipThoughts:
    """The encoder in a folder with the five published `FILES`."""
    if missing := [name for name in FILES if not (folder / name).is_file()]:
        raise InputError(f"{folder} lacks {', '.join(missing)} of the published skip-thoughts.")
    stamps = [(s.st_size, s.st_mtime_ns) for s in ((folder / name).stat() for name in FILES)]
    identity = hashlib.sha256(os.fsencode(f"{folder.resolve()}|{stamps}")).hexdigest()[:20]
    converted = cache_dir() / "converted" / f"skip-thoughts-{identity}"
    converted.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(converted.with_suffix(".lock")):
        try:
            return SkipThoughts.load(converted)
        except InputError:  # Missing or damaged, and the source is at hand.
            _log.info("Converting the skip-thought weights in %s, once.", folder)
            shutil.rmtree(converted, ignore_errors=True)
            _read(folder).save(converted)
            return SkipThoughts.load(converted)


def _read(folder: Path) -> SkipThoughts:
    uni = _read_gru(folder / "uni_skip.npz", "encoder")
    forward = _read_gru(folder / "bi_skip.npz", "encoder")
    backward = _read_gru(folder / "bi_skip.npz", "encoder_r")
    # Split as bytes: some words hold characters that text would count as line ends.
    lines = (folder / "dictionary.txt").read_bytes().removesuffix(b"\n").split(b"\n")
    words = [line.decode("utf-8-sig", errors="replace").strip() for line in lines]
    if "UNK" not in words:
        raise InputError(f"{folder / 'dictionary.txt'} has no line 'UNK', for unknown words.")
    table = np.empty((len(words), uni.input_size + forward.input_size), np.float32)
    _read_table(folder / "utable.npy", table[:, : uni.input_size])
    _read_table(folder / "btable.npy", table[:, uni.input_size :])
    name = f"weights in the published layout, {2 * uni.hidden_size:,} wide"
    return SkipThoughts(name, Lexicon(words, table), uni, forward, backward)


def _read_gru(file: Path, prefix: str) -> GRU:
    try:
        with np.load(file, allow_pickle=False) as arrays:
            joined = [
                np.concatenate([arrays[f"{prefix}_{name}"], arrays[f"{prefix}_{name}x"]], axis=-1)
                for name in "WUb"
            ]
    except (KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{file} is not a whole skip-thought model: {error}.") from None
    gru = GRU(*(jnp.asarray(array, jnp.float32) for array in joined))
    if any(array.shape[-1] != 3 * gru.hidden_size for array in gru):
        raise InputError(f"{file}: the shapes of the {prefix} arrays do not fit one another.")
    return gru


def _read_table(file: Path, table: Float[np.ndarray, "words size"]) -> None:
    """Fills `table` from an array of rows, each of shape (size,) or (1, size)."""
    try:
        rows = _read_array(file)
        if len(rows) != len(table):
            raise ValueError(f"it has {len(rows):,} rows for {len(table):,} words")
        for i, row in enumerate(rows):
            table[i] = np.reshape(row, table.shape[1])
    except (pickle.UnpicklingError, ValueError, TypeError, EOFError) as error:
        raise InputError(f"{file} is not a skip-thought word table: {error}.") from None


def _read_array(file: Path) -> np.ndarray:
    with file.open("rb") as stream:
        old = np.lib.format.read_magic(stream) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        if read(stream)[2].hasobject:
            return _ArrayUnpickler(stream, encoding="latin-1").load()
    return np.load(file, mmap_mode="r", allow_pickle=False)


class _ArrayUnpickler(pickle.Unpickler):
    """Builds NumPy arrays and nothing else, so the file cannot run code."""

    def find_class(self, module: str, name: str) -> Any:
        if module == "numpy" and name in ("ndarray", "dtype"):
            return getattr(np, name)
        if module in ("numpy.core.multiarray", "numpy._core.multiarray") and name == "_reconstruct":
            return np.empty(0).__reduce__()[0]
        if (module, name) == ("_codecs", "encode"):  # How Python 3 writes bytes in protocol 2.
            return lambda text, _: text.encode("latin-1")
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, and only arrays are allowed")
