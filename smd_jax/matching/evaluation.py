"""How well groups and matches agree with the truth, over a range of thresholds."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from smd_jax.data.truth import Truth
from smd_jax.matching.linking import Linker
from smd_jax.matching.records import Records
from smd_jax.matching.results import Matches
from smd_jax.matching.scorer import ListScorer, Scores

Figures = dict[str, Any]

_SHARES_MEASURED = np.array([*range(20, 90, 5), *range(90, 100, 2)]) / 100
_SHORT_LIST = 2000
CONFIDENCES = np.array([5, *range(10, 100, 10), 95, 99]) / 100


def of_groups(truth: Truth, linker: Linker, cut: float | None, used: list[list[int]]) -> Figures:
    """Over all the pairs of rows that share a group. The `used` groups may be at no `cut`."""

    def measure(at: float | None) -> Figures:
        return figures_of(at, *truth.count(used if at == cut or at is None else linker.rows_at(at)))

    if linker.by_confidence:
        return over_cuts(measure, CONFIDENCES, cut, "confidence")
    unbounded = math.isinf(linker.scorer.top)
    scores = linker.scores(linker.candidates(-math.inf)) if unbounded else np.zeros(0)
    steps = thresholds(linker.scorer, scores)
    return over_cuts(measure, steps, cut, may_stop=len(linker.texts) > _SHORT_LIST)


def of_matches(
    truth: Truth, records: Records, found: Matches, most: int, rows_at: Callable[[float], Matches]
) -> tuple[Figures, Callable[[Any], Figures]]:
    """The figures of the ranking, and what measures a threshold. A repeat counts as its first row.

    Recall is of the true matches that there is room for, with at `most` that many for a row.
    """
    firsts = np.append(records.firsts, [0, 0])[records.of_row]
    firsts = np.where(records.of_row < 0, np.arange(len(firsts)), firsts).tolist()
    truth = truth.with_firsts(firsts)
    partners = truth.partners()
    wanted = sum(min(count, most) for count in partners.values())

    def measure(cut: float) -> Figures:
        rows = rows_at(cut).rows
        said = [truth.says(row, firsts[x]) for row, others in enumerate(rows) for x in others]
        return figures_of(cut, said.count(True), len(said) - said.count(None), wanted)

    places = [
        next((k for k, x in enumerate(found.rows[row]) if truth.says(row, firsts[x])), most)
        for row in partners
    ]
    recalls = [sum(place < k for place in places) / len(places) for k in range(1, most + 1)]
    return {"rows": len(places), "top_1": recalls[0], "recall_at_k": recalls}, measure


def thresholds(scorer: ListScorer, scores: Scores) -> Scores:
    """Those to measure: over the scale or, if that is not known, over the `scores`."""
    if math.isinf(scorer.top) and len(scores):
        return np.quantile(scores, _SHARES_MEASURED)
    return scorer.repeat_score * _SHARES_MEASURED


def over_cuts(
    measure: Callable[[Any], Figures],
    steps: Scores,
    used: float | None,
    of: str = "threshold",
    may_stop: bool = False,
) -> Figures:
    """The figures at the `used` cut, at each of the `steps`, and at the best.

    Low cuts cost most. It `may_stop` at a precision with which even full recall is not the best.
    """
    cuts = sorted({*(float(f"{cut:.4g}") for cut in steps), *([] if used is None else [used])})

    def best() -> float:
        return max(found, key=lambda cut: (found[cut]["f1"], cut))

    found, hopeless = dict[float, Figures](), False
    for cut in (cut for cut in reversed(cuts) if cut == used or not hopeless):
        found[cut] = measure(cut)
        precision, recall = found[cut]["precision"], found[cut]["recall"]
        beaten = precision < recall and 2 * precision / (precision + 1) < found[best()]["f1"]
        hopeless = hopeless or (may_stop and beaten)
    middle, cuts = best(), sorted(found)
    for side in cuts[max(cuts.index(middle) - 1, 0) : cuts.index(middle) + 2]:
        finer = {float(f"{middle + share * (side - middle):.4g}") for share in (0.2, 0.4, 0.6, 0.8)}
        found |= {cut: measure(cut) for cut in finer - found.keys()}
    curve = {"of": of, "best": found[best()], "thresholds": [found[cut] for cut in sorted(found)]}
    return (measure(None) if used is None else found[used]) | curve


def figures_of(cut: float | None, right: int, found: int, wanted: int) -> Figures:
    return {
        "threshold": cut,
        "precision": right / found if found else 1.0,
        "recall": right / wanted,
        "f1": 2 * right / (found + wanted),
        "pairs": found,
    }
