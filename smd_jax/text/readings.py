"""Texts as the pretrained model reads them, kept so that a job need not read any twice."""

import dataclasses
import hashlib
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from smd_jax.text.encoding import DistinctWords, EncodedTexts, TextReader
from smd_jax.text.postings import Indices, numbered
from smd_jax.text.tokens import Tokens

_TEXTS_AT_ONCE, _UNCUT = 16_384, 2**62


class Readings(NamedTuple):
    """The `tokens` are indices into the arrays that follow them, which have a row for each word.

    Texts that the model cannot tell apart have the same one of the `forms`.
    """

    forms: Int[np.ndarray, " texts"]
    tokens: Tokens
    names: np.ndarray
    codes: Int[np.ndarray, " words"]
    kinds: Int[np.ndarray, " words"]
    pieces: Tokens
    spelling: Float[np.ndarray, "words more"]

    @classmethod
    def of(cls, reader: TextReader, texts: Sequence[str], rows: Indices | None = None) -> Self:
        """Of all the texts, or of these `rows` in order, uncut. `ReadTexts` are not read again."""
        rows = np.arange(len(texts)) if rows is None else rows
        if isinstance(texts, ReadTexts) and texts.reader.tokenizer is reader.tokenizer:
            known = rows < len(texts.rows)
            old = texts.readings.only(texts.rows[rows[known]])
            more = [texts[i] for i in rows[~known].tolist()]
            return cls._merged([old, cls.of(reader, more)]) if more else cls(*old)
        reader = dataclasses.replace(reader, max_tokens=_UNCUT)
        parts = np.split(rows, range(_TEXTS_AT_ONCE, len(rows), _TEXTS_AT_ONCE))
        found = (cls._read(reader, [texts[i] for i in part.tolist()]) for part in parts)
        return cls._merged(found) if parts[1:] else next(found)

    def only(self, rows: Indices) -> "Readings":
        tokens, _ = self.tokens.take(rows)
        words, ids = numbered(tokens.ids)
        each = self.names[words], self.codes[words], self.kinds[words], self.pieces.take(words)[0]
        tokens = Tokens(ids.astype(np.int32), tokens.offsets)
        return Readings(self.forms[rows], tokens, *each, self.spelling[words])

    def encoded(self) -> EncodedTexts:
        ids, words = self.tokens.ids, DistinctWords(self.pieces, self.spelling)
        return EncodedTexts(self.tokens, self.codes[ids], self.kinds[ids], words)

    @classmethod
    def _read(cls, reader: TextReader, texts: list[str]) -> Self:
        found = reader.encode(texts := list(map(reader.prepare, texts)))
        assert found.distinct and found.distinct.spelling is not None
        digests = (hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
        codes, kinds = np.zeros((2, len(found.distinct.pieces)), np.int32)
        codes[found.tokens.ids], kinds[found.tokens.ids] = found.words, found.kinds
        names = np.array(found.distinct.names, object)
        words = names, codes, kinds, found.distinct.pieces, found.distinct.spelling
        return cls(np.frombuffer(b"".join(digests), np.int64), found.tokens, *words)

    @classmethod
    def _merged(cls, parts: Iterable["Readings"]) -> Self:
        numbers, kept = dict[str, int](), []
        for part in parts:
            # A word that no text of the part has any more was left without its code.
            used = np.flatnonzero(np.bincount(part.tokens.ids, minlength=len(part.names)))
            ids, before = np.zeros(len(part.names), np.int32), len(numbers)
            ids[used] = [numbers.setdefault(name, len(numbers)) for name in part.names[used]]
            new = used[ids[used] >= before]
            tokens = Tokens(ids[part.tokens.ids], part.tokens.offsets)
            words = part.names[new], part.codes[new], part.kinds[new], part.pieces.take(new)[0]
            kept.append((part.forms, tokens, *words, part.spelling[new]))
        return cls(*map(_end_to_end, zip(*kept, strict=True)))


class ReadTexts(list[str]):
    """Texts that carry their `readings`, at these `rows`. More may be appended, which have none."""

    reader: TextReader
    readings: Readings
    rows: Indices

    @classmethod
    def of(
        cls, texts: Iterable[str], reader: TextReader, readings: Readings, rows: Indices
    ) -> Self:
        found = cls(texts)
        found.reader, found.readings, found.rows = reader, readings, rows
        return found

    def only(self, rows: Indices) -> Self:
        texts = map(self.__getitem__, rows.tolist())
        return self.of(texts, self.reader, self.readings, self.rows[rows])


def _end_to_end(parts: Sequence[Any]) -> Any:
    if not isinstance(parts[0], Tokens):
        return np.concatenate(parts)
    lengths = np.concatenate([[0], *(part.lengths for part in parts)])
    return Tokens(np.concatenate([part.ids for part in parts]), lengths.cumsum())
