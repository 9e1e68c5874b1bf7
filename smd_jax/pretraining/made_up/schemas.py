"""The columns of a made-up table, by its theme, and the things that it holds."""

import itertools
import math
import random
from collections.abc import Callable, Iterator
from typing import Any

from smd_jax.pretraining.made_up.fields import Field, Fields

# Things come in families, such as a household, a chain or an album. In one, a column is the same
# throughout, goes on as a series, or is each thing's own.
SHARED, SERIES, OWN = range(3)

_WITH_VARIANTS = 0.11  # The share of the tables.

Column = tuple[Field, int]
Theme = list[list[Column]]  # Columns that go together. The first are always there.


class Schema:
    """Its first `width` fields tell its things apart, as a person could. The rest are extras."""

    def __init__(self, make: Fields, rng: random.Random, size: int) -> None:
        self._rng, self._junk = rng, make.junk()
        themes = [_people, _people, _people, _sites, _citations, _music, _places, _ledger]
        (first, *rest), share = rng.choice(themes)(make, rng), rng.uniform(0.3, 0.95)
        columns = [*first, *itertools.chain(*(x for x in rest if rng.random() < share))]
        for _ in range(rng.choice([0, 0, 0, 1, 2])):
            columns += rng.choice(rng.choice(themes[3:])(make, rng)[1:])
        if rng.random() < 0.35:
            columns.append((make.following(rng.randrange(len(columns))), OWN))
        needed = math.log2(size) + rng.uniform(7, 14)
        while sum(x.bits for x, _ in columns) < needed or not _has_its_own(columns):
            more = rng.choice([make.date, make.code, make.title, make.year, make.address])
            columns.append((more(), OWN))
        self.width = len(columns)
        self._blank = [0, *(rng.choice([0] * 6 + [0.1, 0.5, 0.9]) for _ in columns[1:])]
        for _ in range(rng.choice([0] * 6 + [1, 2, 4, 12])):
            extra = rng.choice([make.category, make.category, make.integer, make.code])
            columns.append((extra(), rng.choice([SHARED, OWN])))
            self._blank.append(rng.choice([0, 0.5, 0.8, 0.95]))
        self._variants = rng.random() < _WITH_VARIANTS
        if self._variants:
            columns = self._as_variants(columns, make)
        self._columns, self.fields = columns, [field for field, _ in columns]

    def things(self, count: int) -> Iterator[tuple[Any, ...]]:
        """A value that is not known is None."""
        rng, seen, values = self._rng, set[tuple[Any, ...]](), list[Any]()
        family, loyal = rng.choice([1, 1, 1, 1.1, 1.3, 2, 3, 4, 8]), rng.choice([1, 0.95, 0.8])
        spoilt = rng.choice([0, 0, 0, 0.02, 0.08])
        even = 0  # The size of every family, if they have one.
        if self._variants:
            family, loyal, even = rng.choice([1.1, 1.5, 2, 4]), 1, rng.choice([0, 0, 2, 2, 3, 4])
        for number in range(3 * count):
            related = number % even if even else rng.random() > 1 / family
            values = self._next(values if related else [], loyal)
            both = zip(values, self._blank, strict=True)
            thing = tuple(None if rng.random() < chance else x for x, chance in both)
            if len(seen) < count and thing[: self.width] not in seen:
                seen.add(thing[: self.width])
                yield tuple(map(self._spoilt, thing)) if rng.random() < spoilt else thing

    def _as_variants(self, columns: list[Column], make: Fields) -> list[Column]:
        """A family differs in one or two new columns alone, such as a month, a size or a number."""
        rng, at = self._rng, self.width
        telling = [make.choice, make.choice, make.choice, make.date, make.code, make.given]
        new = [(x(), SERIES) for x in rng.choices(telling, k=rng.choice([1, 1, 2]))]
        self.width, self._blank[at:at] = at + len(new), [0] * len(new)
        shared = [(field, SHARED) for field, _ in columns]
        return shared[:at] + new + shared[at:]

    def _next(self, last: list[Any], loyal: float) -> list[Any]:
        """The values of a thing in the `last` one's family, or else in a new one."""
        rng, values = self._rng, list[Any]()
        for i, (field, role) in enumerate(self._columns):
            if last and role == SHARED and rng.random() < loyal:
                values.append(last[i])
            elif last and role == SERIES and field.related and rng.random() < 0.8:
                values.append(field.related(last[i]))
            else:
                values.append(field.new(values))
        return values

    def _spoilt(self, value: Any) -> Any:
        return self._junk(value) if isinstance(value, str) and len(value) > 9 else value


def _has_its_own(columns: list[Column]) -> bool:
    return any(field.bits > 3 and role != SHARED for field, role in columns)


def _each(*columns: Column) -> Theme:
    return [[column] for column in columns]


def _people(make: Fields, rng: random.Random) -> Theme:
    parts, whole = [(make.given(), OWN), (make.surname(), SHARED)], [(make.person(), SERIES)]
    name = rng.choice([parts, parts, whole])
    apart = [(x, OWN) for x in (make.year(), make.integer(1, 12), make.integer(1, 31))]
    born = rng.choice([[(make.date(), OWN)], [(make.date(), OWN)], apart])
    home = rng.choice([[make.address()], [make.integer(), make.street()]])
    more = _each(
        (make.category(), OWN),
        (make.name("places", shared=True), SHARED),
        (make.code(), rng.choice([SHARED, OWN])),
        (make.email(len(name)), OWN),
    )
    return [name, born, [(field, SHARED) for field in home], *more]


def _sites(make: Fields, rng: random.Random) -> Theme:
    named, placed = rng.choice([SHARED, SERIES, OWN]), rng.choice([SHARED, OWN])
    found = _each(
        (make.name(), named),
        (make.address(), OWN if named == SHARED else placed),
        (make.name("places", shared=True), placed),
        (make.code(), rng.choice([SHARED, SERIES, OWN])),
        (make.category(), SHARED),
        (make.name(shared=True), SHARED),
    )
    return [*found, _coordinates(make)]


def _citations(make: Fields, rng: random.Random) -> Theme:
    role = rng.choice([SHARED, SERIES, OWN])
    return _each(
        (make.title(), rng.choice([OWN, OWN, SERIES])),
        *((field(), role) for field in (make.authors, make.year, make.integer)),
        (make.name("journals", shared=True), SHARED),
        (make.pages(), OWN),
        (make.name(shared=True), SHARED),
        (make.code(), OWN),
        (make.description(), OWN),
    )


def _music(make: Fields, rng: random.Random) -> Theme:
    artists: list[Callable[[], Field]] = [make.person, lambda: make.name(shared=True)]
    return _each(
        (make.title(), rng.choice([OWN, OWN, SERIES])),
        (rng.choice(artists)(), SHARED),
        (make.title(), SHARED),
        (make.integer(1, 20), SERIES),
        (make.year(), rng.choice([SHARED, SERIES])),
        (make.amount(), OWN),
        (make.category(), SHARED),
        (make.description(), rng.choice([SERIES, OWN])),
    )


def _places(make: Fields, rng: random.Random) -> Theme:
    name = make.name("places"), rng.choice([SHARED, SERIES, OWN])
    return [[name], _coordinates(make), *_each((make.category(), SHARED), (make.amount(), OWN))]


def _ledger(make: Fields, rng: random.Random) -> Theme:
    """Its entries recur, or its products come in several sizes."""
    telling = rng.choice([make.code, make.date, make.integer])()
    more = _each(
        (make.title(), SHARED),
        (make.date(), rng.choice([SHARED, SERIES])),
        (make.amount(), rng.choice([SHARED, OWN])),
        (make.category(), rng.choice([SHARED, OWN])),
    )
    return [[(make.name("organisations", shared=True), SHARED), (telling, SERIES)], *more]


def _coordinates(make: Fields) -> list[Column]:
    return [(make.coordinate(), SERIES) for _ in "xy"]
