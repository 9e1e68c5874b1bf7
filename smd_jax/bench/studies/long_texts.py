"""Tickets and articles: planted leaks, copies with one change, search, and the time of each."""

import collections
import functools
import gzip
import random
import re
import string
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from smd_jax import InputError, PairModel, find_duplicates, match
from smd_jax.base.imports import require
from smd_jax.bench import memory
from smd_jax.bench.studies import records
from smd_jax.bench.studies.names import rows_of
from smd_jax.tables import display

KINDS = "part", "footer", "edited", "quotation"
_TICKETS, _ARTICLES = "records/bugs-hadoop", "wikipedia/articles.txt.gz"
_SEEDS, _PLANTED, _COPIES, _WORDS, _QUERIES = (11, 12, 13), 80, 200, 300, 1000
_FOOTER = "This message is meant only for its addressee. If you got it in error, please delete it."

Figures = dict[str, float]


def run(data: Path, folder: Path) -> list[records.Record]:
    if not ((data / _TICKETS).is_dir() and (data / _ARTICLES).is_file()):
        raise InputError(f"{data} needs {_TICKETS} and {_ARTICLES}.")
    dump = gzip.decompress((data / _ARTICLES).read_bytes()).decode()
    articles = [x.strip() for x in re.findall(r"<doc[^>]*>\n(.*?)</doc>", dump, re.S)]
    rows, truth = (rows_of(data / _TICKETS / name) for name in ("records.csv", "truth.csv"))
    tickets, stretches = ["\n".join(row) for row in rows], _stretches(articles)
    jobs: dict[str, Callable[[], Figures]] = {
        "Leaks in tickets": _over_seeds(leaks, tickets),
        "Leaks in articles": _over_seeds(leaks, stretches[:5000]),
        "Long copies": _over_seeds(copies, articles),
        "A shared start": _over_seeds(shared_start, articles),
        "A ticket's duplicate in the first ten": lambda: search(tickets, [x for [x] in truth]),
        "dedupe on the tickets": lambda: _command(data / _TICKETS / "records.csv"),
        **{
            f"{_QUERIES:,} against {x:,}": functools.partial(speed, stretches, x)
            for x in (25_000, 100_000)
        },
    }
    log = records.Log(folder / "long-texts.json")
    for name, job in jobs.items():
        if log.find({"job": name}) is None:
            log.add({"job": name, "figures": job()})
    return log.records


def table(runs: Sequence[records.Record]) -> str:
    rows = [[x["job"], name, f"{y:.3f}"] for x in runs for name, y in x["figures"].items()]
    return display.markdown([["Job", "Figure", "Value"], *rows])


def leak(text: str, kind: str, others: Sequence[str], rng: random.Random) -> str:
    """A third of the text; it with a footer; it with one word in twelve changed; or a quotation."""
    words = text.split()
    if kind == "footer":
        return f"{text}\n\n{_FOOTER}"
    if kind == "edited":
        return " ".join(rng.choice(["also", ""]) if rng.random() < 1 / 12 else x for x in words)
    count = min(len(words), max(len(words) // 3, 25) if kind == "part" else rng.choice([50, 100]))
    part = " ".join(words[(start := rng.randint(0, len(words) - count)) : start + count])
    return part if kind == "part" else f'{rng.choice(others)} "{part}" {rng.choice(others)}'


def leaks(texts: Sequence[str], rng: random.Random) -> Figures:
    """A fifth of the texts are the test set. Any overlap that they had anyway is a false alarm."""
    texts = rng.sample(sorted(set(texts)), len(set(texts)))
    test, train = texts[: len(texts) // 5], texts[len(texts) // 5 :]
    sources = rng.sample([i for i, x in enumerate(train) if len(x.split()) >= 60], _PLANTED)
    planted = [leak(train[x], KINDS[i % len(KINDS)], test, rng) for i, x in enumerate(sources)]
    start, rows = time.perf_counter(), match(planted + test, train, overlap=True).rows
    return {
        "seconds": time.perf_counter() - start,
        "found": float(np.mean([x in y for x, y in zip(sources, rows, strict=False)])),
        "false alarms": float(np.mean(list(map(bool, rows[_PLANTED:])))),
    }


def mistyped(text: str, rng: random.Random, words: str) -> str:
    """With one slip in one word that has this pattern. It keeps its first letter."""
    found = rng.choice(list(re.finditer(words, text)))
    word, at, new = (
        found[0],
        rng.randrange(1, len(found[0]) - 1),
        rng.choice(string.ascii_lowercase),
    )
    slips = {word[:at] + x + word[at + 1 :] for x in ("", new, word[at] + new)}
    slips |= {word[:at] + word[at + 1] + word[at] + word[at + 2 :]}
    return text[: found.start()] + rng.choice(sorted(slips - {word})) + text[found.end() :]


def copies(articles: Sequence[str], rng: random.Random) -> Figures:
    """The share that `dedupe` joins, of texts of 300 to 10,000 words with one thing changed."""

    def replaced(pattern: str, new: Callable[[str], str]) -> Callable[[str], str]:
        def change(text: str) -> str:
            found = rng.choice(list(re.finditer(pattern, text)))
            return text[: found.start()] + new(found[0]) + text[found.end() :]

        return change

    number, name = r"(?<= )\d+(?= )", r"(?<=[a-z] )[A-Z][a-z]{3,}\b"
    changes: dict[str, Callable[[str], str]] = {
        "a typo in any word: joined": lambda x: mistyped(x, rng, r"\b[A-Za-z]{4,}\b"),
        "another number: joined": replaced(number, lambda x: str(int(x) + 1)),
        "another name: joined": replaced(name, lambda x: "Hartley" if x != "Hartley" else "Moss"),
    }
    texts = (_first(x, rng.choice([300, 1000, 3000, 10_000])) for x in rng.sample(articles, 2000))
    chosen = [x for x in texts if x and re.search(number, x) and re.search(name, x)][:_COPIES]
    return {
        title: len(find_duplicates(chosen + list(map(change, chosen))).groups) / len(chosen)
        for title, change in changes.items()
    }


def shared_start(articles: Sequence[str], rng: random.Random) -> Figures:
    """Pairs of 5,000 words that share only their first 1,100."""
    some = rng.sample(list(filter(None, (_first(x, 5000) for x in articles))), 40)
    pairs = [
        (a, f"{_first(a, 1100)} {_first(b, 3900)}")
        for a, b in zip(some[::2], some[1::2], strict=True)
    ]
    scores, labels = PairModel.pretrained().predict(pairs)
    return {"highest score": float(max(scores)), "label 1": float(np.array(labels).mean())}


def search(tickets: list[str], groups: list[str]) -> Figures:
    """Each ticket that has a duplicate is sought among all. It finds itself, so has 11 places."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    sizes = collections.Counter(groups)
    asked = [row for row, group in enumerate(groups) if sizes[group] > 1]

    def by_words() -> list[list[int]]:
        vectors = TfidfVectorizer(sublinear_tf=True, stop_words="english").fit_transform(tickets)
        return np.argsort(-(vectors[asked] @ vectors.T).toarray())[:, :11].tolist()

    found = {}
    ours = functools.partial(match, [tickets[row] for row in asked], tickets, top_k=11)
    for name, job in {"ours": lambda: ours().rows, "word TF-IDF": by_words}.items():
        start, both = time.perf_counter(), zip(asked, job(), strict=True)
        found[f"{name}, seconds"] = time.perf_counter() - start
        right = [any(x != row and groups[x] == groups[row] for x in best) for row, best in both]
        found[name] = float(np.mean(right))
    return found


def speed(stretches: Sequence[str], size: int) -> Figures:
    """Real texts fill the list, and then the same with their words in three other orders."""
    rng, others, own = random.Random(_SEEDS[0]), stretches[:_QUERIES], stretches[_QUERIES:]
    orders: list[Callable[[list[str]], list[str]]] = [
        list,
        lambda x: x[::-1],
        lambda x: x[::2] + x[1::2],
        lambda x: x[::-2] + x[-2::-2],
    ]
    listed = [" ".join(order(text.split())) for order in orders for text in own][:size]
    sources = rng.sample(range(len(listed)), _PLANTED)
    queries = [leak(listed[x], KINDS[i % len(KINDS)], others, rng) for i, x in enumerate(sources)]
    queries += others[_PLANTED:]
    found = {}
    for name, job in {
        "ours": lambda *x: match(*x, overlap=True).rows,
        "datasketch": _minhash,
    }.items():
        start, rows = time.perf_counter(), job(queries, listed)
        found[f"{name}, seconds"] = time.perf_counter() - start
        found[f"{name}, found"] = float(
            np.mean([x in y for x, y in zip(sources, rows, strict=False)])
        )
    return found


def _minhash(queries: Sequence[str], listed: Sequence[str]) -> list[list[int]]:
    """With 128 permutations of 5-word shingles, a quick hash, and a low threshold for the parts."""
    datasketch = require("datasketch", "This study")

    def sketches(texts: Sequence[str]) -> Iterator[object]:
        words = (text.lower().encode().split() for text in texts)
        runs = ([*map(b" ".join, zip(*(x[i:] for i in range(5)), strict=False))] for x in words)
        return datasketch.MinHash.generator(runs, num_perm=128, hashfunc=zlib.crc32)

    index = datasketch.MinHashLSH(threshold=0.1, num_perm=128)
    with index.insertion_session() as session:
        for row, sketch in enumerate(sketches(listed)):
            session.insert(row, sketch, check_duplication=False)
    return list(map(index.query, sketches(queries)))


def _command(file: Path) -> Figures:
    with tempfile.TemporaryDirectory() as scratch:
        flags = f"--data={file}", "--column=1", "--column=2", f"--out={scratch}/groups.csv"
        start = time.perf_counter()
        _, peak = memory.of_command([sys.executable, "-m", "launch.dedupe", *flags])
    return {"seconds": time.perf_counter() - start, "peak memory, GB": peak / 1e9}


def _over_seeds(
    job: Callable[[Sequence[str], random.Random], Figures], texts: Sequence[str]
) -> Callable[[], Figures]:
    def means() -> Figures:
        found = [job(texts, random.Random(seed)) for seed in _SEEDS]
        return {name: float(np.mean([x[name] for x in found])) for name in found[0]}

    return means


def _stretches(articles: Sequence[str]) -> list[str]:
    words = (text.split() for text in articles)
    return [
        " ".join(x[at : at + _WORDS]) for x in words for at in range(0, len(x) - _WORDS, _WORDS)
    ]


def _first(text: str, words: int) -> str:
    """So many, or nothing if it has fewer."""
    return found[0] if (found := re.match(rf"(?:\s*+\S++){{{words}}}", text)) else ""
