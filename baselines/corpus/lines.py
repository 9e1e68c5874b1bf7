"""Opens a text file of any size, whatever its compression and encoding."""

import bz2
import codecs
import contextlib
import gzip
import io
import logging
import lzma
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from smd_jax.errors import InputError

_log = logging.getLogger(__name__)
_HEAD_BYTES = 1 << 16
LONGEST_LINE = 20_000  # Keeps a line under the 10,000 words at which gensim cuts a document.
_COMPRESSIONS: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh\d": bz2, rb"\xfd7zXZ": lzma}


@contextlib.contextmanager
def open_text(path: Path) -> Iterator[tuple[IO[str], IO[bytes]]]:
    """Yields the text, and the file under it, whose position measures progress."""
    if not path.is_file():
        raise InputError(f"{path}: {'not a regular file' if path.exists() else 'no such file'}.")
    with path.open("rb") as raw:
        magic = raw.peek(8)
        modules = (m for pattern, m in _COMPRESSIONS.items() if re.match(pattern, magic))
        file: Any = module.open(raw) if (module := next(modules, None)) else raw
        try:
            encoding = _encoding(file.read(_HEAD_BYTES), path)
            file.seek(0)
            with io.TextIOWrapper(file, encoding, errors="replace") as text:
                yield text, raw
        except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
            if isinstance(error, OSError) and error.errno:  # The disk's fault, not the file's.
                raise
            raise InputError(f"{path} is cut or damaged: {error}.") from None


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
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    text = head.decode("utf-8", errors="replace")[:-1]
    broken = text.count("\ufffd")
    if "\0" not in text and 2 * broken <= sum(not character.isascii() for character in text):
        return "utf-8-sig"

    import charset_normalizer

    guesses = charset_normalizer.from_bytes(head)
    best = guesses.best()
    if best is None:
        raise InputError(f"{path} is not text, nor text compressed by gzip, bzip2 or xz.")
    western = any("cp1252" in g.could_be_from_charset and g.chaos <= best.chaos for g in guesses)
    return "cp1252" if western else best.encoding
