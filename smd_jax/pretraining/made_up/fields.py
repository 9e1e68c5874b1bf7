"""The kinds of column that a made-up table may have."""

import datetime
import functools
import itertools
import math
import random
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from smd_jax.pretraining.made_up.material import Material

_STREETS = ("Street", "Road", "Avenue", "Lane", "Drive", "Close", "Court", "Place", "Boulevard")
_SEQUELS = ("Part {}", "({})", "Vol. {}", "{}", "- disc {}", "no. {}", "(version {})")
_SIZES, _UNITS = ("S", "M", "L", "XL", "XS", "XXL"), ("", " ml", "g", " mg", " GB", " cm")
_EDITIONS = ("live", "remix", "reply", "erratum", "abstract", "reprise", "north", "annex", "junior")


class Field(NamedTuple):
    """How the values of a column come about.

    Attributes:
        new: Gives a thing's value, from those of its earlier columns.
        bits: About how much a value tells of which thing it is.
        related: Gives the value of the next thing in a series.
        other: Gives another way to put a value, as a copy may have it.
        forms: The ways in which a source may write every value.
    """

    new: Callable[[list[Any]], Any]
    bits: float
    related: Callable[[Any], Any] | None = None
    other: Callable[[Any], Any] | None = None
    forms: Sequence[Callable[[Any], str]] = (str,)


class Fields:
    """Each method makes a field with pools and ranges of its own, for a list of `size` things."""

    def __init__(self, material: Material, size: int) -> None:
        self._material, self._rng, self._size = material, material.rng, size

    def given(self) -> Field:
        return self._name(self._material.given)

    def surname(self) -> Field:
        return self._name(self._material.surnames)

    def person(self) -> Field:
        given, surname = self.given(), self.surname()
        return Field(
            lambda row: f"{given.new(row)} {surname.new(row)}",
            given.bits + surname.bits,
            lambda name: f"{given.new([])} {name.split()[-1]}",
            self._material.vary.other_form,
            [str, str, lambda x: ", ".join(x.split(" ", 1)[::-1]), _initials],
        )

    def authors(self) -> Field:
        person, rng = self.person(), self._rng
        return Field(
            lambda row: tuple(person.new(row) for _ in range(rng.randint(1, 5))),
            person.bits,
            lambda names: (*rng.sample(names, len(names))[:4], person.new([]))[: rng.randint(1, 5)],
            lambda names: names[: rng.randint(1, 3)],
            [functools.partial(_listed, x, mark) for x in person.forms for mark in ("; ", " and ")],
        )

    def name(self, kind: str = "", shared: bool = False) -> Field:
        """Of an organisation, a journal, a place or the like. If `shared`, many things have one."""
        rng, vary = self._rng, self._material.vary
        names = self._material.names[
            kind or rng.choice(["organisations", "phrases", "places", "journals"])
        ]
        count = self._between(5, self._size) if shared else self._size * self._between(1, 30)
        pool = rng.sample(names, min(count, len(names)))
        field = self._pooled(pool, rng.uniform(0.3, 1.1) if shared else rng.uniform(0, 0.3))
        added = rng.choice(["{} ({})", "{}, {}", "{} {}"])

        def reworded(name: str) -> str:
            """With its owner's name before it, or with only some of its words."""
            words = [x for x in name.split() if rng.random() < 0.7]
            return " ".join([rng.choice(["", rng.choice(pool[:30])]), *words]).strip()

        return field._replace(
            related=lambda x: rng.choice([vary.swapped, self._sequel])(x),
            other=lambda x: rng.choice([vary.variant, vary.variant, vary.safe, reworded])(x),
            forms=[str] * 4 + [lambda x: added.format(x, rng.choice(pool[:50]))],
        )

    def category(self) -> Field:
        words = self._rng.choice([self._material.names["rare words"], "ABCDEFGHJKLMNPRSTW"])
        pool = self._rng.sample(words, min(self._between(2, 40), len(words)))
        return self._pooled(pool, self._rng.uniform(0, 2))._replace(
            forms=[str, str, lambda x: x[:3]]
        )

    def title(self, most: int = 0) -> Field:
        rng, most = self._rng, most or self._between(2, 16)
        texts = rng.choice(list(self._material.sentences.values()))

        def new(_: list[Any]) -> str:
            words = " ".join(rng.choices(texts, k=1 + most // 12)).split()
            count = rng.randint(1 + most // 4, most)
            start = rng.randint(0, max(len(words) - count, 0))
            return " ".join(words[start : start + count])

        def other(text: str) -> str:
            if rng.random() < 0.5:
                return self._material.known.surface(text, 1 + most // 8)
            return " ".join(x for x in text.split() if rng.random() < 0.85)

        return Field(new, min(5 * most, 24), self._sequel, other)

    def description(self) -> Field:
        """The next in a series has a part of it."""
        field, rng = self.title(self._between(15, 60)), self._rng

        def related(text: str) -> str:
            words = text.split()
            start = rng.randrange(len(words))
            return " ".join(
                [*words[start : start + len(words) // 2], *field.new([]).split()[: len(words)]]
            )

        return field._replace(related=related)

    def junk(self) -> Callable[[str], str]:
        """What spoils a text, so that it is like others that are spoilt: a wrong encoding, a few
        words over and over, or a stock phrase."""
        rng, stock = self._rng, self.title(3).new([])
        letters = [chr(rng.randrange(0x410, 0x450)) for _ in range(40)] + [
            chr(rng.randrange(0x4E00, 0x5E00)) for _ in range(rng.choice([0, 200]))
        ]
        words, parted = self.title(self._between(4, 30)).new([]).split(), rng.choice(["", " "])

        def misread(text: str) -> str:
            found = "".join(rng.choice(letters) if x.isalpha() else x for x in text[::2]).encode()
            return re.sub(r"\W+", parted, found.decode("cp1252", "replace")) or text

        def repeated(text: str) -> str:
            return " ".join(rng.choices(words, k=len(text.split()) + 1))

        def numbered(text: str) -> str:
            return (
                text if len(text) < 40 else " ".join(f"{stock} {i}" for i in range(len(text) // 12))
            )

        return rng.choice([misread, misread, repeated, numbered])

    def street(self) -> Field:
        pool = self._rng.sample(self._material.surnames[:20_000], self._between(10, 3000))
        field = self._pooled([f"{x} {self._rng.choice(_STREETS)}" for x in pool], 0.6)
        return field._replace(other=self._material.vary.safe, forms=[str, str, lambda x: x[:-3]])

    def address(self) -> Field:
        house, street = self.integer(1, self._between(60, 9000)), self.street()
        return Field(
            lambda row: f"{house.new(row)} {street.new(row)}",
            house.bits + street.bits,
            lambda x: f"{house.new([])} {x.split(' ', 1)[1]}",
            lambda x: self._rng.choice(
                [
                    self._material.vary.safe(x),
                    f"{x}, Suite {house.new([])}",
                    x.rpartition(" ")[0],
                    re.sub(r"\d+", lambda y: str(int(y[0]) + 2), x),
                ]
            ),
            street.forms,
        )

    def integer(self, low: int = 1, count: int = 0) -> Field:
        rng, count = self._rng, count or self._between(5, 3000)
        power = rng.choice([1, 1, 2, 3])
        return Field(
            lambda _: low + int(count * rng.random() ** power),
            math.log2(count) - power / 2,
            lambda x: x + 1,
            lambda x: x + rng.choice([-1, 1]),
            [str, str, str, "{:03}".format],
        )

    def pages(self) -> Field:
        first, rng = self.integer(1, self._between(100, 2000)), self._rng
        forms = ("{}-{}", "pp. {}-{}", "pages {}-{}", "{} - {}", "p. {}")
        return Field(
            lambda row: (x := first.new(row), x + rng.randint(1, 30)),
            first.bits,
            lambda x: (x[1] + 1, x[1] + rng.randint(2, 30)),
            lambda x: (x[0], x[1] % 100),
            [functools.partial(lambda form, x: form.format(*x), form) for form in forms],
        )

    def choice(self) -> Field:
        """One of a few months, sizes or other kinds, in which a whole list's things may come."""
        rng, step = self._rng, self._rng.choice([1, 7, 30, 30, 365])
        form, start = self._rng.choice(self.date().forms), 738_000 - rng.randrange(3000)
        unit, number = rng.choice(_UNITS), rng.choice([1, 2, 10, 50, 250])
        days = [form(start + step * i) for i in range(12)]
        amounts = [f"{number * i}{unit}" for i in range(1, 13)]
        words = rng.sample(self._material.names["rare words"], 12)
        pool = rng.choice([days, days, amounts, list(_SIZES), words])[: self._between(2, 12)]
        following = dict(zip(pool, pool[1:] + pool[:1], strict=True))
        return self._pooled(pool, 0)._replace(related=following.get)

    def year(self) -> Field:
        field = self.integer(self._rng.randint(1900, 1990), self._between(8, 90))
        return field._replace(forms=[str, str, str, lambda x: f"{x % 100:02}", "{}-01-01".format])

    def date(self) -> Field:
        rng, days, step = self._rng, self._between(200, 36_000), self._rng.choice([1, 7, 30, 365])
        forms = ("%Y-%m-%d", "%Y-%m-%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d %B %Y")
        return Field(
            lambda _: 738_000 - rng.randrange(days),
            math.log2(days),
            lambda x: x + step,
            lambda x: x + rng.choice([-1, 1]) * rng.choice([1, 2, 9, 30, 365]),
            [functools.partial(_dated, form) for form in forms],
        )

    def code(self) -> Field:
        """A phone number or an id."""
        rng, digits = self._rng, self._rng.randint(5, 10)
        starts = [rng.choice(["", "", "AB", "K", str(rng.randint(200, 999))]) for _ in range(3)]
        starts = rng.choice([[""], starts[:1], starts])
        return Field(
            lambda _: (rng.choice(starts), rng.randrange(10 ** (digits - 1), 10**digits)),
            3.3 * digits,
            lambda x: (x[0], x[1] + rng.choice([1, 1, 2, 10, 37])),
            lambda x: (x[0], x[1] + rng.choice([0, 0, rng.randint(1, 99), rng.randrange(x[1])])),
            [lambda x: f"{x[0]}{x[1]}"] * 2 + [lambda x: f"{x[0]} {x[1] // 1000}-{x[1] % 1000:03}"],
        )

    def amount(self) -> Field:
        """A price or a length, which a source may give in its own unit."""
        rng, spread, noise = self._rng, self._rng.uniform(0.3, 2), 10 ** self._rng.uniform(-3, -0.6)
        middle, places = rng.uniform(2, 7), rng.choice([0, 2, 2])
        return Field(
            lambda _: round(rng.lognormvariate(middle, spread), places),
            7,
            None,
            lambda x: round(x * rng.lognormvariate(0, noise), places),
            [
                str,
                str,
                "{:.2f}".format,
                "${:,.2f}".format,
                lambda x: f"{x / 60:.3f}",
                lambda x: f"{x // 60:.0f}:{int(x % 60):02}",
            ],
        )

    def coordinate(self) -> Field:
        rng, span = self._rng, 10 ** self._rng.uniform(-0.5, 2)
        middle, noise = rng.uniform(-60, 60), span * 10 ** rng.uniform(-4.5, -2.7)
        return Field(
            lambda _: rng.gauss(middle, span / 3),
            8,
            lambda x: rng.gauss(x, 30 * noise),
            lambda x: rng.gauss(x, noise),
            [functools.partial(_rounded, places) for places in (2, 4, 4, 5, 6)],
        )

    def following(self, column: int) -> Field:
        """One that repeats or follows from an earlier column, as a postcode follows the town."""
        if self._rng.random() < 0.2:
            return Field(lambda row: str(row[column])[:20], 0)
        base = self._rng.choice([self.category, self.integer, self.code, self.street])()
        of_value = functools.cache(lambda _: base.new([]))
        return base._replace(new=lambda row: of_value(row[column]), bits=0)

    def email(self, columns: int) -> Field:
        """It is made from so many columns at the start."""
        rng, hosts = self._rng, self._pooled(self._material.surnames[: self._between(4, 3000)], 1)

        def new(row: list[Any]) -> str:
            words = re.findall(r"\w+", " ".join(map(str, row[:columns])).lower())[:2] or ["a"]
            words[0] = words[0][: rng.choice([1, 20])]
            user = rng.choice(["", "."]).join(words) + rng.choice(["", str(rng.randint(1, 99))])
            return f"{user}@{hosts.new(row).lower()}.{rng.choice(['com', 'org'])}"

        return Field(new, 10)

    def _name(self, names: Sequence[str]) -> Field:
        vary, count = self._material.vary, min(self._between(150, 40_000), len(names))
        field = self._pooled(self._rng.sample(names, count), self._rng.uniform(0.4, 1))
        return field._replace(
            other=lambda x: vary.respelt(x.lower()), forms=[str] * 12 + [lambda x: x[:1]]
        )

    def _sequel(self, text: str) -> str:
        if re.search(r"\d", text):
            return re.sub(r"\d+(?=\D*$)", lambda found: str(int(found[0]) + 1), text)
        number = self._rng.choice([2, 2, "II", *_EDITIONS[: self._rng.randint(0, 9)]])
        return f"{text} {self._rng.choice(_SEQUELS).format(number)}"

    def _pooled(self, pool: Sequence[str], skew: float) -> Field:
        """The earlier values are the commoner, by a power of their rank."""
        weights = [(rank + 3.0) ** -skew for rank in range(len(pool))]
        totals = list(itertools.accumulate(weights))
        bits = -math.log2(sum(x * x for x in weights) / totals[-1] ** 2)
        return Field(lambda _: self._rng.choices(pool, cum_weights=totals)[0], bits)

    def _between(self, low: int, high: int) -> int:
        return between(self._rng, low, high)


def between(rng: random.Random, low: float, high: float) -> int:
    """As likely in each order of magnitude."""
    return round(math.exp(rng.uniform(math.log(low), math.log(max(low, high)))))


def _initials(name: str) -> str:
    return f"{name[0]}. {name.split()[-1]}"


def _listed(form: Callable[[str], str], mark: str, names: Sequence[str]) -> str:
    return mark.join(map(form, names))


def _dated(form: str, day: int) -> str:
    return datetime.date.fromordinal(day).strftime(form)


def _rounded(places: int, value: float) -> str:
    return str(round(value, places))
