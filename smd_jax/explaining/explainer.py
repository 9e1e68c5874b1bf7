"""Explains pairs of texts, a batch at a time."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from smd_jax.base import InputError, TextPairs
from smd_jax.base.progress import progress
from smd_jax.batching.encoded import EncodedPairs, pad, scoring_batches
from smd_jax.conflicts import verdicts
from smd_jax.conflicts.accounting import account
from smd_jax.conflicts.kinds import Conflict
from smd_jax.data import AnyPairs, Pairs
from smd_jax.explaining import partners
from smd_jax.explaining.alignment import Word
from smd_jax.explaining.explanation import Explanation
from smd_jax.explaining.passages import find_passages
from smd_jax.explaining.word_spans import WordSpans, find_spans
from smd_jax.inference import scoring
from smd_jax.inference.passage_flow import long_pairs
from smd_jax.inference.predictor import Predictor, predictor_of
from smd_jax.inference.scorer import Scorer, predict, unwrapped
from smd_jax.models import compiling
from smd_jax.models.encoders.head import unit
from smd_jax.models.family import Contributions, Flows, FlowsByLikeness
from smd_jax.models.network import Network
from smd_jax.models.readout import SAFE_SCORE, LinearOutput, Terms
from smd_jax.text import input_warnings

Choices = list[tuple[int | None, float | None]]

_MOST_LINKS = 90  # A page draws no more.
_CLASH = 0.03  # A rise of this share of the top score.


def can_explain(scorer: Scorer) -> bool:
    predictor = predictor_of(scorer)
    return bool(predictor and predictor.network.family.explain)


def explain(scorer: Scorer, left: str, right: str) -> Explanation:
    """Which words of one text moved to which of the other, and how much each word matters.

    Args:
        scorer: A `Mover`, or a trained `PairModel` or estimator. It cannot be a
            sentence-transformers model, or have a `module` of your own.
        left, right: The two texts.

    >>> from smd_jax import Mover
    >>> [(a.text, b.text) for a, b in explain(Mover(), "cheap sofa", "couch, cheap").links]
    [('cheap', 'cheap'), ('sofa', 'couch')]
    """
    return explain_pairs(scorer, [(left, right)])[0]


def explain_pairs(scorer: Scorer, pairs: AnyPairs) -> list[Explanation]:
    """`explain` for each pair, in order. It runs in batches, and so is far faster than a loop."""
    scorer = unwrapped(scorer)
    if (predictor := predictor_of(scorer)) is None or not can_explain(scorer):
        raise InputError(
            "The untrained score, published cross-encoders and the presets (with no Flax module "
            "of your own, and not as a siamese LSTM) can explain their scores, but not this "
            f"{type(scorer).__name__}."
        )
    if not (texts := Pairs.of(pairs).texts):
        return []
    scores, labels = predict(scorer, texts)
    given = [
        {"texts": pair, "score": float(scores[row]), "label": labels[row] if labels else None}
        | {"conflicts": tuple(conflicts)}
        for row, (pair, conflicts) in enumerate(
            zip(texts, _conflicts(predictor, texts), strict=True)
        )
    ]
    long = long_pairs(predictor.network.reader, texts)
    short = iter(_by_words(predictor, [x for x, y in zip(given, long, strict=True) if not y]))
    return [
        _by_passages(predictor, x) if y else next(short) for x, y in zip(given, long, strict=True)
    ]


def _by_passages(predictor: Predictor, given: dict[str, Any]) -> Explanation:
    left, right, target = find_passages(predictor, given["texts"])
    return Explanation(
        **given,
        output=target.value,
        output_name=target.name,
        left=left,
        right=right,
        kind="passages",
        matrix=np.zeros((0, 0)),
        bias=None,
        ranking=partners.rank(left + right, target.score_without),
        cut=(False, False),
    )


def _by_words(predictor: Predictor, given: list[dict[str, Any]]) -> list[Explanation]:
    """`given` has the fields of each that do not depend on its words."""
    texts, network = [x["texts"] for x in given], predictor.network
    if not texts:
        return []
    with input_warnings.gathered(silent=True):  # Scoring has already warned of them.
        encoded = network.encode(texts)
        spans = find_spans(network.reader, [text for pair in texts for text in pair], encoded)
    terms = scoring.terms(network, encoded)
    targets = list(map(predictor.readout.linear, terms))

    explanations = {}
    for row, found in _run(network, encoded, targets):
        both, target = spans[2 * row : 2 * row + 2], targets[row]
        choices, fields = _READERS[type(found)](found, both, target)
        left, right = (
            _words(side, texts[row][side], both[side], found.effects[side], choices[side])
            for side in (0, 1)
        )
        explanations[row] = Explanation(
            **given[row],
            output=target.value,
            output_name=target.name,
            left=left,
            right=right,
            ranking=partners.rank(left + right, target.score_without),
            cut=(both[0].cut, both[1].cut),
            **fields,
        )
    ordered = [explanations[row] for row in range(len(texts))]
    return ordered if network.encoder.costly else _with_clashes(network, ordered, terms, targets)


def _conflicts(predictor: Predictor, texts: TextPairs) -> list[list[Conflict]]:
    """A passage is judged only by a model whose safe score is known."""
    accounts = [account(*pair, predictor.network.encoder.costly) for pair in texts]
    if predictor.readout.labels or predictor.readout.scale:
        return [found.conflicts for found in accounts]
    with input_warnings.gathered(silent=True):
        return verdicts.objections(accounts, predictor.scores, SAFE_SCORE)


def _with_clashes(
    network: Network, explanations: list[Explanation], terms: Terms, targets: list[LinearOutput]
) -> list[Explanation]:
    """Deleting one of two words that clash leaves the other alone, so both are deleted at once."""
    links = [
        (row, words)
        for row, found in enumerate(explanations)
        for words in (found.links if found.kind == "flow" else [])[:_MOST_LINKS]
        if words[0].text.lower() != words[1].text.lower()
    ]
    shorter = [
        (left[: a.start] + left[a.end :], right[: b.start] + right[b.end :])
        for row, (a, b) in links
        for left, right in [explanations[row].texts]
    ]
    with input_warnings.gathered(silent=True):
        without = scoring.terms_of_texts(network, shorter) if shorter else []
    clashes: list[list[tuple[int, int]]] = [[] for _ in explanations]
    for (row, (a, b)), after in zip(links, without, strict=True):
        target = targets[row]
        rise = target.score_without(np.sum(target.weights * (terms[row] - after)))
        if rise - target.score_without(0) > _CLASH * (target.limits or (0, 1))[1]:
            clashes[row].append((a.index, b.index))
    both = zip(explanations, clashes, strict=True)
    return [dataclasses.replace(found, clashes=tuple(pairs)) for found, pairs in both]


def _run(
    network: Network, encoded: EncodedPairs, targets: Sequence[LinearOutput]
) -> Iterator[tuple[int, Any]]:
    """Yields each pair's row, and its part of the `Flows` or `Contributions`."""
    find: Any = network.family.explain
    with progress("Explaining", len(encoded), "pairs") as advance:
        for rows, batch in scoring_batches(encoded, costly=network.encoder.costly):
            weights = np.array([targets[row].weights for row in rows], np.float32)
            weights = pad(weights, len(batch.mask))
            found = compiling.run(find, network.module, network.params, batch, weights)
            found = jax.device_get(found)
            for place, row in enumerate(rows):
                yield int(row), found._make(part[place] for part in found)
            advance(len(rows))


def _read_flows(
    found: Any, both: Sequence[WordSpans], target: LinearOutput
) -> tuple[list[Choices], dict[str, Any]]:
    moves = found.flow
    there, back = both[0].merge_grid(moves[0], both[1]), both[1].merge_grid(moves[1], both[0])

    if isinstance(found, Flows):
        left, right = (unit(x.merge(states)) for x, states in zip(both, found.states, strict=True))
        cosines = np.clip(left @ right.T, -1, 1)
    else:  # Two words are as alike as those of their tokens that moved to each other.
        shares = moves[0] + moves[1].T + 1e-9
        sums, totals = (both[0].merge_grid(x, both[1]) for x in (shares * found.likeness, shares))
        cosines = np.clip(sums / totals, -1, 1)
    choices = [partners.by_flow(there, cosines), partners.by_flow(back, cosines.T)]
    return choices, {"kind": "flow", "matrix": (there + back.T) / 2, "bias": None}


def _read_contributions(
    found: Any, both: Sequence[WordSpans], target: LinearOutput
) -> tuple[list[Choices], dict[str, Any]]:
    matrix = both[0].merge_grid(found.grid, both[1])
    # Or a word of many pieces would stand out by its size alone.
    sizes = both[0].merge_grid(np.ones_like(found.grid), both[1])
    choices = [partners.by_contributions(means) for means in (matrix / sizes, (matrix / sizes).T)]
    bias = float(found.bias) + target.shift
    return choices, {"kind": "contributions", "matrix": matrix, "bias": bias}


_READERS = {Flows: _read_flows, FlowsByLikeness: _read_flows, Contributions: _read_contributions}


def _words(
    side: int,
    text: str,
    words: WordSpans,
    effects: Float[np.ndarray, " tokens"],
    chosen: Choices,
) -> tuple[Word, ...]:
    parts = zip(words.spans, words.merge(effects).tolist(), chosen, strict=True)
    return tuple(
        Word(text[start:end], side, index, start, end, effect, *choice)
        for index, ((start, end), effect, choice) in enumerate(parts)
    )
