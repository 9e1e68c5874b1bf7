"""A column's values as they are compared, and how common each is in a list."""

import collections
import functools
import math
import re
import zlib
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float

from smd_jax.conflicts.records import fields_of, is_blank, joined
from smd_jax.matching import work
from smd_jax.matching.confidence.levels import WHOLE
from smd_jax.matching.records import Records, hashes
from smd_jax.text.postings import Indices, Postings, distinct, owners, tally
from smd_jax.text.tokens import Tokens, normalise
from smd_jax.text.vocabulary import UNSPACED, split, without_accents

TRAITS = 9
_GARBLED_LENGTH = 5
_MOST_COLUMNS, _SAMPLE = 48, 200
_WORD = re.compile(rf"\d+|[{UNSPACED}]|[^\W\d_{UNSPACED}]+|[+#]")
_AMOUNT = re.compile(r"[$€£¥]? ?([-+]?(?:\d{1,3}(?:,\d{3})+|\d{1,15})(?:\.\d+)?) ?[$€£¥%]?")
_COMMA_AMOUNT = re.compile(r"([-+]?\d{1,15}),(\d+) ?[€%]?")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[ t](\d\d):(\d\d)(?::(\d\d)\S*)?)?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})")
_DURATION = re.compile(r"(\d{1,3}):([0-5]\d)")


class Values(NamedTuple):
    """The different cells of a column.

    Attributes:
        of_text: Each text's value, or -1 where it is blank.
        written, plain: Each value in lower case, and its words alone with no accents.
        keys: A hash that the forms of one value share, such as `500` and `500.00`.
        numbers: Its place on a line, if it is an amount, a date or a time. Otherwise NaN.
        words: Hashes of its different words. The last bit says whether one is a number.
    """

    of_text: Indices
    written: list[str]
    plain: list[str]
    keys: np.ndarray
    numbers: Float[np.ndarray, " values"]
    words: Tokens

    @classmethod
    def of(cls, cells: Sequence[str]) -> Self:
        raw = [cell for cell in dict.fromkeys(cells) if not is_blank(cell)]
        places = {cell: place for place, cell in enumerate(raw)}
        written = [normalise(cell).lower() for cell in raw]
        bare = (x if x.isascii() else without_accents(x) for x in written)
        plain = [" ".join(_WORD.findall(x)) or y for x, y in zip(bare, written, strict=True)]
        numbers = list(map(number, written))
        keys = [
            x.replace(" ", "") if y != y else repr(y).removesuffix(".0")
            for x, y in zip(plain, numbers, strict=True)
        ]
        found = split(plain, lambda word: [word.lstrip("0") or "0"])
        digits = np.array([word.isdecimal() for word in found.words], np.uint32)
        codes = distinct(
            owners(found.tokens) << 32 | (hashes(found.words).ids << 1 | digits)[found.tokens.ids]
        )
        words = Tokens(codes.astype(np.uint32), codes.searchsorted(np.arange(len(raw) + 1) << 32))
        of_text = np.array([places.get(cell, -1) for cell in cells], np.int64)
        return cls(of_text, written, plain, hashes(keys).ids, np.array(numbers, float), words)


class Counts(NamedTuple):
    """Of one column of a list: how many texts have each key and word, and its numbers in order."""

    filled: int
    keys: Postings
    words: Postings
    numbers: Float[np.ndarray, " numbers"]
    traits: Float[np.ndarray, " traits"]

    @classmethod
    def of(cls, parts: Sequence["_Part"]) -> Self:
        """From those of the list's blocks."""
        size, filled, log_lengths = np.sum([part.sums for part in parts], axis=0)
        keys, words = (
            Postings.summed(x.keys for x in parts),
            Postings.summed(x.words for x in parts),
        )
        numbers, sizes = np.sort(np.concatenate([x.numbers for x in parts])), np.diff(keys.starts)
        count, sample = max(filled, 1), [cell for part in parts for cell in part.sample]
        agreeing = (sizes @ (sizes - 1.0) + 1) / (count**2 - count + 1)  # Of all pairs.
        traits = [
            -np.log(agreeing) / 5,
            (len(sizes) - 1) / count,
            filled / max(size, 1),
            log_lengths / count / 2,
            len(numbers) / count,
            *_looks(sample[:: len(parts)]),
        ]
        return cls(int(filled), keys, words, numbers, np.array(traits))


class _Part(NamedTuple):
    """What one block adds. `sums` are of its texts, its filled cells, and their lengths' logs."""

    keys: np.ndarray
    words: np.ndarray
    numbers: Float[np.ndarray, " numbers"]
    sums: Float[np.ndarray, " 3"]
    sample: list[str]

    @classmethod
    def of(cls, values: Values, rows: slice = slice(None)) -> Self:
        cells = values.of_text[rows]
        used = cells[cells >= 0]

        def counted(items: Tokens) -> np.ndarray:
            return tally(lambda some: items.take(np.asarray(some))[0], used.tolist())

        keys, numbers = Tokens(values.keys, np.arange(len(values.keys) + 1)), values.numbers[used]
        lengths = np.array([len(values.plain[i]) for i in used.tolist()], float)
        sums = np.array([len(cells), len(used), np.log(lengths).sum()])
        sample = [values.written[i] for i in used[:: len(used) // _SAMPLE + 1].tolist()]
        return cls(
            counted(keys), counted(values.words), numbers[np.isfinite(numbers)], sums, sample
        )


def _part(column: int, texts: Sequence[str]) -> _Part:
    return _Part.of(Values.of(cells_of(texts, column)))


class Columns:
    """The `Counts` of a list's columns. Each is made when it is first asked for."""

    def __init__(self, records: Records) -> None:
        self._records, self._counts = records, dict[int, Counts]()
        self._ready: Columns | None = None

    def __getitem__(self, column: int) -> Counts:
        if column not in self._counts:
            parts = work.by_blocks(functools.partial(_part, column), self._records.texts())
            self._counts[column] = Counts.of(list(parts))
        return self._counts[column]

    def ready(self, columns: Sequence[int]) -> "Columns":
        """For a step that needs these. If it runs on a cluster, they are all that it gets."""
        if work.of(self._records.row_texts) is work.HERE:
            return self
        if self._ready is None or not self._ready._counts.keys() >= set(columns):
            self._ready = Columns(Records())
            self._ready._counts = {column: self[column] for column in columns}
        return self._ready

    def note(self, column: int, values: Values) -> None:
        """Spares it reading a column again, if these are the `values` of all its texts in order."""
        if column not in self._counts and len(values.of_text) == len(self._records.firsts):
            blocks = work.blocks(len(values.of_text))
            self._counts[column] = Counts.of([_Part.of(values, rows) for rows in blocks])

    @functools.cached_property
    def weighed(self) -> list[int]:
        """Those that are compared one by one. In a very wide table, they are the most varied."""
        size = len(self._records.firsts)
        some = list(self._records.texts(slice(None, None, size // _SAMPLE + 1)))
        if len(widths := {len(fields_of(text)) for text in some}) != 1 or widths == {1}:
            return [WHOLE]
        variety = [-len(set(cells)) for cells in zip(*map(fields_of, some), strict=True)]
        return sorted(np.argsort(variety, kind="stable")[:_MOST_COLUMNS].tolist())


def cells_of(texts: Sequence[str], column: int) -> list[str]:
    if column == WHOLE:
        return [str(x) if x.isascii() else joined(map(_legible, fields_of(x))) for x in texts]
    return [_legible(x[column]) if column < len(x) else "" for x in map(fields_of, texts)]


def number(cell: str) -> float:
    """An amount, a date in days, or a time in its smaller unit. It takes lower case."""
    if len(cell) > 40 or not any(map(str.isdecimal, cell[:3])):
        return math.nan
    if found := _AMOUNT.fullmatch(cell := cell.rstrip(".,;")):
        return float(found[1].replace(",", ""))
    if found := _COMMA_AMOUNT.fullmatch(cell):
        return float(f"{found[1]}.{found[2]}")
    if found := _DURATION.fullmatch(cell):
        return 60.0 * int(found[1]) + int(found[2])
    if found := _YEAR_FIRST.fullmatch(cell):
        year, month, day, hours, minutes, seconds = map(int, found.groups("0"))
        return 372 * year + 31 * month + day + (hours + (minutes + seconds / 60) / 60) / 24
    if found := _YEAR_LAST.fullmatch(cell):
        day, month = int(found[1]), int(found[3])
        day, month = (month, day) if month > 12 else (day, month)
        return 372.0 * int(found[4]) + 31 * month + day
    return math.nan


def _looks(cells: Sequence[str]) -> list[float]:
    """What kind of column it is: how much of it is emails, dates and digits, and its words."""
    text, count = " ".join(cells), max(len(cells), 1)
    return [
        sum("@" in x for x in cells) / count,
        sum(bool(_YEAR_FIRST.match(x) or _YEAR_LAST.match(x)) for x in cells) / count,
        sum(map(str.isdecimal, text)) / (len(text) + 1),
        math.log((text.count(" ") + 1) / count) / 2,
    ]


def _legible(cell: str) -> str:
    """Texts in a wrong encoding all look alike, so one of those can only be equal to another."""
    if cell.isascii() or len(cell) < _GARBLED_LENGTH:
        return cell
    start = cell[:_SAMPLE]
    letters = [x for x in without_accents(start.lower()) if x.isalpha()]
    most = max(collections.Counter(letters).values(), default=0)
    plain = sum(x.isascii() and x.isalpha() for x in start)
    garbled = 2 * most > len(letters) > max(2, 2 * plain)
    return f"{zlib.crc32(cell.encode(errors='ignore')):x}" if garbled else cell
