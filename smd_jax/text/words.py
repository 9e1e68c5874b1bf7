"""A tokeniser for tables of whole words, such as GloVe and word2vec."""

import functools
import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
from jaxtyping import Bool, Int

from smd_jax.storage import folders
from smd_jax.text.tokens import Tokens

# Words outside the table are hashed to this many extra ids, so that two of them seldom look alike.
UNKNOWN_IDS = 4096

_LETTER = r"(?:[^\W\u3040-\u30ff\u3400-\u9fff]|[\u0300-\u036f\u0900-\u0963\u0970-\u0dff])"
_TOKEN = re.compile(
    rf"""
      {_LETTER}+?(?=n't\b) | n't\b | (?<=\w)'(?:s|re|ve|ll|d|m)\b  # Clitics, as GloVe has them.
    | (?:[a-z]\.){{2,}}                                            # u.s.
    | \d+(?:[.,:]\d+)+                                             # 1,024.5
    | {_LETTER}+(?:-{_LETTER}+)*
    | \S                                                           # Punctuation, and CJK.
    """,
    re.VERBOSE | re.IGNORECASE,
)


def split_words(text: str) -> list[str]:
    return _TOKEN.findall(text)


class WordTokenizer:
    """Splits off punctuation and clitics, and looks each word up as spelt, then in lower case."""

    FILE = "words.json"

    def __init__(self, words: Sequence[str]) -> None:
        self.words = words

    @functools.cached_property
    def _index(self) -> dict[str, int]:
        # Backwards, so that the first of a repeated word wins.
        return dict(zip(reversed(self.words), range(len(self.words) - 1, -1, -1), strict=True))

    @property
    def size(self) -> int:
        return len(self.words) + UNKNOWN_IDS

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        ids = functools.cache(self._ids)
        return [[i for word in text.split() for i in ids(word)] for text in texts]

    def tokens(self, texts: Sequence[str]) -> Tokens:
        return Tokens.of(self.encode(texts))

    def encode_words(self, words: Sequence[str]) -> list[list[int]]:
        return [[self._id(word)] for word in words]

    def is_unknown(self, ids: Int[np.ndarray, " tokens"]) -> Bool[np.ndarray, " tokens"]:
        return ids >= len(self.words)

    def spell(self, token: int) -> str:
        """The token's text, with a space before it if it starts a word."""
        return " " + (self.words[token] if token < len(self.words) else "unknown")

    def save(self, folder: Path) -> None:
        folders.write_json(folder / self.FILE, list(self.words))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(folders.read_json(folder / cls.FILE))

    def _ids(self, word: str) -> list[int]:
        ids: list[int] = []
        for token in split_words(word):
            whole = self._id(token)
            if whole >= len(self.words) and len(token) > 1 and "-" in token:
                ids += map(self._id, re.split("(-)", token))
            else:
                ids.append(whole)
        return ids

    def _id(self, word: str) -> int:
        found = self._index.get(word, self._index.get(word.lower()))
        if found is None:
            return len(self.words) + zlib.crc32(word.lower().encode()) % UNKNOWN_IDS
        return found
