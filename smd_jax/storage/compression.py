"""Compressed files: opening them, their faults, and how far they may expand."""

import bz2
import contextlib
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

from smd_jax.base import InputError

# Real text expands under ten times, and a few rows repeated for a trial stay under the size.
FREE_BYTES = 256 << 20
MAX_EXPANSION = 200

_FORMATS: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh\d": bz2, rb"\xfd7zXZ": lzma}


def decompressed(file: Any) -> Any:
    """A buffered file's content, with any gzip, bzip2 or xz taken off."""
    found = [module for start, module in _FORMATS.items() if re.match(start, file.peek(8))]
    return found[0].open(file) if found else file


@contextlib.contextmanager
def unpacking(source: object, *more: type[Exception]) -> Iterator[None]:
    """Turns a decompressor's errors, and any `more`, into one that names the file."""
    faults: Any = (EOFError, OSError, lzma.LZMAError, zipfile.BadZipFile, zlib.error, *more)
    try:
        yield
    except faults as error:
        if isinstance(error, OSError) and error.errno:  # The system's fault, not the file's.
            raise InputError(f"{source}: {error.strerror}.") from None
        raise InputError(f"{source} is cut or damaged: {error}.") from None


def check_expansion(source: object, packed: int, unpacked: int) -> None:
    if unpacked > max(FREE_BYTES, MAX_EXPANSION * packed):
        raise InputError(
            f"{source} expands from {packed:,} bytes to over {unpacked >> 20:,} MB, past the limit "
            f"of {MAX_EXPANSION} times its size. If it is sound, give it as an uncompressed text "
            "file."
        )
