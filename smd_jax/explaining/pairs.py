"""Explains pairs of texts, a batch at a time."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from smd_jax.data import Pairs
from smd_jax.data.batching import EncodedPairs, pad, scoring_batches
from smd_jax.errors import InputError
from smd_jax.explaining import partners
from smd_jax.explaining.contributions import find_contributions
from smd_jax.explaining.explanation import Explanation, Word
from smd_jax.explaining.flows import find_flows
from smd_jax.explaining.words import Spelling, spell
from smd_jax.model_folder import TARGET_SPAN, Trained
from smd_jax.models.flow import FlowModel
from smd_jax.models.network import Network
from smd_jax.pair_model import PairModel
from smd_jax.progress import progress
from smd_jax.scorer import Scorer, unwrapped
from smd_jax.text import troubles
from smd_jax.untrained import Mover

Choices = list[tuple[int | None, float | None]]


@dataclasses.dataclass(frozen=True)
class _Target:
    """The number to explain: the sum of the network's terms times `weights`, plus `shift`."""

    name: str
    value: float
    weights: Float[np.ndarray, "terms outputs"]
    shift: float = 0.0
    limits: tuple[float, float] | None = (-1.0, 1.0)  # Of a score. Log-odds have none.

    def score_without(self, effect: float) -> float:
        if self.limits is None:
            return (1 + math.tanh((self.value - effect) / 2)) / 2
        return min(max(self.value - effect, self.limits[0]), self.limits[1])


def can_explain(scorer: Scorer) -> bool:
    return isinstance(scorer, PairModel | Mover)


def explain(scorer: Scorer, left: str, right: str) -> Explanation:
    """Which words of one text moved to which of the other, and how much each word matters.

    `scorer` is a trained `PairModel`, or a `Mover`.
    """
    return explain_pairs(scorer, [(left, right)])[0]


def explain_pairs(scorer: Scorer, pairs: Pairs | Sequence[tuple[str, str]]) -> list[Explanation]:
    """`explain` for each pair, in order. It runs in batches, and so is far faster than a loop."""
    scorer = unwrapped(scorer)
    if not isinstance(scorer, PairModel | Mover):
        raise InputError(
            f"Only a PairModel or the untrained Mover can explain a score, not this "
            f"{type(scorer).__name__}."
        )
    texts = Pairs.of(pairs).texts
    if not texts:
        return []
    scores, labels = scorer.predict(texts)
    network = scorer._network if isinstance(scorer, Mover) else scorer._fitted.network
    with troubles.gathered(silent=True):  # Scoring has already warned of them.
        encoded = network.encode(texts)
        spellings = spell(network, [text for pair in texts for text in pair], encoded)
    if isinstance(scorer, Mover):
        targets = [_Target("score", float(score), np.array([[1.0], [0.0]])) for score in scores]
    else:
        targets = _targets(scorer._fitted, encoded)

    read = _read_flows if isinstance(network.module, FlowModel) else _read_contributions
    explanations = {}
    for row, found in _run(network, encoded, targets):
        both, target = spellings[2 * row : 2 * row + 2], targets[row]
        choices, fields = read(found, both, target)
        left, right = (
            _words(side, texts[row][side], both[side], found.effects[side], choices[side])
            for side in (0, 1)
        )
        explanations[row] = Explanation(
            texts=texts[row],
            score=float(scores[row]),
            label=labels[row] if labels else None,
            output=target.value,
            output_name=target.name,
            left=left,
            right=right,
            ranking=partners.rank(left + right, target.score_without),
            cut=(both[0].cut, both[1].cut),
            **fields,
        )
    return [explanations[row] for row in range(len(texts))]


def _targets(trained: Trained, encoded: EncodedPairs) -> list[_Target]:
    network, labels, calibration = trained.network, trained.labels, trained.calibration
    terms = network.terms(encoded)
    targets, limits = [], None if labels.classes else (labels.low, labels.high)
    for own_terms, outputs in zip(terms, calibration(terms), strict=True):
        if labels.classes is None:
            name, middle = "score", (labels.low + labels.high) / 2
            direction = np.array([(labels.high - labels.low) / TARGET_SPAN])
        else:
            first, second = (1, 0) if len(outputs) == 2 else np.argsort(-outputs, kind="stable")[:2]
            name = f"log-odds of '{labels.classes[first]}' against '{labels.classes[second]}'"
            middle, direction = 0.0, np.zeros(len(outputs))
            direction[[first, second]] = 1, -1
        scales = np.broadcast_to(calibration.scales, len(own_terms)).copy()
        # A correction is zero if training found none, or if it was dropped for equal texts.
        scales[1:] *= own_terms[1:].any(axis=1)
        shift = middle + float(np.sum(direction * calibration.shift))
        value = middle + float(direction @ outputs)
        targets.append(_Target(name, value, np.outer(scales, direction), shift, limits))
    return targets


def _run(
    network: Network, encoded: EncodedPairs, targets: Sequence[_Target]
) -> Iterator[tuple[int, Any]]:
    """Yields each pair's row, and its part of the `Flows` or `Contributions`."""
    find = find_flows if isinstance(network.module, FlowModel) else find_contributions
    with progress("Explaining", len(encoded), "pairs") as advance:
        for rows, batch in scoring_batches(encoded, costly=network.bert is not None):
            weights = np.array([targets[row].weights for row in rows], np.float32)
            weights = pad(weights, len(batch.mask))
            found = jax.device_get(find(network.params, batch, weights, network.module))
            for place, row in enumerate(rows):
                yield int(row), found._make(part[place] for part in found)
            advance(len(rows))


def _read_flows(
    found: Any, both: Sequence[Spelling], target: _Target
) -> tuple[list[Choices], dict[str, Any]]:
    start, correction = np.abs(target.weights).sum(axis=1)
    learnt_share = correction / (start + correction) if correction else 0.0
    moves = (1 - learnt_share) * found.mover + learnt_share * found.learnt
    there, back = both[0].merge_grid(moves[0], both[1]), both[1].merge_grid(moves[1], both[0])

    vectors = [spelling.merge(states) for spelling, states in zip(both, found.states, strict=True)]
    left, right = (v / np.maximum(np.linalg.norm(v, axis=1, keepdims=True), 1e-12) for v in vectors)
    cosines = np.clip(left @ right.T, -1, 1)
    choices = [partners.by_flow(there, cosines), partners.by_flow(back, cosines.T)]
    return choices, {"kind": "flow", "matrix": (there + back.T) / 2, "bias": None}


def _read_contributions(
    found: Any, both: Sequence[Spelling], target: _Target
) -> tuple[list[Choices], dict[str, Any]]:
    matrix = both[0].merge_grid(found.grid, both[1])
    # Or a word of many pieces would stand out by its size alone.
    sizes = both[0].merge_grid(np.ones_like(found.grid), both[1])
    choices = [partners.by_contributions(means) for means in (matrix / sizes, (matrix / sizes).T)]
    bias = float(found.bias) + target.shift
    return choices, {"kind": "contributions", "matrix": matrix, "bias": bias}


def _words(
    side: int, text: str, spelling: Spelling, effects: Float[np.ndarray, " tokens"], chosen: Choices
) -> tuple[Word, ...]:
    parts = zip(spelling.spans, spelling.merge(effects).tolist(), chosen, strict=True)
    return tuple(
        Word(text[start:end], side, index, start, end, effect, *choice)
        for index, ((start, end), effect, choice) in enumerate(parts)
    )
