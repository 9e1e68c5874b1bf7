"""The time and memory of the whole `smd dedupe` command on long lists."""

import json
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
from smd_jax.bench import memory
from smd_jax.bench.studies import records
from smd_jax.bench.studies.duplicates import OURS, model_of
from smd_jax.data import load_dataset
from smd_jax.tables import display
from smd_jax.tables.writing import write_table

_log = logging.getLogger(__name__)

_SIZES = {"questions": 100_000, "million": 1_000_000}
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
                log.add(key | measure(file, [f"--model={model}"] if model else []))
    return log.records


def run_growth(parts: Sequence[str], folder: Path) -> list[records.Record]:
    """The default model on rows that are added to an index, and on ever more near copies."""
    log = records.Log(folder / "duplicate-growth.json")
    with tempfile.TemporaryDirectory() as scratch:

        def add(name: str, texts: Sequence[str], flag: str) -> None:
            write_table(file := Path(scratch, "list.csv"), ["text"], ([text] for text in texts))
            log.add({"list": name, "method": "pretrained"} | measure(file, [flag]))

        if "index" in parts and not log.find({"list": "more for that index"}):
            texts, flag = _questions(), f"--index={scratch}/index"
            random.Random(0).shuffle(texts)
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
        texts = _questions() if name == "questions" else sentences(corpus or "")
        draw.shuffle(texts)
        texts = texts[: _SIZES[name]]
        texts += [edited(draw.choice(texts), draw) for _ in range(_SIZES[name] - len(texts))]
        draw.shuffle(texts)
        write_table(file, ["id", "text"], enumerate(texts))
    return file


def _questions() -> list[str]:
    quora = load_dataset("quora")
    splits = [split.texts for split in (quora.train, quora.dev, quora.test) if split]
    return sorted({text for split in splits for pair in split for text in pair})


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


def measure(file: Path, flags: Sequence[str]) -> records.Record:
    """In a new process with an empty cache, from its start until the groups are written."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "launch.dedupe", f"--data={file}", *flags]
        command += [f"--out={scratch}/groups.csv", "--json"]
        started = time.perf_counter()
        printed, peak = memory.of_command(command, {**os.environ, "SMD_CACHE_DIR": scratch})
        seconds = time.perf_counter() - started
    report = json.loads(printed)
    return {
        "rows": report["rows"],
        "seconds": seconds,
        "bytes": peak,
        "groups": len(report["groups"]),
        "dropped": sum(len(group) - 1 for group in report["groups"]),
    }


def table(runs: Sequence[records.Record]) -> str:
    rows = [["list", "rows", "model", "seconds", "peak GB", "groups", "rows to drop"]]
    for run in runs:
        cost = f"{run['seconds']:.1f}", f"{run['bytes'] / 1e9:.2f}"
        found = f"{run['groups']:,}", f"{run['dropped']:,}"
        rows.append([run["list"], f"{run['rows']:,}", run["method"], *cost, *found])
    return display.markdown(rows)
