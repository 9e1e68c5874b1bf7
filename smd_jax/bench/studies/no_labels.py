"""The default model beside its peers, on whole test sets and with none of their labels."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from smd_jax import Mover, PairModel, Scorer, find_duplicates
from smd_jax.bench.studies import cosines, records
from smd_jax.data import Pairs, load_dataset, metrics
from smd_jax.pretraining.corpus import read_paws
from smd_jax.pretraining.replacing import read_sets
from smd_jax.storage import folders
from smd_jax.tables import display

_log = logging.getLogger(__name__)

_SCORERS: dict[str, Callable[[], Scorer]] = {
    "pretrained": PairModel.pretrained,
    "mover": Mover,
    "minilm-cosine": cosines.minilm,
    "character-tfidf": cosines.character_tfidf,
}
METHODS = tuple(_SCORERS)
_NAMED = {"stsb": "STS-B r", "sick-r": "SICK-R r", "quora": "Quora AUC", "mrpc": "MRPC AUC"}
_CAPTIONS = ("replace_att.json", "swap_att.json")


def run(methods: Sequence[str], text: Path | None, folder: Path) -> list[records.Record]:
    """`text` is pretraining's folder. Without it, PAWS and the captions are left out."""
    log = records.Log(folder / "no-labels.json")
    for method in methods:
        if log.find(key := {"method": method, "with_text": text is not None}) is None:
            _log.info("Measuring %s", method)
            scorer = _SCORERS[method]()
            figures = {title: _figure(scorer, load_dataset(x).test) for x, title in _NAMED.items()}
            if text:
                rows = read_paws(text)["test"]
                paws = Pairs.of([row[:2] for row in rows], [row[2] for row in rows])
                figures |= {"PAWS AUC": _figure(scorer, paws), "Captions": _captions(scorer, text)}
            if method in ("pretrained", "mover"):  # The others come with no threshold.
                figures |= _near_misses(scorer)
            log.add(key | {"figures": figures})
    return [record for record in log.records if record["with_text"] == (text is not None)]


def _figure(scorer: Scorer, pairs: Pairs | None) -> float:
    """The AUC for two classes, and otherwise Pearson's r."""
    from sklearn.metrics import roc_auc_score

    assert pairs is not None
    scores, gold = scorer.score(pairs.texts), np.array(pairs.labels, float)
    return float(roc_auc_score(gold, scores) if gold.max() == 1 else metrics.pearson(scores, gold))


def _captions(scorer: Scorer, text: Path) -> float:
    """How often a caption's paraphrase outscores a negative that has nearly the same words."""
    rows = [row for name in _CAPTIONS for row in folders.read_json(text / "captions" / name)]
    same, negative = (
        scorer.score([(row["caption"], row[other]) for row in rows])
        for other in ("caption2", "negative_caption")
    )
    return float(np.mean(same > negative))


def _near_misses(scorer: Scorer) -> dict[str, float]:
    """What `dedupe` does by default with each pair of a model-written list."""
    rows = read_sets("test")
    logging.disable(logging.WARNING)
    try:
        joined = np.array([bool(find_duplicates(row[1:3], scorer).groups) for row in rows])
    finally:
        logging.disable(logging.NOTSET)
    same = np.array([row[3] == "1" for row in rows])
    return {"Kept apart": float(np.mean(~joined[~same])), "Joined": float(np.mean(joined[same]))}


def table(runs: Sequence[records.Record]) -> str:
    titles = list(dict.fromkeys(title for run in runs for title in run["figures"]))
    rows = [["No labels", *titles]]
    for run in runs:
        cells = {title: f"{value:.3f}" for title, value in run["figures"].items()}
        rows.append([run["method"], *(cells.get(title, "") for title in titles)])
    return display.markdown(rows)
