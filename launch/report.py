"""Metrics as a table for the terminal."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any

_log = logging.getLogger("launch.report")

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
    lines.append("".join(f"{x:>10}" for x in (metrics["of"], "pairs", "precision", "recall", "F1")))
    by_default = [metrics] * (metrics["threshold"] is None and not recalls)
    for row in (*metrics["thresholds"], *by_default):
        figures = "".join(f"{row[key]:10.4f}" for key in ("precision", "recall", "f1"))
        marks = ["used"] * (row["threshold"] == metrics["threshold"])
        marks += ["best F1"] * (row == metrics["best"] and row["f1"] > 0)
        cut = "default" if row["threshold"] is None else f"{row['threshold']:g}"
        line = f"{cut:>10}{row['pairs']:10,}{figures}  {', '.join(marks)}"
        lines.append(line.rstrip())
    return "\n".join(lines)


def log_columns(columns: Mapping[str, Mapping[str, Any]]) -> None:
    """What a list showed of those that its likely copies fill."""
    from smd_jax.reports.columns import table

    if len(columns) > 1 and (rows := table(columns))[1:]:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        _log.info("What the likely copies show of each column:")
        for name, *figures in rows:
            _log.info(
                "  %s  %s", name.ljust(widths[0]), "  ".join(map(str.rjust, figures, widths[1:]))
            )
