"""Whether two texts give the items that they share other roles, by their order."""

import collections
from collections.abc import Sequence

from smd_jax.conflicts import lexicon
from smd_jax.conflicts.english import ARTICLES, AUXILIARIES, FUNCTION_WORDS
from smd_jax.conflicts.items import Item
from smd_jax.conflicts.kinds import CODE, MARK, NAME, ORDER, SYMBOL, WORD, WORDING, Conflict
from smd_jax.conflicts.moving import Side

Items = Sequence[Item]
Swap = tuple[Item, Item]

_EITHER_WAY = {"and", "or", "vs", "versus"}
_PRONOUNS = {"i", "you", "he", "she", "we", "they"}
_MOST_IN_NAME = 3
_MOST_ITEMS = 40  # Between the ends of a swap. Further apart, they are passages that moved.


def conflict(left: Side, right: Side, prose: bool) -> Conflict | None:
    """Two items must keep their order, unless one text is in the passive: then they must not."""
    ours, theirs = left.moved(), right.moved()
    changed: list[int] = []
    if [item.key for item in ours] != [item.key for item in theirs]:
        articles = ARTICLES - {item.key for item in (*ours, *theirs) if item.kind == CODE}
        ours, theirs = ([x for x in side if x.key not in articles] for side in (ours, theirs))
        changed = [i for i, (a, b) in enumerate(zip(ours, theirs, strict=True)) if a.key != b.key]
    code = left.reading.code and right.reading.code and not prose
    kind, swap = ORDER, _swapped(ours, theirs, changed, prose=prose, code=code) if changed else None
    passives = [_passive(left), _passive(right)] if prose else []
    if any(passives):
        excused = swap or all(passives) or left.content() or right.content()
        return None if excused else Conflict(ORDER, passives[0], passives[1])
    if changed and not (swap or prose) and _order_counts(ours, theirs, changed):
        kind, swap = WORDING, (ours[changed[0]], theirs[changed[0]])
    if not swap:
        return None
    one, other = (left.reading.shown(left.reading.items[left.keys.index(x.key)]) for x in swap)
    return Conflict(kind, f"{one} … {other}", f"{other} … {one}")


def _passive(side: Side) -> str:
    """Such as `was chased by`, if the other text lacks its first and last words."""
    for place, item in side.unmoved.items():
        if item.key == "by" and (verb := side.unmoved.get(place - 2)) and verb.key in AUXILIARIES:
            return side.reading.shown(verb, item)
    return ""


def _swapped(
    left: Items, right: Items, changed: Sequence[int], *, prose: bool, code: bool
) -> Swap | None:
    """Two of `left` that trade roles in `right`, whose keys differ only at the `changed` places."""
    first, last = changed[0], changed[-1]
    if code or (len(changed) == 2 and _trade(left, right, first, last, prose)):
        return left[first], right[first]
    middles = (side[first : last + 1] for side in (left, right))
    return _numbers(left, right) or _around_a_word(*middles, prose=prose)


def _trade(left: Items, right: Items, first: int, last: int, prose: bool) -> bool:
    """Whether it matters that these two, and no others, trade places."""
    if not prose and left[first].kind == left[last].kind == CODE:  # Initials, as in `A&M`.
        return True
    if not prose and any(side[first].clause < side[last].clause for side in (left, right)):
        return False
    return not all(item.key in _EITHER_WAY for item in left[first + 1 : last])


def _order_counts(left: Items, right: Items, changed: Sequence[int]) -> bool:
    """In a short name it does: milk chocolate is not chocolate milk. In another language it may.

    What is only turned round has a comma, as `Austen, Jane` does.
    """
    first, last = changed[0], changed[-1]
    if last == first + 1 and left[last].kind == NAME:
        return all(side[first].clause == side[last].clause for side in (left, right))
    if any(side[0].clause < side[-1].clause for side in (left, right)):
        return False
    if any(_is_foreign(left[place]) for place in changed):
        return True
    is_list = any(item.key in _EITHER_WAY or _is_number(item) for item in left)
    return len(left) <= _MOST_IN_NAME and not is_list


def _is_foreign(item: Item) -> bool:
    facts = lexicon.look_up(item.key).facts
    in_english = facts & (lexicon.WORD | lexicon.NAME | lexicon.COMMON)
    return (
        item.kind == WORD
        and not in_english
        and bool(facts & lexicon.FOREIGN or not item.key.isascii())
    )


def _numbers(left: Items, right: Items) -> Swap | None:
    """A number may pass another if it takes its own word along, as in `Flat 4, 12 Mill Lane`."""
    ours, theirs = _beside_numbers(left), _beside_numbers(right)
    moved = [a for a, b in zip(ours, theirs, strict=True) if a[0].key != b[0].key]
    owners = collections.Counter(word for _, words in moved for word in words)
    kept = {(item.key, word) for item, words in theirs for word in words}
    for item, words in moved:
        if not any(owners[word] == 1 and (item.key, word) in kept for word in words):
            return item, next(other for other, _ in moved if other.key != item.key)
    return None


def _beside_numbers(items: Items) -> list[tuple[Item, list[tuple[int, str]]]]:
    """Each number, with the word on each side of it."""
    words = {i: x.key for i, x in enumerate(items) if not _is_number(x) and x.kind != MARK}
    return [
        (item, [(step, words[i + step]) for step in (-1, 1) if i + step in words])
        for i, item in enumerate(items)
        if _is_number(item)
    ]


def _is_number(item: Item) -> bool:
    """By its key, which it shares with its partner."""
    return item.key.lstrip("-")[:1].isdecimal()


def _around_a_word(left: Items, right: Items, *, prose: bool) -> Swap | None:
    """Two phrases that trade places around what stays between them, as in `Rome to Paris`.

    That word is then crossed from both sides. If a phrase merely moves, no word is.
    """
    counts = collections.Counter(item.key for item in left)
    places = {item.key: place for place, item in enumerate(right)}
    single = [x for x in left if counts[x.key] == 1]
    there = [places[item.key] for item in single]
    ends = [x.key not in FUNCTION_WORDS or x.key in _PRONOUNS for x in single]
    for i, middle in enumerate(single):
        if middle.key in _EITHER_WAY or _is_number(middle):
            continue
        near = range(max(i - _MOST_ITEMS, 0), min(i + _MOST_ITEMS, len(single)))
        crossing = [j for j in near if ends[j] and (there[j] - there[i]) * (j - i) < 0]
        before, after = [j for j in crossing if j < i], [j for j in crossing if j > i]
        if not (before and after):
            continue
        first, last = single[before[-1]], single[after[0]]
        # Commas part the items of a title or a record, which may come in any order.
        parted = first.clause != last.clause
        parted = parted or right[places[first.key]].clause != right[places[last.key]].clause
        if prose or middle.kind == SYMBOL or not parted:
            return first, last
    return None
