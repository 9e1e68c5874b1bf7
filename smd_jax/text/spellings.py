"""What a token's spelling says of it, and which tokens make up each word."""

import re
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Int, UInt64

from smd_jax.text.subwords import SubwordTokenizer
from smd_jax.text.tokens import Tokens
from smd_jax.text.vectors import Tokenizer

# Bits of a token's kind.
STARTS_WORD, NUMBER, PUNCTUATION, VOID = 1, 2, 4, 128
# The pretrained model's tokens are whole words, and their kinds hold their length from this bit up.
LENGTH_SHIFT = 8
# More bits, for what is known of an id wherever it stands.
_BLANK, _ENDS_WORD, _UNKNOWN, _SEEN = 8, 16, 32, 64
_PATTERNS = {
    # Chinese and Japanese have no spaces, so each character, or its first byte, starts a word.
    STARTS_WORD: re.compile(r" |[\u3040-\u9fff]|<0xE[3-9]>"),
    NUMBER: re.compile(r" ?\d"),
    PUNCTUATION: re.compile(r" ?[^\w ]+ ?$"),
    _BLANK: re.compile(r" $"),
    _ENDS_WORD: re.compile(r"\S+ $"),
}
_UNKNOWN_SHARE = 0.3
_BASE = 0x100000001B3  # A word's bytes are hashed as the digits of a number in this base.


class Spellings:
    """Looks at each id the first time that it comes.

    Args:
        special: The ids of an encoder's special tokens, each of which is a word of its own.
        old_words: Follow the rules of format version 1, which its models were trained with. They
            know the word boundaries of only some tokenisers.
    """

    def __init__(self, tokenizer: Tokenizer, special: Sequence[int], old_words: bool) -> None:
        self._tokenizer, self._special = tokenizer, [] if old_words else list(special)
        self._subwords = tokenizer if isinstance(tokenizer, SubwordTokenizer) else None
        self._spell = self._subwords.raw_spell if self._subwords and old_words else tokenizer.spell
        # A word's pieces may depend on the space before it, and then only its bytes identify it.
        self._by_bytes = bool(
            self._subwords and not old_words and (special or self._subwords.is_byte_level)
        )
        self._known = np.zeros(0, np.uint8), np.zeros((0, 2), np.uint64)

    def mostly_unknown(self, tokens: Tokens, framing: int) -> Int[np.ndarray, " texts"]:
        """The texts of which the model knows few words. Each has `framing` special tokens."""
        unknown = self._look_up(tokens.ids)[0][tokens.ids] & _UNKNOWN > 0
        return unreadable_texts(tokens, unknown, framing)

    def words_and_kinds(self, tokens: Tokens) -> tuple[np.ndarray, np.ndarray]:
        """For each token, the hash of its word, and its kind."""
        if not len(ids := tokens.ids):
            return ids, ids
        known, digits = self._look_up(ids)
        traits = known[ids]
        opens, number, mark, blank, closes = (traits & bit > 0 for bit in _PATTERNS)
        starts = (opens | mark | np.roll(mark | closes, 1)) & ~np.roll(blank, 1)
        starts[tokens.offsets[:-1][tokens.lengths > 0]] = True
        first, word = np.flatnonzero(starts), np.cumsum(starts) - 1
        ends = np.append(first[1:], len(starts))[word]
        hashes = (
            _of_bytes(digits[ids], first, ends)
            if self._by_bytes
            else _of_ids(ids, blank, first, ends)
        )
        kinds = STARTS_WORD * starts + NUMBER * number + PUNCTUATION * mark
        return hashes[word].view(np.int64), kinds.astype(np.int32)

    def _look_up(self, ids: Int[np.ndarray, " tokens"]) -> tuple[np.ndarray, np.ndarray]:
        """For every id up to the largest of these, its traits, and its bytes' value and count."""
        traits, digits = self._known
        more = max(ids.max(initial=0) + 1 - len(traits), 0)
        if not more and traits[ids].all():
            return traits, digits
        if more:
            traits, digits = np.pad(traits, (0, more)), np.pad(digits, [(0, more), (0, 0)])
        new = np.unique(ids[traits[ids] == 0])
        pieces = list(map(self._spell, new.tolist()))
        unknown = self._tokenizer.is_unknown(new)
        if self._subwords:
            unknown |= self._subwords.is_foreign(new)
        if self._subwords and self._by_bytes:
            for token in new.tolist():
                digits[token] = _digits(self._subwords.to_bytes(token).strip())
        found = (
            _SEEN + _UNKNOWN * unknown + (STARTS_WORD | _ENDS_WORD) * np.isin(new, self._special)
        )
        for trait, pattern in _PATTERNS.items():
            found |= trait * np.fromiter(map(bool, map(pattern.match, pieces)), bool)
        traits[new] = found
        self._known = traits, digits  # Replaced together, so that threads may share a reader.
        return traits, digits


def unreadable_texts(
    tokens: Tokens, unknown: Bool[np.ndarray, " tokens"], framing: int = 0
) -> Int[np.ndarray, " texts"]:
    """Those in which too many tokens are `unknown`, leaving aside `framing` special ones."""
    counts = np.diff(np.concatenate([[0], np.cumsum(unknown)])[tokens.offsets])
    return np.flatnonzero(counts > _UNKNOWN_SHARE * np.maximum(tokens.lengths - framing, 1))


def _digits(spelling: bytes) -> tuple[int, int]:
    value = 0
    for byte in spelling:
        value = (value * _BASE + byte) % 2**64
    return value, len(spelling)


def _of_bytes(
    digits: UInt64[np.ndarray, "tokens 2"], first: np.ndarray, ends: np.ndarray
) -> UInt64[np.ndarray, " words"]:
    read = np.cumsum(digits[:, 1])
    return _scramble(
        np.add.reduceat(digits[:, 0] * np.uint64(_BASE) ** (read[ends - 1] - read), first)
    )


def _of_ids(
    ids: np.ndarray, blank: Bool[np.ndarray, " tokens"], first: np.ndarray, ends: np.ndarray
) -> UInt64[np.ndarray, " words"]:
    """Counts from the word's end, and without a lone space, so that `5` and `$5` share a word."""
    return np.add.reduceat(_scramble(ids + (ends - np.arange(len(ids)) << 32)) * ~blank, first)


def _scramble(values: np.ndarray) -> np.ndarray:
    """Spreads integers over 64 bits, so that sums of different ones do not collide."""
    bits = values.astype(np.uint64)
    for odd in (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93):
        bits = bits * np.uint64(odd)
        bits ^= bits >> np.uint64(32)
    return bits
