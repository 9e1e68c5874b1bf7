"""Metrics as a table for the terminal."""

from collections.abc import Iterator, Mapping
from typing import Any

_TITLES = {"accuracy": "accuracy", "f1": "F1", "pearson": "Pearson", "spearman": "Spearman"}


def metrics_table(splits: Mapping[str, Mapping[str, Any]]) -> str:
    """A row for each split, with its majority baseline or its sets beneath it."""
    first = next(iter(splits.values()))
    columns = [key for key in _TITLES if key in first]
    rows = [["", "pairs", *(_TITLES[key] for key in columns)]]
    for split, metrics in splits.items():
        for name, figures in _entries(split, metrics):
            pairs = f"{figures['pairs']:,}" if "pairs" in figures else ""
            rows.append([name, pairs, *(f"{figures[key]:.4f}" for key in columns)])
    width = max(len(row[0]) for row in rows)
    return "\n".join(row[0].ljust(width) + "".join(f"{c:>10}" for c in row[1:]) for row in rows)


def _entries(split: str, metrics: Mapping[str, Any]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    yield (f"{split} (weighted mean)" if "sets" in metrics else split), metrics
    if "majority" in metrics:
        yield f"  majority baseline (always {metrics['majority']['label']!r})", metrics["majority"]
    for name, figures in metrics.get("sets", {}).items():
        yield f"  {name if name.isprintable() else ascii(name)}", figures


def truth_table(metrics: Mapping[str, Any]) -> str:
    """A row for each threshold, below the figures of a ranking if there is one."""
    lines = []
    if recalls := metrics.get("recall_at_k"):
        last = f", recall@{len(recalls)} {recalls[-1]:.4f}" * (len(recalls) > 1)
        lines = [f"top-1 {recalls[0]:.4f}{last}, of {metrics['rows']:,} rows with a true match", ""]
    lines.append("".join(f"{x:>10}" for x in ("threshold", "pairs", "precision", "recall", "F1")))
    for row in metrics["thresholds"]:
        figures = "".join(f"{row[key]:10.4f}" for key in ("precision", "recall", "f1"))
        marks = ["used"] * (row["threshold"] == metrics["threshold"])
        marks += ["best F1"] * (row == metrics["best"] and row["f1"] > 0)
        line = f"{row['threshold']:10g}{row['pairs']:10,}{figures}  {', '.join(marks)}"
        lines.append(line.rstrip())
    return "\n".join(lines)
