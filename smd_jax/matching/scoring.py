"""From a pair of texts and a list's statistics to the pair's score, and to the parts of that."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from jaxtyping import Float

from smd_jax.base.progress import Advance, progress
from smd_jax.matching import boilerplate, guard
from smd_jax.matching.confidence.network import probability
from smd_jax.matching.scorer import ListScorer, Scores, terms
from smd_jax.matching.statistics import Statistics
from smd_jax.models.policy import Policy, Weights
from smd_jax.models.readout import SAFE_SCORE
from smd_jax.text import input_warnings
from smd_jax.text.encoding import TextReader
from smd_jax.text.postings import IndexPairs

# A column for each of `PARTS`. Those that a model does without are NaN.
Parts = Float[np.ndarray, "pairs parts"]
PARTS = ("score", "model", "default", "topic", "overlap", "copy")
SCORE, MODEL, DEFAULT, TOPIC, OVERLAP, COPY = range(len(PARTS))

# Each text is tokenised once for a chunk of pairs, so chunks are as large as memory allows.
_PAIRS_AT_ONCE, _CHARACTERS_AT_ONCE = 2_000_000, 8_000_000
_PIECE_FILL = 0.7  # Pieces are cut by characters, so they need room for denser stretches.
_SUREST = 1e-6


def parts(
    scorer: ListScorer,
    statistics: Statistics,
    texts: Sequence[str],
    pairs: IndexPairs,
    *,
    query: bool = False,
    only_safe: bool = False,
) -> Parts:
    """Pairs are indices into `texts`. `query` says that the first of each is sought in the list.

    With `only_safe`, the default model's scores below `SAFE_SCORE` may be rough.
    """
    found = np.empty((len(pairs), len(PARTS)))
    with progress("Comparing", len(pairs), "pairs") as advance, input_warnings.gathered():
        for rows, some, local in _chunks(texts, pairs):
            found[rows] = _parts(scorer, statistics, some, local, query, only_safe, advance)
    return found.round(6)  # Float32's last digit would fail equal texts at a threshold of 1.


def of_repeats(scorer: ListScorer, count: int) -> Parts:
    """Exact repeats are not shown to the model. They have the most of every part."""
    found = np.full((count, len(PARTS)), np.nan)
    found[:, used(scorer)] = 1
    found[:, [SCORE, MODEL]] = scorer.repeat_score
    return found


def used(scorer: ListScorer) -> list[int]:
    """The parts of this model's scores."""
    return [MODEL, *[DEFAULT] * bool(scorer.blend), *[TOPIC, OVERLAP] * bool(scorer.default), COPY]


def weighed(model: Scores, topic: Scores, overlap: Scores, by: Weights, policy: Policy) -> Scores:
    """The default model's score within a list, which is safe only if its own score is."""
    others = by.topic * topic.clip(0, SAFE_SCORE) + by.overlap * overlap.clip(0, SAFE_SCORE)
    say = np.interp(model, [policy.trusted, SAFE_SCORE], [1, 0])
    return (1 - say) * model + say * (by.model * model + others)


def default_scores(
    english: bool, pairs: list[tuple[str, str]], rows: np.ndarray, always: bool
) -> Scores | None:
    """See `training.list_blend.ListScores`. Of two lists, the right is the one searched."""
    left, right = (dict.fromkeys(side) for side in zip(*pairs, strict=True))
    two_lists = 2 * len(left.keys() & right.keys()) < min(len(left), len(right))
    scorer, texts = ListScorer.of("english" if english else None), [*(right | left)]
    listed = texts[: len(right)] if two_lists else texts
    statistics = Statistics().changed(listed, np.zeros(0, bool), scorer.policy)
    if not (always or (statistics.prose < 0.5 and len(listed) >= scorer.policy.list_sizes[1])):
        return None
    number = {text: i for i, text in enumerate(texts)}
    chosen = np.array([[number[text] for text in pairs[row]] for row in rows.tolist()])
    return parts(scorer, statistics, texts, chosen, query=always or two_lists)[:, SCORE]


def _parts(
    scorer: ListScorer,
    statistics: Statistics,
    texts: list[str],
    pairs: IndexPairs,
    query: bool,
    only_safe: bool,
    advance: Advance,
) -> Parts:
    found, policy, blend = np.full((len(pairs), len(PARTS)), np.nan), scorer.policy, scorer.blend
    found[:, COPY] = 0
    if scorer.network is None:
        found[:, SCORE] = found[:, MODEL] = scorer.score(texts, pairs, advance)
        return found
    size = statistics.size if query else math.inf
    short = boilerplate.without(texts, pairs, statistics.runs, size, policy)
    cores = _in_pieces(scorer.network.reader, *short)
    if not scorer.pretrained:
        found[:, SCORE] = found[:, MODEL] = cores(functools.partial(scorer.score, advance=advance))
    if (default := scorer.default) is None:
        return found
    once = (lambda _: None) if blend else advance
    model, topic = cores(lambda some, both: terms(default, some, both, once)[..., 0]).T
    found[:, DEFAULT if blend else MODEL], found[:, TOPIC], score = model, topic, model
    if not only_safe:
        share = policy.target_share if query else 0.5
        found[:, OVERLAP] = statistics.spellings.overlap(texts, pairs, policy, share)
        score = weighed(model, topic, found[:, OVERLAP], statistics.weights(policy), policy)
    if blend:
        chances = found[:, MODEL].clip(_SUREST, 1 - _SUREST)
        odds = blend.share * np.log(chances / (1 - chances))
        odds += (1 - blend.share) * (blend.slope * score + blend.shift)
        score = probability(odds)
    else:
        found[:, COPY] = guard.are_copies(texts, pairs, model)
    found[:, SCORE] = np.where(found[:, COPY], 1, score)
    return found


def _in_pieces(
    reader: TextReader, texts: list[str], pairs: IndexPairs
) -> Callable[..., np.ndarray]:
    """What runs a model on the pairs. A pair that it would cut gets its pieces' lowest score."""
    fill, room = np.zeros(len(texts)), reader.room
    # A shorter text has fewer bytes than the model has room for tokens.
    if long := [i for i, text in enumerate(texts) if len(text) * (4 - 3 * text.isascii()) >= room]:
        fill[long] = reader.uncut_tokens([texts[i] for i in long]).lengths / room
    if fill.max() <= 1:
        return lambda score: score(texts, pairs)
    counts = [math.ceil(x / _PIECE_FILL) if x > 1 else 1 for x in fill[pairs].max(axis=1).tolist()]
    pieces, every, cut = dict[str, int](), list[int](), functools.cache(_cut)
    for pair, count in zip(pairs.tolist(), counts, strict=True):
        for both in zip(*(cut(texts[i], count) for i in pair), strict=True):
            every += (pieces.setdefault(piece, len(pieces)) for piece in both)
    starts = np.cumsum([0, *counts[:-1]])
    return lambda score: np.minimum.reduceat(score([*pieces], np.reshape(every, (-1, 2))), starts)


def _cut(text: str, count: int) -> list[str]:
    """About equal parts, cut at a space if one is near."""
    cuts = [len(text) * part // count for part in range(1, count)]
    cuts = [cut + max(text[cut : cut + 20].find(" "), 0) for cut in cuts]
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]


def _chunks(
    texts: Sequence[str], pairs: IndexPairs
) -> Iterator[tuple[slice, list[str], IndexPairs]]:
    """Some rows of the pairs, their texts, and those pairs as indices into these."""
    start = 0
    while start < len(pairs):
        ahead = pairs[start : start + _PAIRS_AT_ONCE]
        present, first = np.unique(ahead, return_index=True)
        lengths = [len(texts[i]) for i in present.tolist()]
        read = np.bincount(first // 2, lengths, len(ahead)).cumsum()
        size = max(1, int(read.searchsorted(_CHARACTERS_AT_ONCE)))
        present = present[first // 2 < size]
        some = [texts[i] for i in present.tolist()]
        yield slice(start, start + size), some, present.searchsorted(ahead[:size])
        start += size
