"""Which candidates may reach the pretrained model's safe score, at a tenth of the model's cost.

It is no proof. `Policy.sieve` was chosen on dev lists, to lose about one link in three hundred.
"""

import functools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float, Int

from smd_jax.base import parallel
from smd_jax.base.progress import Advance
from smd_jax.inference.neighbours import UnitVectors
from smd_jax.matching import work
from smd_jax.matching.scorer import ListScorer
from smd_jax.models.encoders.spelt import cosines_of
from smd_jax.models.network import Network
from smd_jax.text import input_warnings
from smd_jax.text.characters import SPELLING_SIZE
from smd_jax.text.postings import IndexPairs, Indices, numbered
from smd_jax.text.readings import Readings
from smd_jax.text.spellings import NUMBER, PUNCTUATION
from smd_jax.text.tokens import Tokens

_USUAL_WORDS, _MOST_WORDS = 16, 128  # Of those that weigh. A text with more is left to the model.
_WORDS_AT_ONCE, _PAIRS_AT_ONCE = 1024, 8192  # So that their vectors stay in the processor's cache.


def hopeful(
    scorer: ListScorer, texts: list[str], pairs: IndexPairs, vectors: UnitVectors, advance: Advance
) -> Bool[np.ndarray, " pairs"]:
    """First by the texts' vectors, and then by the words that find no partner."""
    assert scorer.network is not None
    marks, parts = scorer.policy.sieve, work.slices(len(pairs), 16 * _PAIRS_AT_ONCE)
    calls = (functools.partial(cosines_of, vectors, pairs[rows]) for rows in parts)
    meaning, spelling = np.hstack(list(parallel.in_threads(calls)))
    sizes = np.fromiter(map(len, texts), np.float32, len(texts))[pairs.T]
    found = np.maximum(*sizes) <= marks.short
    more = np.interp(np.minimum(*sizes), marks.sizes, [0, marks.rise])
    rows = np.flatnonzero(
        ~found & ((meaning >= marks.meaning + more) | (spelling >= marks.spelling + more))
    )
    used, local = numbered(pairs[rows])
    cost = unmoved(scorer.network, work.taken(texts, used), local, marks.light) @ marks.costs
    found[rows] = np.maximum(meaning, spelling)[rows] - cost >= marks.least
    advance(len(pairs))
    return found


def unmoved(
    network: Network, texts: Sequence[str], pairs: IndexPairs, light: float
) -> Float[np.ndarray, "pairs 2"]:
    """The most that one word of a pair leaves behind, and what all do, or a usual number.

    That is its vector's length, times the square of how unlike its best partner is. Numbers, marks
    and words that are as `light` as `the` take no part.
    """
    reader, table = network.reader, np.asarray(network.params["embedding"]["table"])
    with input_warnings.gathered(silent=True):
        encoded = Readings.of(reader, texts).encoded()
    assert encoded.distinct is not None
    states, size = encoded.distinct.vectors(table), table.shape[1]
    masses = np.sqrt(np.einsum("ij,ij->i", states[:, :size], states[:, :size]))
    meanings = states[:, :size] / masses[:, None].clip(1e-9)
    spellings = np.ascontiguousarray(states[:, size : size + SPELLING_SIZE])
    del states
    heavy = (masses[encoded.tokens.ids] > light) & (encoded.kinds & (NUMBER | PUNCTUATION) == 0)
    words = Tokens(encoded.tokens.ids[heavy], np.append(0, heavy.cumsum())[encoded.tokens.offsets])
    found, lengths = np.zeros((len(pairs), 2), np.float32), words.lengths[pairs]
    pairs = np.where(lengths[:, :1] <= lengths[:, 1:], pairs, pairs[:, ::-1])
    fewer, more = np.minimum(*lengths.T), np.maximum(*lengths.T)

    def fill(rows: Indices) -> None:
        """For pairs whose texts have the same numbers of words."""
        sizes = fewer[rows[0]], more[rows[0]]
        ids = [words.ids[words.offsets[pairs[rows, i], None] + np.arange(sizes[i])] for i in (0, 1)]
        likeness = np.maximum(_products(meanings, *ids), _products(spellings, *ids).clip(0) ** 2)
        likeness = likeness.transpose(1, 2, 0).copy()
        best = np.vstack([likeness.max(axis=1), likeness.max(axis=0)])
        left_behind = masses[np.hstack(ids).T] * (1 - best) ** 2
        found[rows, 0], found[rows, 1] = left_behind.max(axis=0), left_behind.sum(axis=0)
        found[rows, 1] *= min(_USUAL_WORDS / sizes[1], 1)

    rows = np.flatnonzero((fewer > 0) & (more <= _MOST_WORDS))
    shapes = (fewer * (_MOST_WORDS + 1) + more)[rows].astype(np.int16)
    order = np.argsort(shapes, kind="stable")
    cuts = np.union1d(
        np.flatnonzero(np.diff(shapes[order])) + 1, range(0, len(rows), _PAIRS_AT_ONCE)
    )
    parts = np.split(rows[order], cuts.astype(int))
    list(parallel.in_threads(functools.partial(fill, part) for part in parts if len(part)))
    return found


def _products(
    vectors: Float[np.ndarray, "words size"],
    left: Int[np.ndarray, "pairs few"],
    right: Int[np.ndarray, "pairs more"],
) -> Float[np.ndarray, "pairs few more"]:
    found = np.empty((*left.shape, right.shape[1]), np.float32)
    for rows in work.slices(len(left), _WORDS_AT_ONCE // right.shape[1]):
        np.matmul(vectors.take(left[rows], 0), vectors.take(right[rows], 0).mT, found[rows])
    return found
