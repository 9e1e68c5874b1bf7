"""Made-up catalogues: titles that each shop words in its own way, at times with more columns."""

import functools
import random
import string
from collections.abc import Iterator
from typing import NamedTuple

from smd_jax.pretraining.made_up.fields import Fields, between
from smd_jax.pretraining.made_up.material import Material
from smd_jax.pretraining.made_up.tables import Thing


def offers(material: Material, count: int) -> Iterator[Thing]:
    """Real titles."""
    rng, make = material.rng, Fields(material, count)
    span = min(count * between(rng, 1, 6) * rng.choice([1, 1, 50]), len(material.products))
    start, more = rng.randint(0, len(material.products) - span), rng.choice([0, 0, 1, 2])
    price, words, filled = make.amount(), make.description(), rng.uniform(0.3, 1)

    def row(titles: list[str], cost: float, text: str, source: int, clean: bool) -> list[str]:
        titles.append(title := titles.pop(0))
        text = text if clean or rng.random() < 0.3 else words.new([])
        cells = [f"{rng.choice([*titles, ''])} {text}", str((price.other or float)(cost))]
        return [title, *(cell if rng.random() < filled else "" for cell in cells[:more])]

    for titles in rng.sample(material.products[start : start + span], min(count, span)):
        yield functools.partial(row, rng.sample(titles, len(titles)), price.new([]), words.new([]))


class _Product(NamedTuple):
    """Its `words` start with a colour and end with a size. Its `kind` has those of all like it."""

    brand: str
    kind: list[str]
    words: list[str]
    code: list[str]
    cost: float


def catalogue(material: Material, count: int) -> Iterator[Thing]:
    """Made-up products in ranges, with model codes."""
    rng, make = material.rng, Fields(material, count)
    glosses = " ".join(rng.sample(material.sentences["wordnet-glosses"], 100 + count))
    words = sorted(filter(str.isalpha, set(glosses.split())))
    kinds = [rng.sample(words, 30) for _ in range(2 + count // between(rng, 5, 60))]
    brands, colours = rng.sample(material.surnames[:9000], 2 + count // 15), rng.sample(words, 8)
    price, filler, more = make.amount(), make.description(), rng.choice([0, 1, 2, 2])
    # How often a shop gives the code, each word and each further column, and how it parts a code.
    shops = [
        (rng.choice([1, 0.9, 0.7, 0.3]), rng.uniform(0.4, 0.9), rng.uniform(0.3, 1), mark)
        for mark in rng.choices(["", "", "-", " "], k=2)
    ]

    def row(product: _Product, source: int, clean: bool) -> list[str]:
        (coded, wordy, filled, mark), (brand, kind, own, code, cost) = shops[clean], product
        title = [x for x in own if rng.random() < wordy] + rng.sample(kind, rng.randint(0, 3))
        title = rng.sample(title, len(title)) if rng.random() < 0.5 else title
        if rng.random() < coded:
            written = rng.choice([mark, mark, ""]).join(code[: rng.choice([2, 3, 3, 3])])
            title.insert(rng.choice([0, len(title)]), written)
        title = [brand, *title, *[str(rng.randrange(10**7))] * (not clean and rng.random() < 0.15)]
        told = [*title * clean, *rng.sample(own + kind, rng.randint(2, 12)), filler.new([]) * clean]
        cells = [" ".join(told), str((price.other or float)(cost))]
        return [" ".join(title), *(x if rng.random() < filled else "" for x in cells[:more])]

    product, ranged = None, rng.uniform(0.2, 0.7)
    for _ in range(count):
        if product and rng.random() < ranged:
            product = _next_in_range(product, rng.choice(colours), rng)
        else:
            kind, colour = rng.choice(kinds), rng.choice(colours)
            own = [colour, *kind[:2], *rng.sample(kind, rng.randint(1, 4)), _size(kind, rng)]
            letters = "".join(rng.choices(string.ascii_lowercase, k=rng.randint(1, 4)))
            code = [letters, str(between(rng, 10, 90_000)), colour[: rng.randint(0, 2)]]
            product = _Product(rng.choice(brands), kind, own, code, price.new([]))
        yield functools.partial(row, product)


def _next_in_range(last: _Product, colour: str, rng: random.Random) -> _Product:
    _, kind, words, (letters, number, ending), cost = last
    if colour != words[0] and rng.random() < 0.4:
        return last._replace(words=[colour, *words[1:]], code=[letters, number, colour[:2]])
    words = [*words[:-2], rng.choice(kind), _size(kind, rng)]
    number = str(int(number) + rng.choice([1, 10, 100]))
    return last._replace(words=words, code=[letters, number, ending], cost=1.3 * cost)


def _size(kind: list[str], rng: random.Random) -> str:
    return f"{rng.randint(2, 64)}{kind[0][:2]}"
