"""Tells a text's language by its common words, and whether it is in none that the model knows."""

import collections
import functools
import itertools
import math
import re
from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float, Int

from smd_jax.text.tokens import Tokens

ENGLISH, UNKNOWN = "en", "??"
DECIMAL_COMMA = frozenset(["de", "es", "fr", "id", "it", "nl", "pl", "pt", "ru", "tr", "vi"])
_EAST_ASIAN = "\u3000"  # The scripts from here on serve only languages that the model knows.
# Not Latin, Cyrillic, Arabic, Devanagari, or a script of China, Japan or Korea.
_OTHER_SCRIPT = re.compile("[\u0370-\u03ff\u0530-\u05ff\u0700-\u074f\u0780-\u089f\u0980-\u1cff]")
_RAREST = 60_000  # A word speaks for a language by the log of how much commoner than this it is.
_FEW_TOKENS = 4096  # So many are summed sooner than a sparse matrix is set up.
_FIRST = 20  # The rank from which the commonest word counts.
_FOR_ENGLISH = 3.0  # So that a name with one foreign word in it is still read as English.
# A text's language is unknown if it has this many words, of which few are known in the likeliest.
_ENOUGH_WORDS, _FEW_KNOWN, _FEW_ENGLISH = 4, 0.3, 0.5
# It is warned of if hardly any are, or if only some are and more than hardly any are telling.
_HARDLY, _SOME_KNOWN, _SHORT = 0.2, 0.55, 4
_STRANGE_SHARE = 0.1  # Of such long texts. Fewer are more likely full of names, or of jargon.


class Languages:
    """`common` has each language's commonest words, in order and with spaces between them."""

    def __init__(self, common: Mapping[str, str]) -> None:
        self._common, self.names = common, [ENGLISH, *common]
        self.codes = [*self.names, UNKNOWN]

    def identify(
        self, tokens: Tokens, words: Sequence[str], english_ranks: Int[np.ndarray, " words"]
    ) -> tuple[Int[np.ndarray, " texts"], Int[np.ndarray, " texts"]]:
        """Each text's place in `codes`, and how strange it is, as for `Words`.

        The tokens are indices into `words`. A word that English lacks has the rank -1.
        """
        places, table = self._evidence
        letters = np.array([x[0].isalpha() and x < _EAST_ASIAN for x in words], bool)
        evidence = table[np.fromiter(map(places.get, words, itertools.repeat(0)), int, len(words))]
        evidence[:, 0] = _weights(english_ranks) * (letters & (english_ranks >= 0))
        evidence[:, -1] = letters
        many = len(tokens.ids) > _FEW_TOKENS
        totals = tokens.sums(evidence) if many else _sums(evidence.take(tokens.ids, 0), tokens)
        totals[:, 0] += _FOR_ENGLISH
        found, counted = totals[:, :-1].argmax(axis=1), totals[:, -1]
        listed = evidence[tokens.ids, np.repeat(found, tokens.lengths)] > 0
        known = _sums(listed, tokens)
        long = counted >= _ENOUGH_WORDS
        unknown = long & (known < np.where(found, _FEW_KNOWN, _FEW_ENGLISH) * counted)
        strange = long & (known < _SOME_KNOWN * counted)
        if strange.any():
            doubtful, weights = np.repeat(strange, tokens.lengths) & ~listed, np.zeros(len(listed))
            weights[doubtful] = [
                self._sign(words[i], english_ranks[i]) for i in tokens.ids[doubtful].tolist()
            ]
            signs = _sums(weights, tokens)
            strange &= signs > np.where(known <= _HARDLY * counted, -1, _HARDLY * counted)
        strange = strange * (1 + (strange.sum() >= _STRANGE_SHARE * long.sum()))
        if _OTHER_SCRIPT.search("".join(words)):
            other = np.fromiter(map(bool, map(_OTHER_SCRIPT.match, words)), bool, len(words))
            in_other = 2 * _sums(other[tokens.ids], tokens) > counted
            unknown, strange = unknown | in_other, np.where(in_other, 2, strange)
        return np.where(unknown, len(self.names), found), strange

    def of_plain(self, words: Sequence[str], english_ranks: Mapping[str, int]) -> str | None:
        """As `identify`, for the words of one text. None if it may be strange."""
        places, table = self._evidence
        letters = [word for word in words if word[0].isalpha() and word < _EAST_ASIAN]
        ranks = [english_ranks[word] for word in letters if word in english_ranks]
        evidence = table.take([places.get(word, 0) for word in words], 0)
        totals = np.add.reduce(evidence)
        totals[0] = _FOR_ENGLISH + sum([math.log(_RAREST / (rank + _FIRST)) for rank in ranks])
        found = int(totals.argmax())
        known = np.count_nonzero(evidence[:, found]) if found else len(ranks)
        doubtful = len(letters) >= _ENOUGH_WORDS and known < _SOME_KNOWN * len(letters)
        return None if doubtful or _OTHER_SCRIPT.search("".join(words)) else self.names[found]

    def _sign(self, word: str, english_rank: int) -> int:
        """1 if a language that had this word would list it. A long word may just be rare."""
        if word[-1].isdecimal():  # In a product's name, short words are codes and units.
            return -2
        if not word[0].isalpha() or word >= _EAST_ASIAN:
            return 0
        if len(word) <= _SHORT:
            return int(english_rank < 0)
        return int(not (word.isascii() or all(map(self._letters.__contains__, word))))

    @functools.cached_property
    def _letters(self) -> str:
        return "".join(self._common.values())

    @functools.cached_property
    def _evidence(self) -> tuple[dict[str, int], Float[np.ndarray, "words languages"]]:
        """Each word's row in a table. Row 0 is for any other word, and the last column is spare."""
        places: dict[str, int] = collections.defaultdict(itertools.count(1).__next__)
        lists = [list(map(places.__getitem__, words.split())) for words in self._common.values()]
        table = np.zeros((len(places) + 1, len(self.names) + 1), np.float32)
        for language, rows in enumerate(lists, 1):
            table[rows, language] = _weights(np.arange(len(rows)))
        return places, table


def _weights(ranks: Int[np.ndarray, " words"]) -> Float[np.ndarray, " words"]:
    return np.log(_RAREST / (ranks + _FIRST))


def _sums(values: np.ndarray, tokens: Tokens) -> np.ndarray:
    """Over each text's tokens."""
    sums, filled = np.zeros((len(tokens), *values.shape[1:]), np.float32), tokens.lengths > 0
    sums[filled] = np.add.reduceat(values, tokens.offsets[:-1][filled], dtype=np.float32)
    return sums
