"""From a pair of texts and a list's statistics to the pair's score, and to the parts of that."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Bool, Float

from smd_jax.base.progress import Advance
from smd_jax.inference.neighbours import UnitVectors
from smd_jax.inference.scoring import terms_among
from smd_jax.matching import boilerplate, guard, work
from smd_jax.matching.confidence.network import probability
from smd_jax.matching.scorer import ListScorer, Scores
from smd_jax.matching.spelling import Spellings
from smd_jax.matching.statistics import Statistics
from smd_jax.matching.work import Held
from smd_jax.models.encoders.spelt import cosines_of
from smd_jax.models.policy import Policy, Weights
from smd_jax.models.readout import SAFE_SCORE
from smd_jax.text import input_warnings
from smd_jax.text.encoding import TextReader
from smd_jax.text.postings import IndexPairs

# A column for each of `PARTS`. Those that a model does without are NaN.
Parts = Float[np.ndarray, "pairs parts"]
PARTS = ("score", "model", "default", "topic", "overlap", "copy")
SCORE, MODEL, DEFAULT, TOPIC, OVERLAP, COPY = range(len(PARTS))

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
    vectors: UnitVectors | None = None,
) -> Parts:
    """Pairs are indices into `texts`. `query` says that the first of each is sought in the list.

    With `only_safe`, the default model's scores below `SAFE_SCORE` may be rough. Given the texts'
    `vectors`, so may those of unlike pairs in a list of long texts.
    """
    return _over_pairs(scorer, statistics, texts, pairs, vectors, slice(None), query, only_safe)


def scores(
    scorer: ListScorer,
    statistics: Statistics,
    texts: Held,
    pairs: IndexPairs,
    *,
    only_safe: bool,
    vectors: Held,
) -> Scores:
    """The first of the `parts`, in less room."""
    return _over_pairs(scorer, statistics, texts, pairs, vectors, SCORE, False, only_safe)


def of_repeats(scorer: ListScorer, count: int) -> Parts:
    """Exact repeats are not shown to the model. They have the most of every part."""
    found = np.full((count, len(PARTS)), np.nan)
    found[:, used(scorer)] = 1
    found[:, [SCORE, MODEL]] = scorer.repeat_score
    return found


def used(scorer: ListScorer) -> list[int]:
    """The parts of this model's scores."""
    return [MODEL, *[DEFAULT] * bool(scorer.blend), *[TOPIC, OVERLAP] * bool(scorer.default), COPY]


def weighed(model: Scores, topic: Scores, overlap: Scores, by: Weights, trusted: float) -> Scores:
    """The default model's score within a list, which is safe only if its own score is."""
    others = by.topic * topic.clip(0, SAFE_SCORE) + by.overlap * overlap.clip(0, SAFE_SCORE)
    say = np.interp(model, [trusted, SAFE_SCORE], [1, 0])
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


def _over_pairs(
    scorer: ListScorer,
    statistics: Statistics,
    texts: Held,
    pairs: IndexPairs,
    vectors: Held | None,
    wanted: int | slice,
    query: bool,
    only_safe: bool,
) -> np.ndarray:
    vectors = vectors if statistics.keywords.say else None
    spellings = None if only_safe or not scorer.default else statistics.spellings
    function = functools.partial(_rounded, scorer, statistics, wanted, query, spellings)
    with input_warnings.gathered():
        return work.by_pairs("Comparing", function, texts, pairs, vectors=vectors)


def _rounded(
    scorer: ListScorer,
    statistics: Statistics,
    wanted: int | slice,
    query: bool,
    spellings: Spellings | None,
    texts: list[str],
    pairs: IndexPairs,
    vectors: UnitVectors | None = None,
    *,
    advance: Advance,
) -> np.ndarray:
    """Float32's last digit would fail equal texts at a threshold of 1."""
    given = scorer, statistics, texts, pairs, vectors, query, spellings, advance
    return (_parts(*given) if len(pairs) else of_repeats(scorer, 0))[:, wanted].round(6)


def _parts(
    scorer: ListScorer,
    statistics: Statistics,
    texts: list[str],
    pairs: IndexPairs,
    vectors: UnitVectors | None,
    query: bool,
    spellings: Spellings | None,
    advance: Advance,
) -> Parts:
    """With no `spellings`, the default model's own score stands."""
    found, policy, blend = np.full((len(pairs), len(PARTS)), np.nan), scorer.policy, scorer.blend
    found[:, COPY] = 0
    if scorer.network is None:
        found[:, SCORE] = found[:, MODEL] = scorer.score(texts, pairs, advance)
        return found
    wordy, read = statistics.keywords.say * bool(scorer.default), np.ones(len(pairs), bool)
    keywords, shared = statistics.keywords.compare(texts, pairs) if wordy else (0, None)
    if shared is not None and vectors is not None and scorer.pretrained:
        read, found[:, MODEL] = _worth_reading(texts, pairs, shared, vectors, policy)
        found[:, TOPIC] = found[:, MODEL]
        advance(int((~read).sum()))
    if read.any():
        given = texts, pairs[read], statistics.runs, statistics.size if query else math.inf
        short, local = boilerplate.without(*given, policy)
        # A few copies of a long text are not each other's boilerplate.
        cut = np.flatnonzero((local != pairs[read]).any(axis=1))
        cut = cut[guard.are_long_copies(texts, pairs[read][cut])]
        local[cut] = pairs[read][cut]
        cores = _in_pieces(scorer.network.reader, short, local)
        if not scorer.pretrained:
            found[:, SCORE] = found[:, MODEL] = cores(scorer.score, advance)
        if scorer.default is None:
            return found
        once = (lambda _: None) if blend else advance
        terms = cores(functools.partial(terms_among, scorer.default), once)
        found[read, DEFAULT if blend else MODEL], found[read, TOPIC] = terms[..., 0].T
    score = model = found[:, DEFAULT if blend else MODEL]
    if spellings:
        share = policy.target_share + wordy * (0.5 - policy.target_share) if query else 0.5
        spelt = spellings.overlap(texts, pairs, policy, share)
        found[:, OVERLAP] = spelt + wordy * policy.keyword_share * (keywords - spelt)
        weights, trusted = statistics.weights(policy), np.interp(wordy, [0, 1], policy.trusted)
        score = weighed(model, found[:, TOPIC], found[:, OVERLAP], weights, float(trusted))
    if blend:
        chances = found[:, MODEL].clip(_SUREST, 1 - _SUREST)
        odds = blend.share * np.log(chances / (1 - chances))
        odds += (1 - blend.share) * (blend.slope * score + blend.shift)
        score = probability(odds)
    else:
        found[:, COPY] = guard.are_copies(texts, pairs, model)
    found[:, SCORE] = np.where(found[:, COPY], 1, score)
    return found


def _worth_reading(
    texts: list[str], pairs: IndexPairs, shared: Scores, vectors: UnitVectors, policy: Policy
) -> tuple[Bool[np.ndarray, " pairs"], Scores]:
    """Whether the default model reads each pair of a list of long texts, and a rough score."""
    cosines, _ = cosines_of(vectors, pairs)
    short = np.array(list(map(len, texts)))[pairs].max(axis=1) < policy.wordy_sizes[0]
    read = short | (shared >= policy.unread[0]) | (cosines >= policy.unread[1])
    return read, np.dot(policy.rough, [shared, cosines.clip(0)])


def _in_pieces(
    reader: TextReader, texts: list[str], pairs: IndexPairs
) -> Callable[..., np.ndarray]:
    """What runs a model on the pairs. A pair that it would cut gets its pieces' lowest score.

    A model that compares passages cuts none.
    """
    fill, room = np.zeros(len(texts)), math.inf if reader.reading.passages else reader.room
    # A shorter text has fewer bytes than the model has room for tokens.
    if long := [i for i, text in enumerate(texts) if len(text) * (4 - 3 * text.isascii()) >= room]:
        fill[long] = reader.uncut_tokens([texts[i] for i in long]).lengths / room
    if fill.max() <= 1:
        return lambda score, advance: score(texts, pairs, advance)
    counts = [math.ceil(x / _PIECE_FILL) if x > 1 else 1 for x in fill[pairs].max(axis=1).tolist()]
    pieces, every, cut = dict[str, int](), list[int](), functools.cache(_cut)
    for pair, count in zip(pairs.tolist(), counts, strict=True):
        for both in zip(*(cut(texts[i], count) for i in pair), strict=True):
            every += (pieces.setdefault(piece, len(pieces)) for piece in both)
    starts = np.cumsum([0, *counts[:-1]])
    share, local = len(pairs) / sum(counts), np.reshape(every, (-1, 2))
    return lambda score, advance: np.minimum.reduceat(
        score([*pieces], local, lambda done: advance(done * share)), starts
    )


def _cut(text: str, count: int) -> list[str]:
    """About equal parts, cut at a space if one is near."""
    cuts = [len(text) * part // count for part in range(1, count)]
    cuts = [cut + max(text[cut : cut + 20].find(" "), 0) for cut in cuts]
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
