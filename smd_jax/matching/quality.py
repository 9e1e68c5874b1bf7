"""How well groups and matches agree with the truth, over a range of thresholds."""

from collections.abc import Callable, Sequence
from typing import Any

from smd_jax.matching.truth import Truth

Figures = dict[str, Any]
Ranked = Sequence[Sequence[int]]  # For each row, its matches, best first.


def of_groups(truth: Truth, threshold: float, groups: Sequence[Sequence[int]]) -> Figures:
    """Over all the pairs of rows that share a group."""
    return _figures(threshold, *truth.count(groups))


def of_matches(truth: Truth, threshold: float | None, ranked: Ranked, most: int) -> Figures:
    """Recall is of the true matches that there is room for, with at `most` that many for a row."""
    wanted = sum(min(count, most) for count in truth.partners().values())
    said = [truth.says(row, other) for row, others in enumerate(ranked) for other in others]
    return _figures(threshold, said.count(True), len(said) - said.count(None), wanted)


def of_ranking(truth: Truth, ranked: Ranked, most: int) -> Figures:
    """Of the rows that have a true match, the share with one in the first 1, 2, ... places."""
    rows = list(truth.partners())
    firsts = [
        next((k for k, x in enumerate(ranked[row]) if truth.says(row, x)), most) for row in rows
    ]
    recalls = [sum(first < k for first in firsts) / len(rows) for k in range(1, most + 1)]
    return {"rows": len(rows), "top_1": recalls[0], "recall_at_k": recalls}


def over_thresholds(measure: Callable[[float], Figures], cuts: list[float]) -> Figures:
    """The figures at each of the rising `cuts` and at finer steps around the best, and the best."""

    def best() -> float:
        return max(found, key=lambda cut: (found[cut]["f1"], cut))

    found = {cut: measure(cut) for cut in cuts}
    middle = best()
    for side in cuts[max(cuts.index(middle) - 1, 0) : cuts.index(middle) + 2]:
        finer = {float(f"{middle + share * (side - middle):.4g}") for share in (0.2, 0.4, 0.6, 0.8)}
        found |= {cut: measure(cut) for cut in finer - found.keys()}
    return {"best": found[best()], "thresholds": [found[cut] for cut in sorted(found)]}


def _figures(cut: float | None, right: int, found: int, wanted: int) -> Figures:
    return {
        "threshold": cut,
        "precision": right / found if found else 1.0,
        "recall": right / wanted,
        "f1": 2 * right / (found + wanted),
        "pairs": found,
    }
