"""`score`, `dedupe` and `match` on several kinds and sizes of list, as commands and in Python."""

import csv
import itertools
import random
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from smd_jax import Index, PairModel, find_duplicates, match
from smd_jax.base import InputError
from smd_jax.bench.contest import Contender, Contest, Work
from smd_jax.bench.studies import duplicates, splink_peer
from smd_jax.bench.studies.confidence import Table, read_table
from smd_jax.bench.suites.commands import command, process
from smd_jax.bench.workloads import Workloads
from smd_jax.data import Dataset, load_dataset
from smd_jax.tables.writing import write_table

_SMALL, _LARGE, _QUESTIONS = 1000, 20_000, 100_000
_PLAIN = ("score", "dedupe", "match")
_MORE = ("dedupe --truth", "dedupe --report", "dedupe --index", "match --truth", "match an index")
_SEMHASH_CUT = 0.9  # Its own default.


class Listed(NamedTuple):
    """`groups` has each row's true one."""

    kind: str
    table: Table
    groups: list[str]

    def only(self, rows: Sequence[int]) -> "Listed":
        table = {name: [cells[row] for row in rows] for name, cells in self.table.items()}
        return Listed(self.kind, table, [self.groups[row] for row in rows])

    def part(self, size: int) -> "Listed":
        """Of whole groups, but for the last."""
        places = {x: random.Random(x).random() for x in self.groups}
        rows = sorted(range(len(self.groups)), key=lambda row: places[self.groups[row]])
        return self.only(sorted(rows[:size]))


def contests(workloads: Workloads) -> Iterator[Contest]:
    find_duplicates(["Loads the model", "and the lexicon"]).confidences  # noqa: B018
    most = workloads.options.max_pairs
    if workloads.options.lists is None:
        workloads.note("With no --lists, the lists suite has only the first data set's texts.")
        listed = _of_pairs("texts", workloads.dataset).part(most or _SMALL)
        yield from (_contest(workloads, listed, job) for job in _PLAIN)
        return
    folder = Path(workloads.options.lists)
    if not (folder / "records/cddb").is_dir():
        raise InputError(f"{folder} has no records/cddb.")
    yield from _beside_peers(workloads, folder, most)
    for listed in _kinds(folder):
        yield from (_contest(workloads, listed.part(most or _SMALL), job) for job in _PLAIN)
        large = listed.part(most or _LARGE)
        yield from (_contest(workloads, large, job) for job in (*_PLAIN, *_MORE))


def questions(count: int) -> list[str]:
    """A seeded part of all of Quora's."""
    texts = sorted(_of_pairs("", load_dataset("quora")).table["text"])
    random.Random(0).shuffle(texts)
    return texts[:count]


def _beside_peers(workloads: Workloads, folder: Path, most: int | None) -> Iterator[Contest]:
    peers, texts = workloads.options.peers, questions(most or _QUESTIONS)
    found = _contest(workloads, Listed("questions", {"text": texts}, [""] * len(texts)), "dedupe")
    if peers and workloads.has_module("semhash", "SemHash"):
        start = duplicates.semhash()
        found = _with_peer(found, "SemHash", lambda: start(texts, _SEMHASH_CUT))
    yield found
    songs = _of_records("songs", folder / "records/musicbrainz-20k").part(most or _LARGE)
    for job in "dedupe", "dedupe --confidence":
        found = _contest(workloads, songs, job)
        if peers and workloads.has_module("splink", "Splink"):
            found = _with_peer(
                found, "Splink", lambda: splink_peer.run("musicbrainz-20k", songs.table)
            )
        yield found


def _with_peer(contest: Contest, name: str, run: Callable[[], object]) -> Contest:
    contenders = [*contest.contenders, Contender(name, run, check=list)]
    return Contest(contest.work, contenders, calls=2)


def _kinds(folder: Path) -> Iterator[Listed]:
    quora = load_dataset("quora")
    yield _of_pairs("questions", Dataset("quora", None, None, quora.test))
    names, groups = list[str](), list[str]()
    for one in sorted((folder / "names").iterdir()):
        first, second, truth = (read_table(one / f"{x}.csv") for x in ("a", "b", "truth"))
        known = dict(zip(truth["b"], truth["a"], strict=True))
        names += first["title"] + second["title"]
        groups += (f"{one.name} {row}" for row in range(len(first["title"])))
        groups += (f"{one.name} {known.get(str(x), f'b{x}')}" for x in range(len(second["title"])))
    yield Listed("names", {"text": names}, groups)
    yield _of_records("wide records", folder / "records/cddb")
    tickets = _of_records("tickets", folder / "records/bugs-hadoop")
    yield tickets._replace(
        table={"text": list(map("\n\n".join, zip(*tickets.table.values(), strict=True)))}
    )
    rows = []
    for file in sorted((folder / "languages").glob("stsb-*-test.tsv")):
        with file.open(encoding="utf-8", newline="") as lines:
            found = itertools.islice(
                csv.reader(lines, delimiter="\t", quoting=csv.QUOTE_NONE), 1, None
            )
            rows += [(a, b, float(score) >= 4) for a, b, score in found if "-en-" not in file.name]
    yield _grouped("texts in other languages", rows)


def _of_records(kind: str, folder: Path) -> Listed:
    return Listed(
        kind, read_table(folder / "records.csv"), read_table(folder / "truth.csv")["group"]
    )


def _of_pairs(kind: str, dataset: Dataset) -> Listed:
    splits = [split for split in (dataset.train, dataset.dev, dataset.test) if split]
    labelled = (zip(x.texts, x.labels or itertools.repeat(None), strict=False) for x in splits)
    return _grouped(kind, [(*pair, label == "1") for pair, label in itertools.chain(*labelled)])


def _grouped(kind: str, pairs: list[tuple[str, str, bool]]) -> Listed:
    """The groups need not be whole, since they only give `--truth` its work."""
    groups: dict[str, str] = {}
    for left, right, same in pairs:
        group = groups.setdefault(left, str(len(groups)))
        groups.setdefault(right, group if same else str(len(groups)))
    return Listed(kind, {"text": list(groups)}, list(groups.values()))


def _contest(workloads: Workloads, listed: Listed, job: str) -> Contest:
    """`match` seeks every other row among the rest, and `score` takes those two as its pairs."""
    scratch, size, columns = workloads.scratch / "lists", len(listed.groups), list(listed.table)
    shutil.rmtree(scratch, ignore_errors=True)
    name, index, flags = job.split()[0], scratch / "index", [f"--out={scratch}/out.csv"]

    def given(flag: str, table: Table) -> Table:
        write_table(file := scratch / f"{flag}.csv", list(table), zip(*table.values(), strict=True))
        flags.append(f"--{flag}={file}")
        return table

    parts = (
        [listed.only(range(i, size // 2 * 2, 2)) for i in (0, 1)] if name != "dedupe" else [listed]
    )
    tables = [part.table | {"thing": part.groups} for part in parts]
    more = {
        "truth": "thing",
        "report": str(scratch / "page.html"),
        "index": str(index),
        "confidence": 0.5,
    }
    options: dict[str, Any] = {key: value for key, value in more.items() if f"--{key}" in job}
    flags += (f"--{key}={value}" for key, value in options.items())
    if name == "score":
        texts = [list(map(", ".join, zip(*part.table.values(), strict=True))) for part in parts]
        pairs = list(
            zip(*given("data", {"text1": texts[0], "text2": texts[1]}).values(), strict=True)
        )
        call: Callable[[], object] = lambda: PairModel.pretrained().predict(pairs)  # noqa: E731
    else:
        flags += (f"--column={column}" for column in columns)
        given("data", tables[0])
        call = lambda: find_duplicates(tables[0], column=columns, **options)  # noqa: E731
    if job == "match an index":
        Index(tables[1], column=columns).save(index)
        flags.append(f"--against={index}")
        call = lambda: match(tables[0], index)  # noqa: E731
    elif name == "match":
        given("against", tables[1])
        call = lambda: match(tables[0], tables[1], column=columns, **options)  # noqa: E731

    def reset() -> None:
        if "index" in options:
            shutil.rmtree(index, ignore_errors=True)

    contenders = [
        Contender("Python", call, role="ours", check=list, reset=reset),
        process("command", command(name, *flags), "ours", check=list, reset=reset),
    ]
    return Contest(Work(op=job, title=f"{job}, {size:,} {listed.kind}", pairs=size), contenders, 1)
