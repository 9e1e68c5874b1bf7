"""A report as a picture: a line for each piece of work, with a mark for each contender."""

from typing import Any

from smd_jax.base import StrPath
from smd_jax.bench.table import Record, best_peer, describe_machine, verdict
from smd_jax.tables import display

_STYLES: dict[str, dict[str, Any]] = {
    "smd-jax": {"color": "#0072b2", "marker": "o", "zorder": 4},
    "our other implementations": {"color": "#b8b8b8", "marker": ".", "zorder": 2},
    "torch": {"color": "#e69f00", "marker": "s"},
    "torch.compile": {"color": "#d55e00", "marker": "D"},
    "flax": {"color": "#009e73", "marker": "^"},
    "sentence-transformers": {"color": "#cc79a7", "marker": "P"},
    "ONNX Runtime, float32": {"color": "#56b4e9", "marker": "v"},
    "ONNX Runtime, int8": {"color": "#56b4e9", "marker": "*"},
    "gensim": {"color": "#7a5c00", "marker": "X"},
    "the smaller case, or importing JAX": {"color": "#333333", "marker": "|", "zorder": 5},
}


def write_plot(report: Record, path: StrPath) -> None:
    lines = [
        (result, row)
        for result in report["results"]
        for row in result["timings"]
        if row["role"] == "ours"
    ]
    with display.figure(path, 12, 1.9 + 0.27 * len(lines)) as figure:
        _draw(figure, report, lines)


def _draw(figure: Any, report: Record, lines: list[tuple[Record, Record]]) -> None:
    axes = figure.add_subplot(xscale="log")
    marks, titles, verdicts = {}, [], []
    for height, (result, ours) in enumerate(lines):
        for row in (ours, *(row for row in result["timings"] if row["role"] != "ours")):
            kind, median = _kind(row), row["median_ms"]
            spread = [[median - row["lower_quartile_ms"]], [row["upper_quartile_ms"] - median]]
            style = {"markersize": 6, "linestyle": "", "zorder": 3, **_STYLES[kind]}
            marks[kind] = axes.errorbar(median, height, xerr=spread, **style)[0]
        several = result["op"] in ("score", "startup")
        titles.append(result["title"] + f" ({ours['implementation']})" * several)
        peer = best_peer(result, ours)
        verdicts.append(verdict(result, ours, peer) if peer else "")

    heights = range(len(lines))
    axes.set_ylim(max(len(lines), 1) - 0.4, -0.6)
    axes.set_yticks(heights, titles, fontsize=9, parse_math=False)
    axes.secondary_yaxis("right").set_yticks(heights, verdicts, fontsize=9)
    axes.set_xlabel("Median and quartiles, in ms")
    axes.grid(color="#eeeeee")
    axes.set_axisbelow(True)
    figure.suptitle(describe_machine(report), fontsize=10, parse_math=False)
    shown = [kind for kind in _STYLES if kind in marks]
    if shown:
        handles = [marks[kind] for kind in shown]
        figure.legend(handles, shown, loc="outside lower center", ncols=4, frameon=False)


def _kind(row: Record) -> str:
    ours, alternative, *_, baseline = _STYLES
    if row["role"] == "peer":
        return row["implementation"] if row["implementation"] in _STYLES else baseline
    return ours if row["role"] == "ours" else alternative
