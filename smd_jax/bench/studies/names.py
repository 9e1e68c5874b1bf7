"""Finds each of some names among the distinct names of one kind, with no labels."""

import csv
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from smd_jax import Scorer, match
from smd_jax.bench.studies import cosines, languages, records
from smd_jax.inference.cosine import Cosine
from smd_jax.models.readout import SAFE_SCORE

_log = logging.getLogger(__name__)

SCORERS = languages.SCORERS | {"character-tfidf": cosines.character_tfidf}


def run(methods: Sequence[str], lists: Path, folder: Path) -> list[records.Record]:
    """Each folder of `lists` has the names `a.csv`, the queries `b.csv`, and `truth.csv`.

    Every second one, in order of their names, served as dev.
    """
    log = records.Log(folder / "names.json")
    for method in methods:
        if log.find(key := {"method": method}) is None:
            _log.info("Measuring %s", method)
            scorer = SCORERS[method]()
            found = np.array([_measure(scorer, x) for x in sorted(lists.iterdir()) if x.is_dir()])
            figures = {}
            for name, part in {"": found, ", without the dev lists": found[::2]}.items():
                figures[f"Top-1{name}"] = float(part[:, 0].mean())
                figures[f"Precision{name}"] = float(part[:, 1].sum() / max(part[:, 2].sum(), 1))
                figures[f"Recall{name}"] = float(part[:, 1].sum() / part[:, 3].sum())
            log.add(key | {"figures": figures})
    return log.records


def _measure(scorer: Scorer, folder: Path) -> tuple[float, int, int, int]:
    """Top-1. Then, with every third target removed: the first matches that reach `SAFE_SCORE` and
    are right, all that reach it, and the queries that still have their target."""
    names, queries, truth = (rows_of(folder / f"{x}.csv") for x in ("a", "b", "truth"))
    targets, asked = np.array(truth, int).T
    texts, against = [queries[row][0] for row in asked], [name for (name,) in names]
    top_1 = np.mean(_first(scorer, texts, against)[0] == targets)
    kept = np.setdiff1d(np.arange(len(against)), np.unique(targets)[::3])
    rows, scores = _first(scorer, texts, [against[row] for row in kept])
    sure = scores >= SAFE_SCORE
    right = (kept[rows] == targets) & sure
    return float(top_1), int(right.sum()), int(sure.sum()), int(np.isin(targets, kept).sum())


def _first(
    scorer: Scorer, texts: list[str], against: list[str]
) -> tuple[Int[np.ndarray, " texts"], Float[np.ndarray, " texts"]]:
    """A cosine gets a full search."""
    if not isinstance(scorer, Cosine):
        found = match(texts, against, scorer, top_k=1)
        return np.ravel(found.rows), np.ravel(found.scores)
    from sklearn.metrics.pairwise import cosine_similarity

    vectors = scorer.embed(texts + against)
    scores = cosine_similarity(vectors[: len(texts)], vectors[len(texts) :])
    return scores.argmax(1), scores.max(1)


def rows_of(file: Path) -> list[list[str]]:
    with file.open(encoding="utf-8", newline="") as lines:
        return list(csv.reader(lines))[1:]
