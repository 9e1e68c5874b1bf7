"""From a path to text that can be read more than once: pipes, gzip and encodings."""

import codecs
import contextlib
import gzip
import io
import logging
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TextIO, cast

from smd_jax.errors import InputError

_log = logging.getLogger(__name__)

MAX_ROW_CHARACTERS = 1 << 24
BLOCK = 1 << 16

_MARKS = {  # UTF-32 comes first, because its mark starts with that of UTF-16.
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
# A byte that is no common letter or sign in cp1252, or a run that suggests another alphabet.
_NOT_WESTERN = re.compile(
    rb"[^\x01-\x80\x85\x91-\x97\x9c\xa0\xa1\xa3\xab\xb0\xbb\xc0-\xff]|[\xc0-\xff]{4}"
)
_OTHER_FORMATS = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"PAR1\x15": "a Parquet file",
    b"%PDF-": "a PDF file",
    b"BZh91AY": "compressed with bzip2",
    b"\xfd7zXZ": "compressed with xz",
    b"<!DOCTYPE html": "a web page",
    b"<!doctype html": "a web page",
    b"version https://git-lfs": "a Git LFS pointer",
}


def source_name(path: str | os.PathLike[str]) -> str:
    return "standard input" if path == "-" else os.fspath(path)


def table_suffix(path: str | os.PathLike[str]) -> str:
    """`.csv` for both `pairs.CSV` and `pairs.csv.gz`."""
    return Path(os.fspath(path).lower().removesuffix(".gz")).suffix


@contextlib.contextmanager
def open_text(path: str | os.PathLike[str], encoding: str | None) -> Iterator[TextIO]:
    """The text of a file or of `-`, known to decode to its end, and with `\\n` ending its lines."""
    source = source_name(path)
    with _open_seekable(path) as file:
        packed = _head(file).startswith(b"\x1f\x8b")
        stream = cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb")) if packed else file
        try:
            _refuse_other_formats(stream, source)
            encoding = _settle_encoding(stream, encoding, source)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{source} is a cut or damaged gzip file: {error}.") from None
        stream.seek(0)
        with io.TextIOWrapper(stream, encoding) as text:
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


@contextlib.contextmanager
def _open_seekable(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    with contextlib.ExitStack() as stack:
        try:
            file = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        if path != "-" and file.seekable():
            yield file
            return
        # The encoding and the quoting depend on the whole input, so a pipe waits on disk.
        copy = stack.enter_context(tempfile.TemporaryFile())
        shutil.copyfileobj(file, copy)
        yield copy


def _head(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    head = stream.read(64)
    stream.seek(0)
    return head


def _refuse_other_formats(stream: IO[bytes], source: str) -> None:
    head = _head(stream)
    for start, what in _OTHER_FORMATS.items():
        if head.startswith(start):
            raise InputError(f"{source} is {what}. Give a CSV, TSV, JSON or JSON Lines file.")


def _settle_encoding(stream: IO[bytes], given: str | None, source: str) -> str:
    head = _head(stream)
    declared = given or next((name for mark, name in _MARKS.items() if head.startswith(mark)), None)
    encoding = declared or "utf-8"
    fault = _first_fault(stream, encoding)
    if fault is None:
        return encoding
    if not declared and (guess := _guess_encoding(stream)) and not _first_fault(stream, guess):
        _log.warning("%s is not UTF-8. Read it as %s; if wrong, set --encoding.", source, guess)
        return guess
    raise InputError(
        f"{source}, {fault}. The file is damaged, is not a table, or has another encoding: name "
        "that with --encoding."
    )


def _first_fault(stream: IO[bytes], encoding: str) -> str | None:
    """Describes the first bytes that do not decode, or the first NUL, which no text holds."""
    stream.seek(0)
    decoder = codecs.getincrementaldecoder(encoding)()
    line = 1
    while True:
        block, state = stream.read(BLOCK), decoder.getstate()
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeError:
            decoder.setstate(state)
            decoder.errors = "replace"
            with contextlib.suppress(UnicodeError):
                line += decoder.decode(block).partition("\ufffd")[0].count("\n")
            return f"line {line}: not {encoding} text"
        if "\0" in text:
            line += text.partition("\0")[0].count("\n")
            return f"line {line}: holds a NUL character"
        if not block:
            return None
        line += text.count("\n")


def _guess_encoding(stream: IO[bytes]) -> str | None:
    import charset_normalizer

    sample = _telling_bytes(stream)
    as_utf8 = sample.decode("utf-8", "replace")
    faults = as_utf8.count("\ufffd")
    if faults and sum(not character.isascii() for character in as_utf8) >= 2 * faults:
        return None  # Damaged UTF-8: any other encoding would garble all the sound characters.
    # A few accents fit many code pages about equally, and cp1252 is by far the commonest.
    if not _NOT_WESTERN.search(sample):
        return "cp1252"
    matches = charset_normalizer.from_bytes(sample, preemptive_behaviour=False)
    best = matches.best()
    if best is None:
        return None
    for match in matches:
        if "cp1252" in match.could_be_from_charset and match.chaos <= best.chaos + 0.1:
            return "cp1252"
    return best.encoding


def _telling_bytes(stream: IO[bytes]) -> bytes:
    """The start of a UTF-16 file; of any other, the first lines that are not plain ASCII."""
    if b"\0" in _head(stream):
        return stream.read(BLOCK)
    sample = bytearray()
    while len(sample) < BLOCK and (line := stream.readline(MAX_ROW_CHARACTERS)):
        if not line.isascii():
            sample += line
    return bytes(sample)
