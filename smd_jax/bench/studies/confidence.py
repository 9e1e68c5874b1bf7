"""`dedupe` and `match` by their confidence, on public lists, with all columns and no tuning."""

import csv
import logging
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from smd_jax import Duplicates, InputError, find_duplicates, match
from smd_jax.bench.studies import records, splink_peer
from smd_jax.data.truth import Groups
from smd_jax.matching.confidence.judge import LIKELY
from smd_jax.matching.evaluation import figures_of
from smd_jax.tables import display

_log = logging.getLogger(__name__)

METHODS = ("confidence", "splink")
LISTS = tuple(splink_peer.SET_UPS)
_LABELS, _BANDS = 100, (0.5, 0.7, 0.9)

Table = dict[str, list[str]]


def run(methods: Sequence[str], data: Path, folder: Path) -> list[records.Record]:
    """`data` holds `records/`, `names/`, `products/` and `cora/`."""
    if not (data / "records" / LISTS[0]).is_dir():
        raise InputError(f"{data} has no records/{LISTS[0]}.")
    log = records.Log(folder / "confidence.json")
    for name, table, truth in one_lists(data):
        for method in methods:
            if log.find(key := {"list": name, "method": method}) is None and (
                method != "splink" or name in LISTS
            ):
                _log.info("Measuring %s on %s", method, name)
                log.add(
                    key
                    | (ours(table, truth) if method != "splink" else _splink(name, table, truth))
                )
    for name, cases in two_lists(data) if "confidence" in methods else ():
        if log.find(key := {"list": name, "method": "match"}) is None:
            figures = [matched(*case) for case in cases]
            log.add(key | _means(figures))
            if figures[1:]:
                log.add(key | {"list": f"{name}, the 13 lists not tuned on"} | _means(figures[::2]))
    return log.records


def one_lists(data: Path) -> Iterator[tuple[str, Table, Groups]]:
    for name in LISTS:
        groups: Any = read_table(data / "records" / name / "truth.csv")["group"]
        yield name, read_table(data / "records" / name / "records.csv"), Groups(groups, groups)
    table = read_table(data / "cora/cora.csv", "|")
    groups = [*(ids := table.pop("Entity Id"))]
    for pair in (data / "cora/cora_gt.csv").read_text().split():  # It lists every pair of a group.
        rows = list(map(ids.index, pair.split("|")))
        groups[max(rows)] = min(groups[max(rows)], ids[min(rows)], key=int)
    yield "cora", {name: x for name, x in table.items() if name}, Groups(groups, groups)


def two_lists(data: Path) -> Iterator[tuple[str, list[Any]]]:
    """Each has some cases of two tables, their true pairs, and whether those are one to one."""
    for name in "abt-buy", "amazon-google":
        folder = data / "products" / name
        tables = [read_table(folder / f"table{x}.csv") for x in "AB"]
        splits = (
            zip(*read_table(folder / f"{x}.csv").values(), strict=True)
            for x in ("train", "valid", "test")
        )
        pairs = {(int(a), int(b)) for rows in splits for a, b, label in rows if label == "1"}
        yield (
            name,
            [(*({x: y for x, y in table.items() if x != "id"} for table in tables), pairs, True)],
        )
    for name in "imdb-tmdb", "fodors-zagats":
        first, second, truth = (
            read_table(data / "records" / name / f"{x}.csv") for x in ("a", "b", "truth")
        )
        yield (
            name,
            [(first, second, set(map(tuple, np.array([*truth.values()], int).T.tolist())), True)],
        )
    yield "names", list(map(_names, sorted(x for x in (data / "names").iterdir() if x.is_dir())))


def ours(table: Table, truth: Groups) -> records.Record:
    column, start = list(table), time.perf_counter()
    found = find_duplicates(table, column=column, confidence=LIKELY)
    record: records.Record = {
        "seconds": time.perf_counter() - start,
        "likely": _figures(found.groups, truth),
    }
    with tempfile.TemporaryDirectory() as scratch:
        default = find_duplicates(
            table, column=column, review=(file := Path(scratch, "review.csv"))
        )
        review = read_table(file)
    rows = np.array([review["row"], review["match_row"]], int).T[:_LABELS].tolist()
    labels = [(a, b, int(bool(truth.says(a, b)))) for a, b in rows]
    taught = find_duplicates(table, column=column, confidence=LIKELY, labels=labels)
    record |= {"default": _figures(default.groups, truth), "labels": _figures(taught.groups, truth)}
    return record | {"bands": _bands(found, truth)}


def matched(
    first: Table, second: Table, pairs: set[tuple[int, int]], one_to_one: bool
) -> dict[str, float]:
    options: Any = {"column": list(first), "against_column": list(second), "one_to_one": one_to_one}
    rows = match(first, second, top_k=1, confidence=LIKELY, **options).rows
    found = {(row, other) for row, others in enumerate(rows) for other in others}
    return figures_of(LIKELY, len(found & pairs), len(found), len(pairs))


def tables(runs: Sequence[records.Record]) -> str:
    own, peer, matches = (
        {x["list"]: x for x in runs if x["method"] == y} for y in (*METHODS, "match")
    )
    header = ["F1 at 0.5", "With 100 labels", "Default: precision", "Default: recall", "Seconds"]
    figures = {}
    for name in dict.fromkeys([*own, *peer]):
        x, y = own.get(name), peer.get(name)
        row = (
            [
                x["likely"]["f1"],
                x["labels"]["f1"],
                x["default"]["precision"],
                x["default"]["recall"],
                x["seconds"],
            ]
            if x
            else [np.nan] * 5
        )
        figures[name] = row + ([y["likely"]["f1"], y["best"], y["seconds"]] if y else [np.nan] * 3)
    figures["Mean of the nine"] = np.mean(
        [figures[x] for x in LISTS if x in figures], axis=0
    ).tolist()
    rows = [["List", *header, "Splink at 0.5", "Splink at its best cut", "Splink's seconds"]]
    for name, values in figures.items():
        rows.append(
            [
                name,
                *(
                    "" if np.isnan(x) else f"{x:.{1 if i in (4, 7) else 3}f}"
                    for i, x in enumerate(values)
                ),
            ]
        )
    found = [rows]
    if nine := [own[name]["bands"] for name in LISTS if name in own]:
        shares, given, right = np.sum(nine, axis=0).T
        lines = zip(_BANDS, shares / len(nine), given / shares, right / shares, strict=True)
        found.append(
            [
                ["Confidence from", "Share of the links", "Mean confidence", "Right"],
                *([f"{x:.2f}" for x in line] for line in lines),
            ]
        )
        found.append([["Two lists, at 0.5", "Precision", "Recall", "F1"]])
        found[-1] += (
            [name, *(f"{x[key]:.3f}" for key in ("precision", "recall", "f1"))]
            for name, x in matches.items()
        )
    return "\n\n".join(map(display.markdown, found))


def _splink(name: str, table: Table, truth: Groups) -> records.Record:
    seconds, groups_at = splink_peer.run(name, table)
    figures = {cut: _figures(groups_at(cut), truth) for cut in splink_peer.CUTS}
    return {
        "seconds": seconds,
        "likely": figures[LIKELY],
        "best": max(x["f1"] for x in figures.values()),
    }


def _bands(found: Duplicates, truth: Groups) -> list[list[float]]:
    """For each band: its links, their confidences and the right ones, as shares of all links."""
    groups = zip(found.groups, found.keepers, found.confidences, strict=True)
    links = [
        (x, truth.says(row, kept))
        for rows, kept, chances in groups
        for row, x in zip(rows, chances, strict=True)
        if row != kept
    ]
    chances, right = np.array(links, float).T
    bands = np.digitize(chances, _BANDS[1:])
    return (
        np.transpose([np.bincount(bands, x, len(_BANDS)) for x in (None, chances, right)])
        / len(links)
    ).tolist()


def _names(folder: Path) -> tuple[Table, Table, set[tuple[int, int]], bool]:
    """With every third target removed."""
    [names], [queries], truth = (
        list(read_table(folder / f"{x}.csv").values()) for x in ("a", "b", "truth")
    )
    targets, asked = np.array(truth, int)
    kept = np.setdiff1d(np.arange(len(names)), np.unique(targets)[::3]).tolist()
    places = {row: place for place, row in enumerate(kept)}
    pairs = {(i, places[x]) for i, x in enumerate(targets.tolist()) if x in places}
    return {"name": [queries[i] for i in asked]}, {"name": [names[i] for i in kept]}, pairs, False


def _figures(groups: Sequence[Sequence[int]], truth: Groups) -> dict[str, float]:
    return figures_of(LIKELY, *truth.count(groups))


def _means(figures: Sequence[dict[str, float]]) -> dict[str, float]:
    return {name: float(np.mean([x[name] for x in figures])) for name in figures[0]}


def read_table(file: Path, separator: str = ",") -> Table:
    with file.open(encoding="utf-8-sig", newline="") as lines:
        return {
            name: cells
            for name, *cells in zip(*csv.reader(lines, delimiter=separator), strict=True)
        }
