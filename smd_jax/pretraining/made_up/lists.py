"""A made-up list, or two to match, with any share of copies from none up."""

import random
from collections.abc import Callable
from typing import NamedTuple

from smd_jax.pretraining.made_up import products, tables, texts
from smd_jax.pretraining.made_up.fields import between
from smd_jax.pretraining.made_up.material import Material
from smd_jax.pretraining.made_up.tables import SOURCES, Thing

# How often each kind of list comes: alone, and as two to match.
_KINDS = {
    tables.table: (64, 42),
    texts.names: (13, 26),
    texts.sentences: (8, 7),
    texts.near_misses: (7, 5),
    products.offers: (4, 7),
    products.catalogue: (4, 13),
}
_SIZES = {(2, 8): 8.0, (8, 60): 7.0, (60, 900): 6.0, (900, 12_000): 2.2}  # Short ones cost little.
_MOST_TEXTS, _MOST_QUERIES = 5000, 350


class MadeUp(NamedTuple):
    """`things` says which thing each row is. With `queries`, those are sought in it."""

    names: list[str]
    rows: list[list[str]]
    things: list[int]
    queries: "MadeUp | None" = None
    one_to_one: bool = False


def make_up(material: Material, seed: str) -> MadeUp:
    (rng := material.rng).seed(seed)
    size = between(rng, *rng.choices(list(_SIZES), list(_SIZES.values()))[0])
    two, copies = rng.random() < 0.35, _copies(rng, size > 40)
    count = size if two else max(round(100 * size / sum(copies() for _ in range(100))), 2)
    [kind] = rng.choices(list(_KINDS), [shares[two] for shares in _KINDS.values()])
    things = list(kind(material, count if kind is tables.table else min(count, _MOST_TEXTS)))
    if len(things) < 2:
        return make_up(material, f"{seed} again")
    return _two_lists(things, rng) if two else _one_list(things, copies, rng)


def _copies(rng: random.Random, large: bool) -> Callable[[], int]:
    """What draws the number of rows of a thing. Only a `large` list has room for dozens."""
    few, most, tail = 10 ** rng.uniform(-2.3, -0.3), rng.randint(2, 7), rng.uniform(0.9, 2.5)
    usual, mean, long_tail = rng.uniform(0.4, 0.95), between(rng, 3, 25), rng.uniform(0.4, 0.9)
    if large and rng.random() < 0.2:
        return rng.choice([
            lambda: 1 + int(rng.expovariate(1 / mean)),
            lambda: min(int(rng.paretovariate(long_tail)), rng.randint(mean, 5 * mean)),
        ])  # fmt: skip
    return rng.choice([
        lambda: 1,
        lambda: 1,
        lambda: 1 + (rng.random() < few),
        lambda: 1 + (rng.random() < few) * min(int(rng.paretovariate(tail + 1)), 6),
        lambda: 1 + (rng.random() < few) * rng.randint(1, most),
        lambda: 1 + (rng.random() < usual),
        lambda: most if rng.random() < usual else rng.randint(1, most),
        lambda: rng.randint(1, most),
        lambda: min(int(rng.paretovariate(tail)), 40),
    ])  # fmt: skip


def _one_list(things: list[Thing], copies: Callable[[], int], rng: random.Random) -> MadeUp:
    sources, original, rows = rng.randint(1, SOURCES), rng.random() < 0.7, []
    for number, thing in enumerate(things):
        first = rng.randrange(sources)
        rows += [
            (thing((first + i) % sources, original and not i), number) for i in range(copies())
        ]
    rng.shuffle(rows)
    return _of(rows)


def _two_lists(things: list[Thing], rng: random.Random) -> MadeUp:
    """Some queries have no match, and the two lists may have different columns."""
    matched = rng.choice([0, 1, *(rng.uniform(least, 1) for least in (0, 0, 0.5, 0.5, 0.9))])
    count = rng.choice([between(rng, 1, len(things)), rng.randint(1, len(things)), len(things)])
    asked = rng.sample(range(len(things)), min(count, _MOST_QUERIES * rng.choice([1, 1, 1, 3])))
    absent = set([x for x in asked if rng.random() >= matched][: len(things) - 1])
    # How often a thing is sought twice, and how often it is listed twice.
    again, twice = rng.choice([0, 0, 0.2, 0.5]), rng.choice([0] * 7 + [0.03, 0.03, 0.4])
    clean, listed = rng.random() < 0.7, list[tuple[list[str], int]]()
    for number, thing in enumerate(things):
        rows = 0 if number in absent else 1 + (rng.random() < twice)
        listed += ((thing(0, clean and not i), number) for i in range(rows))
    queries = [(things[n](1, False), n) for n in asked for _ in range(1 + (rng.random() < again))]
    first, second = _of(queries), _of(listed)
    if len(first.names) > 1 and rng.random() < 0.3:
        kept = [0, *(i for i in range(1, len(first.names)) if rng.random() < 0.7)]
        cells = [[row[i] for i in kept] for row in first.rows]
        cells = [[" ".join(row)] for row in cells] if rng.random() < 0.2 else cells
        first = MadeUp([f"query {i}" for i in range(len(cells[0]))], cells, first.things)
    return second._replace(queries=first, one_to_one=not (again or twice) and rng.random() < 0.5)


def _of(rows: list[tuple[list[str], int]]) -> MadeUp:
    cells, things = map(list, zip(*rows, strict=True))
    return MadeUp([f"column {i}" for i in range(len(cells[0]))], cells, things)
