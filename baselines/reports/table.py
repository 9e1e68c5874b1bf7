"""The table as text, Markdown, CSV or JSON."""

import dataclasses
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from baselines import correlations
from baselines.comparison import Row
from smd_jax.base import InputError
from smd_jax.data import metrics
from smd_jax.storage.atomic import atomic_file
from smd_jax.tables.display import aligned, markdown, printable
from smd_jax.tables.writing import write_table

_SUFFIXES = (".txt", ".md", ".csv", ".tsv", ".json", ".jsonl", ".xlsx", ".parquet")
_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]<>|&~$]")


@dataclasses.dataclass(frozen=True)
class Table:
    """`figures[method][measure][set]`, for `pearson`, `published` and any more asked for."""

    figures: Mapping[str, Mapping[str, Mapping[str, float]]]
    resources: Mapping[str, str]
    sizes: Mapping[str, int]

    @classmethod
    def of(cls, rows: Mapping[str, Row], *, spearman: bool, intervals: bool) -> "Table":
        sizes = {name: len(gold) for name, gold in next(iter(rows.values())).gold.items()}
        return cls(
            {method: _measures(row, spearman, intervals) for method, row in rows.items()},
            {method: row.resource for method, row in rows.items()},
            {**sizes, correlations.ALL: sum(sizes.values())},
        )

    def text(self) -> str:
        lines = [[printable(cell) for cell in line] for line in self._lines("  ")]
        return "\n".join(aligned(lines, (0, len(self.sizes) + 1)))

    def markdown(self) -> str:
        lines = [
            [_MARKDOWN_SIGNS.sub(r"\\\g<0>", printable(cell)) for cell in line]
            for line in self._lines("↳ ")
        ]
        return markdown(lines, ["---", *["---:"] * len(self.sizes), "---"])

    def json(self) -> str:
        """`{method: {set: r, ..., "all": r}}`, with `spearman` and `intervals` if asked for."""
        return json.dumps({method: _as_json(each) for method, each in self.figures.items()})

    def write(self, path: str) -> None:
        """The suffix chooses the format. Tables have a record for each method and set."""
        suffix = check_suffix(path)
        if suffix in (".txt", ".md"):
            with atomic_file(path) as draft:
                text = self.text() if suffix == ".txt" else self.markdown()
                draft.write_text(text + "\n", encoding="utf-8")
            return
        measures = list(next(iter(self.figures.values())))
        records = (
            [method, name, size, *(each[m].get(name) for m in measures), self.resources[method]]
            for method, each in self.figures.items()
            for name, size in self.sizes.items()
        )
        write_table(path, ["method", "set", "pairs", *measures, "resource"], records)

    def _lines(self, indent: str) -> Iterator[list[str]]:
        yield ["method", *self.sizes, "resource"]
        yield ["(scored pairs)", *(f"{size:,}" for size in self.sizes.values()), ""]
        for method, each in self.figures.items():
            for measure, figures in each.items():
                cells = [f"{figures[name]:.5f}" if name in figures else "" for name in self.sizes]
                if measure == "pearson":
                    yield [method, *cells, self.resources[method]]
                elif figures:
                    yield [indent + measure.replace("_", " 95% "), *cells, ""]


def check_suffix(path: str) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in _SUFFIXES:
        raise InputError(f"Cannot write {path}: end its name in one of {', '.join(_SUFFIXES)}.")
    return suffix


def _measures(row: Row, spearman: bool, intervals: bool) -> dict[str, Mapping[str, float]]:
    measures: dict[str, Mapping[str, float]] = {"pearson": {}, "published": row.published}
    for metric in (metrics.pearson, metrics.spearman)[: 1 + spearman]:
        name = metric.__name__
        measures[name] = correlations.correlations(metric, row.scores, row.gold)
        if intervals:
            bounds = correlations.intervals(metric, row.scores, row.gold)
            measures[f"{name}_low"] = {key: low for key, (low, _) in bounds.items()}
            measures[f"{name}_high"] = {key: high for key, (_, high) in bounds.items()}
    return measures


def _as_json(measures: Mapping[str, Mapping[str, float]]) -> dict[str, Any]:
    result: dict[str, Any] = dict(measures["pearson"])
    if "spearman" in measures:
        result["spearman"] = measures["spearman"]
    for name in ("pearson", "spearman"):
        if f"{name}_low" in measures:
            low, high = measures[f"{name}_low"], measures[f"{name}_high"]
            result.setdefault("intervals", {})[name] = {key: [low[key], high[key]] for key in low}
    return result
