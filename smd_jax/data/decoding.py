"""Finds the encoding of a file's bytes, or of a pipe's as they come."""

import codecs
import contextlib
import logging
import re
import tempfile
from collections.abc import Iterator
from typing import IO

from smd_jax.errors import InputError

_log = logging.getLogger(__name__)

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


def settle_encoding(stream: IO[bytes], given: str | None, source: str) -> str:
    """An encoding in which the whole stream decodes."""
    head = head_of(stream)
    declared = given or next((name for mark, name in _MARKS.items() if head.startswith(mark)), None)
    encoding = declared or "utf-8"
    fault = _first_fault(stream, encoding)
    if fault is None:
        return encoding
    if not declared and (guess := _guess_encoding(stream)) and not _first_fault(stream, guess):
        _log.warning("%s is not UTF-8. Read it as %s; if wrong, set --encoding.", source, guess)
        return guess
    raise _not_text(source, fault)


def as_utf8(blocks: Iterator[bytes], given: str | None, source: str) -> Iterator[bytes]:
    """A pipe's text. It flows while it is UTF-8; any other encoding must wait for the end.

    What has gone by then must be ASCII, which reads the same in the encodings that are guessed.
    """
    held, line, is_ascii = b"", 1, True
    while given is None or codecs.lookup(given).name == "utf-8":
        held += (block := next(blocks, b""))
        try:
            text, used = codecs.utf_8_decode(held, "strict", not block)
        except UnicodeDecodeError as error:
            fault, place = "not utf-8 text", error.start
        else:
            fault, place = "holds a NUL character", held.find(b"\0")
        if place >= 0:
            if is_ascii:
                break
            line += held.count(b"\n", 0, place)
            raise _not_text(source, f"line {line}: {fault}")
        if not block:
            return
        yield held[:used]
        held, line, is_ascii = held[used:], line + text.count("\n"), is_ascii and text.isascii()
    with tempfile.TemporaryFile() as rest:
        rest.writelines([b"\n" * (line - 1), held])  # So that a message counts the lines gone by.
        rest.writelines(blocks)
        encoding = settle_encoding(rest, given, source)
        rest.seek(line - 1)
        yield from map(str.encode, codecs.iterdecode(iter(lambda: rest.read(BLOCK), b""), encoding))


def head_of(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    head = stream.read(64)
    stream.seek(0)
    return head


def _not_text(source: str, fault: str) -> InputError:
    return InputError(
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
    decoded = sample.decode("utf-8", "replace")
    faults = decoded.count("\ufffd")
    if faults and sum(not character.isascii() for character in decoded) >= 2 * faults:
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
    if b"\0" in head_of(stream):
        return stream.read(BLOCK)
    sample = bytearray()
    while len(sample) < BLOCK and (line := stream.readline(1 << 24)):
        if not line.isascii():
            sample += line
    return bytes(sample)
