"""A scatter plot for each set, with a panel for each method."""

import math
from collections.abc import Mapping
from pathlib import Path

from baselines.comparison import Row
from baselines.optional import require
from baselines.reports.table import printable
from smd_jax.storage.atomic import atomic_file

_COLUMNS = 4


def write_plots(folder: Path, rows: Mapping[str, Row]) -> None:
    for name in next(iter(rows.values())).gold:
        _plot(folder / f"{name}.png", name, rows)


def _plot(file: Path, name: str, rows: Mapping[str, Row]) -> None:
    columns = min(len(rows), _COLUMNS)
    lines = math.ceil(len(rows) / columns)
    # Not through pyplot, which would pick a back end for the whole process.
    figure = require("matplotlib.figure", "Plotting").Figure(
        figsize=(3.4 * columns, 2.8 * lines + 0.6), layout="constrained"
    )
    for place, (method, row) in enumerate(rows.items(), 1):
        axes = figure.add_subplot(lines, columns, place)
        axes.scatter(row.gold[name], row.scores[name], s=10, alpha=0.35, linewidths=0)
        title = f"{printable(method)}, r = {row.pearson[name]:.3f}"
        axes.set_title(title, fontsize=10, parse_math=False)
    figure.suptitle(printable(name), parse_math=False)
    figure.supxlabel("gold score")
    figure.supylabel("system's score")
    with atomic_file(file) as draft:
        figure.savefig(draft, format="png", dpi=110)
