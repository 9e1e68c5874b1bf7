import random

import numpy as np
import pytest


class Near:
    """Scores texts that start with a number by how near those numbers are."""

    def __init__(self, step=0.05):
        self.step, self.calls = step, 0

    def score(self, pairs):
        self.calls += len(pairs)
        return np.array([1 - self.step * abs(_number(a) - _number(b)) for a, b in pairs])


def _number(text):
    first = text.split()[0].rstrip(",")
    return float(first) if first[0].isdigit() else len(text)


@pytest.fixture
def near():
    return Near()


@pytest.fixture(scope="session")
def people():
    """Makes a table of made-up people. Rows with one `thing` are copies, with slips and blanks."""

    def make(count, *, copies, household=1, twins=0, shuffled=True):
        rng, rows = random.Random(0), []

        def word(syllables):
            return "".join(
                rng.choice("bdfghklmnprstvz") + rng.choice("aeiou") for _ in range(syllables)
            ).title()

        def date():
            return f"{rng.randint(1940, 2015)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"

        firsts, towns = [word(3) for _ in range(150)], [word(3) for _ in range(6)]
        for thing in range(count):
            if thing % household == 0 and not (twin := bool(rows) and rng.random() < twins):
                last, street, town = (
                    word(4),
                    f"{rng.randint(1, 99)} {word(3)} Street",
                    rng.choice(towns),
                )
            first = rng.choice([x for x in firsts if not rows or x != rows[-1][0]])
            born = born if twin else date()
            row = [first, last, born, street, town, f"{first}.{word(4)}@example.org".lower(), thing]
            copy = [*row]
            for column in rng.sample([1, 3, 5], rng.randint(1, 2)):
                at = len(copy[column]) // 2
                copy[column] = copy[column][:at] + copy[column][at + 1 :]
            copy[3] = copy[3].replace("Street", rng.choice(["St", "Street"]))
            copy[blank] = (
                "" if (blank := rng.choice([2, 4, 5])) and rng.random() < 0.4 else copy[blank]
            )
            rows += [row, copy][: 1 + (rng.random() < copies)]
        if shuffled:
            rng.shuffle(rows)
        names = "first", "last", "born", "street", "town", "email", "thing"
        return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))

    return make
