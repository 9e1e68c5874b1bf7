"""Moves each item of one text to its partner in the other, if it has one."""

import collections
import difflib
import itertools
from collections.abc import Container, Iterator, Sequence

from smd_jax.conflicts.english import FILLERS, OF_GRAMMAR
from smd_jax.conflicts.items import Item, Reading
from smd_jax.conflicts.kinds import MARK, NUMBER
from smd_jax.conflicts.spelling import opening, spelt_alike, written_otherwise

LONG = 14  # Items. In a longer text, a model hardly notices one word.
MOSTLY = 0.8  # The share of two long texts that is the same, if one is a copy of the other.
MOST_TRIES = 40  # Of partners for an item, so that the work grows only as the texts do.
_MOST_PARTS = 7  # That may be written as one word, one telephone number or one set of initials.


class Side:
    """One text's items.

    Attributes:
        keys: Each item's key, which is the same as its partner's. Of several items that have one
            partner, all but the first have none.
        unmoved: The items that have no partner, by their places.
        said: The keys that it was read with.
        guessed: Whether a partner was taken to be a typo, another form or initials.
    """

    def __init__(self, reading: Reading, unmoved: Sequence[int]) -> None:
        self.reading, self.keys, self.guessed = reading, list(reading.keys), False
        self.said = set(reading.keys)
        self.unmoved = {place: reading.items[place] for place in sorted(unmoved)}

    def content(self, besides: Container[int] = ()) -> list[Item]:
        """The items that have no partner, but for words of grammar."""
        unmoved = self.unmoved.items()
        return [x for place, x in unmoved if x.key not in OF_GRAMMAR and place not in besides]

    def move(self, places: Sequence[int], key: str) -> None:
        for place in places:
            if self.unmoved.pop(place, None):
                self.keys[place], key = key, ""

    def moved(self) -> list[Item]:
        """The items that have a partner, under the keys that they share."""
        if self.keys == self.reading.keys:
            return [x for place, x in enumerate(self.reading.items) if place not in self.unmoved]
        both = enumerate(zip(self.reading.items, self.keys, strict=True))
        return [
            item if item.key == key else item._replace(key=key)
            for place, (item, key) in both
            if key and place not in self.unmoved
        ]


def move(first: Reading, second: Reading, prose: bool) -> tuple[Side, Side]:
    """Equal items go first, then those that are written apart, then those spelt alike."""
    left, right = map(Side, (first, second), _unequal(first.keys, second.keys))
    if not (left.unmoved and right.unmoved):
        return left, right
    _move_runs(left, right)
    partners = [(other, x, *opening(x.key)) for other, x in right.unmoved.items()]
    for rank, (place, item) in enumerate(list(left.unmoved.items())):
        letter, pair, reach = opening(item.key)
        skipped = max(min(rank - MOST_TRIES // 2, len(partners) - MOST_TRIES), 0)
        for found in partners[skipped : skipped + MOST_TRIES]:
            other, partner, its_letter, its_pair, its_reach = found
            is_near = letter == its_letter or pair == its_pair or reach + its_reach > 0
            if not is_near or item.key == partner.key:
                continue
            plainly = written_otherwise(item, first, partner, second)
            if plainly or spelt_alike(item, first, partner, second, prose):
                left.guessed |= not plainly
                left.move([place], item.key)
                right.move([other], item.key)
                partners.remove(found)
                break
    return left, right


def _unequal(ours: list[str], theirs: list[str]) -> tuple[list[int], list[int]]:
    """The places in each text whose keys have no equal in the other.

    Of a repeated word, the one that is left over must be where the change is. So what the texts
    have in the same order goes first.
    """
    start, end, shift = 0, len(ours), len(theirs) - len(ours)
    fewer = min(end, end + shift)
    while start < fewer and ours[start] == theirs[start]:
        start += 1
    while start < end and start < end + shift and ours[end - 1] == theirs[end + shift - 1]:
        end -= 1
    changed: tuple[list[int], list[int]] = [*range(start, end)], [*range(start, end + shift)]
    replaced: tuple[list[int], list[int]] = [], []
    if min(map(len, changed)) > LONG:
        matcher = difflib.SequenceMatcher(None, ours[start:end], theirs[start : end + shift])
        if matcher.quick_ratio() >= MOSTLY and matcher.ratio() >= MOSTLY:
            changed = [], []
            for tag, a, b, c, d in matcher.get_opcodes():
                # A lone word was replaced, even if another sentence has the reverse change.
                sides = replaced if b - a == d - c == 1 else changed
                if tag != "equal":
                    sides[0].extend(range(start + a, start + b))
                    sides[1].extend(range(start + c, start + d))
    left = _surplus(ours, changed[0], [theirs[i] for i in changed[1]])
    right = _surplus(theirs, changed[1], [ours[i] for i in changed[0]])
    return left + replaced[0], right + replaced[1]


def _surplus(keys: list[str], places: list[int], others: list[str]) -> list[int]:
    if not (places and others):
        return places
    room, found = dict.fromkeys(others, 0), []
    for key in others:
        room[key] += 1
    for place in places:
        if room.get(keys[place]):
            room[keys[place]] -= 1
        else:
            found.append(place)
    return found


def _move_runs(left: Side, right: Side) -> None:
    ours, theirs = ({_initial(x) for x in side.unmoved.values()} for side in (left, right))
    if not (initials := ours & theirs):
        return
    wanted = collections.defaultdict(list)
    for whole, places, parts in _runs(right, initials):
        wanted[whole].append((places, parts))
    runs = _runs(left, initials)
    found = [(run, other) for run in runs for other in wanted.get(run[0], [])[:MOST_TRIES]]
    for (whole, here, parts), (there, other_parts) in sorted(found, key=lambda x: -len(x[0][0])):
        free = all(i in left.unmoved for i in here) and all(i in right.unmoved for i in there)
        equal = [left.keys[i] for i in here] == [right.keys[i] for i in there]
        signs = len(here) + len(there) > len(parts) + len(other_parts)
        if free and not equal and _may_regroup(whole, parts, other_parts, signs):
            left.guessed |= "".join(parts) != "".join(other_parts)
            left.move(here, whole)
            right.move(there, whole)


def _initial(item: Item) -> str:
    """All numbers have the same, since a key may lack a zero that is written."""
    return "0" if item.kind == NUMBER else item.key[0]


def _runs(side: Side, initials: set[str]) -> Iterator[tuple[str, list[int], list[str]]]:
    """Neighbours with no partner as they may be written in one, with their places and parts.

    Initials are in capitals.
    """
    items = side.reading.items
    for start, first in side.unmoved.items():
        if _initial(first) not in initials:
            continue
        places: list[int] = []
        parts: list[str] = []
        for place, item in enumerate(items[start : start + _MOST_PARTS], start):
            if item.kind == MARK or (place not in side.unmoved and item.key in FILLERS):
                places += [place] * (place in side.unmoved and len(item.key) == 1)
                continue
            if place not in side.unmoved or (item.kind == NUMBER) != (first.kind == NUMBER):
                break
            if item.kind != NUMBER and "(" in side.reading.shown(first, item):  # `NAD(P)H`
                break
            places = [*places, place]
            if item.kind == NUMBER:  # As they are written, since their zeros and points count here.
                written = side.reading.shown(item)
                parts = parts + (written.split(".") if written.count(".") > 1 else [written])
            else:
                parts = [*parts, item.key.lstrip("'") or item.key]
            yield (whole := "".join(parts)), list(places), parts
            if start and items[start - 1].kind == MARK and items[start - 1].key[0] == "+":
                # At home, a zero often takes the place of the country's code.
                yield "0" + whole, list(places), ["0" + parts[0], *parts[1:]]
            if side.reading.shown(first, item).isupper() or len(whole) == len(parts):
                yield whole.upper(), list(places), parts
            if len(parts) > 1 and item.kind != NUMBER and item.key not in FILLERS:
                yield "".join(x[0] for x in parts if x not in FILLERS).upper(), list(places), parts


def _may_regroup(whole: str, ours: list[str], theirs: list[str], signs: bool) -> bool:
    """Digits may only lose their gaps, and only as a telephone number or between thousands.

    So `1 11` is neither `11 1` nor `111`. With `signs` between the parts, `1/200` is not `1200`.
    """
    if whole.isupper():
        return len(whole) > 1 and any("".join(x).upper() == whole for x in (ours, theirs))
    if not whole.isdecimal():
        return whole.isalpha() or not whole.isascii()
    few, many = sorted((set(itertools.accumulate(map(len, x))) for x in (ours, theirs)), key=len)
    in_thousands = all(len(part) == 3 for parts in (ours, theirs) for part in parts[1:])
    return few <= many and (len(whole) >= 7 or (in_thousands and not signs))
