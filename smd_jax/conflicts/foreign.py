"""What the rules know of languages other than English."""

import functools
import re
from typing import NamedTuple

from smd_jax.conflicts import english, lexicon
from smd_jax.text import numbers
from smd_jax.text.vocabulary import LETTER, UNSPACED

NEGATIONS = english.NEGATIONS | english.words(
    """nicht kein keine keinen keinem keiner nie ohne niet geen nooit zonder pas jamais sans aucun
    nunca sin sem não senza mai bez değil yok tidak bukan tanpa không chưa не нет нельзя без никогда
    لا لم لن ليس नहीं न मत 不 没 无 未 别 안 못"""
)
_WORD = re.compile(rf"{LETTER}{{2,}}|[{UNSPACED}\uac00-\ud7a3]")
_OTHER_SCRIPT = re.compile("[\u0530-\u1dff\u3040-\ud7a3]")  # Not Latin, Greek or Cyrillic.
_ENOUGH = 400  # The characters that are read to tell.


class Tongue(NamedTuple):
    """All that the rules ask of a text's language.

    Attributes:
        lead: How many more of its words speak for another language than for English: 0, 1 or 2.
        european: Whether it is then all in Latin, Greek or Cyrillic letters.
    """

    lead: int = 0
    european: bool = False


@functools.lru_cache(maxsize=1024)
def tongue_of(text: str) -> Tongue:
    lead = min(sum(map(_vote, _WORD.findall(text[:_ENOUGH].lower()))), 2)
    return Tongue(lead, not _OTHER_SCRIPT.search(text)) if lead > 0 else Tongue()


def is_foreign(text: str) -> bool:
    return tongue_of(text).lead > 0


def number(digits: str, tongue: Tongue, measured: bool) -> str:
    """As `numbers.number`. Nearly all other languages in European letters have a decimal comma."""
    if tongue.european and numbers.EITHER_WAY.fullmatch(digits):
        if tongue.lead == 1:  # That word may be a name, so the number equals no other.
            return digits + "?"
        digits = numbers.with_marks_swapped(digits)
    return numbers.number(digits, measured or "," in digits)


@functools.lru_cache(maxsize=16_384)
def _vote(word: str) -> int:
    facts = lexicon.look_up(word).facts
    if facts & lexicon.ABROAD or not (word.isascii() or facts & (lexicon.NAME | lexicon.COMMON)):
        return 1
    return -bool(facts & lexicon.COMMON and len(word) > 2)  # Many languages have `in` or `is`.
