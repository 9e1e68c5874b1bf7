"""A tokeniser for tables of word pieces, described by a Hugging Face `tokenizer.json`."""

import collections
import functools
import itertools
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Int

from smd_jax.base import InputError
from smd_jax.text.tokens import Tokens

# A letter of a script that is not Latin, or a byte of a character other than a punctuation mark.
_OTHER_SCRIPT = re.compile("[\u0370-\u1dff\u3040-\ud7ff]|<0x(?!E2)[89A-F].>")
# Byte-level tokenisers write a printable byte as itself, and the others as letters from U+0100 on.
_UNPRINTABLE = [*range(33), *range(127, 161), 173]
_BYTES = {chr(byte): bytes([byte]) for byte in range(256) if byte not in _UNPRINTABLE} | {
    chr(256 + place): bytes([byte]) for place, byte in enumerate(_UNPRINTABLE)
}
# How Llama's tokeniser marks the start of each word.
_MARK_SPACES = [
    {"type": "Prepend", "prepend": "▁"},
    {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
]
_MANY_TEXTS = 256
_TEXTS_AT_ONCE = 4096  # The library's own records of a text are far larger than its ids.


class PairFrame(NamedTuple):
    before: tuple[int, ...]
    between: tuple[int, ...]
    after: tuple[int, ...]


class SubwordTokenizer:
    """Adds no special tokens, and reads a literal `<s>` or `[SEP]` in a text as text."""

    FILE = "tokenizer.json"

    def __init__(self, file: Path, description: bytes | None = None) -> None:
        """A `description` stands in for the file's content."""
        import tokenizers

        self._description = description or file.read_bytes()
        try:
            self._tokenizer = tokenizers.Tokenizer.from_str(self._description.decode())
        except Exception as error:  # The library raises no narrower class.
            raise InputError(f"{file} is not a valid tokeniser file: {error}") from None
        self.truncation = self._tokenizer.truncation or {}  # What the file asks for. We never cut.
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._tokenizer.encode_special_tokens = True  # Its own pickle forgets this.

    @property
    def size(self) -> int:
        return self._tokenizer.get_vocab_size()

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        ids = []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            chunk = list(texts[start : start + _TEXTS_AT_ONCE])
            found = self._tokenizer.encode_batch_fast(chunk, add_special_tokens=False)
            ids += [encoding.ids for encoding in found]
        return ids

    encode_words = encode

    def tokens(self, texts: Sequence[str]) -> Tokens:
        """As `encode`. Where that gives the same ids, each distinct word is tokenised only once."""
        joined = " ".join(filter(None, texts))
        # Pieces of several spaces could form from the last two.
        plain = len(texts) < _MANY_TEXTS or "▁" in joined or "  " in f" {joined} "
        if plain or self._word_starts is None:
            return Tokens.of(self.encode(texts))
        index: dict[str, int] = collections.defaultdict(itertools.count().__next__)
        places = np.array(list(map(index.__getitem__, joined.split(" "))), np.int64)
        # The library spends longer on starting a text than on a word.
        words = list(index)
        lines = [" ".join(words[i : i + 32]) for i in range(0, len(words), 32)]
        ids = Tokens.of(self.encode(lines)).ids
        starts = np.append(np.flatnonzero(self._word_starts[ids]), len(ids))
        by_word, _ = Tokens(ids, starts).take(places)
        firsts = np.cumsum([0, *(text.count(" ") + 1 if text else 0 for text in texts)])
        return Tokens(by_word.ids, by_word.offsets[firsts])

    def is_unknown(self, ids: Int[np.ndarray, " tokens"]) -> Bool[np.ndarray, " tokens"]:
        """True for the unknown token, and for the raw bytes that stand for a rare character."""
        return np.isin(ids, self._unknown_ids)

    def is_void(self, ids: Int[np.ndarray, " tokens"]) -> Bool[np.ndarray, " tokens"]:
        """True for the unknown token and a lone space before it, which say nothing of a word."""
        if (unknown := self.unknown_token) is None or not (void := ids == unknown).any():
            return np.zeros(len(ids), bool)
        return void | (np.append(void[1:], False) & (ids == self._tokenizer.token_to_id("▁")))

    def is_foreign(self, ids: Int[np.ndarray, " tokens"]) -> Bool[np.ndarray, " tokens"]:
        """True for pieces of other scripts in a Latin vocabulary, which can spell but not read."""
        foreign = np.array([bool(_OTHER_SCRIPT.search(self.spell(i))) for i in ids.tolist()], bool)
        return foreign & bool(foreign.any() and self._is_latin)

    def spell(self, token: int) -> str:
        """The token's text, with a space before it if it starts a word, or after if it ends one.

        A part of a character is spelt by its first byte, as `<0xE7>`.
        """
        spelling = self.to_bytes(token)
        try:
            return spelling.decode()
        except UnicodeDecodeError:
            return " " * spelling.startswith(b" ") + f"<0x{spelling.lstrip()[0]:02X}>"

    def to_bytes(self, token: int) -> bytes:
        """As `spell`, in UTF-8, where a part of a character needs no stand-in."""
        piece = self._tokenizer.id_to_token(token) or ""
        if suffix := self._model.get("end_of_word_suffix"):
            piece = piece.removesuffix(suffix) + " " * piece.endswith(suffix)
        if self.is_byte_level:
            return b"".join(_BYTES.get(letter) or letter.encode() for letter in piece)
        whole = type(self._tokenizer.model).__name__ == "WordLevel" and not piece.startswith("▁")
        return (" " * whole + self._unmarked(piece)).encode()

    def raw_spell(self, token: int) -> str:
        """As `spell`, but it reads only the marks `##`, `▁` and `Ġ`. See `Spellings`."""
        return self._unmarked(self._tokenizer.id_to_token(token) or "")

    @functools.cached_property
    def is_byte_level(self) -> bool:
        """Whether the pieces are runs of bytes, as RoBERTa's are."""
        splitter = self._tokenizer.pre_tokenizer
        return splitter is not None and b'"ByteLevel"' in splitter.__getstate__()

    @functools.cached_property
    def frame(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The special tokens that an encoder expects before and after a text."""
        before, after = self._around(self._tokenizer.encode("a"))
        return before, after

    @functools.cached_property
    def pair_frame(self) -> PairFrame:
        """Those that it expects around two texts."""
        return PairFrame(*self._around(self._tokenizer.encode("a", "a")))

    @property
    def marks_second_text(self) -> bool:
        """Whether the second of two texts has a token type of its own."""
        return bool(self._tokenizer.encode("a", "a").type_ids[-1])

    def save(self, folder: Path) -> None:
        (folder / self.FILE).write_bytes(self._description)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(folder / cls.FILE)

    def _unmarked(self, piece: str) -> str:
        if self._continuation:
            continues = piece.startswith(self._continuation)
            return piece.removeprefix(self._continuation) if continues else " " + piece
        return piece.replace("▁", " ").replace("Ġ", " ")

    @staticmethod
    def _around(encoding: Any) -> list[tuple[int, ...]]:
        """The special tokens before each text of an encoding, and those at its end."""
        runs: list[list[int]] = [[] for _ in range(encoding.n_sequences + 1)]
        passed = 0
        for token, text in zip(encoding.ids, encoding.sequence_ids, strict=True):
            if text is None:
                runs[passed].append(token)
            else:
                passed = text + 1
        return list(map(tuple, runs))

    @functools.cached_property
    def _word_starts(self) -> Bool[np.ndarray, " ids"] | None:
        """Which pieces start a word, if each word starts with one and no piece spans two."""
        tokenizer, model = self._tokenizer, self._tokenizer.model
        normaliser = json.loads(tokenizer.normalizer.__getstate__()) if tokenizer.normalizer else {}
        if (
            normaliser.get("normalizers") != _MARK_SPACES
            or tokenizer.pre_tokenizer
            or type(model).__name__ != "BPE"
            or (model.continuing_subword_prefix or model.end_of_word_suffix or model.ignore_merges)
            or not all(token.special for token in tokenizer.get_added_tokens_decoder().values())
        ):
            return None
        marked = {piece: i for piece, i in tokenizer.get_vocab().items() if "▁" in piece}
        if "▁" not in marked or any("▁" in piece.lstrip("▁") for piece in marked):
            return None
        return np.bincount(list(marked.values()), minlength=self.size) > 0

    @functools.cached_property
    def _model(self) -> dict[str, Any]:
        model = self._tokenizer.model
        if type(model).__name__ == "Unigram":  # The library does not show its unknown token.
            return {"unk_id": json.loads(self._description)["model"].get("unk_id")}
        keys = "unk_token", "continuing_subword_prefix", "end_of_word_suffix"
        return {key: getattr(model, key, None) for key in keys}

    @functools.cached_property
    def _is_latin(self) -> bool:
        sample = [self.spell(token) for token in range(0, self.size, 16)]
        return sum(bool(_OTHER_SCRIPT.search(piece)) for piece in sample) < 0.2 * len(sample)

    @functools.cached_property
    def _continuation(self) -> str:
        return str(self._model.get("continuing_subword_prefix") or "")

    @functools.cached_property
    def _unknown_ids(self) -> list[int]:
        raw = map(self._tokenizer.token_to_id, (f"<0x{byte:02X}>" for byte in range(256)))
        return [i for i in (self.unknown_token, *raw) if i is not None]

    @functools.cached_property
    def unknown_token(self) -> int | None:
        named = self._tokenizer.token_to_id(str(self._model.get("unk_token")))
        return self._model.get("unk_id", named)
