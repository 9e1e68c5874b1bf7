"""`smd dedupe` beside SemHash and paraphrase mining, on the questions of Quora dev and test.

Each method sees a split's questions as one shuffled list, and joins pairs of them: those that it
puts in one group or, for mining, that it lists. Its threshold is the one with the best F1 on dev.
"""

import collections
import dataclasses
import itertools
import logging
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np

from smd_jax import PairModel
from smd_jax.base.imports import require
from smd_jax.bench.studies import cosines, records
from smd_jax.data import Pairs, load_dataset, load_split
from smd_jax.matching import Index, find_duplicates
from smd_jax.matching.linking import Linker
from smd_jax.matching.records import Records
from smd_jax.matching.scorer import ListScorer
from smd_jax.tables import display

_log = logging.getLogger(__name__)

Joined = set[tuple[int, int]]  # The lower row first.
Name = Path | str | None  # Of a model, as `find_duplicates` takes it.
Sweep = Callable[[float], Joined]  # For rising thresholds.

# The thresholds to try on dev, in hundredths.
_CUTS = {
    "semhash": range(54, 85),
    "minilm-mining": range(60, 91),
    "mover": range(54, 75, 2),
    "pretrained": range(50, 81, 3),
    "fast": range(25, 56, 5),
}
METHODS = tuple(_CUTS)
OURS = ("mover", "pretrained", "fast")


@dataclasses.dataclass(frozen=True)
class Questions:
    """A list, and the labels that some pairs of its rows have."""

    texts: list[str]
    labelled: list[tuple[int, int]]
    gold: np.ndarray

    @classmethod
    def of(cls, pairs: Pairs) -> Self:
        texts = sorted({text for pair in pairs.texts for text in pair})
        texts = [texts[i] for i in np.random.RandomState(0).permutation(len(texts))]
        row = {text: i for i, text in enumerate(texts)}
        labelled = [(min(row[a], row[b]), max(row[a], row[b])) for a, b in pairs.texts]
        return cls(texts, labelled, np.array(pairs.labels) == "1")

    def figures(self, joined: Joined) -> dict[str, float]:
        """A joined pair that has no label counts neither for nor against, and is only counted."""
        said = np.array([pair in joined or pair[0] == pair[1] for pair in self.labelled])
        hits = np.sum(said & self.gold)
        return {
            "precision": float(hits / max(said.sum(), 1)),
            "recall": float(hits / self.gold.sum()),
            "f1": float(2 * hits / (said.sum() + self.gold.sum())),
            "unlabelled": len(joined.difference(self.labelled)),
        }


def model_of(method: str, name: str, seed: int, folder: Path) -> Name:
    """`fast` is trained on the named set, unless a study has left it in the folder."""
    if method != "fast":
        return method if method == "mover" else None
    path = folder / (f"fast-{name}-{seed}" if seed else f"fast-{name}")
    if not path.exists():
        _log.info("Training fast on %s, seed %d", name, seed)
        PairModel("fast", seed=seed).fit(load_dataset(name, seed=seed)).save(path)
    return path


def run(methods: Sequence[str], seeds: int, folder: Path) -> list[records.Record]:
    """Makes the runs that `folder` has no record of, and returns all those on test."""
    log = records.Log(folder / "duplicates.json")
    test = Questions.of(load_split("quora", "test"))
    for method in methods:
        for seed in range(seeds if method == "fast" else 1):
            model = model_of(method, "quora", seed, folder)
            best = choose_threshold(method, seed, model, log)
            for rule in ("best on dev", "default")[: 1 + (method in OURS)]:
                key = {"split": "test", "method": method, "seed": seed, "rule": rule}
                if log.find(key) is None:
                    _log.info("%s on test, seed %d, %s threshold", method, seed, rule)
                    cut = ListScorer.of(model).default_threshold() if rule == "default" else best
                    log.add(key | _measure(method, model, cut, test))
    return [record for record in log.records if record["split"] == "test"]


def choose_threshold(method: str, seed: int, model: Name, log: records.Log) -> float:
    key = {"split": "dev", "method": method, "seed": seed}
    record = log.find(key)
    if record is None:
        _log.info("%s on dev, seed %d", method, seed)
        dev, cuts = Questions.of(load_split("quora", "dev")), [cut / 100 for cut in _CUTS[method]]
        sweep = _ours(dev.texts, model) if method in OURS else _PEERS[method]()(dev.texts, cuts[0])
        record = log.add(key | {"cuts": [{"threshold": c} | dev.figures(sweep(c)) for c in cuts]})
    return max(record["cuts"], key=lambda cut: cut["f1"])["threshold"]


def _measure(method: str, model: Name, cut: float, test: Questions) -> records.Record:
    """The time includes loading the model and compiling, but no importing."""
    peer = _PEERS[method]() if method in _PEERS else None
    jax.clear_caches()
    started = time.perf_counter()
    if peer:
        joined = peer(test.texts, cut)(cut)
    else:
        joined = _within(find_duplicates(test.texts, model, threshold=cut).groups)
    record = {"seconds": time.perf_counter() - started, "threshold": cut, **test.figures(joined)}
    return record if peer else record | _candidates(test, model, cut)


def _candidates(questions: Questions, model: Name, cut: float) -> dict[str, float]:
    """The share of duplicates that are exact repeats, or that the search hands to the model."""
    linker, rows = linker_of(questions.texts, model)
    pairs = linker.candidates(cut)
    found = set(map(tuple, pairs.tolist()))
    wanted = np.sort(rows.of_row[np.array(questions.labelled)[questions.gold]]).tolist()
    kept = np.mean([a == b or (a, b) in found for a, b in wanted])
    return {"candidates": len(pairs), "candidate_recall": float(kept)}


def _within(groups: Iterable[Iterable[int]]) -> Joined:
    return {pair for group in groups for pair in itertools.combinations(sorted(group), 2)}


def _ours(texts: list[str], model: Name) -> Sweep:
    linker, _ = linker_of(texts, model)
    return lambda cut: _within(linker.rows_at(cut))


def linker_of(texts: list[str], model: Name) -> tuple[Linker, Records]:
    prepared = Index(texts, scorer := ListScorer.of(model))._prepared
    return Linker(prepared, scorer, True, None, remember=True), prepared.records


def semhash() -> Callable[[list[str], float], Sweep]:
    library = require("semhash", "This study")

    class BuiltIn:
        """The same vectors as our own search has, from the same lower-cased text."""

        def encode(self, texts: Sequence[str], **_: Any) -> np.ndarray:
            return cosines.static().embed(list(texts))

    def start(texts: list[str], lowest: float) -> Sweep:
        row = {text: i for i, text in enumerate(texts)}
        result = library.SemHash.from_records(texts, model=BuiltIn()).self_deduplicate(lowest)

        def sweep(cut: float) -> Joined:
            if cut > lowest:
                result.rethreshold(cut)
            groups: dict[str, set[int]] = collections.defaultdict(set)
            for dropped in result.filtered:
                groups[dropped.duplicate_of] |= {row[dropped.duplicate_of], row[dropped.record]}
            return _within(groups.values())

        return sweep

    return start


def _mining() -> Callable[[list[str], float], Sweep]:
    library = cosines.sentence_transformers()

    def start(texts: list[str], lowest: float) -> Sweep:
        model = library.SentenceTransformer(cosines.MINILM)
        mined = library.util.paraphrase_mining(model, texts, batch_size=64)
        return lambda cut: {(int(min(a, b)), int(max(a, b))) for s, a, b in mined if s >= cut}

    return start


_PEERS = {"semhash": semhash, "minilm-mining": _mining}


def table(runs: Sequence[records.Record]) -> str:
    """Means over the seeds."""
    cells = collections.defaultdict(list)
    for run in sorted(runs, key=lambda run: (run["rule"], METHODS.index(run["method"]))):
        cells[run["method"], run["rule"]].append(run)
    titles = ["precision", "recall", "F1", "unlabelled pairs joined", "seconds", "candidates"]
    rows = [["Quora test", "threshold", *titles, "duplicates among them"]]
    for (method, rule), each in cells.items():
        cuts = ", ".join(dict.fromkeys(f"{run['threshold']:g}" for run in each))
        mean = collections.defaultdict(list)
        for name, value in (item for run in each for item in run.items()):
            mean[name].append(value)
        row = [method, f"{cuts} ({rule})", *(f"{np.mean(mean[n]):.3f}" for n in titles[:2])]
        row += [records.mean_and_spread(mean["f1"]), f"{np.mean(mean['unlabelled']):,.0f}"]
        row += [f"{np.mean(mean['seconds']):.0f}", "", ""]
        if method in OURS:
            row[-2:] = f"{mean['candidates'][0]:,}", f"{mean['candidate_recall'][0]:.1%}"
        rows.append(row)
    return display.markdown(rows)
