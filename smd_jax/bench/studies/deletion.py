"""Does deleting the words that `explain` ranks highest move a score more than deleting others?

Marks are never deleted: they seldom matter, and would make the random choice too easy to beat.
"""

import logging
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from jaxtyping import Float

from smd_jax import PairModel, Scorer
from smd_jax.base import TextPairs
from smd_jax.bench.studies import records
from smd_jax.data import load_split
from smd_jax.explaining import Explanation, Word, explain_pairs
from smd_jax.tables import display

_log = logging.getLogger(__name__)

# How many words go, given how many the two texts have. These, and the draws, were fixed on dev.
_AMOUNTS: Mapping[str, Callable[[int], int]] = {
    "1 word": lambda words: 1,
    "3 words": lambda words: 3,
    "a fifth": lambda words: max(1, round(words / 5)),
}
_DRAWS = 10
_DEFAULT = "pretrained"


def run(models: Sequence[str], name: str = "stsb", split: str = "test") -> list[records.Record]:
    """Measures the default model, and then each saved model, on one split of a data set."""
    scorers = {_DEFAULT: PairModel.pretrained(), **{m: PairModel.load(m) for m in models}}
    pairs, runs = load_split(name, split).texts, []
    for model, scorer in scorers.items():
        _log.info("Deleting words: %s, on %s %s", model, name, split)
        runs += [{"model": model, **record} for record in measure(scorer, pairs)]
    return runs


def measure(scorer: Scorer, pairs: TextPairs) -> list[records.Record]:
    """For each amount, the share of pairs on which the top words beat the mean of random draws."""
    explanations = explain_pairs(scorer, pairs)
    ranked = [[w for w in found.ranking if any(map(str.isalnum, w.text))] for found in explanations]
    by_size = [sorted(words, key=lambda word: -abs(word.effect)) for words in ranked]
    # From reading order, so that the draws do not depend on the ranking.
    written = [sorted(words, key=lambda word: (word.side, word.index)) for words in ranked]
    random = np.random.default_rng(0)
    draws = [[[w[i] for i in random.permutation(len(w))] for w in written] for _ in range(_DRAWS)]

    runs = []
    for amount, count in _AMOUNTS.items():
        top, largest, *drawn = _moves(scorer, explanations, [ranked, by_size, *draws], count)
        usual = np.mean(drawn, axis=0)
        figures = {"wins": top > usual, "by_size": largest > usual, "top": top, "random": usual}
        runs.append({"deleted": amount} | {key: float(x.mean()) for key, x in figures.items()})
    return runs


def _moves(
    scorer: Scorer,
    explanations: Sequence[Explanation],
    orders: Sequence[Sequence[Sequence[Word]]],
    count: Callable[[int], int],
) -> Float[np.ndarray, "orders pairs"]:
    """How far each pair's score moves, either way, without the first words of each order."""
    shorter = [
        _without(found.texts, words[: count(len(words))])
        for order in orders
        for found, words in zip(explanations, order, strict=True)
    ]
    scores = scorer.score(shorter).reshape(len(orders), -1)
    return np.abs(scores - [found.score for found in explanations])


def _without(pair: tuple[str, str], words: Sequence[Word]) -> tuple[str, str]:
    texts = list(pair)
    for word in sorted(words, key=lambda word: -word.start):
        texts[word.side] = f"{texts[word.side][: word.start]} {texts[word.side][word.end :]}"
    return texts[0], texts[1]


def tables(runs: Sequence[records.Record]) -> str:
    """The saved models are taken for seeds of one another, and share a row."""
    titles = {
        "wins": "top words win",
        "top": "their mean move",
        "random": "that of random words",
        "by_size": "wins, by size of effect alone",
    }
    rows = [["model", "deleted", *titles.values()]]
    for trained in (False, True):
        for amount in _AMOUNTS:
            chosen = [
                run
                for run in runs
                if run["deleted"] == amount and (run["model"] != _DEFAULT) == trained
            ]
            if chosen:
                model = chosen[0]["model"] if len(chosen) == 1 else f"mean of {len(chosen)} models"
                figures = (records.mean_and_spread([run[key] for run in chosen]) for key in titles)
                rows.append([model, amount, *figures])
    return display.markdown(rows)
