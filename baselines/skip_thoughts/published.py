"""Reads the weights of Kiros et al., and converts them once to a folder that holds no pickle."""

import logging
import zipfile
from pathlib import Path

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from baselines.skip_thoughts.encoder import SkipThoughts
from baselines.skip_thoughts.gru import GRU
from baselines.skip_thoughts.lexicon import Lexicon
from baselines.skip_thoughts.object_arrays import read_rows
from smd_jax.base import InputError
from smd_jax.storage.cache import key, made_once

_log = logging.getLogger(__name__)
FILES = ("dictionary.txt", "utable.npy", "btable.npy", "uni_skip.npz", "bi_skip.npz")


def load_published(folder: Path) -> SkipThoughts:
    """The encoder in a folder with the five published `FILES`."""
    if missing := [name for name in FILES if not (folder / name).is_file()]:
        raise InputError(f"{folder} lacks {', '.join(missing)} of the published skip-thoughts.")
    stamps = [(s.st_size, s.st_mtime_ns) for s in ((folder / name).stat() for name in FILES)]
    identity = key(f"{folder.resolve()}|{stamps}")

    def convert(converted: Path) -> None:
        _log.info("Converting the skip-thought weights in %s, once.", folder)
        _read(folder).save(converted)

    return made_once(f"converted/skip-thoughts-{identity}", convert, SkipThoughts.load)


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
        rows = read_rows(file)
        if len(rows) != len(table):
            raise ValueError(f"it has {len(rows):,} rows for {len(table):,} words")
        for i, row in enumerate(rows):
            table[i] = np.reshape(row, table.shape[1])
    except (ValueError, TypeError) as error:
        raise InputError(f"{file} is not a skip-thought word table: {error}.") from None
