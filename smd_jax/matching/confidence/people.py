"""When two rows may name different people, however much else they share.

A couple have one surname, address and phone. So a list whose copies have nicknames and typos says
nothing for two rows with unlike names. The lexicon lacks most names of most languages, and some are
English words, such as `Per`. So any word may be a name, but for the parts of an email address.
"""

import functools
import re
from collections.abc import Callable, Mapping, Sequence

from smd_jax.conflicts import lexicon
from smd_jax.conflicts.spelling import slip
from smd_jax.text.tokens import normalise
from smd_jax.text.vocabulary import LETTER, UNSPACED, without_accents

_LETTERS = f"(?:{LETTER}|[{UNSPACED}])+"
_WORD = re.compile(f"{_LETTERS}(?:-{_LETTERS})*")
_CODE = re.compile(r"\b[a-z]{0,2}\d[a-z\d]*")
_MANY = 20  # Fewer different values may be sources, months, or the staff who look after the rows.
_LONGEST = 200  # In characters. A longer cell is no name, even with an address.
_LETTERS_PER_SLIP = 4


def columns_of_names(columns: Mapping[int, Sequence[str]]) -> set[int]:
    """Those that may tell relatives apart, from a sample of each one's cells.

    Any column with many values may. But beside one of given names, a surname or a town does not.
    """
    filled = {i: [cell.lower() for cell in cells if cell] for i, cells in columns.items()}
    named = {i for i, x in filled.items() if _mostly(x, lambda y: any(map(_is_given, _words(y))))}
    varied = {i for i, x in filled.items() if len(set(x)) >= min(_MANY, len(x) / 2)}
    has_given = any(len(set(x)) >= _MANY and _mostly(x, _is_given) for x in filled.values())
    return named if has_given else named | varied


def are_others(left: str, right: str) -> bool:
    """Whether each cell has a name that the other lacks, or one starts with a further one."""
    both = _words(left), _words(right)
    if not all(both) or len({"".join(words).replace("-", "") for words in both}) == 1:
        return False
    ours, theirs = ([word for word in a if word not in b] for a, b in (both, both[::-1]))
    ours, theirs = _unlike(ours, theirs), _unlike(theirs, ours)
    if not (ours and theirs):
        return any(x[0] in ours + theirs and _is_given(x[0]) for x in both)
    # One initial may be anyone's. Several that fit are those of a person, or of a paper's authors.
    if sum(any(a == b[0] or b == a[0] for b in theirs) for a in ours) > 1:
        return False
    return "@" not in left + right or all(any(map(_is_given, x)) for x in (ours, theirs))


def _unlike(words: list[str], others: list[str]) -> list[str]:
    return [a for a in words if not any(_are_forms(a, b) for b in others)]


@functools.lru_cache(maxsize=16_384)
def _are_forms(a: str, b: str) -> bool:
    """Whether one is the other's nickname or a typo of it."""
    from rapidfuzz.distance import OSA

    if without_accents(a) == without_accents(b):
        return a.isascii() or b.isascii()
    if lexicon.has(lexicon.GIVEN | lexicon.SAME, a, b):
        return True
    if _is_given(a) and _is_given(b):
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


def _words(cell: str) -> list[str]:
    return [] if len(cell) > _LONGEST else _WORD.findall(_CODE.sub(" ", normalise(cell).lower()))


def _mostly(cells: list[str], test: Callable[[str], bool]) -> bool:
    return 2 * sum(map(test, cells)) > len(cells)


def _is_given(word: str) -> bool:
    return len(word) > 1 and lexicon.has(lexicon.GIVEN, word)
