"""When two rows may name different people, however much else they share.

A couple have one surname, address and phone. So a list whose copies have nicknames and typos in a
column of names says nothing for rows that have two unlike names there.
"""

import functools
import re
from collections.abc import Mapping, Sequence

from smd_jax.conflicts import lexicon
from smd_jax.conflicts.spelling import slip
from smd_jax.text.tokens import normalise
from smd_jax.text.vocabulary import LETTER, UNSPACED, without_accents

_WORD = re.compile(f"(?:{LETTER}|[{UNSPACED}])+")
_IN_NO_NAME = re.compile(r"[\d@]")
_MOST_WORDS = 5
_LEAST_NAMES, _MOST_THINGS = 0.5, 0.25  # As shares of a column.
_FEWEST_GIVEN = 20  # Fewer different ones may be months, or the staff who look after the rows.
_LETTERS_PER_SLIP = 4


def columns_of_names(columns: Mapping[int, Sequence[str]]) -> set[int]:
    """Those that may tell relatives apart, from a sample of each one's cells."""
    filled = {i: [cell for cell in cells if cell] for i, cells in columns.items()}
    named = {i for i, cells in filled.items() if _may_be_names(cells)}
    if any(_are_given_names(filled[i]) for i in named):  # Then a surname or a town is not needed.
        return {i for i in named if _has_given_names(filled[i])}
    return named


def are_others(left: str, right: str) -> bool:
    """Whether each of two names has a word that the other has in no form."""
    ours, theirs = _words(left), _words(right)
    if "".join(ours) == "".join(theirs):
        return False
    return all(
        any(not any(_are_forms(a, b) for b in others) for a in words)
        for words, others in ((ours, theirs), (theirs, ours))
    )


def _may_be_names(cells: list[str]) -> bool:
    """The lexicon lacks most names of most languages. So short cells with no digit count as names,
    unless many of them have a common English word and no given name."""
    short = [x for x in cells if len(x.split()) <= _MOST_WORDS and not _IN_NO_NAME.search(x)]
    things = sum(_has(lexicon.COMMON, x) and not _has(lexicon.GIVEN, x) for x in short)
    return len(short) >= _LEAST_NAMES * len(cells) and things < _MOST_THINGS * len(short)


def _are_given_names(cells: list[str]) -> bool:
    given = [cell for cell in cells if lexicon.has(lexicon.GIVEN, cell.lower())]
    return len(given) >= _LEAST_NAMES * len(cells) and len(set(given)) >= _FEWEST_GIVEN


def _has_given_names(cells: list[str]) -> bool:
    return sum(_has(lexicon.GIVEN, cell) for cell in cells) >= _LEAST_NAMES * len(cells)


@functools.lru_cache(maxsize=16_384)
def _are_forms(a: str, b: str) -> bool:
    """Whether one is the other, its nickname or a typo of it. An initial may be anyone's."""
    from rapidfuzz.distance import OSA

    if a == b or lexicon.has(lexicon.GIVEN, a, b):
        return True
    if all(lexicon.has(lexicon.GIVEN, x) for x in (a, b)):
        return False
    if (found := slip(a, b)) and (found.swapped or found.doubled):
        return True
    size, known = min(len(a), len(b)), sum(lexicon.has(lexicon.NAME, x) for x in (a, b))
    # Siblings' names may rhyme, and an ending may tell a woman from a man.
    if (a[0], a[-1]) != (b[0], b[-1]) or size < _LETTERS_PER_SLIP:
        return False
    if known == 1:
        return OSA.distance(a, b) <= size // _LETTERS_PER_SLIP
    # A letter in the place of another often makes another name.
    return not known and bool(found) and len(a) != len(b)


def _words(name: str) -> list[str]:
    return _WORD.findall(without_accents(normalise(name).lower()))


def _has(fact: int, cell: str) -> bool:
    return any(len(word) > 1 and lexicon.has(fact, word) for word in _words(cell))
