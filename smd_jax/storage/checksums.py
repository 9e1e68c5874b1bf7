"""Tells a whole saved file from a cut or a corrupt one. CRC-32 catches accidents, and is quick."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from smd_jax.base import InputError

_BLOCK = 1 << 18


def of_file(file: Path) -> str:
    """A checkout may change the line ends of text, so its carriage returns do not count."""
    value, is_text = 0, file.suffix in (".json", ".md")
    with file.open("rb", buffering=0) as stream:
        while block := stream.read(_BLOCK):
            value = zlib.crc32(block.replace(b"\r", b"") if is_text else block, value)
    return f"{value:08x}"


def of_manifest(manifest: Mapping[str, Any]) -> str:
    """Of its values, whatever their layout, and leaving out its own `checksum`."""
    values = {key: value for key, value in manifest.items() if key != "checksum"}
    return f"{zlib.crc32(json.dumps(values, sort_keys=True).encode()):08x}"


def verify(file: Path, size: int, checksum: str | None) -> None:
    """With no checksum, as in the first release's folders, only the size is checked."""
    if not file.is_file():
        raise InputError(f"{file} is missing. Copy the whole folder again.")
    found = file.stat().st_size
    fits = found == size or file.suffix == ".json"
    if fits and (checksum is None or checksum == of_file(file)):
        return
    if found < 1000 and file.read_bytes().startswith(b"version https://git-lfs"):
        raise InputError(f"{file} is a Git LFS pointer, not the file. Run `git lfs pull`.")
    if found < size:
        fault = f"is cut: it has {found:,} of its {size:,} bytes"
    elif found > size:
        fault = f"is corrupt: it has {found:,} bytes, not {size:,}"
    else:
        fault = "is corrupt: its content has changed since it was saved"
    raise InputError(f"{file} {fault}. Copy the folder again.")
