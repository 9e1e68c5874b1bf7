"""Hashes of every run of a few words, for many texts at once.

A word is what stands between two spaces, or one character of a script that has none. Its case,
accents, punctuation, markup and Unicode form make no difference.
"""

import functools
import hashlib
import re
import sys
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int, UInt64

from smd_jax.text.markup import shown_in_place
from smd_jax.text.tokens import Tokens
from smd_jax.text.vocabulary import UNSPACED, without_accents

WORDS = 5  # In a shingle.
_MIX = np.uint64(0x9E3779B97F4A7C15)
# A character's value has these two bits, and above them what it adds to its word's hash.
_SPACE, _ALONE, _UNKNOWN = 1, 2, 3
_UNSPACED = re.compile(f"[{UNSPACED}]")
_values = np.full(sys.maxunicode + 1, _UNKNOWN, np.uint32)


class Shingles(NamedTuple):
    """Each word starts one, but for the last few of a text. A shorter text is one by itself.

    Attributes:
        hashes: For each word, that of the shingle which it starts, or else 0.
        offsets: Where each text's words start among those of all.
        starts, ends: The places of each word's characters in its text.
    """

    hashes: UInt64[np.ndarray, " words"]
    offsets: Int[np.ndarray, " texts_and_one"]
    starts: Int[np.ndarray, " words"]
    ends: Int[np.ndarray, " words"]

    @property
    def tokens(self) -> Tokens:
        return Tokens(self.hashes, self.offsets)


def shingles(texts: Sequence[str], *, placed: bool = False) -> Shingles:
    """Unless they are `placed`, `starts` and `ends` are empty."""
    joined = " ".join(["", *map(shown_in_place, texts), ""])
    codes = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), "<u4")
    values = _values.take(codes)
    if (kinds := values.astype(np.uint8) & 3).max() == _UNKNOWN:
        new = np.flatnonzero(np.bincount(codes[kinds == _UNKNOWN]))
        _values[new] = [_value(chr(code)) for code in new.tolist()]
        kinds = (values := _values.take(codes)).astype(np.uint8) & 3
    # Each stretch is a word with the spaces after it, which add nothing.
    opens = (kinds[1:] == _ALONE) | ((kinds[1:] == 0) & (kinds[:-1] == _SPACE))
    opens |= (kinds[:-1] == _ALONE) & (kinds[1:] == 0) & (codes[1:] < 0x250)
    starts = np.flatnonzero(opens) + 1
    words = np.add.reduceat(values & ~np.uint32(3), starts, dtype=np.uint32)
    starts, words = starts[words > 0], words[words > 0].astype(np.uint64)
    firsts = np.cumsum([1, *(len(text) + 1 for text in texts)])
    offsets = starts.searchsorted(firsts)

    counts, hashes = np.diff(offsets), words * _MIX
    for step in range(1, WORDS):
        hashes[:-step] += words[step:]
        hashes *= _MIX
    for step in range(1, WORDS):
        hashes[offsets[1:][counts >= step] - step] = 0
    for count in range(1, WORDS):
        short = offsets[:-1][counts == count]
        for step in range(count):
            hashes[short] = (hashes[short] + words[short + step]) * _MIX
    if not placed:
        return Shingles(hashes, offsets, starts[:0], starts[:0])
    stops = np.flatnonzero((kinds == _SPACE) | np.append(False, opens))
    ends, firsts = stops[stops.searchsorted(starts, "right")], firsts[:-1].repeat(counts)
    return Shingles(hashes, offsets, starts - firsts, ends - firsts)


def _value(character: str) -> int:
    """A word's hash is the sum of its letters', so it is the same however they are composed."""
    if character.isspace():
        return _SPACE
    plain = without_accents(unicodedata.normalize("NFKD", character).casefold())
    letters = (x for x in unicodedata.normalize("NFD", plain) if _counts(x))
    alone = character.isalnum() and _UNSPACED.match(character) is not None
    return (sum(map(_hash, letters)) << 2 | _ALONE * alone) & 0xFFFFFFFF


def _counts(letter: str) -> bool:
    return unicodedata.category(letter)[0] in "LNM" and not "\u0300" <= letter <= "\u036f"


@functools.cache
def _hash(letter: str) -> int:
    return int.from_bytes(hashlib.blake2s(letter.encode(), digest_size=4).digest())
