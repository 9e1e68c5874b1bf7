"""A scatter plot for each set, with a panel for each method."""

import math
from collections.abc import Mapping
from pathlib import Path

from baselines.comparison import Row
from smd_jax.tables import display

_COLUMNS = 4


def write_plots(folder: Path, rows: Mapping[str, Row]) -> None:
    columns = min(len(rows), _COLUMNS)
    lines = math.ceil(len(rows) / columns)
    for name in next(iter(rows.values())).gold:
        with display.figure(folder / f"{name}.png", 3.4 * columns, 2.8 * lines + 0.6) as figure:
            for place, (method, row) in enumerate(rows.items(), 1):
                axes = figure.add_subplot(lines, columns, place)
                axes.scatter(row.gold[name], row.scores[name], s=10, alpha=0.35, linewidths=0)
                title = f"{display.printable(method)}, r = {row.pearson[name]:.3f}"
                axes.set_title(title, fontsize=10, parse_math=False)
            figure.suptitle(display.printable(name), parse_math=False)
            figure.supxlabel("gold score")
            figure.supylabel("system's score")
