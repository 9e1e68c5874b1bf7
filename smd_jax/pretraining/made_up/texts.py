"""Made-up lists of one column: names and sentences, with look-alikes among them."""

import functools
from collections.abc import Iterator

from smd_jax.pretraining.made_up.fields import Fields
from smd_jax.pretraining.made_up.material import Material
from smd_jax.pretraining.made_up.tables import Thing, mistyped


def names(material: Material, count: int) -> Iterator[Thing]:
    """As in an encyclopaedia's titles, many may be of a series or differ in one word."""
    rng, vary = material.rng, material.vary
    kind = rng.choice([*material.names, "organisations", "phrases", "people", "codes", "addresses"])
    pool = _pool(material, kind, count)
    ending = rng.choice(["", "", f" {rng.choice(material.names['phrases']).split()[-1]}"])
    pool = [x + ending * (rng.random() < 0.7) for x in rng.sample(pool, min(count, len(pool)))]
    series = rng.choice([0, 0.05, 0.2, 0.5]) * (kind != "codes")
    for i, name in enumerate(pool[:-1]):
        if rng.random() < series:
            both = name, vary.swapped(name)
            pool[i : i + 2] = vary.qualified(*both) if rng.random() < 0.5 else both
    careless, again = rng.choice([0.03, 0.03, 0.03, 0.1, 0.5, 1]), rng.uniform(0, 0.7)
    renamed, other = (
        rng.choice([0, 0.08, 0.16, 0.25]),
        vary.other_form if kind == "people" else vary.variant,
    )

    def copy(name: str) -> str:
        if kind == "codes":
            return rng.choice([name.replace("-", " "), f"#{name}", f"{name}."])
        if rng.random() < careless:
            return rng.choice([vary.safe(name), mistyped(name, rng, again)])
        changed = (vary.swapped(name) if rng.random() < renamed else other(name)) or vary.safe(name)
        return copy(changed) if rng.random() < again else changed

    def row(name: str, source: int, clean: bool) -> list[str]:
        return [name if clean else copy(name)]

    return (functools.partial(row, name) for name in dict.fromkeys(pool))


def sentences(material: Material, count: int) -> Iterator[Thing]:
    """Paraphrases with their near misses, or other texts with slips."""
    rng, reworded = material.rng, material.rng.choice([0, 0.5, 1, 1])
    groups, misses = rng.choice(material.paraphrases), rng.choice([0.1, 0.5, 1])
    if rng.random() < 0.7:  # Groups that are near each other have one subject.
        groups = groups[(start := rng.randrange(len(groups))) : start + 2 * count]
    found = []
    for same, others in rng.sample(groups, min(count, len(groups))):
        found += [rng.sample(same, len(same)), *([x] for x in others if rng.random() < misses)]
    if not reworded and rng.random() < 0.5:
        texts = rng.choice(list(material.sentences.values()))
        found = [[text] for text in rng.sample(texts, min(count, len(texts)))]

    def row(texts: list[str], source: int, clean: bool) -> list[str]:
        if not clean and texts[1:] and rng.random() < reworded:
            return [rng.choice(texts[1:])]
        return [texts[0] if clean else material.known.surface(texts[0], rng.randint(1, 3))]

    return (functools.partial(row, texts) for texts in found[:count])


def near_misses(material: Material, count: int) -> Iterator[Thing]:
    """Texts of any kind, many beside one with another number, unit, name or negation."""
    rng, found = material.rng, list[tuple[str, str | None]]()
    for left, right, _, same in material.known.pairs(min(count, 400) + 1, str(rng.random())):
        if max(len(left), len(right)) < 300:
            found += [(left, right)] if same else [(left, None), (right, None)]

    def row(text: str, copy: str | None, source: int, clean: bool) -> list[str]:
        return [text if clean else copy or material.known.surface(text, rng.randint(1, 2))]

    return (functools.partial(row, *both) for both in found[:count])


def _pool(material: Material, kind: str, count: int) -> list[str]:
    rng, make = material.rng, Fields(material, count)
    if pool := material.names.get(kind):
        word, start = rng.choice(rng.choice(pool).split()), rng.randrange(len(pool))
        alike, run = [x for x in pool if word in x], pool[max(start - 3 * count, 0) : start + count]
        return rng.choice([pool, run, alike if len(alike) > count else pool])
    makers = {"people": make.person, "addresses": make.address}
    field = makers.get(kind, rng.choice([make.code, make.date]))()
    values = [field.new([]) for _ in range(count)]
    values += map(field.related or str, values[: count // 3])
    return list(map(rng.choice(field.forms), values))
