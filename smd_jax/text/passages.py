"""Cuts a long text into passages, each of about a sentence.

A cut depends only on the words near it, so a text and its edited copy share most of their passages.
Spacing and line breaks make no difference. Saved models depend on these rules.
"""

import bisect
import itertools
import re
import zlib
from collections.abc import Iterator

from smd_jax.base import InputError
from smd_jax.text.markup import shown_in_place, without_markup
from smd_jax.text.tokens import normalise
from smd_jax.text.vocabulary import UNSPACED

Span = tuple[int, int]  # Of characters, as in a slice.

LONG, LIMIT = 1000, 10_000_000  # Characters. A long novel has three million.
# The sizes of a passage, and the least of one that is cut out of a longer sentence.
_LEAST, _MOST, _LEAST_PART = 30, 320, 80
_WIDE = 3  # A character of an unspaced script says as much as so many letters.
_END = re.compile(r"""[.!?…؟।]["'”’»)\]]*\xad*(?=\s)|[。！？]+[」』”）]*""")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]{{1,{_LEAST_PART}}}")


def is_long(text: str) -> bool:
    """Whether it has more than `LONG` characters, as a model reads it."""
    if len(text) * (1 if text.isascii() else _WIDE) <= LONG:
        return False
    return size(without_markup(text[: 2 * LONG])) > LONG or size(without_markup(text)) > LONG


def check_length(text: str) -> None:
    if len(text) > LIMIT:
        raise InputError(
            f"The text that starts {text[:40]!r} has {len(text):,} characters, past the limit of "
            f"{LIMIT:,}. Split it into parts."
        )


def size(text: str) -> int:
    if text.isascii():
        return len(" ".join(text.split()))
    return len(text := normalise(text)) + (_WIDE - 1) * len(_UNSPACED.findall(text))


def cut(text: str) -> list[Span]:
    """Its passages, in order. Only spaces lie between them."""
    ends, so_far, shown = [0], 0, shown_in_place(text)
    for start, end in itertools.pairwise([0, *(x.end() for x in _END.finditer(shown)), len(text)]):
        so_far += size(shown[start:end])
        if so_far >= _LEAST or (end == len(text) and text[ends[-1] :].strip()):
            ends += [*_within(shown, ends[-1], end), end] if so_far > _MOST else [end]
            so_far = 0
    parts = ((text[start:end], start) for start, end in itertools.pairwise(ends))
    return [(at + len(x) - len(x.lstrip()), at + len(x.rstrip())) for x, at in parts]


def _within(text: str, start: int, end: int) -> Iterator[int]:
    """The cuts of a long run. Each is at the two words, of those in reach, with the lowest hash."""
    found = list(_WORD.finditer(text, start, end))
    words = [x[0].lower() if x[0].isascii() else normalise(x[0]).lower() for x in found]
    sizes = (_WIDE if _UNSPACED.match(x) else len(x) + 1 for x in words)
    reached, first = [0, *itertools.accumulate(sizes)], 0
    hashes = [zlib.crc32((a + b).encode()) for a, b in itertools.pairwise(["", *words])]
    while reached[-1] - reached[first] > _MOST:
        least = bisect.bisect_left(reached, reached[first] + _LEAST_PART)
        most = bisect.bisect_right(reached, min(reached[first] + _MOST, reached[-1] - _LEAST))
        if (first := min(range(least, most), key=hashes.__getitem__, default=least)) < len(words):
            yield found[first].start()
