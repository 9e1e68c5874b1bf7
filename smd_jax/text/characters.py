"""What the characters of words say of them, computed for many words at once."""

import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

SPELLING_SIZE = 64
# A word's hash has its characters as digits in this base, so that of two joined words follows from
# their own hashes and lengths.
BASE = 0x2C9277B5
LONGEST = 255
POWERS = np.uint32(BASE) ** np.arange(LONGEST + 1, dtype=np.uint32)
_WEIGHT_OF_LETTER = 0.6  # Beside that of two adjacent characters.
_MIXERS, _BITS = (0x9E3779B1, 0x85EBCA6B), 2**32 - 1


def hashes(words: Sequence[str]) -> Int[np.ndarray, " words"]:
    """None of the words may be empty."""
    lengths = np.fromiter(map(len, words), np.int64, len(words))
    ends, codes = np.cumsum(lengths), code_points("".join(words))
    places = (np.repeat(ends - 1, lengths) - np.arange(len(codes))).astype(np.uint32)
    return np.add.reduceat(codes * np.uint32(BASE) ** places, ends - lengths, dtype=np.uint32).view(
        np.int32
    )


def spelling_vectors(words: Sequence[str]) -> Float[np.ndarray, "words size"]:
    """Unit vectors whose cosine is about the share of letters, and of bigrams, that words share.

    A digit counts only beside its neighbours, so that 4120 is little like 2140.
    """
    codes = code_points(" ".join(["", *words, ""]))
    owners = (np.cumsum(codes[:-1] == 32) - 1) * SPELLING_SIZE
    letters = _WEIGHT_OF_LETTER * (codes[:-1] > ord("9"))
    counts = np.zeros(len(words) * SPELLING_SIZE, np.float32)
    for grams, weights in (codes[:-1], letters), (codes[:-1] * np.uint32(BASE) + codes[1:], 1):
        for odd in _MIXERS:
            grams = (grams ^ grams >> 15) * np.uint32(odd)
        signs = (grams >> 20 & 2).astype(np.float32) - 1
        np.add.at(counts, owners + (grams >> 26), (signs * weights).astype(np.float32))
    vectors = counts.reshape(-1, SPELLING_SIZE)
    return vectors / np.sqrt(np.maximum(np.einsum("ij,ij->i", vectors, vectors), 1e-6))[:, None]


def of_word(word: str) -> tuple[int, list[float]]:
    """One word's hash, as `hashes` gives it but with no sign, and its row of `spelling_vectors`."""
    total, counts = 0, [0.0] * SPELLING_SIZE
    for letter in word:
        total = (total * BASE + ord(letter)) & _BITS
    for before, letter in itertools.pairwise(f" {word} "):
        for place, weight in _grams(before, letter):
            counts[place] += weight
    length = max(math.hypot(*counts), 1e-3)
    return total, [count / length for count in counts]


@functools.lru_cache(maxsize=4096)
def _grams(first: str, second: str) -> list[tuple[int, float]]:
    """Where the first letter and the two together count, and how much."""
    found, both = [], ord(first) * BASE + ord(second) & _BITS
    for gram, weight in (ord(first), _WEIGHT_OF_LETTER * (first > "9")), (both, 1):
        for odd in _MIXERS:
            gram = (gram ^ gram >> 15) * odd & _BITS
        found.append((gram >> 26, ((gram >> 20 & 2) - 1) * weight))
    return found


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")
