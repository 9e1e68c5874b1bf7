"""Saved folders. Each has one manifest, which gives its kind, its format version and its files."""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from smd_jax.errors import InputError
from smd_jax.storage.atomic import atomic_folder

MANIFEST = "manifest.json"
_MAKER = "smd-jax"
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}


@contextlib.contextmanager
def write_folder(
    path: str | os.PathLike[str], kind: str, version: int, fields: Mapping[str, Any]
) -> Iterator[Path]:
    """Yields a folder to fill. It gets its manifest and takes its place when the block ends."""
    check_replaceable(path, kind)
    with atomic_folder(path) as draft:
        yield draft
        files = {name: (draft / name).stat().st_size for name in _file_names(draft)}
        manifest = {"maker": _MAKER, "kind": kind, "version": version, **fields, "files": files}
        text = json.dumps(manifest, indent=2, ensure_ascii=False)
        (draft / MANIFEST).write_text(text + "\n", encoding="utf-8")


def check_replaceable(path: str | os.PathLike[str], kind: str) -> None:
    """Refuses a destination that holds anything but an earlier folder of this kind."""
    folder = Path(path)
    nearest = next(p for p in folder.resolve().parents if p.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write {path}: {nearest} is not a folder that you can write to.")
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{path} is a file. Give the name of a folder to write.")
    if folder.samefile("."):
        raise InputError(f"{path} is the current folder. Give the name of a new one.")
    strangers = set(_file_names(folder))
    with contextlib.suppress(InputError):
        manifest = read_manifest(folder)
        if manifest["kind"] == kind:
            strangers -= {MANIFEST, *manifest["files"]}
    if strangers:
        raise InputError(
            f"{path} holds {min(strangers)}, which is not part of a saved {kind}, so the folder "
            "will not be replaced. Choose another one."
        )


def read_manifest(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The manifest of a saved folder of any kind."""
    file = Path(path) / MANIFEST
    if not Path(path).is_dir():
        raise InputError(f"{path}: no such folder.")
    if not file.is_file():
        raise InputError(f"{path} is not a folder that smd-jax saved: it has no {MANIFEST}.")
    manifest = read_json(file)
    if not isinstance(manifest, dict) or manifest.get("maker") != _MAKER:
        raise InputError(f"{file} was not written by smd-jax.")
    for key, expected in (("kind", str), ("version", int), ("files", dict)):
        if not isinstance(manifest.get(key), expected):
            raise InputError(f"{file} is damaged: it has no valid '{key}'.")
    return manifest


def open_folder(path: str | os.PathLike[str], kind: str, version: int) -> dict[str, Any]:
    """The manifest of a whole folder of this kind, in a format no newer than `version`."""
    manifest = read_manifest(path)
    if manifest["kind"] != kind:
        raise InputError(f"{path} holds a saved {manifest['kind']}, not a {kind}.")
    if manifest["version"] > version:
        raise InputError(
            f"{path} is in format version {manifest['version']}, which is newer than this release "
            f"reads ({version}). Upgrade smd-jax."
        )
    for name, size in manifest["files"].items():
        file = Path(path) / name
        if not file.is_file():
            raise InputError(f"{file} is missing. Copy the whole folder again.")
        # JSON is checked by parsing it, since a checkout may change its line ends.
        if file.suffix != ".json" and (found := file.stat().st_size) != size:
            raise InputError(f"{file} is cut or damaged: it has {found:,} bytes, not {size:,}.")
    return manifest


def read_json(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except ValueError as error:
        raise InputError(f"{file} is cut or damaged: {error}.") from None


def write_json(file: Path, value: Any) -> None:
    file.write_text(json.dumps(value), encoding="utf-8")


def read_arrays(file: Path) -> dict[str, np.ndarray]:
    try:
        return safetensors.numpy.load_file(file)
    except (safetensors.SafetensorError, TypeError) as error:
        raise InputError(f"{file} is cut or damaged: {error}.") from None


def write_arrays(file: Path, arrays: Mapping[str, Any]) -> None:
    # Written by us, not by `save_file`, so that a full disk is an OSError and the umask holds.
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    file.write_bytes(safetensors.numpy.save(contiguous))


def _file_names(folder: Path) -> list[str]:
    files = (p for p in folder.rglob("*") if not p.is_dir() and p.name not in _LITTER)
    return sorted(p.relative_to(folder).as_posix() for p in files)
