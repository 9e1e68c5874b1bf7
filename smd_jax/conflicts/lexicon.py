"""What is known of a word, or of two: a table of hashes that `pretraining/known_words.py` made."""

import bisect
import functools
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from safetensors.numpy import load_file

FILE = Path(__file__).with_name("lexicon.safetensors")

# The facts of a word.
WORD = 1  # The English dictionary has it, in lower case.
NAME = 2  # Of a person or a place.
COMMON = 4  # In English, where it is seldom a name.
FOREIGN = 8  # It occurs in another language.
OWN_ACCENTS = 16  # Without its accents, it is another word of its language.
PARTY = 32  # It is a kind of person, such as a tenant.
ABROAD = 64  # It is far commoner in another language than in English.
# The facts of two words.
SAME = 128  # One is a short form or another spelling of the other.
ALIKE = 256  # They are synonyms in some sense, or one is a kind of the other.
OPPOSITE = 512  # Or they are of a set whose members exclude each other, such as the colours.
# Of a word, that it is a given name. Of two, that one is a nickname for the other.
GIVEN = 1024
LEVEL_SHIFT = 11  # A value in the table has the level above the facts.


class Entry(NamedTuple):
    """`level` is the rounded log, to base 2, of twice the word's count in English text, or 0."""

    facts: int
    level: int


def key(*words: str) -> int:
    return zlib.crc32("|".join(sorted(words)).encode(errors="replace"))


@functools.lru_cache(maxsize=16_384)
def look_up(*words: str) -> Entry:
    """Takes lower case. About one unknown word in 4,000 has the hash of a known one."""
    keys, values = _table()
    place = bisect.bisect_left(keys, wanted := key(*words), hi=len(keys) - 1)
    level, facts = divmod(values[place] if keys[place] == wanted else 0, 1 << LEVEL_SHIFT)
    return Entry(facts, level)


def has(facts: int, *words: str) -> bool:
    """Whether any of these facts holds."""
    return bool(look_up(*words).facts & facts)


@functools.cache
def _table() -> list[Sequence[int]]:
    arrays = load_file(FILE)
    return [arrays[name].data for name in ("keys", "values")]
