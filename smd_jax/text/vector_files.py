"""Streams the words and vectors of a GloVe or word2vec file, whatever its packaging."""

import codecs
import contextlib
import itertools
import logging
import re
import statistics
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from jaxtyping import Float

from smd_jax.base import InputError
from smd_jax.storage.compression import check_expansion, decompressed, unpacking

_log = logging.getLogger(__name__)

Vector = Float[np.ndarray, " size"]
_Record = tuple[str, bytes, Vector]  # Its place in the file, its word and its vector.

_BLOCK = 1 << 20
_LONGEST_WORD = 1000
_LARGEST_SIZE = 16_384
_HEADER = re.compile(rb"\s*(\d{1,12})[ \t]+(\d{1,12})[ \t\r]*\n")
_WEB_PAGE = re.compile(rb"\s*<(!doctype|html|\?xml|head|body)\b", re.IGNORECASE)
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_BINARY_WORD = re.compile(rb"\n?([^ ]{0,%d}) " % _LONGEST_WORD)


def read_vector_file(path: Path) -> Iterator[tuple[str, Vector]]:
    """Yields each word with its float32 vector. `path` may be `archive.zip/member`."""
    broken: list[str] = []
    # A zip file that has a password, or a method that Python lacks, raises RuntimeError.
    with unpacking(path, RuntimeError, UnicodeError), contextlib.ExitStack() as stack:
        for place, spelling, vector in _records(_open(path, stack), path):
            if not np.isfinite(vector).all():
                raise InputError(f"{path}, {place}: the vector holds NaN or infinity.")
            word = spelling.decode(errors="replace")
            if word.encode() != spelling:
                broken.append(place)
            yield word, vector
    if broken:
        _log.warning(
            "%s: %d word(s) are not valid UTF-8, the first at %s. Their vectors are kept, with the "
            "broken characters replaced.",
            *(path, len(broken), broken[0]),
        )


def _open(path: Path, stack: contextlib.ExitStack) -> IO[bytes]:
    inside = not path.exists()
    file: Any = stack.enter_context((path.parent if inside else path).open("rb"))
    if file.peek(4).startswith(b"PK\x03\x04"):
        archive = stack.enter_context(zipfile.ZipFile(file))
        return stack.enter_context(archive.open(_member(archive, path, inside)))
    if inside:
        raise InputError(f"{path}: no such file.")
    return decompressed(file)


def _member(archive: zipfile.ZipFile, path: Path, inside: bool) -> str:
    extras = re.compile(r"\.|readme|licen[cs]e|meta\.json", re.IGNORECASE)
    files = [item.filename for item in archive.infolist() if not item.is_dir()]
    names = [name for name in files if not extras.match(Path(name).name)]
    chosen = [name for name in names if not inside or Path(name).name == path.name]
    if len(chosen) != 1:
        zipped = path.parent if inside else path
        raise InputError(
            f"{zipped} holds {', '.join(names) or 'no vector file'}. "
            f"Name one file in it, as {zipped}/NAME."
        )
    return chosen[0]


def _blocks(file: IO[bytes], path: Path) -> Iterator[bytes]:
    stored, total = path if path.exists() else path.parent, 0
    while block := file.read(_BLOCK):
        total += len(block)
        if stored.is_file():  # A pipe has no size.
            check_expansion(path, stored.stat().st_size, total)
        yield block


def _records(file: IO[bytes], path: Path) -> Iterator[_Record]:
    blocks = _blocks(file, path)
    head = next(blocks, b"")
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        blocks = map(str.encode, codecs.iterdecode(itertools.chain([head], blocks), "utf-16"))
        head = next(blocks, b"")
    head = head.removeprefix(codecs.BOM_UTF8)
    if b"\n" not in head and b"\r" in head and not _CONTROL.search(head):  # Old Mac line ends.
        head, blocks = head.replace(b"\r", b"\n"), (b.replace(b"\r", b"\n") for b in blocks)
    if _WEB_PAGE.match(head):
        raise InputError(f"{path} is a web page, not a vector file. Download the vectors again.")
    promised, size, first_line = None, None, 1
    if header := _HEADER.match(head):
        promised, size = map(int, header.groups())
        first_line, head = 1 + header[0].count(b"\n"), head[header.end() :]
        if not 0 < size <= _LARGEST_SIZE:
            raise InputError(f"{path}, line 1: a vector cannot have {size} dimensions.")
    blocks = itertools.chain([head], blocks)
    if _is_binary(head, size):
        records = _binary_records(blocks, size or _binary_size(head, path), path)
    else:
        records = _text_records(blocks, size or _text_size(head, path), first_line, path)
    count = 0
    for record in records:
        count += 1
        yield record
    if not count:
        raise InputError(f"{path} holds no vectors.")
    if promised is not None and count < promised:
        raise InputError(
            f"{path} is cut: line 1 promises {promised:,} vectors, and there are {count:,}. "
            "If you shortened it on purpose, remove that line."
        )


def _fields(line: bytes) -> list[bytes]:
    return line.rstrip(b" \t\r").replace(b"\t", b" ").split(b" ")


def _trailing_numbers(line: bytes) -> int:
    """How many fields at the end of a line are numbers, leaving one for the word."""
    fields = _fields(line)[:0:-1]
    for count, field in enumerate(fields):
        try:
            float(field)
        except ValueError:
            return count
    return len(fields)


def _is_binary(head: bytes, size: int | None) -> bool:
    if _trailing_numbers(head.lstrip().partition(b"\n")[0]) >= (size or 2):
        return False
    values = head.partition(b" ")[2][:4096]
    return bool(_CONTROL.search(values)) or "\ufffd" in values.decode(errors="replace")[:-1]


def _text_size(head: bytes, path: Path) -> int:
    lines = [line for line in head.split(b"\n", 50)[:50] if line.strip()]
    size = statistics.mode(map(_trailing_numbers, lines)) if lines else 1
    if not size:
        raise InputError(
            f"{path}, line 1: expected a word and its numbers, separated by spaces. "
            "This is not a GloVe or word2vec file."
        )
    return size


def _lines(blocks: Iterator[bytes], path: Path) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        if len(rest) > _BLOCK:
            raise InputError(f"{path} has a line of over a megabyte, so it is not a vector file.")
        *lines, rest = (rest + block).split(b"\n")
        yield from lines
    yield rest


def _text_records(
    blocks: Iterator[bytes], size: int, first_line: int, path: Path
) -> Iterator[_Record]:
    for number, line in enumerate(_lines(blocks, path), first_line):
        if not line.strip():
            continue
        fields = _fields(line)
        word = fields[:-size]
        try:
            # A word may hold spaces, but one that ends in a fraction is a vector too long.
            if not word or (len(word) > 1 and re.fullmatch(rb"-?\d+\.\d+(e.\d+)?", word[-1])):
                raise ValueError
            with np.errstate(over="ignore"):
                vector = np.array(list(map(float, fields[-size:])), np.float32)
        except ValueError:
            raise InputError(
                f"{path}, line {number}: expected a word and {size} numbers, but the line ends in "
                f"{_trailing_numbers(line)}."
            ) from None
        yield f"line {number}", b" ".join(word).rstrip(b" "), vector


def _binary_size(head: bytes, path: Path) -> int:
    """With no header, the size is the least one at which words and vectors alternate."""
    for size in range(1, _LARGEST_SIZE + 1):
        start = count = 0
        while count < 100 and (word := _BINARY_WORD.match(head, start)):
            start = word.end() + 4 * size
            if _CONTROL.search(word[1]) or "\ufffd" in word[1].decode(errors="replace")[:-1]:
                break
            count += 1
            if count == 100 or head[start - 1 : start + 2][1:] in (b"", b"\n"):
                if count > 1 and (start <= len(head) or len(head) >= _BLOCK):
                    return size
                break
    raise InputError(
        f"{path} is not a GloVe or word2vec file. If gensim saved it, export it with "
        "`save_word2vec_format`: pickles are never loaded."
    )


def _binary_records(blocks: Iterator[bytes], size: int, path: Path) -> Iterator[_Record]:
    buffer, start, count = b"", 0, 0
    for block in blocks:
        buffer, start = buffer[start:] + block, 0
        while (word := _BINARY_WORD.match(buffer, start)) and word.end() + 4 * size <= len(buffer):
            count += 1
            yield f"vector {count}", word[1], np.frombuffer(buffer, "<f4", size, word.end())
            start = word.end() + 4 * size
        if len(buffer) - start > _LONGEST_WORD + 4 * size + 2:
            break
    if buffer[start:].strip():
        raise InputError(f"{path} is cut or damaged at vector {count + 1:,}.")
