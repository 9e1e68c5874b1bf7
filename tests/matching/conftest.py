import itertools
import json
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


@pytest.fixture(scope="session")
def questions(sample):
    """The bundled texts, with exact repeats, copies that have a slip, and blanks among them."""
    splits = sample.train, sample.dev, sample.test
    rng, texts = random.Random(0), [x for split in splits for pair in split.texts for x in pair]
    texts += [text.upper() for text in texts[::40]] + ["", "N/A"]
    texts += [text.replace("the ", "teh ", 1) + " " for text in texts[::7]]
    rng.shuffle(texts)
    return texts


@pytest.fixture
def shards(tmp_path):
    """Writes a table's columns as a folder of shards, with an empty one and Spark's marks."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    def write(columns, name="shards", suffix=".parquet", count=3):
        (folder := tmp_path / name).mkdir()
        table = pa.table(columns)
        ends = [len(table) * part // count for part in range(count + 1)]
        for part, (start, end) in enumerate(itertools.pairwise([*ends[:2], *ends[1:]])):
            file, rows = folder / f"part-{part}{suffix}", table.slice(start, end - start)
            if suffix == ".parquet":
                pq.write_table(rows, file)
            else:
                file.write_text("".join(json.dumps(row) + "\n" for row in rows.to_pylist()))
        (folder / "_SUCCESS").touch()
        (folder / f".part-0{suffix}.crc").write_bytes(b"crc")
        return folder

    return write
