"""Footers and templates: long runs of words that many texts of a list have."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from jaxtyping import Bool, Int, UInt64

from smd_jax.matching.duplicate_scorer import IndexPairs
from smd_jax.text.tokens import Tokens
from smd_jax.text.vocabulary import UNSPACED

_CONTEXT = 3  # A word's window has this many words on either side, which therefore stay.
_LEAST_WORDS, _LEAST_SHARE = 6, 0.4  # Less of the shorter text is not worth taking out.
_LEAST_TEXTS = 3  # That share a window. Two may simply be copies.
_OWN_SHARE = 0.2  # Of a list's texts, for boilerplate that the other list lacks.
_PAIRS_AT_ONCE = 16_384
_WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")


class Boilerplate:
    """Leaves of two texts what tells them apart, with a few words around it."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = texts

    def cores(self, pairs: IndexPairs) -> Iterator[tuple[Int[np.ndarray, " some"], list[str]]]:
        """Some of the pairs that share boilerplate, and what is left of their texts, in turn."""
        if not len(pairs):
            return
        common, word_places, sizes = self._common
        least = np.maximum(_LEAST_WORDS, _LEAST_SHARE * sizes[pairs].min(axis=1))
        chosen = np.flatnonzero(common.lengths[pairs].min(axis=1) >= least)
        for start in range(0, len(chosen), _PAIRS_AT_ONCE):
            rows = chosen[start : start + _PAIRS_AT_ONCE]
            windows, positions = common.take(pairs[rows].ravel())
            sides = np.repeat(np.arange(len(windows)), windows.lengths)
            keys = sides << 32 | windows.ids
            shared = _among(keys ^ 1 << 32, keys)
            counts = np.bincount(sides[shared], minlength=len(windows)).reshape(-1, 2)
            enough = counts.min(axis=1) >= least[rows]
            ends = np.cumsum([0, *counts.ravel()]).tolist()
            places, texts = word_places[positions[shared]].tolist(), pairs[rows].ravel().tolist()
            cores = [
                _without(self._texts[texts[side]], places[ends[side] : ends[side + 1]])
                for side in np.flatnonzero(np.repeat(enough, 2)).tolist()
            ]
            both = np.array(list(map(bool, cores)), bool).reshape(-1, 2).all(axis=1)
            yield rows[enough][both], list(itertools.compress(cores, np.repeat(both, 2)))

    @functools.cached_property
    def _common(self) -> tuple[Tokens, np.ndarray, np.ndarray]:
        """Each text's common windows by number, their words' places, and each text's length."""
        windows = _Windows.of(self._texts)
        kept = windows.counts[windows.ids] >= _LEAST_TEXTS
        starts = np.searchsorted(windows.owners[kept], np.arange(len(self._texts) + 1))
        sizes = np.bincount(windows.owners, minlength=len(self._texts))
        return Tokens(windows.ids[kept], starts), windows.places[kept], sizes


def without_own_boilerplate(texts: list[str], others: list[str]) -> list[str]:
    """Takes out what many of the `texts` have, and none of the `others`."""
    windows = _Windows.of(texts)
    own = windows.counts >= max(_LEAST_TEXTS, _OWN_SHARE * len(texts))
    if own.any():
        own &= ~_among(windows.hashes, _Windows.of(others).hashes)
    kept, stripped = own[windows.ids], list(texts)
    owners, places = windows.owners[kept], windows.places[kept]
    for text in np.flatnonzero(np.bincount(owners) >= _LEAST_WORDS).tolist():
        start, end = np.searchsorted(owners, [text, text + 1])
        stripped[text] = _without(texts[text], places[start:end].tolist()) or texts[text]
    return stripped


class _Windows:
    """For each word of the longer texts: its text, its place there, and its window's number.

    `hashes` and `counts` have, for each number, the window's hash and how many texts have it.
    """

    def __init__(self, owners: np.ndarray, places: np.ndarray, found: np.ndarray) -> None:
        self.owners, self.places = owners, places
        self.hashes, self.ids = np.unique(found, return_inverse=True)
        keys = np.sort(self.ids << 32 | owners)
        self.counts = np.bincount(keys[np.diff(keys, prepend=-1) > 0] >> 32)

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        lengths, parts, edge = np.zeros(len(texts), np.int64), [], [""] * _CONTEXT
        for start in range(0, len(texts), _PAIRS_AT_ONCE):
            words = list(edge)
            for number, text in enumerate(texts[start : start + _PAIRS_AT_ONCE], start):
                if len(found := _words(text.lower())) > _LEAST_WORDS + _CONTEXT:
                    words += found + edge
                    lengths[number] = len(found)
            parts.append(_window_hashes(words))
        owners = np.repeat(np.arange(len(texts)), lengths)
        places = np.arange(len(owners)) - (np.cumsum(lengths) - lengths)[owners]
        return cls(owners, places, np.concatenate([np.zeros(0, np.uint64), *parts]))


def _window_hashes(words: list[str]) -> UInt64[np.ndarray, " words"]:
    """One for each word that is not blank. They are never stored, so Python's own hash will do."""
    hashes = np.fromiter(map(hash, words), np.int64, len(words)).view(np.uint64)
    centres = np.flatnonzero(hashes != hash(""))
    found = np.zeros(len(centres), np.uint64)
    for step in range(-_CONTEXT, _CONTEXT + 1):
        found = found * np.uint64(0x9E3779B97F4A7C15) + hashes[centres + step]
    return found


def _among(values: np.ndarray, others: np.ndarray) -> Bool[np.ndarray, " values"]:
    ordered = np.sort(others)
    return np.searchsorted(ordered, values) != np.searchsorted(ordered, values, "right")


def _words(text: str) -> list[str]:
    return text.split() if text.isascii() else _WORD.findall(text)


def _without(text: str, places: list[int]) -> str:
    gone = set(places)
    return " ".join([word for place, word in enumerate(_words(text)) if place not in gone])
