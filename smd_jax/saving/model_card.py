"""The README.md of a saved model, in the form that the Hugging Face Hub shows as its card.

A card is made to be published, so it holds no path and no text from the training data.
"""

import dataclasses
import re
from typing import Any

from smd_jax.data.metrics import METRICS
from smd_jax.models.encoders.encoder import Origin
from smd_jax.models.readout import Readout
from smd_jax.saving import pretrained_card
from smd_jax.tables.display import markdown, printable
from smd_jax.training.trained import Trained

FILE = "README.md"

_MOST_CLASSES_SHOWN = 50
_OF_NEAR_MISSES = " But texts that differ only in a number, a name or the like are no match."

_USE = """\
With the `smd-jax` package, where `MODEL` is this folder's path or its `owner/name` on the hub:

```sh
smd score --model=MODEL "A first text" "A second text"
```

```python
from smd_jax import PairModel

scores, labels = PairModel.load("MODEL").predict([("A first text", "A second text")])
```"""
_USE_OF_MODULE = """\
This folder holds weights and no code. With the `smd-jax` package, and the Flax module that it was
trained with, open it by `PairModel.load(path, module=module)`."""


def render(trained: Trained) -> str:
    settings, labels, network = trained.settings, trained.labels, trained.network
    origin = network.encoder.origin(settings)
    if origin.pretrained and not trained.readout.labels:
        return pretrained_card.render(trained, _USE)
    values = {**dataclasses.asdict(settings), origin.setting: origin.name}
    rows = [(name, literal(value)) for name, value in values.items() if value is not None]
    title = "Text-pair classifier" if labels.classes else "Text-pair regressor"
    order = "keeps" if settings.symmetric else "may change"
    sections = {
        "Use": _USE_OF_MODULE if network.user_module else _USE,
        "Labels": describe_scores(trained.readout),
        "Training": _training(trained),
        "Dev metrics": _metrics(trained),
        "Limits": _limits(trained, origin),
        "Sources of the pretrained start": pretrained_card.sources(network.english)
        * origin.pretrained,
        "Settings": markdown([("Setting", "Value"), *rows]),
    }
    made = f"on the {literal(origin.name)} {origin.setting}, trained with smd-jax"
    made = made if trained.history else f"as published in {literal(origin.name)}, saved by smd-jax"
    further = "trained further" if trained.epoch else "fitted to these labels"
    about = network.family.title + (f", {further}" if origin.pretrained else f" {made}")
    parts = [
        _front_matter(trained, title, origin),
        f"# {title}",
        f"{about}. It compares two texts, and swapping them {order} the score.",
        *(f"## {heading}\n\n{text}" for heading, text in sections.items() if text),
    ]
    return "\n\n".join(parts) + "\n"


def describe_scores(readout: Readout) -> str:
    labels, threshold = readout.labels, readout.calibration.threshold
    rule = _OF_NEAR_MISSES * readout.heeds_conflicts
    if readout.scale:
        return "A score is the similarity that the model's authors define. It has no threshold."
    if labels is None:
        return f"A score is a similarity of at most 1, labelled 1 from {threshold:g} up.{rule}"
    if labels.classes is None:
        return f"A score runs from {labels.low:g} to {labels.high:g}, as the training labels did."
    names = [literal(name) for name in labels.classes[:_MOST_CLASSES_SHOWN]]
    if len(names) == 2:
        return (
            f"A score is the probability of {names[1]}. That is the label from {threshold:g} up, "
            f"and {names[0]} is the label below.{rule}"
        )
    more = ", ..." if len(names) < len(labels.classes) else "."
    return (
        f"A score is the probability of the chosen one of {len(labels.classes):,} classes: "
        f"{', '.join(names)}{more}"
    )


def literal(value: Any) -> str:
    """Markdown that shows a value as it is, in a table too, whatever markup it holds."""
    text = printable(value)
    if re.fullmatch(r"[\w ./+-]+", text):
        return f"`{text}`"
    entities = re.sub(r"[!-/:-@\[-`{-~]", lambda mark: f"&#{ord(mark[0])};", text)
    return f"<code>{entities}</code>"


def _front_matter(trained: Trained, title: str, origin: Origin) -> str:
    task = "text-classification" if trained.labels.classes else "sentence-similarity"
    lines = ["library_name: smd-jax", f"pipeline_tag: {task}", "tags: [smd-jax, jax, text-pairs]"]
    if origin.english:
        lines.append("language: en")
    if origin.pretrained:
        lines.append(pretrained_card.LICENCE)
    if origin.on_hub and "/" in origin.name:
        lines.append(f'base_model: "{origin.name}"')
    measured = [name for name in METRICS if name in trained.dev_metrics]
    if measured and not _labelled_by_teacher(trained):
        lines += [
            "model-index:",
            f"- name: {title}",
            "  results:",
            f"  - task: {{type: {task}}}",
            "    dataset: {type: custom, name: Dev pairs, split: validation}",
            "    metrics:",
        ]
        for name in measured:
            hub_name = name + "r" * (name in ("pearson", "spearman"))
            lines.append(f"    - {{type: {hub_name}, value: {trained.dev_metrics[name]:.4f}}}")
    return "\n".join(["---", *lines, "---"])


def _labelled_by_teacher(trained: Trained) -> bool:
    return bool(trained.training and trained.training.get("teacher_labelled"))


def _training(trained: Trained) -> str:
    record, sentences = trained.training, []
    if not trained.history:
        return "Its authors' own card says how it was trained, and under which licence."
    if record:
        data = f"the {literal(record['name'])} set" if record["name"] else "its maker's own data"
        sentences.append(
            f"Its last training was on {record['pairs']:,} pairs of {data}, with "
            f"{record['dev_pairs']:,} dev pairs."
        )
        if _labelled_by_teacher(trained):
            sentences.append("All of those were model-labelled, by a teacher.")
        if taught := record.get("teacher_pairs"):
            teacher = literal(record["teacher"]) if record.get("teacher") else "a teacher model"
            sentences.append(f"It was also given {taught:,} pairs that {teacher} had scored.")
        if record["name"] == "sample":
            sentences.append("That set is model-written and model-labelled, for trying things out.")
    if trained.epoch:
        sentences.append(f"The weights are those of epoch {trained.epoch}, chosen on dev.")
    else:
        sentences.append("No epoch was kept, so the weights are as they started.")
    return " ".join(sentences)


def _metrics(trained: Trained) -> str:
    metrics = trained.dev_metrics
    measured = [name for name in METRICS if name in metrics]
    if not measured:
        return ""
    rows = {"This model": metrics}
    if "majority" in metrics:
        rows["Always the commonest class"] = metrics["majority"]
    header = [f"On {metrics['pairs']:,} pairs", *(METRICS[name] for name in measured)]
    cells = [[title, *(f"{row[name]:.4f}" for name in measured)] for title, row in rows.items()]
    table = markdown([header, *cells])
    note = "These are a little optimistic, since the model was chosen on these pairs."
    if _labelled_by_teacher(trained):
        note = f"They show agreement with the teacher, and not with any true labels. {note}"
    return f"{table}\n\n{note}"


def _limits(trained: Trained, origin: Origin) -> str:
    limits = [
        "Long texts are compared passage by passage."
        if trained.network.reader.reading.passages
        else f"Texts are cut at {trained.network.reader.max_tokens:,} tokens.",
        "It is weak on word order, negation and numbers unless its training pairs taught them.",
        "Its scores may mislead on texts unlike its training pairs, and it carries their biases.",
        "The licences of its training data, and of any model that it was built on or taught by, "
        "may limit its use.",
    ]
    if origin.pretrained:
        del limits[1]
    if origin.english:
        limits.insert(0, "It reads English only.")
    return "\n".join(f"- {limit}" for limit in limits)
