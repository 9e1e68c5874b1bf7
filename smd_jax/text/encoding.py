"""From raw texts to what a model reads: each token's id, its word and its kind."""

import dataclasses
import functools
import re
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

from smd_jax.text.input_warnings import InputWarnings
from smd_jax.text.subwords import SubwordTokenizer
from smd_jax.text.tokens import Tokens, normalise
from smd_jax.text.vectors import Tokenizer

# Bits of a token's kind.
STARTS_WORD, NUMBER, PUNCTUATION = 1, 2, 4
# More bits, for what is known of an id wherever it stands.
_BLANK, _UNKNOWN, _SEEN = 8, 16, 32
_SPELLINGS = {
    # Chinese and Japanese have no spaces, so each character, or its first byte, starts a word.
    STARTS_WORD: re.compile(r" |[\u3040-\u9fff]|<0xE[3-9]>"),
    NUMBER: re.compile(r" ?\d"),
    PUNCTUATION: re.compile(r" ?[^\w ]+$"),
    _BLANK: re.compile(r" $"),
}

_CHARACTERS_PER_TOKEN = 32  # More than any real text has, so a huge one is cut before tokenising.
_UNKNOWN_SHARE = 0.3
_SPACE_BEFORE_MARK = re.compile(r" (?=[!-/:-@\[-`{-~]|n't\b)")
_MARK_BEFORE_LETTER = re.compile(r"[!-&(-/:-@\[-`{-~](?=[^\W\d_])")


@dataclasses.dataclass(frozen=True)
class EncodedTexts:
    """`words` and `kinds` run beside `tokens.ids`. The pieces of a word all carry its hash."""

    tokens: Tokens
    words: Int[np.ndarray, " tokens"]
    kinds: Int[np.ndarray, " tokens"]

    def whole_words(
        self, table: Float[np.ndarray, "ids size"]
    ) -> tuple["EncodedTexts", Float[np.ndarray, "words size"]]:
        """The same texts with a token for each word, and the vectors that the new ids index.

        A word's vector is the sum of its pieces' vectors.
        """
        first = np.flatnonzero(self.kinds & STARTS_WORD)
        if not len(first):
            return self, np.zeros((1, table.shape[1]), np.float32)
        sizes = np.diff(first, append=len(self.kinds))
        # The first piece tells `5` from `$5`, whose vectors differ although their hashes do not.
        spellings = self.words[first] + self.tokens.ids[first]
        _, examples, ids = np.unique(spellings, return_index=True, return_inverse=True)
        vectors = table[self.tokens.ids[first[examples]]].astype(np.float32)
        rows = np.arange(len(examples))
        for place in range(1, sizes.max()):
            rows = rows[sizes[examples[rows]] > place]
            vectors[rows] += table[self.tokens.ids[first[examples[rows]] + place]]
        tokens = Tokens(ids.astype(np.int32), np.searchsorted(first, self.tokens.offsets))
        kinds = np.bitwise_or.reduceat(self.kinds, first)
        return EncodedTexts(tokens, self.words[first], kinds), vectors


@dataclasses.dataclass(frozen=True)
class TextReader:
    """Tokenises for one model, and warns of texts that it cuts or cannot read."""

    tokenizer: Tokenizer
    max_tokens: int
    contextual: bool = False  # An encoder takes the text as written, inside its special tokens.

    def prepare(self, text: str) -> str:
        """The form in which a text is tokenised. Texts of one form get one score."""
        text = normalise(text)
        if self.contextual or not isinstance(self.tokenizer, SubwordTokenizer):
            return text
        # A piece includes the space before it, so `(why ?)` and `( why? )` would share none.
        return _MARK_BEFORE_LETTER.sub(_spaced, _SPACE_BEFORE_MARK.sub("", text.lower()))

    def frame(self) -> tuple[list[int], list[int]]:
        """The special tokens that stand before and after each text."""
        if self.contextual and isinstance(self.tokenizer, SubwordTokenizer):
            return self.tokenizer.frame()
        return [], []

    def uncut_tokens(self, texts: Sequence[str]) -> Tokens:
        """Takes raw texts, and adds no special tokens."""
        return self.tokenizer.tokens([self.prepare(text) for text in texts])

    def encode(self, texts: Sequence[str]) -> EncodedTexts:
        """Takes texts from `prepare`."""
        before, after = self.frame()
        room = self.max_tokens - len(before) - len(after)
        characters = room * _CHARACTERS_PER_TOKEN
        tokens = self.tokenizer.tokens([text[:characters] for text in texts])
        sizes = np.fromiter(map(len, texts), np.int64, len(texts))
        cut, empty = (tokens.lengths > room) | (sizes > characters), tokens.lengths == 0
        if before or after or cut.any():
            kept = (tokens[i][:room].tolist() for i in range(len(tokens)))
            tokens = Tokens.of([before + ids + after if ids else ids for ids in kept])
        traits = self._traits(tokens.ids)
        unreadable = _mostly_unknown(tokens, traits, len(before) + len(after))
        example = texts[unreadable[0]] if len(unreadable) else ""
        InputWarnings(int(cut.sum()), room, int(empty.sum()), len(unreadable), example).report()
        return EncodedTexts(tokens, *_words_and_kinds(tokens, traits))

    def unreadable(self, tokens: Tokens) -> Int[np.ndarray, " texts"]:
        """The texts of which the model knows few words."""
        return _mostly_unknown(tokens, self._traits(tokens.ids), 0)

    @functools.cached_property
    def _known_traits(self) -> Int[np.ndarray, " ids"]:
        return np.zeros(0, np.uint8)

    def _traits(self, ids: Int[np.ndarray, " tokens"]) -> Int[np.ndarray, " tokens"]:
        """What each token's spelling says of it. Each id is looked at the first time it comes."""
        known = self._known_traits
        known = np.pad(known, (0, max(ids.max(initial=0) + 1 - len(known), 0)))
        new = np.unique(ids[known[ids] == 0])
        pieces = list(map(self.tokenizer.spell, new.tolist()))
        traits = _SEEN + _UNKNOWN * self.tokenizer.is_unknown(new)
        if isinstance(self.tokenizer, SubwordTokenizer):
            traits |= _UNKNOWN * self.tokenizer.is_foreign(new)
        for trait, pattern in _SPELLINGS.items():
            traits |= trait * np.fromiter(map(bool, map(pattern.match, pieces)), bool)
        known[new] = traits
        vars(self)["_known_traits"] = known  # Replaced whole, so that threads may share a reader.
        return known[ids]


def _mostly_unknown(tokens: Tokens, traits: np.ndarray, framing: int) -> Int[np.ndarray, " texts"]:
    counts = np.diff(np.concatenate([[0], np.cumsum(traits & _UNKNOWN > 0)])[tokens.offsets])
    return np.flatnonzero(counts > _UNKNOWN_SHARE * np.maximum(tokens.lengths - framing, 1))


def _spaced(mark: re.Match[str]) -> str:
    return mark[0] + " "


def _words_and_kinds(tokens: Tokens, traits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if not len(tokens.ids):
        return tokens.ids, tokens.ids
    opens, number, mark, blank = (traits & bit > 0 for bit in _SPELLINGS)
    starts = opens | mark | np.roll(mark, 1)
    starts &= ~np.roll(blank, 1)
    starts[tokens.offsets[:-1][tokens.lengths > 0]] = True

    first, word = np.flatnonzero(starts), np.cumsum(starts) - 1
    # Counted from the word's end, and without a lone space, so that `5` and `$5` share a word.
    place = np.append(first[1:], len(starts))[word] - np.arange(len(starts))
    hashes = np.add.reduceat(_scramble(tokens.ids + (place << 32)) * ~blank, first)
    kinds = STARTS_WORD * starts + NUMBER * number + PUNCTUATION * mark
    return hashes[word].view(np.int64), kinds.astype(np.int32)


def _scramble(values: np.ndarray) -> np.ndarray:
    """Spreads integers over 64 bits, so that sums of different ones do not collide."""
    bits = values.astype(np.uint64)
    for odd in (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93):
        bits = bits * np.uint64(odd)
        bits ^= bits >> np.uint64(32)
    return bits
