"""The page that `smd dedupe --report` writes. A person can mark its pairs, and save the labels."""

import hashlib
import html
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from smd_jax.base import StrPath
from smd_jax.conflicts.kinds import Conflict
from smd_jax.explaining import wording
from smd_jax.explaining.markup import isolated, section, text
from smd_jax.reports import columns as learnt
from smd_jax.reports.cards import Card, card
from smd_jax.reports.pages import write_page
from smd_jax.tables.escaping import escape

_STYLES = """
body{max-width:88rem}
.smd article{content-visibility:auto;contain-intrinsic-size:auto 9em}
.smd article table td{vertical-align:baseline}
.smd article td>div{min-width:3em;max-width:44em;overflow-wrap:break-word}
.smd article th{white-space:nowrap}
.smd article td.number{width:4.5em}
.smd article td>.sides{max-width:none;margin-bottom:1em}
.smd .weight{display:block;font-size:.8em;font-variant-numeric:tabular-nums}
.smd .up{color:rgb(var(--up))}
.smd .down{color:rgb(var(--down))}
.smd nav{position:sticky;top:0;z-index:1;display:flex;flex-wrap:wrap;align-items:center;
 gap:.3em 1em;padding:.5em 0;background:Canvas;border-bottom:1px solid var(--line)}
.smd nav a{color:inherit}
.smd button{font:inherit;padding:.1em .6em}
.smd section{scroll-margin-top:5em}
.smd tr[data-pair]{cursor:pointer}
.smd table tbody tr.current{outline:2px solid rgb(var(--up));outline-offset:-2px}
.smd table tbody tr[data-label="1"]{background:rgba(var(--up),.15)}
.smd table tbody tr[data-label="0"]{background:rgba(var(--down),.15)}
.smd tr[data-label]>td:first-child::after{display:block;font-weight:600;content:"same"}
.smd tr[data-label="0"]>td:first-child::after{content:"different"}
@media print{.smd nav{display:none}}
"""
_KEYS = {"y": "Same", "n": "Different", "u": "Clear", "k": "Back", "j": "Next", "s": "Save labels"}
_INTRODUCTION = """<p class="soft">Words that <mark>differ</mark> are marked. A figure under a cell
is what that column adds to the log-odds. Mark pairs with the keys below, save them, and give the
file as <code>--labels</code>.</p>"""
_COUNT = '<span id="count" role="status"></span>'
_GROUPS = """The most doubtful come first. Each starts with the row to keep, against which the
others are scored."""
_IN_DOUBT = "Labels for these pairs teach the confidence most. Start at the top."
_APART = """These pairs are alike enough, but one has something that nothing in the other accounts
for. The most alike come first."""


class Content(NamedTuple):
    """`apart` has the first of `all_apart` pairs. `labels` has two texts and a label."""

    groups: list[Card]
    doubtful: list[Card]
    apart: list[tuple[Card, list[Conflict]]]
    all_apart: int
    labels: Mapping[tuple[int, int], tuple[Any, ...]]


def write_groups(
    path: StrPath, found: Any, source: str, columns: Sequence[str], content: Content
) -> None:
    """The page of some `Duplicates`. `columns` names the fields of a record."""
    source, weighed = Path(source).name, list(found.evidence)
    rule = (
        f"a threshold of {found.threshold:g}"
        if found.confidence is None
        else f"a confidence of {found.confidence:g}"
    )
    summary = (
        f"{len(found.drop):,} of {found.rows:,} rows duplicate another, in {len(content.groups):,} "
        f"group(s), at {rule}."
    )
    groups = sorted(
        content.groups, key=lambda group: min((x.confidence, x.score) for x in group.others)
    )
    apart = [x._replace(title="; ".join(wording.conflicts(y, columns))) for x, y in content.apart]
    first = f" These are the first {len(apart)} of {content.all_apart:,}." * (
        content.all_apart > len(apart)
    )
    parts = {
        "Groups": (groups, "<b>keep</b>", _GROUPS),
        "In doubt": (content.doubtful, "", _IN_DOUBT),
        "Kept apart": (apart, "", _APART + first),
    }
    parts = {title: part for title, part in parts.items() if part[0]}
    links = [
        f'<a href="#part{i}">{x} ({len(y[0]):,})</a>' for i, (x, y) in enumerate(parts.items())
    ]
    buttons = [
        f'<button data-key="{key}">{name} <kbd>{key}</kbd></button>' for key, name in _KEYS.items()
    ]
    body = [
        f"<h1>Duplicates in {isolated(source)}</h1><p>{text(summary)}</p>",
        (_INTRODUCTION + f"<nav>{''.join(links)}<span>{' '.join(buttons)}</span>{_COUNT}</nav>")
        * bool(parts),
        _against_truth(found.metrics) if found.metrics else "",
        _columns(found.columns),
    ]
    for i, (title, (cards, role, hint)) in enumerate(parts.items()):
        shown = "".join(card(x, columns, weighed, role) for x in cards)
        body.append(f'<div id="part{i}">{section(title, hint, shown)}</div>')
    body.append(_data([*groups, *content.doubtful, *apart], content.labels))
    script = Path(__file__).with_name("marking.js").read_text(encoding="utf-8") * bool(parts)
    write_page(path, f"Duplicates in {source}", body, _STYLES, script)


def _data(cards: Sequence[Card], labels: Mapping[tuple[int, int], tuple[Any, ...]]) -> str:
    """For the script: each row's text as a CSV file must have it, and the labels so far."""
    texts = {
        x.row: x.text for shown in cards for x in (shown.first, *shown.others) if x.row is not None
    }
    texts |= {row: x for pair, known in labels.items() for row, x in zip(pair, known, strict=False)}
    data = {
        "texts": {row: escape(str(x)) for row, x in texts.items()},
        "labels": {f"{a},{b}": int(known[2]) for (a, b), known in labels.items()},
    }
    name = hashlib.sha256((spelt := json.dumps(data)).encode()).hexdigest()[:16]
    return f'<div id="data" hidden data-name="{name}">{html.escape(spelt, quote=False)}</div>'


def _columns(columns: Mapping[str, Any]) -> str:
    header, *rows = learnt.table(columns)
    if len(columns) < 2 or not rows:
        return ""

    def line(tag: str, name: str, *figures: str) -> str:
        cells = "".join(f'<{tag} class="number">{x}</{tag}>' for x in figures)
        return f"<tr><{tag}>{isolated(name)}</{tag}>{cells}</tr>"

    table = line("th", *header) + "".join(line("td", *row) for row in rows)
    hint = "How the likely copies compare in each, and what it adds to the log-odds on average."
    return section("Columns", hint, f'<div class="scroll"><table>{table}</table></div>')


def _against_truth(metrics: Mapping[str, Any]) -> str:
    from smd_jax.reports import charts

    best, figures = (
        metrics["best"],
        "precision {precision:.3f}, recall {recall:.3f} and F1 {f1:.3f}",
    )
    hint = (
        f"The pairs that share a group have {figures.format(**metrics)}. A {metrics['of']} of "
        f"{best['threshold']:g} would give the best F1: {figures.format(**best)}."
    )
    chart = charts.by_threshold(metrics["thresholds"], metrics["threshold"], metrics["of"])
    return section("Against the truth", hint, chart)
