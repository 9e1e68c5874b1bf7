"""The pretrained model's English tokeniser: whole words, numbers and marks, with their spellings.

Its rules for reading are version 1. Saved models depend on them, so they never change.
"""

import collections
import dataclasses
import functools
import itertools
import re
import unicodedata
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int

from smd_jax.storage import folders
from smd_jax.text.tokens import Tokens

CONTINUES = "##"  # Starts a piece that stands within a word.
ANY_NUMBER = "<number>"
# Rows at the end of the table for what no piece spells. They say only that two things differ.
HASHED_ROWS = 1024
MOST_PIECES = 8

_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0970-\u0dff"
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
LETTER = rf"(?:[^\W\d_{UNSPACED}]|[{_MARKS}])"
_TOKEN = re.compile(
    rf"""
      [a-z]+(?=n't\b) | n't\b | '(?:s|re|ve|ll|d|m)\b
    | {LETTER}+
    | (?<![\d.,]) (?:(?<![\w)/:-])-)? (?:\d{{1,3}}(?:,\d{{3}})+|\d+) (?:\.\d+)? (?![.,]?\d)
    | (?<![\w.,]) \.\d+
    | \d+
    | \S
    """,
    re.VERBOSE,
)
_NUMBER = re.compile(r"-?[\d,]*\.?\d+")
_NUMERALS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty
    ninety"""
_VALUES = dict(zip(_NUMERALS.split(), map(str, [*range(20), *range(20, 100, 10)]), strict=True))
_VALUES["n't"] = "not"
_ACCENTS = re.compile("(?<=[a-z\u0370-\u03ff])[\u0300-\u036f]+")
_PLAIN_LETTERS = str.maketrans(
    {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "\u0131": "i"}
)


@dataclasses.dataclass(frozen=True)
class Split:
    """Texts as indices into their distinct `words`."""

    tokens: Tokens
    words: list[str]


@dataclasses.dataclass(frozen=True)
class Words:
    """Texts as indices into their distinct words, and what a vocabulary knows of each of those.

    Attributes:
        names: What tells it from every other word.
        written: The word as it stands.
        plain: A form that equal words share.
        spelt: The letters by which a word is compared with others.
        pieces: The rows whose sum is its vector.
        ranks: How common its first piece is.
        strangeness: 1 if no piece starts it, and 0 for an English word.
        strange: For each text, 1 if it seems to be in a language that the vocabulary lacks, and 2
            if that is worth a warning, which depends on the other texts.
    """

    tokens: Tokens
    names: list[str]
    written: list[str]
    plain: list[str]
    spelt: list[str]
    pieces: Tokens
    ranks: Int[np.ndarray, " words"]
    strangeness: Float[np.ndarray, " words"]
    strange: Int[np.ndarray, " texts"]

    def rows(self) -> Tokens:
        """Those of all of each text's words."""
        by_word, _ = self.pieces.take(self.tokens.ids)
        return Tokens(by_word.ids, by_word.offsets[self.tokens.offsets])


def _english_words(chunk: str) -> list[str]:
    return [chunk] if chunk.isalpha() and chunk.isascii() else _TOKEN.findall(chunk)


def split(texts: Sequence[str], words_of: Callable[[str], list[str]] = _english_words) -> Split:
    """Takes texts with single spaces. Whatever stands between two spaces is split only once."""
    chunks: dict[str, int] = collections.defaultdict(itertools.count().__next__)
    words: dict[str, int] = collections.defaultdict(itertools.count().__next__)
    places = np.fromiter(map(chunks.__getitem__, " ".join(texts).split()), np.int64)
    # As strings, since so many lists would set the garbage collector going.
    parts = list(map(" ".join, map(words_of, chunks)))
    ids = np.fromiter(map(words.__getitem__, " ".join(parts).split()), np.int32)
    by_chunk, _ = Tokens(ids, _word_offsets(parts)).take(places)
    return Split(Tokens(by_chunk.ids, by_chunk.offsets[_word_offsets(texts)]), list(words))


def _word_offsets(texts: Sequence[str]) -> Int[np.ndarray, " texts_and_one"]:
    """How many words stand before each of these texts, which have single spaces."""
    spaces = np.fromiter(map(str.count, texts, itertools.repeat(" ")), np.int64, len(texts))
    return np.append(0, np.cumsum(spaces + np.fromiter(map(bool, texts), bool, len(texts))))


def without_accents(text: str) -> str:
    """Takes lower case. Only Latin and Greek letters lose theirs."""
    plain = _ACCENTS.sub("", unicodedata.normalize("NFD", text))
    return (
        plain if plain.isascii() else unicodedata.normalize("NFC", plain.translate(_PLAIN_LETTERS))
    )


def plain_form(word: str) -> str:
    """What a word keeps whatever its accents, and a number however it is written."""
    if not word.isascii():
        word = re.sub(r"\d", lambda digit: str(int(digit[0])), without_accents(word))
    if not _NUMBER.fullmatch(word):
        return _VALUES.get(word, word)
    whole, _, fraction = word.replace(",", "").partition(".")
    # The hour 05 is 5, but more zeros than that belong to a code.
    whole = whole.removeprefix("0") if len(whole) == 2 else whole or "0"
    return f"{whole}.{fraction.rstrip('0')}".rstrip(".")


class Vocabulary:
    """`entries` name the table's rows: the commonest words first, and then pieces of words."""

    FILE = "vocabulary.json"

    def __init__(self, entries: Sequence[str]) -> None:
        self.entries = entries

    @functools.cached_property
    def _rows(self) -> dict[str, int]:
        return dict(zip(self.entries, itertools.count()))

    @property
    def english_size(self) -> int:
        return len(self.entries) + HASHED_ROWS

    @property
    def size(self) -> int:
        return self.english_size

    def words_of(self, chunk: str) -> list[str]:
        """Splits what stands between two spaces."""
        return _english_words(chunk)

    def read(self, texts: Sequence[str]) -> Words:
        """Takes texts in lower case, with single spaces."""
        found = split(texts)
        plain = list(map(plain_form, found.words))
        rows = zip(map(self._rows.get, found.words), plain, strict=True)
        pieces = Tokens.of([self._spelt(form) if row is None else (row,) for row, form in rows])
        # A numeral in letters is spelt as it stands, so that its typos are still like it.
        both = zip(found.words, plain, strict=True)
        spelt = [x if x.isascii() and x[-1].isalpha() else y for x, y in both]
        first, strange = pieces.ids[pieces.offsets[:-1]], np.zeros(len(texts), int)
        hashed = self.is_hashed(first)
        return Words(
            found.tokens, found.words, found.words, plain, spelt, pieces, first, hashed, strange
        )

    def tokens(self, texts: Sequence[str]) -> Tokens:
        return self.read(texts).rows()

    def commonest(self, count: int, found: Split) -> Bool[np.ndarray, " tokens"]:
        """Whether each word is among this many of its language."""
        common = set(self.entries[:count])
        return np.array([word in common for word in found.words], bool)[found.tokens.ids]

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Where the words that it reads lie in a text."""
        spans, end = [], 0
        for word in itertools.chain(*map(self.words_of, text.split())):
            start = text.index(word, end)
            spans.append((start, end := start + len(word)))
        return spans

    def is_hashed(self, ids: Int[np.ndarray, " tokens"]) -> np.ndarray:
        return (ids >= len(self.entries)) & (ids < self.english_size)

    def save(self, folder: Path) -> None:
        folders.write_json(folder / self.FILE, list(self.entries))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(folders.read_json(folder / cls.FILE))

    def _spelt(self, word: str) -> list[int]:
        """The longest pieces, from the left. What they do not cover is hashed."""
        rows, word = self._rows, word.lower()
        if _NUMBER.fullmatch(word):
            return self._of_number(word)
        found, start = list[int](), 0
        while start < len(word) and len(found) < MOST_PIECES - 1:
            prefix = CONTINUES if start else ""
            for end in range(min(len(word), start + 16), start, -1):
                if (row := rows.get(prefix + word[start:end])) is not None:
                    break
            else:
                end = start + 2
                row = self._hashed(word[max(start - 1, 0) : end])
            found.append(row)
            start = end
        return found + [self._hashed(word)] * (start < len(word))

    def _of_number(self, plain: str) -> list[int]:
        if (row := self._rows.get(plain)) is not None:
            return [row]
        return [self._rows[ANY_NUMBER], self._hashed(plain), self._hashed(plain[::-1] + plain)]

    def _hashed(self, part: str) -> int:
        return len(self.entries) + zlib.crc32(part.encode()) % HASHED_ROWS
