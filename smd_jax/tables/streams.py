"""From a path to bytes or text that can be read more than once: files, pipes and gzip."""

import bisect
import codecs
import contextlib
import dataclasses
import gzip
import io
import itertools
import logging
import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

from smd_jax.base import InputError, StrPath, option
from smd_jax.storage import scratch
from smd_jax.storage.compression import check_expansion, unpacking

_log = logging.getLogger(__name__)

BLOCK, MAX_ROW_CHARACTERS = 1 << 16, 1 << 24

ZIP, PARQUET, _GZIP = b"PK\x03\x04", b"PAR1\x15", b"\x1f\x8b"
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old Excel workbook, or one with a password",
    b"ARROW1\0": "an Arrow file",
    b"%PDF-": "a PDF file",
    b"BZh91AY": "compressed with bzip2",
    b"\xfd7zXZ": "compressed with xz",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    b"<!DOCTYPE html": "a web page",
    b"<!doctype html": "a web page",
    b"version https://git-lfs": "a Git LFS pointer",
}
FORMATS = "CSV, TSV, JSON, JSON Lines, xlsx or Parquet"


@dataclasses.dataclass
class Source:
    """An open input, with any gzip taken off, which can be read from its start again and again.

    Attributes:
        size: That of the file as it was given.
        encoding: If it is not given, it is detected at the first bytes that are not ASCII.
        pipe: Where more bytes come from. `stream` is then a copy of those that came so far.
        whole: Whether its cells are to be written out again, so that readers must lose nothing.
    """

    name: str
    stream: IO[bytes]
    size: int
    encoding: str | None
    pipe: IO[bytes] | None = None
    whole: bool = False

    def block(self, offset: int = 0) -> bytes:
        self.stream.seek(offset)
        if not (block := self.stream.read(BLOCK)) and self.pipe:
            self.stream.write(block := self.pipe.read(BLOCK))
            self.pipe = self.pipe if len(block) == BLOCK else None
        return block

    def content(self) -> bytes:
        return b"".join(itertools.takewhile(bool, map(self.block, itertools.count(0, BLOCK))))

    def text(self, *, own_ends: bool = False) -> Iterator[str]:
        """The text in blocks, with no byte-order mark. Lines end in `\\n`, or as they did."""
        newlines, line = io.IncrementalNewlineDecoder(None, translate=not own_ends), 1
        decoder = None
        for offset in itertools.count(0, BLOCK):
            block = self.block(offset)
            if not self.encoding and (not block.isascii() or (not offset and b"\0" in block)):
                self.encoding = detect_encoding(block + self.block(offset + BLOCK)) or "utf-8"
                if not self.encoding.startswith("utf") and b"\0" not in block:
                    read = dict.fromkeys(block.decode(self.encoding, "ignore"))
                    own = "".join(x for x in read if x.isprintable() and not x.isascii())
                    _log.warning(
                        "%s is not UTF-8. Read it as %s, which gives '%s'; if wrong, set %s.",
                        *(self.name, self.encoding, own[:12]),
                        option("Layout.encoding"),
                    )
            if self.encoding and not decoder:
                decoder = codecs.getincrementaldecoder(self.encoding)()
            try:
                text = decoder.decode(block, not block) if decoder else block.decode()
            except UnicodeError as error:
                before = getattr(error, "object", b"")[: getattr(error, "start", 0)]
                raise self._not_text(
                    line + before.count(b"\n"), f"not {self.encoding} text"
                ) from None
            text = newlines.decode(text if offset else text.removeprefix("\ufeff"), not block)
            line += _line_ends(text.partition("\0")[0])
            if "\0" in text:
                raise self._not_text(line, "holds a NUL character")
            yield text
            if not block:
                return

    def lines(self, *, own_ends: bool = False) -> Iterator[str]:
        """Unlike iterating over a file, it bounds a line's length."""
        rest, line = "", 1
        for block in self.text(own_ends=own_ends):
            text = rest + block
            end = max(text.rfind("\n"), text.rfind("\r")) + 1
            yield from io.StringIO(text[:end], newline="")
            rest, line = text[end:], line + _line_ends(text)
            if len(rest) > MAX_ROW_CHARACTERS:
                limit = f"{MAX_ROW_CHARACTERS:,} characters"
                raise InputError(f"{self.name}, line {line}: longer than the limit of {limit}.")
        if rest := rest.removesuffix("\x1a"):  # DOS tools end a file with Ctrl-Z.
            yield rest

    @contextlib.contextmanager
    def random_access(self) -> Iterator[IO[bytes]]:
        """The bytes, for a format that is read from its end."""
        self.stream.seek(0)
        if not isinstance(self.stream, _Gzip):
            yield self.stream
            return
        with scratch.file() as copy:
            shutil.copyfileobj(self.stream, copy)
            copy.seek(0)
            yield copy

    def _not_text(self, line: int, fault: str) -> InputError:
        return InputError(
            f"{self.name}, line {line}: {fault}. If the file is a table, mend that line, or name "
            f"the encoding of the whole file with {option('Layout.encoding')}."
        )


def _line_ends(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)


def detect_encoding(sample: bytes) -> str | None:
    """What chardet makes of the first few lines that are not ASCII. None if they are not text.

    A few lines tell code pages apart. More would let one bad byte hide that a file is UTF-8.
    """
    import chardet

    if b"\0" not in sample:  # The lines of UTF-16 and UTF-32 do not end at a byte.
        lines = [line for line in sample.splitlines(keepends=True) if not line.isascii()]
        counts = itertools.accumulate(len(re.findall(rb"[\x80-\xff]", line)) for line in lines)
        sample = b"".join(lines[: bisect.bisect_left(list(counts), 8) + 1])
    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(sample, encoding_era=era, prefer_superset=True, compat_names=False)
    return found["encoding"]


def table_suffix(path: StrPath) -> str:
    """`.csv` for both `pairs.CSV` and `pairs.csv.gz`."""
    return Path(os.fspath(path).lower().removesuffix(".gz")).suffix


@contextlib.contextmanager
def open_source(path: StrPath, encoding: str | None) -> Iterator[Source]:
    """Opens a file, or standard input for `-`."""
    name = "standard input" if path == "-" else os.fspath(path)
    with contextlib.ExitStack() as stack:
        if path == "-" and sys.stdin is None:
            raise InputError("Cannot read standard input: it is closed.")
        try:
            file = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        source = Source(name, file, 0, encoding)
        if path == "-" or not file.seekable():
            source = Source(name, stack.enter_context(scratch.file()), 0, encoding, file)
            if source.block().startswith((ZIP, PARQUET, _GZIP)):  # Only text is read as it comes.
                shutil.copyfileobj(file, source.stream)
                source.pipe = None
        source.size = source.stream.seek(0, os.SEEK_END)
        if source.block().startswith(_GZIP):
            source.stream = cast(IO[bytes], stack.enter_context(_Gzip(source)))
        head = source.block()
        for start, what in _OTHER_FORMATS.items():
            if head.startswith(start):
                raise InputError(f"{name} is {what}. Give a {FORMATS} file.")
        yield source


class _Gzip(gzip.GzipFile):
    def __init__(self, source: Source) -> None:
        source.stream.seek(0)
        super().__init__(fileobj=source.stream, mode="rb")
        self._source = source

    def read(self, size: int | None = -1) -> bytes:
        with unpacking(self._source.name):
            block = super().read(size)
        check_expansion(self._source.name, self._source.size, self.tell())
        return block
