"""The time of one query against an `Index`, and what a long list's shortcuts lose."""

import dataclasses
import logging
import random
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from baselines.studies.duplicate_scale import edited, sentences
from smd_jax import Index
from smd_jax.bench.studies import records
from smd_jax.data import load_dataset
from smd_jax.matching.scorer import ListScorer
from smd_jax.tables import display

_log = logging.getLogger(__name__)

_SHORT, _LONG = 20_000, 1_000_000
_QUERIES, _TURN = 1000, 100


def run(corpus: str | None, folder: Path) -> list[records.Record]:
    """The lists are Quora's training questions, and its test questions are the queries.

    With a `corpus`, its sentences and edited copies fill a list of a million.
    """
    log, quora, draw = (
        records.Log(folder / "searches.json"),
        load_dataset("quora"),
        random.Random(0),
    )
    assert quora.train and quora.test
    texts = list(dict.fromkeys(text for pair in quora.train.texts for text in pair))
    queries = draw.sample(
        sorted({left for left, _ in quora.test.texts}.difference(texts)), _QUERIES
    )
    if log.find(key := {"long": bool(corpus)}) is None:
        with tempfile.TemporaryDirectory() as scratch:
            indexes, figures = {}, {}
            for size in (_SHORT, _LONG)[: 1 + bool(corpus)]:
                texts += sentences(corpus or "") if size > len(texts) else []
                texts += [edited(draw.choice(texts), draw) for _ in range(size - len(texts))]
                indexes[size], figures[f"{size:,}"] = _stored(
                    texts[:size], Path(scratch, str(size))
                )
            ours = {f"{size:,}": _one_query(index) for size, index in indexes.items()}
            for name, seconds in _medians(ours | _tfidf(texts[:_SHORT]), queries).items():
                figures.setdefault(name, {})["One query, ms"] = 1000 * seconds
            for size, index in indexes.items():
                figures[f"{size:,}"]["First match as in a full search"] = agreement(index, queries)
        log.add(key | {"figures": figures})
    return [record for record in log.records if record["long"] == key["long"]]


def agreement(index: Index, queries: list[str]) -> float:
    """With a search that compares every vector, and follows spellings to a million texts."""
    scorer = ListScorer.of(None)
    policy = dataclasses.replace(scorer.policy, visits=_LONG)
    full = Index((), dataclasses.replace(scorer, policy=policy))
    full._prepared = index._prepared._replace(cells=None)
    parts = (queries[start : start + _TURN] for start in range(0, len(queries), _TURN))
    wanted = [rows for part in parts for rows in full.search(part, 1).rows]
    return float(np.mean(np.equal(wanted, index.search(queries, 1).rows)))


def _stored(texts: list[str], folder: Path) -> tuple[Index, dict[str, float]]:
    _log.info("Preparing %s texts.", f"{len(texts):,}")
    times = [time.perf_counter()]
    Index(texts).save(folder)
    times.append(time.perf_counter())
    index = Index.load(folder)
    built, opened = np.diff([*times, time.perf_counter()]).tolist()
    size = sum(file.stat().st_size for file in folder.iterdir()) / 1e6
    return index, {"Build and save, s": built, "Open, s": opened, "Folder, MB": size}


def _one_query(index: Index) -> Callable[[str], Any]:
    return lambda query: index.search([query])


def _tfidf(texts: list[str]) -> dict[str, Callable[[str], Any]]:
    """As it is usually written, and with the matrix transposed beforehand, which is quickest."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    grams = TfidfVectorizer(
        analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True, dtype=np.float32
    )
    by_text = grams.fit_transform(texts)
    by_gram = by_text.T.tocsr()

    def best(scores: Any) -> np.ndarray:
        return np.argpartition(-scores.toarray().ravel(), 3)[:3]

    return {
        "Character TF-IDF": lambda query: best(by_text @ grams.transform([query]).T),
        "Character TF-IDF, inverted": lambda query: best(grams.transform([query]) @ by_gram),
    }


def _medians(searches: dict[str, Callable[[str], Any]], queries: list[str]) -> dict[str, float]:
    """They take turns, and none sees a query twice."""
    times: dict[str, list[float]] = {name: [] for name in searches}
    for start in range(0, len(queries), _TURN):
        for name, search in searches.items():
            for query in queries[start : start + _TURN]:
                started = time.perf_counter()
                search(query)
                times[name].append(time.perf_counter() - started)
    return {name: float(np.median(each)) for name, each in times.items()}


def table(runs: Sequence[records.Record]) -> str:
    figures = runs[-1]["figures"]
    titles = list(next(iter(figures.values())))
    rows = [
        [name, *(f"{x[t]:.4g}" if t in x else "" for t in titles)] for name, x in figures.items()
    ]
    return display.markdown([["", *titles], *rows])
