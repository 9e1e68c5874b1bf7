"""Differences that models overlook, and that should stop a row from being deleted."""

import collections
import functools
import itertools
import re

from smd_jax.matching.exact import repeat_key
from smd_jax.text import vocabulary
from smd_jax.text.tokens import normalise

# With its sign and leading point. A date, a time or a result such as 2-1 is one number.
_NUMBER = re.compile(r"(?:(?<![\w.,-])[-−]?\.?)?\d+(?:[-.,/:]\d+)*")
_NUMBER_FIELD = re.compile(r", [^\w\s]? ?\d[\d.,]*(?<![.,]) ?[^\w\s,]?(?=, |$)")  # Such as a price.
_DIGIT = re.compile(r"\d")
_THOUSANDS = re.compile(r",(?=\d{3}\b)")
_NEGATION = re.compile(r"\b(?:no|not|never|cannot|cant|dont|doesnt|didnt|isnt|wont)\b|n['’]t\b")
_SHARED_SPELLING = 0.8


def numbers_conflict(left: str, right: str) -> bool:
    """Whether each text has a number that the other lacks."""
    if not (_NUMBER.search(left) and _NUMBER.search(right)):
        return False
    first, second = (
        collections.Counter(_NUMBER.findall(_THOUSANDS.sub("", normalise(text))))
        for text in (left, right)
    )
    return bool(first - second and second - first)


def may_hold_number(text: str) -> bool:
    """A quick test that needs no preparing of the text."""
    return not text.isascii() or bool(_DIGIT.search(text))


def number_fields_swapped(left: str, right: str) -> bool:
    """Whether two records have the same numbers in other columns, as a width and a height."""
    first, second = map(_NUMBER_FIELD.findall, (left, right))
    return first != second and sorted(first) == sorted(second)


def without_number_fields(record: str) -> str:
    return _NUMBER_FIELD.sub("", record)


def values_conflict(left: str, right: str, *, alone: bool = False) -> bool:
    """As `numbers_conflict`, for a model that sees their order and format. Takes prepared texts.

    With `alone`, they conflict only if the texts have the same other words.
    """
    if not (_DIGIT.search(left) and _DIGIT.search(right)):
        return False
    (first, words), (second, other_words) = _numbers_and_words(left), _numbers_and_words(right)
    if first == second or (alone and words != other_words):
        return False
    ours, theirs = map(collections.Counter, (first, second))
    return bool(ours - theirs and theirs - ours) and "".join(first) != "".join(second)


@functools.lru_cache(maxsize=32_768)
def _numbers_and_words(text: str) -> tuple[list[str], str]:
    found = [vocabulary.plain_form(text[start:end]) for start, end in vocabulary.spans(text)]
    words = sorted(word for word in found if word[-1].isalpha())
    return [word for word in found if word[-1].isdecimal()], " ".join(words)


def only_one_denies(left: str, right: str) -> bool:
    """For English."""
    return bool(_NEGATION.search(left.lower())) != bool(_NEGATION.search(right.lower()))


def spelt_apart(left: str, right: str) -> bool:
    """Whether they share too few pairs of adjacent characters to be copies."""
    first, second = (
        collections.Counter(itertools.pairwise(key)) for key in map(repeat_key, (left, right))
    )
    return 2 * (first & second).total() < _SHARED_SPELLING * max((first + second).total(), 1)
