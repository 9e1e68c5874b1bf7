"""The account of two texts: every difference between them that could matter."""

import dataclasses
import difflib
import functools
import itertools
from collections.abc import Iterator, Sequence

from smd_jax.conflicts import english, foreign, leftovers, order
from smd_jax.conflicts.changes import changes, without_typos
from smd_jax.conflicts.items import Reading, read
from smd_jax.conflicts.kinds import (
    CASE,
    FIELD,
    MARK,
    NAME,
    NEGATION,
    PASSAGE,
    SYMBOL,
    WORD,
    Conflict,
)
from smd_jax.conflicts.letter_case import recased
from smd_jax.conflicts.moving import LONG, MOSTLY, Side, move
from smd_jax.conflicts.nesting import renested
from smd_jax.conflicts.records import fields_of
from smd_jax.conflicts.substitutes import SYNONYM, relation, substitutes
from smd_jax.text.passages import is_long

MANY_PAIRS = 5000  # To account for so many takes longer than to start processes that share them.
_SHORT = 4  # Items. So short a text is a name or a title, unless it is a sentence itself.
# Characters. A longer change is a conflict by itself, and the first of the rest show it.
_TELLING, _MOST_READ = 2000, 10_000
_AROUND = 2  # The items on each side of a change that go to the model with it.
_SHORT_CELLS = 24  # Characters.

Tongues = tuple[foreign.Tongue, foreign.Tongue]


@dataclasses.dataclass
class Account:
    """How two texts differ.

    Attributes:
        passages: In long texts, the words around each change that is left to the model.
        size: The number of items in both texts.
        stuck: How many of those are in conflict.
        reworded: How many are words that are left to the model, but for those of grammar.
        same: Whether they have the same items in the same order, however those are written.
        swapped: Whether each has one word in the place of the other's, and those are no synonyms.
    """

    conflicts: list[Conflict] = dataclasses.field(default_factory=list)
    passages: list[Conflict] = dataclasses.field(default_factory=list)
    size: int = 0
    stuck: int = 0
    reworded: int = 0
    same: bool = False
    swapped: bool = False

    def add(self, conflict: Conflict, items: int) -> None:
        self.conflicts.append(conflict)
        self.stuck += items

    def include(self, part: "Account", field: int | None = None) -> None:
        for ours, theirs in (self.conflicts, part.conflicts), (self.passages, part.passages):
            for kind, left, right, _ in theirs:
                ours.append(Conflict(kind, left, right, field))
        self.size += part.size
        self.stuck += part.stuck
        self.reworded += part.reworded
        self.same &= part.same


def account(
    left: str, right: str, multilingual: bool = False, fields: Sequence[int] | None = None
) -> Account:
    """Compares two texts, or two records column by column, or in these `fields` alone.

    The common words of English prose are left to the model. If that is `multilingual`, so are the
    ordinary words of other languages.
    """
    ours, theirs = fields_of(left), fields_of(right)
    tongues = foreign.tongue_of(str(left)), foreign.tongue_of(str(right))
    if len(ours) != len(theirs) or len(ours) == 1:
        return _of_any(str(left), str(right), tongues, multilingual)
    total = Account(same=True)
    for field in range(len(ours)) if fields is None else fields:
        a, b = ours[field], theirs[field]
        of_cells = _of_short_cells if len(a) + len(b) <= _SHORT_CELLS else _of_cells
        total.include(of_cells(a, b, tongues, multilingual), field)
    return total


def _of_cells(a: str, b: str, tongues: Tongues, multilingual: bool) -> Account:
    if bool(a) == bool(b):
        return _of_any(a, b, tongues, multilingual)
    if is_long(a + b):
        size = _of_any(a, b, tongues, multilingual).size
    else:
        size = len(read(a + b, tongues[not a]).items)
    return Account([Conflict(FIELD, a, b)], size=size, stuck=size)


_of_short_cells = functools.lru_cache(maxsize=16_384)(_of_cells)  # Such as years, they recur.


def _of_any(a: str, b: str, tongues: Tongues, multilingual: bool) -> Account:
    found = (_of_long if is_long(a) or is_long(b) else _of_texts)(a, b, tongues, multilingual)
    if lines := renested(a, b):
        found.add(Conflict(SYMBOL, *lines), 1)
        found.same = False
    return found


def _of_long(a: str, b: str, tongues: Tongues, multilingual: bool) -> Account:
    """They are read only where they differ."""
    total = Account(same=a == b)
    changed, moved = ([], None) if total.same else changes(a, b)
    for change in changed:
        some = change[0][:_MOST_READ], change[1][:_MOST_READ]
        mended = without_typos(some, (a, b))
        found = _of_texts(*mended, tongues, multilingual, within=True)
        if any(rest := [x[_MOST_READ:] for x in change]):
            ours, theirs = (x[:_TELLING] for x in rest)
            found.add(Conflict(PASSAGE, ours, theirs), len(" ".join(rest).split()))
        total.include(found)
        total.swapped = found.swapped and total.size == found.size
    if moved:
        total.add(moved, 4)
    if not (total.same or total.conflicts) and (spellings := recased(a, b)):
        total.add(Conflict(CASE, *spellings), 0)
    total.size = max(total.size, len(a.split()) + len(b.split()))
    return total


def _of_texts(
    a: str, b: str, tongues: Tongues, multilingual: bool, within: bool = False
) -> Account:
    """They may lie `within` long texts."""
    first, second = read(a, tongues[0]), read(b, tongues[1])
    found = Account(size=len(first.items) + len(second.items), same=a == b)
    if found.same:
        return found
    prose = _is_prose(first, second)
    left, right = move(first, second, prose)
    if left.unmoved and right.unmoved and len(left.unmoved) + len(right.unmoved) <= 4:
        ours, theirs = left.content(), right.content()
        if len(ours) == len(theirs) == 1:
            found.swapped = relation(ours[0].key, theirs[0].key, prose) != SYNONYM
    roles = order.conflict(left, right, prose)

    for kind, here, there in list(substitutes(left, right, prose)):
        words = first.shown(left.unmoved.pop(here)), second.shown(right.unmoved.pop(there))
        if kind == SYNONYM:
            found.reworded += 2
        else:
            found.add(Conflict(kind, *words), 2)
    trusted = multilingual and (first.foreign or second.foreign)
    if left.unmoved or right.unmoved:
        _add_negations(found, left, right, foreign.NEGATIONS if trusted else english.NEGATIONS)
        _add_leftovers(found, left, right, prose, trusted)
    if roles:
        found.add(roles, 4)
    if spellings := recased(a, b):
        found.add(Conflict(CASE, *spellings), 0)
    if found.size and not found.reworded and english.asks_and_states(a, b):
        found.add(Conflict(SYMBOL, a.rstrip()[-1], b.rstrip()[-1]), 1)
    if not found.size and a.strip() and b.strip():  # Both are mere punctuation.
        found.add(Conflict(SYMBOL, a, b), 0)
    found.same = not (found.conflicts or left.guessed) and _written(left) == _written(right)
    if not found.conflicts and (within or min(len(first.items), len(second.items)) > LONG):
        found.passages = list(_passages(left, right, within))
    return found


def _is_prose(first: Reading, second: Reading) -> bool:
    if first.prose == second.prose:
        return first.prose
    return len((second if first.prose else first).items) > _SHORT


def _written(side: Side) -> list[str]:
    both = zip(side.keys, side.reading.items, strict=True)
    return [key for key, item in both if key and item.kind != MARK]


def _add_negations(found: Account, left: Side, right: Side, words: frozenset[str]) -> None:
    ours = [left.reading.shown(x) for x in left.unmoved.values() if x.key in words]
    theirs = [right.reading.shown(x) for x in right.unmoved.values() if x.key in words]
    if surplus := len(ours) - len(theirs):
        shown = (ours[0], "") if surplus > 0 else ("", theirs[0])
        found.add(Conflict(NEGATION, *shown), abs(surplus))


def _add_leftovers(found: Account, left: Side, right: Side, prose: bool, trusted: bool) -> None:
    sides = left, right
    both = [leftovers.stuck(*x, prose=prose, trusted=trusted) for x in (sides, sides[::-1])]
    found.conflicts += leftovers.named(sides, both)
    for side, stuck in zip(sides, both, strict=True):
        found.stuck += len(stuck)
        if len(stuck) < len(side.unmoved):
            found.reworded += len([x for x in side.content(stuck) if x.kind in (WORD, NAME)])


def _passages(left: Side, right: Side, within: bool) -> Iterator[Conflict]:
    """Those around the changes between two texts that are mostly the same.

    Other texts are one passage if they lie `within` long ones, whose score would hardly show them.
    """
    places = [[i for i, key in enumerate(side.keys) if key] for side in (left, right)]
    ours, theirs = ([key for key in side.keys if key] for side in (left, right))
    matcher = difflib.SequenceMatcher(None, ours, theirs)
    if ours == theirs:
        return
    if matcher.quick_ratio() < MOSTLY or matcher.ratio() < MOSTLY:
        yield from [Conflict(PASSAGE, left.reading.text, right.reading.text)] * within
        return
    for group in matcher.get_grouped_opcodes(_AROUND):
        changed = (ours[a:b] + theirs[c:d] for tag, a, b, c, d in group if tag != "equal")
        if any(x[0].isalnum() and x not in english.FILLERS for x in itertools.chain(*changed)):
            spans = (group[0][1], group[-1][2] - 1), (group[0][3], group[-1][4] - 1)
            a, b = (
                side.reading.shown(*(side.reading.items[at[i]] for i in span))
                for side, at, span in zip((left, right), places, spans, strict=True)
            )
            yield Conflict(PASSAGE, a, b)
