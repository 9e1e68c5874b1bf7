"""How the pretrained model reads: a token for each word, with its spelling beside its vector."""

import dataclasses
import math
import operator
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Int

from smd_jax.text import characters, vocabulary
from smd_jax.text.encoding import DistinctWords, EncodedTexts, TextReader
from smd_jax.text.input_warnings import InputWarnings
from smd_jax.text.markup import without_markup
from smd_jax.text.multilingual import Multilingual
from smd_jax.text.spellings import LENGTH_SHIFT, NUMBER, PUNCTUATION, STARTS_WORD, unreadable_texts
from smd_jax.text.tokens import Tokens, normalise
from smd_jax.text.vectors import Tokenizer, load_tokenizer

# What follows a word's spelling vector: whether it is a number, a mark, not in the vocabulary, and
# then how strange, how rare and how long it is.
TRAITS = 6
_UNLISTED = 65_536  # The rank of a word that has no row of its own.
_LAST = operator.itemgetter(-1)
_ADDRESS = re.compile(r"((?:://|\bwww\.)[^\s/?]+)(\S*)", re.I)
_DASHES = re.compile("[\u2010-\u2014\u2212]")


@dataclasses.dataclass(frozen=True)
class WordReader(TextReader):
    tokenizer: vocabulary.Vocabulary  # type: ignore[assignment]

    skips_markup = True

    def prepare(self, text: str) -> str:
        """Lower case, but for what follows the host of a web address, which often is an id."""
        text = normalise(without_markup(text))
        text = text if text.isascii() else _DASHES.sub("-", text)
        if text[-1:] in ".?!" and text[-2:-1].strip():
            text = f"{text[:-1]} {text[-1]}"  # The same words, however the text was spaced.
        if "/" not in text:
            return text.lower()
        parts = _ADDRESS.split(text)
        return "".join(part if i % 3 == 2 else part.lower() for i, part in enumerate(parts))

    def encode(self, texts: Sequence[str]) -> EncodedTexts:
        found = self.tokenizer.read(texts)
        tokens, cut = found.tokens, int((found.tokens.lengths > self.room).sum())
        if cut:
            tokens = Tokens.of([tokens[i][: self.room].tolist() for i in range(len(tokens))])
        plain, pieces = found.plain, found.pieces
        lengths = np.minimum(np.fromiter(map(len, plain), np.int32, len(plain)), characters.LONGEST)
        number = np.fromiter(map(str.isdecimal, map(_LAST, plain)), bool, len(plain))
        mark = (lengths == 1) & ~np.fromiter(map(str.isalnum, plain), bool, len(plain))
        unlisted = (found.strangeness == 1) | (pieces.lengths > 1)
        rarity = np.log2(np.where(unlisted, _UNLISTED, found.ranks + 16)) / 4 - 2.5
        traits = np.array([number, mark, unlisted, found.strangeness, rarity, np.log(lengths / 4)])
        spelling = np.hstack([characters.spelling_vectors(found.spelt), traits.T], dtype=np.float32)
        kinds = STARTS_WORD + NUMBER * number + PUNCTUATION * mark + (lengths << LENGTH_SHIFT)

        unreadable = np.zeros(0, int)
        if found.strangeness.max(initial=0) == 1 or found.strange.any():
            unreadable = self.unreadable(self._first_pieces(found, tokens, found.strange > 1))
        example = texts[unreadable[0]] if len(unreadable) else ""
        empty = int((tokens.lengths == 0).sum())
        effect = "rest mostly on spelling"
        InputWarnings(cut, self.room, empty, len(unreadable), example, effect=effect).report()
        words, kinds = characters.hashes(plain)[tokens.ids], kinds.astype(np.int32)[tokens.ids]
        return EncodedTexts(tokens, words, kinds, DistinctWords(pieces, spelling, found.names))

    def word(self, name: str) -> tuple[Sequence[int], list[float], int, int] | None:
        """What `encode` gives a word from `plain_names`: its pieces, spelling, hash and kind.

        None if no piece starts it, which may call for a warning.
        """
        assert isinstance(self.tokenizer, Multilingual)
        _, plain, spelt, pieces = self.tokenizer.entry(name)
        rank, strangeness = self.tokenizer.standing(name, pieces[0])
        if strangeness == 1:
            return None
        length, unlisted = min(len(plain), characters.LONGEST), len(pieces) > 1
        number, mark = plain[-1].isdecimal(), length == 1 and not plain.isalnum()
        rarity = math.log2(_UNLISTED if unlisted else rank + 16) / 4 - 2.5
        code, spelling = characters.of_word(plain)
        spelling = spelling if spelt == plain else characters.of_word(spelt)[1]
        spelling += number, mark, unlisted, strangeness, rarity, math.log(length / 4)
        kind = STARTS_WORD + NUMBER * number + PUNCTUATION * mark + (length << LENGTH_SHIFT)
        return pieces, spelling, code, kind

    def uncut_tokens(self, texts: Sequence[str]) -> Tokens:
        """The first piece of each word."""
        found = self.tokenizer.read(list(map(self.prepare, texts)))
        return self._first_pieces(found, found.tokens, found.strange > 0)

    def unreadable(self, tokens: Tokens) -> Int[np.ndarray, " texts"]:
        """Takes the first piece of each word."""
        return unreadable_texts(tokens, self.tokenizer.is_hashed(tokens.ids))

    def _first_pieces(self, found: vocabulary.Words, tokens: Tokens, strange: np.ndarray) -> Tokens:
        """The pieces of a strange language say nothing, so a hashed row stands for them."""
        first = found.pieces.ids[found.pieces.offsets[tokens.ids]]
        first[np.repeat(strange, tokens.lengths)] = self.tokenizer.english_size - 1
        return Tokens(first, tokens.offsets)


def load_any_tokenizer(folder: Path) -> Tokenizer | vocabulary.Vocabulary:
    """That of a model's folder, which may be the pretrained model's."""
    if (folder / Multilingual.ADDITIONS).exists():
        return Multilingual.load(folder)
    own = (folder / vocabulary.Vocabulary.FILE).exists()
    return vocabulary.Vocabulary.load(folder) if own else load_tokenizer(folder)
