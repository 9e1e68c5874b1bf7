"""The rows of a made-up table: each source writes a thing in its own way, and with its faults."""

import functools
import itertools
import random
import string
import uuid
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from smd_jax.pretraining.made_up.fields import Field, Fields
from smd_jax.pretraining.made_up.material import Material
from smd_jax.pretraining.made_up.schemas import Schema

SOURCES = 8
# A source may lack a column, join it to another or swap the two, have values of its own, or put
# them otherwise.
_LACK, _JOIN, _SWAP, _OWN, _OTHER = "lack", "join", "swap", "own", "other"
# What may be left around a value that was cut out of running text.
_MARKS = ("{}", "{}", "{}.", "{},", "{}.", "({})", "({}).", "'{},'", "in {}", "{}:")
_HABITS = [(), (), (), (_LACK,), (_LACK, _JOIN, _JOIN), (_SWAP, _SWAP), (_OWN, _OTHER, _OTHER)]

# From the count of the rows. A copy was seldom entered straight after its original.
_ROW_IDS: list[Callable[[int], str]] = [
    str,
    lambda x: str(x * 7919 % 100_003),
    lambda x: f"C{x + 10_000}",
    lambda x: f"C{x * 7919 % 100_003}",
    lambda x: f"rec-{x * 7919 % 100_003:06}",
    lambda x: str(uuid.uuid5(uuid.NAMESPACE_OID, str(x))),
    lambda x: uuid.uuid5(uuid.NAMESPACE_OID, str(x)).hex[:12],
]

Thing = Callable[[int, bool], list[str]]  # Gives a row of it from a source, clean or with faults.


class _Faults(NamedTuple):
    """How often each happens to a cell, or whether it does."""

    typo: float = 0.8
    other: float = 0.8
    replaced: float = 0.25
    blank: float = 0.5
    cut: float = 0.2
    moved: float = 0.25


def table(material: Material, count: int) -> Iterator[Thing]:
    size = max(count, 300)  # A short list is a part of a larger world.
    schema = Schema(make := Fields(material, size), material.rng, size)
    writer = _Writer(schema, make, material.rng)
    return (functools.partial(writer.row, thing) for thing in schema.things(count))


class _Writer:
    """One table's sources and their habits, drawn at random."""

    def __init__(self, schema: Schema, make: Fields, rng: random.Random) -> None:
        self._rng, self._fields, self._width = rng, schema.fields, schema.width
        self._level, self._one_fault = 10 ** rng.uniform(-1.3, -0.1), rng.random() < 0.2
        usual = [rng.choice([0, 0.1, 0.3, 1]) * chance for chance in _Faults()]
        usual[0] += 0.05
        self._faults = [
            _Faults(*(x * rng.choice([0.2, 1, 1, 1.5]) for x in usual)) for _ in self._fields
        ]
        self._slips = rng.choice([0.1, 0.1, 0.5])
        # How often sources disagree, and how often one repeats its own version of a value.
        self._loose, self._kept = rng.choice([0, 0, 0, 0.1, 0.25]), rng.choice([0, 0, 0.5, 0.9])
        # Where people copy freehand, as in citations, each row is written in a way of its own.
        self._freehand = rng.choice([0] * 9 + [0.3, 0.6, 1])
        if self._freehand:
            self._level, self._one_fault, self._loose = (
                rng.uniform(0.2, 0.7),
                False,
                rng.choice([0, 0.1]),
            )
        self._left_out = [0, *(rng.choice([0, 0.1, 0.4, 0.8]) for _ in self._fields[1:])]
        self._written: dict[tuple[Any, ...], Any] = {}
        varied, habits = rng.choice([0, 0, 0.3, 0.8]), [*rng.choice(_HABITS), *rng.choice(_HABITS)]
        self._forms, self._habits = {}, {}
        for column, field in enumerate(self._fields):
            usual_form = rng.choice(field.forms)
            for key in itertools.product(range(SOURCES), [column]):
                self._forms[key] = rng.choice(field.forms) if rng.random() < varied else usual_form
                if habits and column and rng.random() < 0.25:
                    self._habits[key] = rng.choice(habits), rng.randrange(2)
        # Some columns tell of the row and not of the thing, such as its source or its number.
        start, dated, sorted_ = rng.randint(1, 9000), make.date(), make.category()
        serial, row_id = itertools.count(start), _ROW_IDS[start % len(_ROW_IDS)]
        kinds: list[Callable[[int], str]] = [
            "export_{}.csv".format,
            lambda _: row_id(next(serial)),
            lambda _: dated.forms[0](dated.new([])),
            lambda _: sorted_.new([]),
        ]
        self._of_rows = rng.choices(kinds, k=rng.choice([0] * 7 + [1, 1, 2, 3]))

    def row(self, thing: tuple[Any, ...], source: int, clean: bool) -> list[str]:
        """A `clean` one has no faults, but is written as its source writes."""
        rng, cells, moves = self._rng, [], []
        for column, faults in enumerate(self._drawn(clean)):
            habit, target = self._habits.get((source, column), ("", 0))
            freely = not clean and rng.random() < self._freehand
            left_out = freely and rng.random() < self._left_out[column]
            if thing[column] is None or faults.blank or habit == _LACK or left_out:
                cells.append("")
                continue
            loose = 0 if clean else self._loose
            value = self._value(thing, source, column, faults, habit, loose)
            field = self._fields[column]
            cell = self._freely(field, value) if freely else self._forms[source, column](value)
            cell = mistyped(cell, rng, self._slips) if faults.typo else cell
            if faults.cut and len(cell) > 7:
                cell = cell[: rng.randint(len(cell) // 2, len(cell))]
            cells.append(cell)
            if habit in (_JOIN, _SWAP):
                moves.append((column, *((target, False) if habit == _JOIN else (column - 1, True))))
            elif faults.moved:
                moves.append((column, max(column - 1, 0), rng.random() < 0.6))
        for i, j, swapped in (move for move in moves if move[0] != move[1]):
            joined = "", f"{cells[j]} {cells[i]}".strip()
            cells[i], cells[j] = (cells[j], cells[i]) if swapped else joined
        return cells + [of_row(source) for of_row in self._of_rows]

    def _freely(self, field: Field, value: Any) -> str:
        """In any of its forms. A name may lose words, or have them cut short."""
        rng, words = self._rng, self._rng.choice(field.forms)(value).split()
        if len(words) > 2 and field.bits < 12 and (care := rng.choice([0, 0.2, 0.5])):
            words = [x for x in words if rng.random() > care] or words
            words = [f"{x[:4]}." if x[5:] and rng.random() < care else x for x in words]
        return rng.choice(_MARKS).format(" ".join(words))

    def _drawn(self, clean: bool) -> list[_Faults]:
        """In some tables, each copy has about one fault."""
        rng, scale = self._rng, 0 if clean else 0.03 if self._one_fault else self._level
        found = [_Faults(*(rng.random() < scale * x for x in each)) for each in self._faults]
        if self._one_fault and not clean:
            one = rng.randrange(self._width)
            replaced = one > 1 and rng.random() < 2 * self._faults[one].replaced
            found[one] = found[one]._replace(typo=not replaced, replaced=replaced)
        return found

    def _value(
        self,
        thing: tuple[Any, ...],
        source: int,
        column: int,
        faults: _Faults,
        habit: str,
        loose: float,
    ) -> Any:
        rng, field, value = self._rng, self._fields[column], thing[column]
        key, far = (thing, source, column), rng.random() < loose
        if key in self._written and rng.random() < self._kept:
            return self._written[key]
        if faults.replaced or (habit == _OWN and field.bits < 9) or (far and not field.other):
            value = field.new([*thing])
        elif field.other and (faults.other or habit == _OTHER or far or rng.random() < 2 * loose):
            for _ in range(1 + far):
                value = field.other(value) or value
        self._written[key] = value
        return value


def mistyped(text: str, rng: random.Random, again: float) -> str:
    """A slip of one character, and by this chance another."""
    if text:
        at = rng.randrange(len(text))
        new = rng.choice(string.digits if text[at].isdecimal() else string.ascii_lowercase)
        ends = [x + text[at + 1 :] for x in (new, new, "", text[at] + new)]
        text = text[:at] + rng.choice([*ends, text[at : at + 2][::-1] + text[at + 2 :]])
    return mistyped(text, rng, again) if rng.random() < again else text
