"""`smd score` as a user runs it, in a process of its own."""

import csv
import itertools
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from smd_jax.base import TextPairs
from smd_jax.bench.contest import Contender, Contest, Work
from smd_jax.bench.memory import of_command
from smd_jax.bench.workloads import Workloads

_WARMING_ROWS = 1000


def startup(workloads: Workloads) -> Iterator[Contest]:
    model = workloads.fast_model
    contenders = [
        process("with no model", command("score", "a", "b"), "ours"),
        process(
            f"with the {model.name} model",
            command("score", f"--model={model.folder}", "a", "b"),
            "ours",
        ),
        process('python -c "import jax"', [sys.executable, "-c", "import jax"], "peer"),
    ]
    title = 'smd score "a" "b", after the first run'
    work = Work(op="startup", title=title, pairs=1, reading="delay", remark=model.remark)
    yield Contest(work, contenders, calls=5)


def streaming(workloads: Workloads) -> Iterator[Contest]:
    model, rows = workloads.fast_model, workloads.options.rows
    commands = {}
    for count in (10 * rows, rows, min(rows, _WARMING_ROWS)):
        file, out = workloads.scratch / f"{count}.csv", workloads.scratch / "scores.csv"
        write_rows(file, workloads.all_texts, count)
        commands[count] = command(
            "score", f"--model={model.folder}", f"--data={file}", f"--out={out}"
        )
    of_command(commands[min(commands)])  # Fills the compilation cache, as a first call would.
    contenders = [
        process(f"{count:,} rows", commands[count], role, check=list)
        for count, role in ((10 * rows, "ours"), (rows, "peer"))
    ]
    name = Path(workloads.dataset.name).name
    remark = f"one run each, start-up included, on numbered pairs of {name}"
    work = Work(
        op="stream",
        title=f"smd score on a file of {10 * rows:,} rows",
        pairs=10 * rows,
        reading="growth",
        remark="; ".join(filter(None, [remark, model.remark])),
    )
    yield Contest(work, contenders, calls=1)


def process(name: str, words: Sequence[str], role: Any, **fields: Any) -> Contender:
    peaks: list[int] = []
    fields |= {"role": role, "peak_bytes": lambda: peaks[-1] or None}
    return Contender(name, lambda: peaks.append(of_command(words)[1]), **fields)


def write_rows(file: Path, texts: TextPairs, count: int) -> None:
    """Each text ends in its row's number, so that no repeat can be skipped or remembered."""
    with file.open("w", encoding="utf-8", errors="replace", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["text1", "text2"])
        for number, pair in zip(range(count), itertools.cycle(texts)):
            writer.writerow([f"{text} {number:07}" for text in pair])


def command(name: str, *arguments: str) -> list[str]:
    script = Path(sys.executable).with_name("smd")
    if script.is_file():
        return [str(script), name, *arguments]
    return [sys.executable, "-m", f"launch.{name}", *arguments]
