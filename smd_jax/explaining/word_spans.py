"""From the tokens that a model reads back to the words that the user wrote."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np
import regex
from jaxtyping import Float, Int

from smd_jax.batching.encoded import EncodedPairs
from smd_jax.text import vocabulary
from smd_jax.text.encoding import TextReader
from smd_jax.text.markup import MARKUP
from smd_jax.text.spellings import STARTS_WORD
from smd_jax.text.subwords import SubwordTokenizer
from smd_jax.text.vectors import Tokenizer
from smd_jax.text.words import split_words

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTERS = rf"(?:(?![{_UNSPACED}])(?=[\p{{L}}\p{{N}}\u00ad\u200b\u2060])\X)+"
_WORD = regex.compile(
    rf"""
      (?:\p{{Latin}}\.){{2,}}                                  # U.S.
    | {_LETTERS}(?:(?:['’-]|(?<=\d)[.,:](?=\d)){_LETTERS})*    # don't, e-mail, 1,024.5
    | (?=\S)\X                                                 # A mark, an emoji, an ideograph.
    """,
    regex.VERBOSE,
)
# For a reader that takes markup as the text that it shows.
_MARKUP_OR_WORD = regex.compile(rf"(?i:{MARKUP.pattern})|(?x:{_WORD.pattern})")


@dataclasses.dataclass(frozen=True)
class WordSpans:
    """Where a text's words lie in it, and the word that each of the model's tokens is part of."""

    spans: list[tuple[int, int]]
    owners: Int[np.ndarray, " tokens"]  # -1 for an encoder's special tokens.
    cut: bool  # The model did not read to the end.

    def merge(self, values: Float[np.ndarray, "tokens *rest"]) -> Float[np.ndarray, "words *rest"]:
        """Adds up the values of each word's tokens. Those of padding are left out."""
        real = np.flatnonzero(self.owners >= 0)
        if not len(real):
            return np.zeros((0, *values.shape[1:]))
        firsts = np.searchsorted(self.owners[real], np.arange(len(self.spans)))
        return np.add.reduceat(values[real].astype(np.float64), firsts)

    def merge_grid(
        self, grid: Float[np.ndarray, "tokens other_tokens"], other: "WordSpans"
    ) -> Float[np.ndarray, "words other_words"]:
        return other.merge(self.merge(grid).T).T


def find_spans(reader: TextReader, texts: Sequence[str], encoded: EncodedPairs) -> list[WordSpans]:
    """The words of each text, where `encoded` holds the same texts two by two."""
    prepared = [reader.prepare(text) for text in texts]
    pieces = reader.encode(prepared)
    offsets, lengths = pieces.tokens.offsets, encoded.sizes.ravel()
    before, after = map(len, reader.frame())
    results = []
    for i, text in enumerate(texts):
        kinds = pieces.kinds[offsets[i] : offsets[i + 1]]
        if not len(kinds) or not prepared[i].strip():
            results.append(WordSpans([], np.zeros(0, int), False))
            continue
        # On static vectors, the flow model joins a word's pieces into one token.
        whole = encoded.vectors is not None
        count = len(kinds) if whole else lengths[i] - before - after
        firsts = np.flatnonzero(kinds & STARTS_WORD) if whole else np.arange(count)
        found = _spans_of(reader, text, prepared[i], count, firsts)
        owners = np.pad(found.owners, (before, after), constant_values=-1)
        results.append(dataclasses.replace(found, owners=owners))
    return results


def _spans_of(
    reader: TextReader, text: str, prepared: str, count: int, firsts: Int[np.ndarray, " tokens"]
) -> WordSpans:
    """The model read `count` pieces, and a token of its own starts at each of `firsts`.

    Preparing a text moves its spaces about, so places are counted in the other characters.
    """
    pieces = _piece_spans(reader.tokenizer, prepared)
    starts, ends = np.array(pieces[:count]).T
    places = np.cumsum([0, *(not character.isspace() for character in prepared[: ends.max()])])
    starts = places[starts]
    lasts = np.maximum(places[ends] - 1, starts)  # A lone space goes with the word after it.

    spans, bounds = _words(reader, text, lasts.max() + 1)
    first_word, last_word = (
        np.minimum(np.searchsorted(bounds, place, side="right"), len(spans) - 1)
        for place in (starts[firsts], np.maximum.reduceat(lasts, firsts))
    )
    # A token that reaches over several words, as `?"` may, makes them one.
    last_word = np.maximum.accumulate(last_word)
    opens = np.append(True, first_word[1:] > last_word[:-1])
    closes = np.append(opens[1:], True)
    merged = [
        (spans[first][0], spans[last][1])
        for first, last in zip(first_word[opens], last_word[closes], strict=True)
    ]
    return WordSpans(merged, np.cumsum(opens) - 1, len(pieces) > count)


def _words(reader: TextReader, text: str, enough: int) -> tuple[list[tuple[int, int]], list[int]]:
    """The first words' spans, and how many characters of the prepared text each one completes."""
    spans, bounds, total = [], [], 0
    for match in (_MARKUP_OR_WORD if reader.skips_markup else _WORD).finditer(text):
        if size := len(reader.prepare(match[0]).replace(" ", "")):
            total += size
            spans.append(match.span())
            bounds.append(total)
        if total >= enough:
            break
    return spans, bounds


def _piece_spans(tokenizer: Tokenizer, prepared: str) -> list[tuple[int, int]]:
    if isinstance(tokenizer, vocabulary.Vocabulary):
        return tokenizer.spans(prepared)
    if isinstance(tokenizer, SubwordTokenizer):
        return tokenizer._tokenizer.encode(prepared, add_special_tokens=False).offsets
    spans = []
    for chunk in re.finditer(r"\S+", prepared):
        start = chunk.start()
        for word in split_words(chunk[0]):
            # A compound that the table lacks is read part by part.
            parts = len(tokenizer.encode([word])[0]) if "-" in word else 1
            spans += [(start, start + len(word))] * parts
            start += len(word)
    return spans
