"""From raw texts to what a model reads: each token's id, its word and its kind."""

import dataclasses
import functools
import re
import zlib
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float, Int

from smd_jax.text.input_warnings import InputWarnings
from smd_jax.text.spellings import STARTS_WORD, VOID, Spellings
from smd_jax.text.subwords import SubwordTokenizer
from smd_jax.text.tokens import Tokens, normalise
from smd_jax.text.vectors import Tokenizer

# A model that was trained on long texts reads them word by word, as far as it has room.
IF_LONG, IF_CUT = "long", "cut"
_CHARACTERS_PER_TOKEN = 32  # More than any real text has, so a huge one is cut before tokenising.
_SPACE_BEFORE_MARK = re.compile(r" (?=[!-/:-@\[-`{-~]|n't\b)")
_MARK_BEFORE_LETTER = re.compile(r"[!-&(-/:-@\[-`{-~](?=[^\W\d_])")


@dataclasses.dataclass(frozen=True)
class DistinctWords:
    """Each word's rows in a table and, for a model that reads them, what its characters say."""

    pieces: Tokens
    spelling: Float[np.ndarray, "words more"] | None = None
    names: Sequence[str] = ()  # Such a model's, which tell equal words in two readings.

    def vectors(self, table: Float[np.ndarray, "ids size"]) -> Float[np.ndarray, "words width"]:
        """The sum of each word's pieces, and then its `spelling`. There is at least one row."""
        ids, firsts, sizes = self.pieces.ids, self.pieces.offsets[:-1], self.pieces.lengths
        size, more = table.shape[1], 0 if self.spelling is None else self.spelling.shape[1]
        vectors, rows = (
            np.zeros((max(len(sizes), 1), size + more), np.float32),
            np.arange(len(sizes)),
        )
        rows = rows[sizes > 0]
        whole = slice(len(rows)) if len(rows) == len(sizes) else rows  # A slice is far quicker.
        vectors[whole, :size] = table.take(ids[firsts[rows]], 0)
        for place in range(1, sizes.max(initial=0)):
            rows = rows[sizes[rows] > place]
            vectors[rows, :size] += table[ids[firsts[rows] + place]]
        if more:
            vectors[: len(sizes), size:] = self.spelling
        return vectors


@dataclasses.dataclass(frozen=True)
class EncodedTexts:
    """`words` and `kinds` run beside `tokens.ids`. The pieces of a word all carry its hash.

    If the tokens are whole words, their ids index `distinct`.
    """

    tokens: Tokens
    words: Int[np.ndarray, " tokens"]
    kinds: Int[np.ndarray, " tokens"]
    distinct: DistinctWords | None = None

    def whole_words(self) -> "EncodedTexts":
        """The same texts with a token for each word."""
        if self.distinct:
            return self
        first = np.flatnonzero(self.kinds & STARTS_WORD)
        if not len(first):
            return dataclasses.replace(self, distinct=DistinctWords(Tokens.of([])))
        # The first piece tells `5` from `$5`, whose vectors differ although their hashes do not.
        spellings = self.words[first] + self.tokens.ids[first]
        _, examples, ids = np.unique(spellings, return_index=True, return_inverse=True)
        pieces, places = Tokens(self.tokens.ids, np.append(first, len(self.kinds))).take(examples)
        real = self.kinds[places] & VOID == 0
        pieces = Tokens(pieces.ids[real], np.append(0, np.cumsum(real))[pieces.offsets])
        tokens = Tokens(ids.astype(np.int32), np.searchsorted(first, self.tokens.offsets))
        kinds = np.bitwise_or.reduceat(self.kinds, first)
        return EncodedTexts(tokens, self.words[first], kinds, DistinctWords(pieces))


@dataclasses.dataclass(frozen=True)
class Reading:
    """How one model's texts are read, where that is not as usual. Its folder records this.

    Attributes:
        joined: A pair's texts go into one sequence, so neither has special tokens of its own.
        verbatim: Texts are not normalised, since a published model's authors did not do so.
        prompt: What a published model puts before each text.
        lowercase: Whether it then puts the text in lower case.
        old_words: As for `Spellings`.
        passages: Which texts are compared passage by passage: none, `IF_LONG` or `IF_CUT`.
    """

    joined: bool = False
    verbatim: bool = False
    prompt: str = ""
    lowercase: bool = False
    old_words: bool = False
    passages: str = ""


@dataclasses.dataclass(frozen=True)
class TextReader:
    """Tokenises for one model, and warns of texts that it cuts or cannot read."""

    tokenizer: Tokenizer
    max_tokens: int
    contextual: bool = False  # An encoder takes the text as written, inside its special tokens.
    reading: Reading = Reading()

    skips_markup = False

    def prepare(self, text: str) -> str:
        """The form in which a text is tokenised. Texts of one form get one score."""
        if self.reading.verbatim:
            text = self.reading.prompt + text.encode(errors="ignore").decode()  # Lone surrogates
            return text.lower() if self.reading.lowercase else text
        text = normalise(text)
        if self.contextual or not isinstance(self.tokenizer, SubwordTokenizer):
            return text
        # A piece includes the space before it, so `(why ?)` and `( why? )` would share none.
        return _MARK_BEFORE_LETTER.sub(_spaced, _SPACE_BEFORE_MARK.sub("", text.lower()))

    def frame(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The special tokens that stand before and after each text."""
        alone = self.contextual and not self.reading.joined
        return self.subwords.frame if alone else ((), ())

    @property
    def subwords(self) -> SubwordTokenizer:
        """An encoder's tokeniser."""
        assert isinstance(self.tokenizer, SubwordTokenizer)
        return self.tokenizer

    @property
    def room(self) -> int:
        """A text of this many tokens, before any special ones, is never cut."""
        if self.reading.joined:
            return (self.max_tokens - sum(map(len, self.subwords.pair_frame))) // 2
        return self.max_tokens - sum(map(len, self.frame()))

    def uncut_tokens(self, texts: Sequence[str]) -> Tokens:
        """Takes raw texts, and adds no special tokens."""
        return self.tokenizer.tokens([self.prepare(text) for text in texts])

    def checked_tokens(self, texts: Sequence[str]) -> Tokens:
        """As `uncut_tokens`, with a warning of the texts that it cannot read."""
        if len(unreadable := self.unreadable(tokens := self.uncut_tokens(texts))):
            InputWarnings(unreadable=len(unreadable), example=texts[unreadable[0]]).report()
        return tokens

    def encode(self, texts: Sequence[str]) -> EncodedTexts:
        """Takes texts from `prepare`. Those that are to be joined are cut later, by the pair."""
        (before, after), reading = self.frame(), self.reading
        room = self.max_tokens * _CHARACTERS_PER_TOKEN if reading.joined else self.room
        characters = room if reading.joined else room * _CHARACTERS_PER_TOKEN
        tokens = self.tokenizer.tokens([text[:characters] for text in texts])
        sizes = np.fromiter(map(len, texts), np.int64, len(texts))
        cut = ((tokens.lengths > room) | (sizes > characters)) & (not reading.joined)
        empty = (tokens.lengths == 0) | (sizes == len(reading.prompt))
        if before or after or cut.any():
            kept = (tokens[i][:room].tolist() for i in range(len(tokens)))
            tokens = Tokens.of(
                [[*before, *x, *after] if x or reading.verbatim else x for x in kept]
            )
        unreadable = self._spellings.mostly_unknown(tokens, len(before) + len(after))
        example = texts[unreadable[0]] if len(unreadable) else ""
        InputWarnings(int(cut.sum()), room, int(empty.sum()), len(unreadable), example).report()
        encoded = EncodedTexts(tokens, *self._spellings.words_and_kinds(tokens))
        if self.contextual or not isinstance(self.tokenizer, SubwordTokenizer):
            return encoded
        return _with_voids(encoded, self.tokenizer.is_void(tokens.ids), texts)

    def unreadable(self, tokens: Tokens) -> Int[np.ndarray, " texts"]:
        """The texts of which the model knows few words."""
        return self._spellings.mostly_unknown(tokens, 0)

    @functools.cached_property
    def _spellings(self) -> Spellings:
        before, after = self.frame()
        return Spellings(self.tokenizer, [*before, *after], self.reading.old_words)


def _with_voids(
    encoded: EncodedTexts, void: Bool[np.ndarray, " tokens"], texts: Sequence[str]
) -> EncodedTexts:
    """Unknown tokens add nothing to a word's vector, and make it equal to no other text's word."""
    if not void.any():
        return encoded
    salts = np.repeat([zlib.crc32(text.encode()) for text in texts], encoded.tokens.lengths)
    words = encoded.words + salts * np.isin(encoded.words, encoded.words[void])
    return EncodedTexts(encoded.tokens, words, encoded.kinds | (VOID * void).astype(np.int32))


def _spaced(mark: re.Match[str]) -> str:
    return mark[0] + " "
