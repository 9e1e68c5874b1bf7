"""A report's charts, as SVG that takes its ink from the page. None holds a user's text."""

import io
import re
from collections.abc import Mapping, Sequence

import matplotlib.style
import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from smd_jax.explaining import markup
from smd_jax.reports.statistics import Bins

_BLUE, _ORANGE = ("#" + bytes(colour).hex() for colour in (markup.BLUE, markup.ORANGE))
_INK = "#010203"  # Stands for the colour of the page's text.
_MOST_POINTS = 2000
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "smd",  # The same ids, and so the same page, every time.
    "font.size": 10.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.alpha": 0.12,
    "legend.frameon": False,
    **dict.fromkeys(["text.color", "axes.labelcolor", "axes.edgecolor", "grid.color"], _INK),
    **dict.fromkeys(["xtick.color", "ytick.color"], _INK),
}
_styled = matplotlib.style.context(_STYLE, after_reset=True)


@_styled
def curves(
    history: Sequence[Mapping[str, float]], keys: Sequence[str], name: str, kept: int
) -> str:
    axes = _axes("Epoch", name)
    for key in keys:
        if points := [(entry["epoch"], entry[key]) for entry in history if key in entry]:
            split = key.partition("_")[0]
            colour = _BLUE if split == "dev" else _ORANGE
            axes.plot(*zip(*points, strict=True), "o-", color=colour, markersize=4, label=split)
    axes.axvline(kept, color=_INK, linestyle=":", linewidth=1, label="kept")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.legend()
    return _svg(axes, f"{name} by epoch")


@_styled
def scatter(
    gold: Float[np.ndarray, " pairs"], scores: Float[np.ndarray, " pairs"], diagonal: bool
) -> str:
    axes = _axes("Label", "Score")
    shown = np.random.default_rng(0).permutation(len(gold))[:_MOST_POINTS]
    opacity = float(np.clip(10 / np.sqrt(len(shown)), 0.25, 0.9))
    axes.plot(gold[shown], scores[shown], "o", color=_BLUE, alpha=opacity, ms=4, mew=0)
    if diagonal:
        _diagonal(axes, gold.min(), gold.max())
    return _svg(axes, "Each pair's score against its label")


@_styled
def reliability(bins: Bins, outcome: str, ends: tuple[float, float] | None) -> str:
    axes = _axes("Mean score", outcome)
    if ends:
        _diagonal(axes, *ends)
    axes.plot(bins.scores, bins.outcomes, "o-", color=_BLUE, markersize=5)
    return _svg(axes, f"{outcome} against mean score")


@_styled
def by_threshold(
    curve: Sequence[Mapping[str, float]], used: float | None, of: str = "threshold"
) -> str:
    axes, cuts = _axes(of.title(), ""), [point["threshold"] for point in curve]
    for name, colour in ("Precision", _BLUE), ("Recall", _ORANGE), ("F1", _INK):
        axes.plot(cuts, [point[name.lower()] for point in curve], color=colour, label=name)
    if used is not None:
        axes.axvline(used, color=_INK, linestyle=":", linewidth=1, label="Used")
    axes.set_ylim(0, 1.02)
    axes.legend()
    return _svg(axes, f"Precision, recall and F1 by {of}")


@_styled
def precision_and_recall(
    curves: Mapping[str, Sequence[Mapping[str, float]]], used: tuple[float, float]
) -> str:
    """`used` is the recall and the precision of the first curve's own answers."""
    axes = _axes("Recall", "Precision")
    for (name, curve), colour in zip(curves.items(), (_BLUE, _ORANGE), strict=False):
        points = [(point["recall"], point["precision"]) for point in curve]
        axes.plot(*zip(*points, strict=True), color=colour, label=name)
    axes.plot(*used, "o", color=_BLUE, markersize=7, label="This model’s threshold")
    axes.set(xlim=(0, 1.02), ylim=(0, 1.02))
    axes.legend(loc="lower left")
    return _svg(axes, "Precision against recall")


def _axes(across: str, up: str) -> Axes:
    return Figure((4.4, 3.1), layout="constrained").add_subplot(xlabel=across, ylabel=up)


def _diagonal(axes: Axes, low: float, high: float) -> None:
    axes.plot([low, high], [low, high], "--", color=_INK, linewidth=1, alpha=0.6)


def _svg(axes: Axes, description: str) -> str:
    file, figure = io.StringIO(), axes.figure
    assert isinstance(figure, Figure)
    figure.savefig(file, format="svg", transparent=True)
    width, height = figure.get_size_inches() * 72
    # The header's addresses, date and page-wide style have no place in a page.
    drawing = file.getvalue().partition("</style>")[2].replace(_INK, "currentColor")
    drawing = re.sub(r'<g id="[^"]*"', "<g", drawing)
    return (
        f'<svg class="chart" viewBox="0 0 {width:g} {height:g}" role="img" '
        f'aria-label="{markup.text(description)}"><defs>{drawing}'
    )
