"""From a path to bytes or text that can be read more than once: files, pipes and gzip."""

import contextlib
import dataclasses
import gzip
import io
import itertools
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, TextIO, cast

from smd_jax.data.decoding import BLOCK, as_utf8, head_of, settle_encoding
from smd_jax.errors import InputError
from smd_jax.storage.limits import check_expansion

MAX_ROW_CHARACTERS = 1 << 24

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


@dataclasses.dataclass(frozen=True)
class Source:
    """An open input, with any gzip taken off. `size` is that of the file as it was given."""

    name: str
    stream: IO[bytes]
    size: int
    encoding: str | None
    checked: bool = False  # Whether the stream itself sees to it that it is text in `encoding`.

    def starts_with(self, mark: bytes) -> bool:
        return head_of(self.stream).startswith(mark)

    def text(self) -> TextIO:
        """Text that decodes to its end or raises `InputError`, with `\\n` ending its lines."""
        encoding = self.encoding
        if not self.checked:
            encoding = settle_encoding(self.stream, encoding, self.name)
        self.stream.seek(0)
        return io.TextIOWrapper(self.stream, encoding)

    @contextlib.contextmanager
    def random_access(self) -> Iterator[IO[bytes]]:
        """The bytes, for a format that is read from its end."""
        self.stream.seek(0)
        if not isinstance(self.stream, _Gzip):
            yield self.stream
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(self.stream, copy)
            copy.seek(0)
            yield copy


def source_name(path: str | os.PathLike[str]) -> str:
    return "standard input" if path == "-" else os.fspath(path)


def table_suffix(path: str | os.PathLike[str]) -> str:
    """`.csv` for both `pairs.CSV` and `pairs.csv.gz`."""
    return Path(os.fspath(path).lower().removesuffix(".gz")).suffix


@contextlib.contextmanager
def open_source(path: str | os.PathLike[str], encoding: str | None) -> Iterator[Source]:
    """Opens a file, or standard input for `-`."""
    name = source_name(path)
    with contextlib.ExitStack() as stack:
        if path == "-" and sys.stdin is None:
            raise InputError("Cannot read standard input: it is closed.")
        try:
            file = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        if path == "-" or not file.seekable():
            pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
            head = pipe.read(BLOCK)
            blocks = itertools.chain([head], iter(lambda: pipe.read(BLOCK), b""))
            if not head.startswith((ZIP, PARQUET, _GZIP, *_OTHER_FORMATS)):
                spool = _Spool(as_utf8(blocks, encoding, name), file)
                yield Source(name, io.BufferedReader(spool), 0, "utf-8", checked=True)
                return
            file.writelines(blocks)
        size = file.seek(0, os.SEEK_END)
        if head_of(file).startswith(_GZIP):
            file = cast(IO[bytes], stack.enter_context(_Gzip(file, name, size)))
        head = head_of(file)
        for start, what in _OTHER_FORMATS.items():
            if head.startswith(start):
                raise InputError(f"{name} is {what}. Give a {FORMATS} file.")
        yield Source(name, file, size, encoding)


@contextlib.contextmanager
def open_text(path: str | os.PathLike[str], encoding: str | None) -> Iterator[TextIO]:
    with open_source(path, encoding) as source, source.text() as text:
        yield text


def rewind(text: TextIO) -> None:
    """Goes back to the first character after any byte-order mark."""
    text.seek(0)
    if text.read(1) != "\ufeff":
        text.seek(0)


def read_lines(text: TextIO, source: str) -> Iterator[str]:
    """Every line from the start. Unlike iterating over the file, it bounds a line's length."""
    rewind(text)
    count = 0
    while block := text.read(BLOCK):
        rest = text.readline(MAX_ROW_CHARACTERS)
        count += block.count("\n") + 1
        if len(rest) == MAX_ROW_CHARACTERS:
            raise InputError(
                f"{source}, line {count}: longer than the limit of {len(rest):,} characters."
            )
        # DOS tools end a file with Ctrl-Z.
        yield from io.StringIO((block + rest).removesuffix("\x1a"), newline="\n")


class _Gzip(gzip.GzipFile):
    """Its faults show in `read`, which goes over the whole file before any other use."""

    def __init__(self, file: IO[bytes], name: str, size: int) -> None:
        super().__init__(fileobj=file, mode="rb")
        self._source, self._packed = name, size

    def read(self, size: int | None = -1) -> bytes:
        try:
            block = super().read(size)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{self._source} is a cut or damaged gzip file: {error}.") from None
        check_expansion(self._source, self._packed, self.tell())
        return block


class _Spool(io.RawIOBase):
    """Takes blocks only as they are needed, and keeps them in a file so that it can go back."""

    def __init__(self, blocks: Iterator[bytes], copy: IO[bytes]) -> None:
        self._blocks, self._copy = filter(None, blocks), copy

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._copy.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        if not (block := self._copy.read(len(buffer))):
            self._copy.seek(-self._copy.write(next(self._blocks, b"")), os.SEEK_CUR)
            block = self._copy.read(len(buffer))
        buffer[: len(block)] = block
        return len(block)
