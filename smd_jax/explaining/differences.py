"""Marks the words in which two texts differ."""

import difflib
import re

from smd_jax.explaining.markup import text
from smd_jax.text.vocabulary import UNSPACED

_WORD = re.compile(rf"([{UNSPACED}]|[^\W{UNSPACED}]+(?:[.,'’]\w+)*|\S)")


def words_of(whole: str) -> list[str]:
    """The words are at the odd places, and what lies between them at the even ones."""
    return _WORD.split(whole)


def differences(left: list[str], right: list[str]) -> tuple[set[int], set[int]]:
    """The words of each that the other lacks, or has elsewhere. Failing any, its marks."""
    first, second = ([word.lower() for word in words[1::2]] for words in (left, right))
    ours, theirs = set(range(len(first))), set(range(len(second)))
    for a, b, size in difflib.SequenceMatcher(None, first, second, False).get_matching_blocks():
        ours -= set(range(a, a + size))
        theirs -= set(range(b, b + size))
    sides = (ours, first), (theirs, second)
    words, other_words = ({i for i in places if side[i][0].isalnum()} for places, side in sides)
    return (words, other_words) if words or other_words else (ours, theirs)


def marked(words: list[str], differing: set[int]) -> str:
    return "".join(
        f"<mark>{text(word)}</mark>" if i % 2 and i // 2 in differing else text(word)
        for i, word in enumerate(words)
    )
