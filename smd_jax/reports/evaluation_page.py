"""The page that `smd evaluate --report` writes."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from smd_jax.base import StrPath
from smd_jax.data import AnyPairs, Labels
from smd_jax.data.metrics import METRICS
from smd_jax.explaining import markup, web
from smd_jax.explaining.explainer import can_explain, explain_pairs
from smd_jax.explaining.markup import isolated, panels, section, text
from smd_jax.inference.answers import Answers, answer, pairs_for
from smd_jax.inference.predictor import labels_of, predictor_of
from smd_jax.inference.scorer import Scorer, unwrapped
from smd_jax.reports import charts, comparison, statistics
from smd_jax.reports.pages import check_path, write_page
from smd_jax.text import input_warnings
from smd_jax.training.trained import Trained

_WORST, _MOST_CLASSES, _NAME_WIDTH, _TEXT_WIDTH = 10, 12, 40, 2000
_UNEVEN = 0.65  # The share of the commonest class.
_STYLES = """
.smd .tiles{display:flex;flex-wrap:wrap;gap:.8em;margin:.8em 0}
.smd .tiles>div{flex:1 1 9em;max-width:15em}
.smd article .panels{gap:.6em 2.5em}
.smd table.counts{overflow-wrap:normal}
.smd table.counts td{text-align:center;border:1px solid var(--line);padding:.8em .6em}
.smd table.counts th{font-weight:400;font-size:.88em;padding:.25em .4em}
.smd table.counts thead th{text-align:center}
@media (max-width:34em){.smd table.counts thead th{vertical-align:bottom}
 .smd table.counts thead bdi{display:inline-block;writing-mode:vertical-rl}}
"""


def write_report(
    scorer: Scorer,
    pairs: AnyPairs,
    labels: Sequence[Any] | None = None,
    *,
    path: StrPath,
    task: str | None = None,
    positive: str | None = None,
    name: str | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Does what `evaluate` does, and also writes an HTML page that needs no network or script.

    Args:
        scorer, pairs, labels, task, positive: As for `evaluate`.
        path: The page to write, whose name ends in `.html`.
        name: What the page calls the scorer.
        seed: Seeds the bootstrap.

    Returns:
        The metrics of `evaluate`, and their 95% `intervals`.
    """
    scorer = unwrapped(scorer)
    examples = pairs_for(scorer, pairs, labels, task)
    check_path(path, examples.source)
    answers = answer(scorer, examples, task, positive)
    metrics, intervals = answers.metrics(), statistics.intervals(answers, seed)
    metrics["intervals"] = intervals[None]
    for key, figures in metrics.get("sets", {}).items():
        figures["intervals"] = intervals[key]

    # A report is passed around, so it names the file and not the folders above it.
    source = Path(examples.source).name or examples.source
    shown = dataclasses.replace(answers.examples, source=source)
    answers = dataclasses.replace(answers, examples=shown)
    predictor = predictor_of(scorer)
    published = predictor and predictor.readout.scale
    bare = predictor and predictor.readout.labels is None and not published
    if not name and predictor and bare:
        name = (
            predictor.network.family.title
            if isinstance(predictor, Trained)
            else "The untrained score"
        )
    name = name or type(scorer).__name__
    title = f"{name} on {source}"
    own_scale = not published and _has_scale_of(labels_of(scorer), answers)
    baseline, two = comparison.of_default_model(answers), len(answers.classes or ()) == 2
    used = predictor.readout.calibration.threshold if predictor and not published else None
    body = [
        f"<h1>{isolated(name)} on {isolated(source)}</h1>",
        _metrics(metrics, answers, baseline),
        comparison.thresholds(answers, baseline, used) if two else "",
        panels(_answers(answers, own_scale), _calibration(answers, own_scale)),
        _learning(predictor)
        if isinstance(predictor, Trained) and predictor.history and not bare
        else "",
        _worst(scorer, answers, own_scale),
    ]
    write_page(path, title, body, _STYLES)
    return metrics


def _has_scale_of(own: Labels | None, answers: Answers) -> bool:
    """Whether a score claims to be the label, or a probability, and is not a bare similarity."""
    if own is None or (own.classes is None) != (answers.classes is None):
        return False
    if own.classes is not None:
        return True
    slack = (own.high - own.low) / 4
    return bool(own.low - slack <= answers.gold.min() and answers.gold.max() <= own.high + slack)


def _metrics(metrics: Mapping[str, Any], answers: Answers, baseline: Answers | None) -> str:
    def interval(figures: Mapping[str, Any], key: str) -> str:
        return "{:.3f} to {:.3f}".format(*figures["intervals"][key])

    keys, majority = [key for key in METRICS if key in metrics], metrics.get("majority")
    if answers.classes and np.bincount(answers.gold).max() > _UNEVEN * len(answers.gold):
        keys.reverse()  # Accuracy is then high for a model that always gives one answer.
    tiles = "".join(
        f'<div>{METRICS[key]}<div class="big">{metrics[key]:.4f}</div>'
        f'<div class="soft">{interval(metrics, key)}</div></div>'
        for key in keys
    )
    if answers.chosen is not None and len(answers.classes or ()) == 2:
        more = statistics.precision_and_recall(answers.gold, answers.chosen)
        hints = {
            "Precision": "of its positive answers are right",
            "Recall": "of the positives are found",
        }
        tiles += "".join(
            f'<div>{name}<div class="big">{more[name.lower()]:.4f}</div>'
            f'<div class="soft">{hint}</div></div>'
            for name, hint in hints.items()
        )
    about = (
        f"{metrics['pairs']:,} pairs. The ranges are 95% intervals, from "
        f"{statistics.resamples(metrics['pairs']):,} bootstrap resamples of the pairs."
    )
    if answers.cross_validated:
        about += " The model has no threshold, so cross-validation on these pairs chose one."
    parts = [f'<p class="soft">{about}</p><div class="tiles">{tiles}</div>']
    if majority and answers.classes:
        two = len(answers.classes) == 2
        f1 = f"that of {_class(answers.classes[1])}" if two else "the mean over the classes"
        parts.append(
            f"<p>F1 is {f1}. Always answering {_class(majority['label'])} gives accuracy "
            f"{majority['accuracy']:.4f} and F1 {majority['f1']:.4f}.</p>"
        )
    if baseline:
        parts.append(comparison.baseline_sentence(baseline))
    if sets := metrics.get("sets"):
        head = "".join(f'<th class="number">{t}</th>' for t in ("Pairs", *map(METRICS.get, keys)))
        rows = "".join(
            f'<tr><td>{isolated(name)}</td><td class="number">{figures["pairs"]:,}</td>'
            + "".join(
                f'<td class="number">{figures[key]:.4f}'
                f'<div class="soft">{interval(figures, key)}</div></td>'
                for key in keys
            )
            + "</tr>"
            for name, figures in sets.items()
        )
        table = f'<table class="rows"><tr><th>Set</th>{head}</tr>{rows}</table>'
        parts.append(section("Sets", "The figures above are their mean, by size.", table))
    return "".join(parts)


def _answers(answers: Answers, own_scale: bool) -> str:
    if answers.classes is None:
        hint = "Each dot is a pair; at most 2,000 are drawn."
        chart = charts.scatter(answers.gold, answers.scores, own_scale)
        return section("Scatter plot", hint, chart)
    counts = statistics.confusion(answers)
    hint = "Rows are labels, and columns are the model’s answers."
    shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:_MOST_CLASSES])
    if len(shown) < len(counts):
        hint += f" These are the {len(shown)} commonest of {len(counts):,} classes."

    def cell(label: int, answer: int) -> str:
        count = counts[label, answer]
        share = count / max(counts[label].sum(), 1)
        tint = markup.colour(share if label == answer else -share, 0.6)
        return f'<td style="background:{tint}">{count:,}<div class="soft">{share:.0%}</div></td>'

    names = [isolated(name, _NAME_WIDTH) for name in answers.classes]
    head = "".join(f'<th scope="col">{names[j]}</th>' for j in shown)
    rows = "".join(
        f'<tr><th scope="row">{names[i]}</th>{"".join(cell(i, j) for j in shown)}</tr>'
        for i in shown
    )
    table = f'<table class="counts"><thead><tr><th></th>{head}</tr></thead>{rows}</table>'
    return section("Confusion matrix", hint, f'<div class="scroll">{table}</div>')


def _calibration(answers: Answers, own_scale: bool) -> str:
    bins, ends = statistics.calibration(answers), (0.0, 1.0)
    if answers.classes is None:
        outcome, ends = "Mean label", (answers.gold.min(), answers.gold.max())
    else:
        outcome = "Share that are positive" if len(answers.classes) == 2 else "Share that are right"
    hint = "Each dot is a group of pairs with like scores. "
    if own_scale:
        hint += f"They lie {bins.error:.3f} from the diagonal, on average."
    else:
        kind = "a probability" if answers.classes else "on the labels’ scale"
        hint += f"This score is not {kind}."
    chart = charts.reliability(bins, outcome, ends if own_scale else None)
    return section("Calibration", hint, chart)


def _learning(model: Trained) -> str:
    history, kept = model.history, model.epoch
    metric = "pearson" if model.labels.classes is None else "accuracy"
    loss = charts.curves(history, ["train_loss", "dev_loss"], "Loss", kept)
    quality = charts.curves(history, [f"dev_{metric}"], METRICS[metric], kept)
    return panels(
        section("Learning curves", "The loss in training. Epoch 0 is the start.", loss),
        section(f"{METRICS[metric]} on dev", f"Epoch {kept} was kept.", quality),
    )


def _worst(scorer: Scorer, answers: Answers, own_scale: bool) -> str:
    if answers.classes:
        scaled, hint = answers, "The mistakes that the model was surest of."
    elif own_scale:
        scaled, hint = answers, "The pairs whose score is furthest from their label."
    else:
        scaled = statistics.on_label_scale(answers)
        hint = "The largest gaps, once the scores are given the labels’ mean and spread."
    rows, examples = statistics.worst(scaled, _WORST), answers.examples
    if not rows:
        return section("Worst errors", "There are none.", "")
    texts = [examples.texts[row] for row in rows]
    if can_explain(scorer):
        with input_warnings.gathered(silent=True):  # Scoring has already warned of them.
            explanations = explain_pairs(scorer, texts)
        hint += f" A word {web.LEGEND.format('model’s output')}."
        views = [
            panels(f"<div>{web.passages(found)}</div>", f"<div>{web.alignment(found)}</div>")
            for found in explanations
        ]
    else:
        views = [
            "".join(web.passage(side, text(one, _TEXT_WIDTH)) for side, one in enumerate(pair))
            for pair in texts
        ]

    def card(row: int, view: str) -> str:
        said = f"score <b>{answers.scores[row]:.3f}</b>"
        if answers.classes and answers.chosen is not None:
            said = f"answer {_class(answers.classes[answers.chosen[row]])}, {said}"
            label = _class(answers.classes[answers.gold[row]])
        else:
            label = f"<b>{answers.gold[row]:g}</b>"
        where = f'<span class="soft">{isolated(examples.where(row))}</span>'
        return f"<article><p>Label {label}, {said} &ensp;{where}</p>{view}</article>"

    return section("Worst errors", hint, "".join(map(card, rows, views)))


def _class(name: str) -> str:
    return f"<b>{isolated(name, _NAME_WIDTH)}</b>"
