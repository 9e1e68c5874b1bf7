"""The time and memory of the whole `smd dedupe` command on long lists."""

import collections
import dataclasses
import itertools
import logging
import os
import random
import re
import string
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from baselines.corpus.corpus import open_corpus
from smd_jax.base import InputError
from smd_jax.base.imports import require
from smd_jax.bench import memory
from smd_jax.bench.studies import records
from smd_jax.bench.studies.confidence import read_table
from smd_jax.bench.studies.duplicates import OURS, model_of
from smd_jax.bench.suites.lists import questions
from smd_jax.data.text_lists import read_file
from smd_jax.matching.calls import find_duplicates
from smd_jax.matching.index import Index
from smd_jax.matching.scorer import ListScorer
from smd_jax.tables import display
from smd_jax.tables.writing import write_table

_log = logging.getLogger(__name__)

# A tenth is made as the million is, from a tenth of its sentences.
_SIZES = {"questions": 100_000, "tenth": 100_000, "million": 1_000_000}
_SHARDS = 16
_ARRIVALS, _COPIES = 500, (10_000, 20_000, 40_000)
_SENTENCE = "The delivery service will bring your parcel to the front door before noon tomorrow"
_SENTENCE_END = re.compile(r"(?<=[a-z0-9)][.?!]) (?=[A-Z])")


def run(
    lists: Sequence[str], methods: Sequence[str], corpus: str | None, folder: Path
) -> list[records.Record]:
    log = records.Log(folder / "duplicate-scale.json")
    for name in lists:
        file = write_list(name, corpus, folder)
        for method in OURS:
            key = {"list": name, "method": method}
            if method in methods and log.find(key) is None:
                _log.info("%s on the %s", method, name)
                model = model_of(method, "quora", 0, folder)
                log.add(
                    key | measure(file, [f"--model={model}"] if model else [], _kept(file, method))
                )
    return log.records


def run_cluster(corpus: str | None, folder: Path) -> list[records.Record]:
    """The million, as shards, on two workers of one thread each. It compares their groups."""
    run(["million"], ["pretrained"], corpus, folder)
    log, file = (
        records.Log(folder / "duplicate-cluster.json"),
        write_list("million", corpus, folder),
    )
    if log.records:
        return log.records
    rows, here = read_file(file).rows, "127.0.0.1:0"
    for part in range(_SHARDS):
        some = rows[len(rows) * part // _SHARDS : len(rows) * (part + 1) // _SHARDS]
        write_table(folder / f"million/{part:02}.parquet", ["id", "text"], some)
    del rows
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": here}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": here}  # type: ignore[assignment]
    start = require("distributed", "This study").LocalCluster
    with start(n_workers=2, threads_per_worker=1, **options) as cluster:
        flags = [f"--scheduler={cluster.scheduler_address}"]
        found = measure(folder / "million", flags, out := _kept(file, "cluster"))
    ours, theirs = (set(_groups(x)) for x in (out, _kept(file, "pretrained")))
    name = f"million, on two workers: {len(ours & theirs) / len(theirs):.3%} of the groups"
    log.add({"list": name, "method": "pretrained"} | found | {"rows": _SIZES["million"]})
    return log.records


def recall(texts: Sequence[str]) -> records.Record:
    """Beside a search that compares every vector, and gives every candidate to the model."""
    scorer = ListScorer.of(None)
    unsifted = scorer.policy.sieve._replace(texts=sys.maxsize)
    full = Index(
        texts,
        dataclasses.replace(scorer, policy=dataclasses.replace(scorer.policy, sieve=unsifted)),
    )
    full._prepared = full._prepared._replace(cells=None)
    wanted, found = (
        {pair for group in result.groups for pair in itertools.combinations(group, 2)}
        for result in (full.duplicates(), find_duplicates(texts))
    )
    return {"full": len(wanted), "both": len(wanted & found), "more": len(found - wanted)}


def _kept(file: Path, method: str) -> Path:
    return file.with_name(f"{file.stem}-groups-{method}.csv")


def _groups(file: Path) -> list[frozenset[str]]:
    found, table = collections.defaultdict[str, set[str]](set), read_table(file)
    for group, row, score in zip(table["group"], table["row"], table["score"], strict=True):
        found[group] |= {row} if score else set()
    return [frozenset(rows) for rows in found.values() if rows]


def run_growth(parts: Sequence[str], folder: Path) -> list[records.Record]:
    """The default model on rows that are added to an index, and on ever more near copies."""
    log = records.Log(folder / "duplicate-growth.json")
    with tempfile.TemporaryDirectory() as scratch:

        def add(name: str, texts: Sequence[str], flag: str) -> None:
            write_table(file := Path(scratch, "list.csv"), ["text"], ([text] for text in texts))
            log.add({"list": name, "method": "pretrained"} | measure(file, [flag]))

        if "index" in parts and not log.find({"list": "more for that index"}):
            texts, flag = questions(sys.maxsize), f"--index={scratch}/index"
            add("questions, into an index", texts[: _SIZES["questions"]], flag)
            add("more for that index", texts[-_ARRIVALS:], flag)
        for count in _COPIES if "copies" in parts else ():
            if not log.find({"list": "near copies, at 0.85", "rows": count}):
                add("near copies, at 0.85", near_copies(count), "--threshold=0.85")
    return log.records


def near_copies(count: int) -> list[str]:
    """One sentence, each time with two letters changed."""
    draw, copies = random.Random(0), []
    for _ in range(count):
        letters = list(_SENTENCE)
        for place in draw.sample([i for i, letter in enumerate(letters) if letter != " "], 2):
            letters[place] = draw.choice(string.ascii_lowercase)
        copies.append("".join(letters))
    return copies


def write_list(name: str, corpus: str | None, folder: Path) -> Path:
    file = folder / f"{name}.csv"
    if not file.exists():
        draw = random.Random(0)
        texts = questions(_SIZES[name]) if name == "questions" else sentences(corpus or "")
        draw.shuffle(texts)
        texts = texts[: len(texts) // 10 if name == "tenth" else _SIZES[name]]
        texts += [edited(draw.choice(texts), draw) for _ in range(_SIZES[name] - len(texts))]
        draw.shuffle(texts)
        write_table(file, ["id", "text"], enumerate(texts))
    return file


def sentences(path: str) -> list[str]:
    with open_corpus(path) as corpus:
        chunks = corpus.map(list, "Splitting sentences")
        found = {s for chunk in chunks for text in chunk for s in _SENTENCE_END.split(text)}
    if not (kept := sorted(text for text in found if len(text.split()) >= 5)):
        raise InputError(f"{path} has no sentences of five words or more.")
    return kept


def edited(text: str, draw: random.Random) -> str:
    """With one word left out, doubled, mistyped or swapped with the next."""
    words = text.split()
    place = draw.randrange(max(len(words) - 1, 1))
    word, *following = words[place : place + 2]
    slip = draw.randrange(len(word))
    typo = word[:slip] + draw.choice("aeinrst") + word[slip + 1 :]
    choices = [following, [word, word, *following], [typo, *following], [*following, word]]
    words[place : place + 2] = draw.choice(choices)
    return " ".join(words)


def measure(file: Path, flags: Sequence[str], out: Path | None = None) -> records.Record:
    """In a new process with an empty cache, from its start until the groups are written."""
    with tempfile.TemporaryDirectory() as scratch:
        out = out or Path(scratch, "groups.csv")
        command = [sys.executable, "-m", "launch.dedupe", f"--data={file}", f"--out={out}", *flags]
        started = time.perf_counter()
        _, peak = memory.of_command(command, {**os.environ, "SMD_CACHE_DIR": scratch})
        seconds = time.perf_counter() - started
        return {
            "rows": len(read_file(file).rows) if file.is_file() else None,
            "seconds": seconds,
            "bytes": peak,
            "groups": len(_groups(out)),
            "dropped": read_table(out)["keep"].count("False"),
        }


def table(runs: Sequence[records.Record]) -> str:
    rows = [["list", "rows", "model", "seconds", "peak GB", "groups", "rows to drop"]]
    for run in runs:
        cost = f"{run['seconds']:.1f}", f"{run['bytes'] / 1e9:.2f}"
        found = f"{run['groups']:,}", f"{run['dropped']:,}"
        rows.append([run["list"], f"{run['rows']:,}", run["method"], *cost, *found])
    return display.markdown(rows)
