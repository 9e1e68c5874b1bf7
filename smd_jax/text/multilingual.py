"""Version 2 of the pretrained model's rules for reading: other languages, symbols and numerals.

It adds rows to an English `Vocabulary`, whose own rows stay as they are. A word is looked up as
its text's language has it, then as English, and then spelt from pieces that all languages share.
"""

import bisect
import collections
import dataclasses
import functools
import itertools
import json
import operator
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Int

from smd_jax.storage import folders
from smd_jax.text import denials, numbers, numerals
from smd_jax.text.languages import DECIMAL_COMMA, ENGLISH, UNKNOWN, Languages
from smd_jax.text.tokens import Tokens
from smd_jax.text.vocabulary import (
    LETTER,
    MOST_PIECES,
    Split,
    Vocabulary,
    Words,
    split,
    without_accents,
)

_OPERATORS = ["==", "!=", "<=", ">=", "<>", "&&", "||", "->", "=>", "<<", ">>", "++", "+=", "-="]
SYMBOLS = [*_OPERATORS, *"<>=+*/%&|^~", "-$", "-€", "-£", "-¥"]  # They get rows of their own.
# Thai, Lao, Burmese, Khmer, hiragana and Han, whose words only the pieces tell apart.
RUN = "\u0e01-\u0e4e\u0e81-\u0ecd\u1000-\u103f\u1780-\u17d3\u3040-\u309f\u3400-\u9fff"
KATAKANA = "\u30a1-\u30fa\u30fc"
_SIGN = r"(?:(?<![\w)/:-])|(?<=[\u3040-\ud7a3]))-"  # In East Asia, no space comes first.
_TOKEN = re.compile(
    rf"""
      [a-z]+(?=n't\b) | n't\b | '(?:s|re|ve|ll|d|m)\b
    | {LETTER}+ | [{KATAKANA}]+ | [{RUN}]+
    | (?<![\d.,]) (?:{_SIGN}(?=\d))? {numbers.NUMBER} (?![.,]?\d)
    | {_SIGN} (?=[$€£¥]\d) [$€£¥]
    | \d+
    | {"|".join(map(re.escape, _OPERATORS))}
    | \S
    """,
    re.VERBOSE,
)
_HAS_RUN, _UNSPACED = re.compile(f"[{RUN}]"), re.compile("[\u0e00-\u17ff\u3040-\u9fff]")
# Letters that people write or leave out at will, and the dot that İ leaves in lower case.
_FOLDED = str.maketrans("ёأإآ", "еااا", "\u0307\u0640" + "".join(map(chr, range(0x64B, 0x653))))
_LONGEST_PIECE, _LONGEST_IN_HAN = 14, 5
_ROWS_IN_A_RANK = 8  # The added rows are in order of use, but many languages share them.
_FOREIGN = "-- "  # Starts the name of a word that is not to be spelt from English pieces.
_STEMS, _SHORT_PIECE = (4, 5, 6), 2.2  # In letters.
_STEM, _ENDING = 4, 5  # The fewest letters of the one, and the most of the other.
_HANGUL = "\uac00"  # Its first syllable. Each counts as two letters.
_REMEMBERED = 32_768  # Words.
_SEARCHES = 64  # Of a list of pieces. So many take about as long as unpacking it.
_ADDED = -0.5  # The `strangeness` of a word that has no English row.


@dataclasses.dataclass(frozen=True)
class Additions:
    """All that is added to the English vocabulary. Lists are strings, which load far sooner.

    Attributes:
        rows: How many are added to the table.
        common: As for `Languages`.
        own: The rows of symbols, and of words that mean something else in one language than in
            others. Those are named as in `de die`.
        starts, inner: Pieces that start a word or are one, and those that go on with one, as for
            `Pieces`. Rare ones share the row of a likely synonym.
        numerals: For each language, as for `numerals.read`.
        numeral_words: For each language, a list of all the words in those.
        latin: The letters of other scripts in Latin ones.
    """

    rows: int = 0
    common: dict[str, str] = dataclasses.field(default_factory=dict)
    own: dict[str, int] = dataclasses.field(default_factory=dict)
    starts: dict[str, str] = dataclasses.field(default_factory=dict)
    inner: dict[str, str] = dataclasses.field(default_factory=dict)
    numerals: dict[str, dict[str, int]] = dataclasses.field(default_factory=dict)
    numeral_words: dict[str, str] = dataclasses.field(default_factory=dict)
    latin: dict[str, str] = dataclasses.field(default_factory=dict)


class Pieces(dict[str, dict[str, str]]):
    """For each first letter, the rows of the pieces that have it. Few texts need them all.

    `lists` has for each letter a piece, its row, the next piece and so on. A row is left in
    digits until it is used.
    """

    def __init__(self, lists: Mapping[str, str]) -> None:
        self._lists, self._searches = lists, collections.Counter[str]()

    def __missing__(self, letter: str) -> dict[str, str]:
        items = iter(self._lists.get(letter, "").split())
        return self.setdefault(letter, dict(zip(items, items, strict=True)))

    def row(self, piece: str) -> str | None:
        """English asks for few, so a list is searched as it is until unpacking it would pay."""
        # A search could not tell a piece that starts with a digit from a row.
        if (letter := piece[0]) in self or letter.isdigit() or self._searches[letter] >= _SEARCHES:
            return self[letter].get(piece)
        self._searches[letter] += 1
        text, sought, mark = self._lists.get(letter, ""), f"{piece} ", f" {letter}"

        def head(place: int) -> str:
            """The text from the last piece that starts no later. The pieces are in order."""
            return text[(start := text.rfind(mark, 0, place + 1) + 1) : start + len(sought)]

        place = bisect.bisect_left(range(len(text)), sought, key=head)
        found = text.startswith(sought, place)
        return text[place + len(sought) :].partition(" ")[0] if found else None

    @staticmethod
    def listed(rows: Mapping[str, int]) -> dict[str, str]:
        letters = itertools.groupby(sorted(rows), key=lambda piece: piece[0])
        return {letter: " ".join(f"{x} {rows[x]}" for x in some) for letter, some in letters}


class Multilingual(Vocabulary):
    ADDITIONS = "languages.json"
    RULES = 2

    def __init__(self, entries: Sequence[str], added: Additions) -> None:
        super().__init__(entries)
        self.added, self.languages = added, Languages(added.common)
        self._starts, self._inner = Pieces(added.starts), Pieces(added.inner)
        self._seen: dict[str, tuple[Any, ...]] = {}

    @property
    def size(self) -> int:
        return self.english_size + self.added.rows

    def words_of(self, chunk: str) -> list[str]:
        if chunk.isascii() and (chunk in self._rows or not denials.IN_ASCII.search(chunk)):
            return [chunk] if chunk.isalpha() or len(chunk) == 1 else _TOKEN.findall(chunk)
        return [word for word, _ in self._parts(chunk)]

    def spans(self, text: str) -> list[tuple[int, int]]:
        spans, end = [], 0
        for _, written in itertools.chain(*map(self._parts, text.split())):
            start = text.index(written, end)
            spans.append((start, end := start + len(written)))
        return spans

    def read(self, texts: Sequence[str], language: str | None = None) -> Words:
        """Each text's `language` is told from its words, unless it is given."""
        found = split(texts, self.words_of)
        words = [x if x.isascii() else folded(x) for x in found.words]
        languages, strange = self._identify(found.tokens, words)
        if language:
            languages[:] = self.languages.names.index(language)
        found = self._in_languages(Split(found.tokens, words), languages)
        written, plain, spelt = (list(found.words) for _ in range(3))
        listed = np.fromiter(map(self._rows.get, written, itertools.repeat(-1)), int, len(written))
        # Most words are English ones that stand for themselves.
        values, others, rows = self._values, list[int](), list[Sequence[int]]()
        for place, (name, row) in enumerate(zip(found.words, listed.tolist(), strict=True)):
            if row < 0 or not (name.isalpha() and name.isascii()) or name in values:
                written[place], plain[place], spelt[place], own = self.entry(name)
                others.append(place)
                rows.append(own)
        order = np.arange(len(written))
        order[others] = len(written) + np.arange(len(others))
        more, english = Tokens.of(rows), self.english_size
        offsets = np.append(np.arange(len(written)), len(written) + more.offsets)
        pieces, _ = Tokens(np.append(listed, more.ids).astype(np.int32), offsets).take(order)
        first = pieces.ids[pieces.offsets[:-1]]
        added = _ADDED * ((listed < 0) & (first >= english))
        ranks = np.where(first < english, first, (first - english) // _ROWS_IN_A_RANK)
        strangeness = np.where(self.is_hashed(first), 1, added)
        each = found.words, written, plain, spelt, pieces, ranks, strangeness
        return Words(found.tokens, *each, strange)

    def plain_names(self, text: str) -> list[str] | None:
        """The names that `read` gives to one text's words, for `entry` and `standing`.

        None if the text may be strange, or may have a numeral of several words.
        """
        words = [word for chunk in text.split() for word in self.words_of(chunk)]
        words = words if text.isascii() else [x if x.isascii() else folded(x) for x in words]
        if (language := self.languages.of_plain(words, self._rows)) is None:
            return None
        counts = [2 * ((x, language) in self._numeral_words) or x[0].isdecimal() for x in words]
        if 2 in counts and max(map(operator.add, counts, [0, *counts])) > 2:
            return None
        return words if language == ENGLISH else [self._name(word, language) for word in words]

    def standing(self, name: str, first: int) -> tuple[int, float]:
        """The rank and the strangeness that `read` gives to a word with this first piece."""
        if first < self.english_size:
            return first, float(first >= len(self.entries))
        return (first - self.english_size) // _ROWS_IN_A_RANK, _ADDED * (name not in self._rows)

    def commonest(self, count: int, found: Split) -> Bool[np.ndarray, " tokens"]:
        languages = np.repeat(self._identify(found.tokens, found.words)[0], found.tokens.lengths)
        result = super().commonest(count, found)
        for language in np.unique(languages[languages > 0]).tolist():
            common = set(self.added.common.get(self.languages.codes[language], "").split()[:count])
            theirs = np.array([word in common for word in found.words], bool)[found.tokens.ids]
            result |= theirs & (languages == language)
        return result

    def save(self, folder: Path) -> None:
        super().save(folder)
        content = json.dumps({"rules": self.RULES, **vars(self.added)}, ensure_ascii=False)
        (folder / self.ADDITIONS).write_bytes(content.encode())

    @classmethod
    def load(cls, folder: Path) -> Self:
        added = folders.read_json(folder / cls.ADDITIONS)
        if (rules := added.pop("rules")) != cls.RULES:
            raise ValueError(f"its rules for reading text are of the unknown version {rules}")
        return cls(folders.read_json(folder / cls.FILE), Additions(**added))

    def _parts(self, chunk: str) -> Iterator[tuple[str, str]]:
        """Each word as it is read, and as it is written."""
        whole = chunk.isalpha() and not _UNSPACED.search(chunk)
        for word in [chunk] if whole else _TOKEN.findall(chunk):
            if _HAS_RUN.match(word):
                for place, run in enumerate(denials.IN_JAPANESE.split(word)):
                    yield from [(denials.NOT, run)] if place % 2 else self._in_run(run)
            elif word in self._rows:
                yield word, word
            else:
                yield from denials.apart(word, lambda form: self._starts.row(form) is not None)

    def entry(self, name: str) -> tuple[Any, ...]:
        """How a word is written, its plain form, its spelling and its pieces."""
        if known := self._seen.get(name):
            return known
        if (word := name[3:] if " " in name else name) == denials.NOT:
            return word, *self.entry("not")[1:]
        plain = spelt = self._plain(name, word)
        if word[0].isalpha():
            spelt = word if word.isascii() else self._in_latin(word)
        found = word, plain, spelt, self._pieces(name, word, plain)
        if len(self._seen) < _REMEMBERED and len(name) <= 2 * _LONGEST_PIECE:
            self._seen[name] = found
        return found

    def _identify(self, tokens: Tokens, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        ranks = np.fromiter(map(self._rows.get, words, itertools.repeat(-1)), int, len(words))
        return self.languages.identify(tokens, words, ranks)

    def _in_languages(self, found: Split, languages: Int[np.ndarray, " texts"]) -> Split:
        """Renames the words that their language reads in its own way, and the longer numerals."""
        names, tokens = self.languages.codes, found.tokens
        if not languages.any() and self._english_numerals.isdisjoint(found.words):
            return found
        tongues, ids = np.repeat(languages, tokens.lengths), tokens.ids.copy()
        both = list(zip(found.words, itertools.repeat(ENGLISH)))
        if not (others := np.flatnonzero(tongues)).size:
            if not any(self._long_numerals(tokens, both)):
                return found
        else:
            codes = ids[others].astype(np.int64) * len(names) + tongues[others]
            codes, places = np.unique(codes, return_inverse=True)
            ids[others] = len(both) + places
            both += ((found.words[x // len(names)], names[x % len(names)]) for x in codes.tolist())
            used = np.bincount(ids, minlength=len(both)) > 0
            ids, both = (np.cumsum(used) - 1)[ids], list(itertools.compress(both, used.tolist()))
        renamed: dict[str, int] = collections.defaultdict(itertools.count().__next__)
        keys = (word if tongue == ENGLISH else self._name(word, tongue) for word, tongue in both)
        named = np.fromiter(map(renamed.__getitem__, keys), np.int32, len(both))[ids]
        for start, end, value in self._long_numerals(Tokens(ids, tokens.offsets), both):
            named[start:end] = renamed[str(value)]
        return Split(Tokens(named, tokens.offsets), list(renamed))

    def _name(self, word: str, language: str) -> str:
        if word[-1].isdecimal():
            swap = language in DECIMAL_COMMA and numbers.EITHER_WAY.fullmatch(word)
            return numbers.with_marks_swapped(word) if swap else word
        name = f"{language} {word}"
        if name in self.added.own or name in self._values:
            return name
        if language == UNKNOWN and word not in self._rows and word[0].isalpha():
            return name
        return _FOREIGN + word if word.isascii() and word not in self._rows else word

    def _long_numerals(
        self, tokens: Tokens, words: Sequence[tuple[str, str]]
    ) -> Iterator[tuple[int, int, int]]:
        """Where each starts and ends among the tokens, and its value. `words` have a language."""
        parts = np.fromiter(map(self._numeral_words.__contains__, words), bool, len(words))
        if not parts.any():
            return
        in_letters, chosen = parts.copy(), np.flatnonzero(parts).tolist()
        in_letters[chosen] = [
            words[i][0][0].isalpha() and words[i][0] not in numerals.LINKS for i in chosen
        ]
        strong = in_letters[tokens.ids]
        weak, places = parts[tokens.ids], np.flatnonzero(strong)
        beside = np.append(places - 1, places + 1).clip(0, len(strong) - 1)
        weak[beside] |= np.array(
            [words[i][0][0].isdecimal() for i in tokens.ids[beside].tolist()], bool
        )
        done = 0
        for start in np.flatnonzero(strong[:-1] & weak[1:] | weak[:-1] & strong[1:]).tolist():
            end = tokens.offsets[np.searchsorted(tokens.offsets, start, side="right")]
            if done <= start < end - 1:
                ahead = [words[i] for i in tokens.ids[start:end][: numerals.LONGEST].tolist()]
                some = [self._plain(x, x) if x[0].isdecimal() else x for x, _ in ahead]
                value, size = numerals.read(some, self.added.numerals[ahead[0][1]])
                if size > 1:
                    yield start, (done := start + size), value

    def _plain(self, name: str, word: str) -> str:
        """What a word keeps whatever its accents, and a number however it is written."""
        if not word[-1].isdecimal():
            return self._values.get(name) or (word if word.isascii() else without_accents(word))
        if not word.isascii():
            word = re.sub(r"\d", lambda digit: str(int(digit[0])), word)
        digits = word.removeprefix("-")
        # A price may end in a zero that says nothing, but version 3.10 is not 3.1.
        value = numbers.number(digits, measured=not digits.endswith((".10", ".20")))
        return word[: len(word) - len(digits)] + value

    def _pieces(self, name: str, word: str, plain: str) -> Sequence[int]:
        """The rows whose sum is a word's vector."""
        row: int | str | None
        if (row := self.added.own.get(name, self._rows.get(word))) is not None:
            return (int(row),)
        if word[-1].isdecimal():
            return self._of_number(plain)
        word = word.lower()
        if (row := self._starts.row(word) or self._rows.get(plain)) is not None:
            return (int(row),)
        if name.isascii() and " " not in name:
            return self._spelt(word)
        found, sizes, start = list[int](), list[int](), 0
        while start < len(word) and len(found) < MOST_PIECES - 1:
            rows = (self._inner if start else self._starts)[word[start]]
            english = () if start else self._rows
            for end in range(min(len(word), start + _LONGEST_PIECE), start, -1):
                if (piece := word[start:end]) in rows or piece in english:
                    row = rows.get(piece) or self._rows[piece]
                    break
            else:  # Some letters are listed only within words, or only at their start.
                end, letter = start + 1, word[start]
                if (row := (self._starts if start else self._inner)[letter].get(letter)) is None:
                    end += letter < "\u3000"
                    row = self._hashed(word[max(start - 1, 0) : end])
            found.append(int(row))
            sizes.append((end - start) * (1 + (word[start] >= _HANGUL)))
            start = end
        if name.startswith(UNKNOWN) and len(found) > 1:
            return self._of_unknown(word, found)
        # Endings would only blur the stem's meaning. Japanese writes its own apart.
        if sizes[0] >= _STEM and not _UNSPACED.match(word):
            found[1:] = (x for x, size in zip(found[1:], sizes[1:], strict=True) if size > _ENDING)
        return found + [self._hashed(word)] * (start < len(word))

    def _of_unknown(self, word: str, pieces: Sequence[int]) -> list[int]:
        """In an unknown language, only the first piece says much, and none if all are short."""
        if len(word) > _SHORT_PIECE * len(pieces):
            return [pieces[0], *(self._hashed(word[:size]) for size in _STEMS)]
        return [self._hashed(word[i : i + 3]) for i in range(max(len(word) - 2, 1))[:MOST_PIECES]]

    def _in_run(self, run: str) -> Iterator[tuple[str, str]]:
        """The longest pieces, from the left."""
        start = 0
        while start < len(run):
            longest = _LONGEST_IN_HAN if run[start] > "\u3000" else _LONGEST_PIECE
            known, end = self._starts[run[start]], min(len(run), start + longest)
            while end > start + 1 and run[start:end] not in known:
                end -= 1
            yield run[start:end], run[start:end]
            start = end

    def _in_latin(self, word: str) -> str:
        """So that a name is spelt alike in two scripts. Hangul is first taken apart."""
        if "\uac00" <= word[0] <= "\ud7a3":
            word = unicodedata.normalize("NFD", word)
        word = without_accents(word) if word[0] < "\u0400" else word
        return word if word.isascii() else word.translate(self._latin)

    @functools.cached_property
    def _latin(self) -> dict[int, str]:
        return {ord(letter): latin for letter, latin in self.added.latin.items()}

    @functools.cached_property
    def _values(self) -> dict[str, str]:
        """Of each numeral of one word, by its name. In most languages, `one` is also `a`."""
        values = {"n't": "not"}
        for word, language in self._numeral_words:
            value = self.added.numerals[language].get(word)
            if value is not None and (value != 1 or language == ENGLISH):
                values[word if language == ENGLISH else f"{language} {word}"] = str(value)
        return values

    @functools.cached_property
    def _english_numerals(self) -> set[str]:
        """A longer numeral has at least one of these."""
        return set(self.added.numeral_words.get(ENGLISH, "").split()).difference(numerals.LINKS)

    @functools.cached_property
    def _numeral_words(self) -> set[tuple[str, str]]:
        lists = self.added.numeral_words.items()
        return {(word, language) for language, words in lists for word in words.split()}


def folded(word: str) -> str:
    return (word.translate(_FOLDED) or word) if max(word) >= "\u0307" else word
