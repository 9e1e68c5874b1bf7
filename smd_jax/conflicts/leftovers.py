"""Which of the items that have no partner are conflicts, and which are left to the model."""

import functools
import itertools
from collections.abc import Iterator, Sequence

from smd_jax.conflicts import english, foreign, lexicon
from smd_jax.conflicts.items import Item, is_common
from smd_jax.conflicts.kinds import (
    ADDRESS,
    CODE,
    MARK,
    NAME,
    NUMBER,
    SYMBOL,
    WORD,
    WORDING,
    Conflict,
)
from smd_jax.conflicts.moving import MOST_TRIES, Side
from smd_jax.conflicts.spelling import slip
from smd_jax.text.vocabulary import without_accents

Stuck = dict[int, str]  # The kind of each item's conflict, by its place.

_STEM = 5  # Letters.
_VAGUE_NUMERALS = ("one", "first", "second")
_OF_CODE_ALONE = frozenset("()[]:._")
# Kinds that may be named against each other, under the last of them.
_FAMILIES = [(NUMBER,), (WORDING, WORD, NAME, CODE), (MARK, SYMBOL), (ADDRESS,)]
_plain = functools.lru_cache(maxsize=16_384)(without_accents)


def stuck(side: Side, other: Side, *, prose: bool, trusted: bool) -> Stuck:
    """If the model is `trusted` with other languages, their ordinary words are left to it."""
    if not side.unmoved:
        return {}
    rivals = list(other.unmoved.values())
    near = rivals[:MOST_TRIES]
    # Across two languages, words that are spelt alike are more likely to mean the same.
    confusable = near if trusted and side.reading.foreign == other.reading.foreign else []
    spelt = [_plain(item.key) for item in confusable]
    marks = {_sort_of_mark(item) for item in rivals if item.kind in (MARK, SYMBOL)}
    has_number = NUMBER in [item.kind for item in rivals]

    def is_free(item: Item) -> bool:
        if item.kind == MARK:
            return _sort_of_mark(item) not in marks
        if item.kind == NUMBER:
            return prose and not has_number and side.reading.shown(item).lower() in _VAGUE_NUMERALS
        if item.kind not in (WORD, NAME):
            return item.key in _OF_CODE_ALONE and not other.reading.code
        if item.key in english.NEGATIONS:
            return True  # They are counted apart, since any may stand for another.
        if trusted and (item.key in foreign.NEGATIONS or _is_ordinary(item, spelt)):
            return True
        if item.key in english.FILLERS:
            return prose or not side.reading.foreign
        return prose and (item.key in other.said or _is_left_to_model(item, side, near))

    def kind(item: Item) -> str:
        return WORDING if item.kind == WORD and is_common(item.key) else item.kind

    return {place: kind(item) for place, item in side.unmoved.items() if not is_free(item)}


def named(sides: Sequence[Side], both: Sequence[Stuck]) -> Iterator[Conflict]:
    """Each run of stuck items, against the next such run of the other text."""
    present = {*both[0].values(), *both[1].values()}
    for family in _FAMILIES if present else ():
        if not present.isdisjoint(family):
            runs = _runs(sides[0], both[0], family), _runs(sides[1], both[1], family)
            for (kind, a), (other, b) in itertools.zip_longest(*runs, fillvalue=(0, "")):
                yield Conflict(family[max(kind, other)], a, b)


def _runs(side: Side, kinds: Stuck, family: Sequence[str]) -> list[tuple[int, str]]:
    """Each one's highest kind, by its place in the family, and its text."""
    runs: list[list[int]] = []
    for place, kind in kinds.items():
        if kind not in family:
            continue
        if runs and runs[-1][2] == place - 1:
            runs[-1][::2] = max(runs[-1][0], family.index(kind)), place
        else:
            runs.append([family.index(kind), place, place])
    return [(kind, side.reading.shown(side.unmoved[a], side.unmoved[b])) for kind, a, b in runs]


def _is_left_to_model(item: Item, side: Side, rivals: Sequence[Item]) -> bool:
    """In prose: a common word, or a rare one for which the other text has a synonym."""
    if item.kind == NAME:
        return item.key in english.FUNCTION_WORDS
    if is_common(item.key):
        return True
    alike = (lexicon.has(lexicon.ALIKE, item.key, rival.key) for rival in rivals)
    return side.reading.shown(item).islower() and any(alike)


def _is_ordinary(item: Item, rivals: Sequence[str]) -> bool:
    """A word of any language, or one character, that is no name and not much like a rival.

    A model takes two such words for one, though an accent or an ending may reverse the meaning.
    The rivals have no accents.
    """
    facts, word = lexicon.look_up(item.key).facts, _plain(item.key)
    if item.kind == NAME and facts & lexicon.NAME and not facts & lexicon.ABROAD:
        return False
    if len(item.key) > 1 and not facts & (lexicon.FOREIGN | lexicon.COMMON):
        return False
    first, last = word[:1], word[-1:]  # One slip leaves one of them.
    return not any([_are_close(word, x) for x in rivals if x[:1] == first or x[-1:] == last])


def _are_close(a: str, b: str) -> bool:
    return a[:_STEM] == b[:_STEM] or (min(len(a), len(b)) > 2 and slip(a, b) is not None)


def _sort_of_mark(item: Item) -> str:
    """A tag or a link, a country's code, or a sign."""
    return item.key[0] if len(item.key) > 1 and item.kind == MARK else ""
