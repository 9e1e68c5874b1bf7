"""Opens a text file of any size, whatever its compression and encoding."""

import contextlib
import io
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from smd_jax.base import InputError
from smd_jax.storage.compression import decompressed, unpacking
from smd_jax.tables.streams import detect_encoding

_log = logging.getLogger(__name__)
_HEAD_BYTES = 1 << 16
LONGEST_LINE = 20_000  # Keeps a line under the 10,000 words at which gensim cuts a document.


@contextlib.contextmanager
def open_text(path: Path) -> Iterator[tuple[IO[str], IO[bytes]]]:
    """Yields the text, and the file under it, whose position measures progress."""
    if not path.is_file():
        raise InputError(f"{path}: {'not a regular file' if path.exists() else 'no such file'}.")
    with path.open("rb") as raw, unpacking(path):
        file = decompressed(raw)
        encoding = _encoding(file.read(_HEAD_BYTES), path)
        file.seek(0)
        with io.TextIOWrapper(file, encoding, errors="replace") as text:
            yield text, raw


def read_lines(text: IO[str], path: Path) -> Iterator[str]:
    """The lines, stripped. A very long one comes in pieces, cut between words."""
    number, rest, warned = 1, "", False
    while line := rest + text.readline(LONGEST_LINE - len(rest)):
        if "\ufffd" in line and not warned:
            _log.warning("%s, line %d: some characters cannot be read.", path, number)
            warned = True
        number, rest = number + line.endswith("\n"), ""
        if len(line) == LONGEST_LINE and " " in line and not line.endswith("\n"):
            line, _, rest = line.rpartition(" ")
        yield line.strip()


def _encoding(head: bytes, path: Path) -> str:
    if re.match(rb"ustar(\x0000|  \x00)", head[257:265]) or head.startswith(b"PK\x03\x04"):
        raise InputError(f"{path} is an archive, not text. Unpack it first.")
    if head.startswith(b"%PDF-"):
        raise InputError(f"{path} is a PDF, not text. Extract its text first.")
    if encoding := detect_encoding(head):
        return encoding
    raise InputError(f"{path} is not text, nor text compressed by gzip, bzip2 or xz.")
