"""When the spelling of two words vouches that they are one."""

import functools
import re
from typing import NamedTuple

from smd_jax.conflicts import lexicon
from smd_jax.conflicts.english import FUNCTION_WORDS
from smd_jax.conflicts.items import Item, Reading
from smd_jax.conflicts.kinds import CODE, NAME, NUMBER, WORD
from smd_jax.text import numbers
from smd_jax.text.vocabulary import without_accents

_WITH_E = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "å": "aa", "ø": "oe", "ё": "е"})
_ENDING = re.compile(r"i?e?s|i?e?d|ing|i?ly|e|y|")
_LEVELS_APART = 4  # A typo is this many times rarer than its word, as a power of 2.
_BORROWED = 4  # The level from which English drops a word's accents, as those of `café`.
_FAMOUS = 6  # The level of a name that is well known.
_LAST_IN_A_SIGN = "\u03ff"  # Units are written in Latin and Greek letters.


class Slip(NamedTuple):
    """`start` and `end` count the letters before it and after it."""

    start: int
    end: int
    swapped: bool
    doubled: bool


class Opening(NamedTuple):
    """How a key starts, which is a quick sign of the keys that it may be one with.

    Attributes:
        letter: Its first, without any accent.
        pair: Its first two letters, in the alphabet's order, since a typo may swap them.
        reach: Keys that start otherwise can be one only as a unit is with its sign, such as `lb`.
            For that, their reaches must add up to more than 0.
    """

    letter: str
    pair: str
    reach: int


@functools.lru_cache(maxsize=16_384)
def opening(key: str) -> Opening:
    if not key.isalpha():
        reach = 2
    elif key in FUNCTION_WORDS or max(key) > _LAST_IN_A_SIGN:
        reach = -1
    else:
        reach = int(len(key) <= 3)
    letter = without_accents(key[0].translate(_WITH_E))[:1]
    return Opening(letter, "".join(sorted(key[:2])), reach)


def written_otherwise(first: Item, left: Reading, second: Item, right: Reading) -> bool:
    """Whether one is a numeral for the other, a short form of it, or it without its accents."""
    a, b = first.key, second.key
    if NUMBER in (first.kind, second.kind):
        return str(numbers.ROMAN.get(a, a)) == str(numbers.ROMAN.get(b, b))
    ours, theirs = opening(a), opening(b)
    if ours.letter != theirs.letter and ours.reach + theirs.reach <= 0:
        return False
    if lexicon.has(lexicon.SAME, a, b):
        short, reading = min((first, left), (second, right), key=lambda x: len(x[0].key))
        # `Sun` is short for `Sunday` only before a full stop, or near a number.
        is_own_word = len(short.key) > 2 and lexicon.has(lexicon.COMMON, short.key)
        is_marked = re.search(r"\d", reading.text) or reading.text.startswith(".", short.end)
        return abs(len(a) - len(b)) < 2 or not is_own_word or bool(is_marked)
    if a[0] != b[0] and (a + b).isascii():
        return False
    if _lost_accents(a, left, b, right) or _lost_accents(b, right, a, left):
        return True
    return _is_cut_short(first, left, b) or _is_cut_short(second, right, a)


def spelt_alike(first: Item, left: Reading, second: Item, right: Reading, prose: bool) -> bool:
    """Whether two words differ only in an ending or a typo."""
    a, b = first.key, second.key
    if (a[0] != b[0] and a[:2] != b[1::-1]) or not {first.kind, second.kind} <= {WORD, NAME}:
        return False
    if lexicon.has(lexicon.OPPOSITE, a, b) or (left.code and right.code and not prose):
        return False
    shown = left.shown(first), right.shown(second)
    named = not any(map(str.islower, shown))  # The first word's capital may be that of a name too.
    initials = named and any(word.isupper() and len(word) <= 6 for word in shown)
    return _are_forms(a, b, prose, named) or (not initials and _is_typo(a, b, prose, named))


def slip(a: str, b: str) -> Slip | None:
    """The one letter, or the two swapped letters, by which two words differ, if that is all."""
    start = _shared(a, b)
    end = _shared(a[start:][::-1], b[start:][::-1])
    ours, theirs = a[start : len(a) - end], b[start : len(b) - end]
    swapped = len(ours) == 2 and ours == theirs[::-1]
    if swapped or (len(ours) <= 1 and len(theirs) <= 1):
        return Slip(start, end, swapped, ours + theirs == a[start - 1 : start])
    return None


def is_within(short: str, full: str) -> bool:
    """Whether they start alike, and `full` has the letters of `short` in their order."""
    letters = iter(full)
    return short[:1] == full[:1] and all(letter in letters for letter in short)


def _shared(a: str, b: str) -> int:
    """The number of letters with which both start."""
    count = 0
    for x, y in zip(a, b, strict=False):
        if x != y:
            break
        count += 1
    return count


def _lost_accents(word: str, accented: Reading, plain: str, other: Reading) -> bool:
    """Whether `plain` is the word without its accents, and not another word."""
    if word.isascii():
        return False
    if plain != without_accents(word):
        return plain == without_accents(word.translate(_WITH_E))
    if not other.text.isascii():  # Its writer could have typed them.
        return not lexicon.has(lexicon.FOREIGN, plain)
    if sum(not key.isascii() for key in accented.keys) > 1:  # Its writer typed none.
        return True
    facts, level = lexicon.look_up(word)
    if not accented.foreign:
        return level >= _BORROWED or not facts & lexicon.OWN_ACCENTS
    # On a last letter, an accent often tells one form of a verb from another.
    is_known = facts & lexicon.FOREIGN and word[-1].isascii()
    return bool(is_known) and not lexicon.has(lexicon.FOREIGN, plain)


def _is_cut_short(item: Item, reading: Reading, full: str) -> bool:
    """An abbreviation that its full stop marks as one, as `Assoc.` or `Bldg.`."""
    short = item.key
    if reading.text[item.end : item.end + 1] != "." or not 2 <= len(short) <= len(full) - 2:
        return False
    if item.kind == CODE or not lexicon.has(lexicon.WORD, full):
        is_cut = re.search(r"....[b-df-hj-np-tv-xz]{3}$", short)  # As `Hauptstr.` is.
        return bool(is_cut) and full.startswith(short)
    if full.startswith(short):
        ends_text = item.end + 1 == len(reading.text)
        own = lexicon.COMMON * reading.prose | (lexicon.WORD | lexicon.NAME) * ends_text
        return lexicon.has(lexicon.COMMON, full) and not lexicon.has(own, short)
    return is_within(short, full) and short[-1] == full[-1] and not re.search("[aeiouy]", short[1:])


def _are_forms(a: str, b: str, prose: bool, named: bool) -> bool:
    """An English word and its plural or, in prose, any two of its inflections."""
    short, long = sorted((a, b), key=len)
    plurals = short + "s", short + "es" * short.endswith(tuple("sxzho")), short[:-1] + "ies"
    if len(short) > 2 and long in plurals:
        if named:  # Robert is not Roberts.
            return prose and not (lexicon.has(lexicon.NAME, long) and long[-2:] not in ("is", "ns"))
        return prose or lexicon.has(lexicon.WORD, short)
    if prose and a.replace("man", "men") == b.replace("man", "men"):
        return True
    if not prose or named or (stem := _shared(a, b)) < 3:
        return False
    rests = (word[stem:].removeprefix(word[stem - 1]) for word in (a, b))
    return all(map(_ENDING.fullmatch, rests)) and long.endswith(("s", "ed", "ing", "ly"))


@functools.lru_cache(maxsize=16_384)
def _is_typo(a: str, b: str, prose: bool, named: bool) -> bool:
    """Two real words or names are no typos of each other.

    Any one slip may be the typo of a well-known English word. Between other words, only the slips
    that hardly ever make a new word count: two letters swapped, or one doubled.
    """
    if not (found := slip(a, b)):
        return False
    start, end, swapped, doubled = found
    size = min(len(a), len(b))
    real = lexicon.WORD | lexicon.COMMON | lexicon.NAME * named | lexicon.FOREIGN * (not prose)
    (wrong, low), (right, high) = sorted(map(lexicon.look_up, (a, b)), key=lambda x: x[::-1])
    if size < (5 if named else 3 if swapped else 4) or (wrong & real and right & real):
        return False
    if swapped or doubled:
        known = right & real and (not named or high >= _FAMOUS)
        return bool(known) or (size >= 6 + named and start > 0)
    if not start or wrong & (real | lexicon.NAME * (not prose)) or high - low < _LEVELS_APART:
        return False
    # Terms of science often differ in one letter of their ending, as sulfate and sulfite do.
    if (low > 1 or (end < 3 and len(a) == len(b))) and high - low < 2 * _LEVELS_APART:
        return False
    # Short names have many variants, and a last letter may tell a woman from a man.
    return not named or (
        end > 0 and (size >= 8 or bool(right & lexicon.COMMON)) and high >= _FAMOUS
    )
