"""How two rows compare in each column, as the features that the network weighs."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from smd_jax.base import parallel
from smd_jax.matching.confidence.levels import BLANK, CLOSE, DIFFERENT, PARTLY, SAME, WHOLE, WITHIN
from smd_jax.matching.confidence.values import TRAITS, Columns, Counts, Values, cells_of
from smd_jax.matching.spelling import Spellings, pieces
from smd_jax.models.policy import Policy
from smd_jax.text.postings import IndexPairs, Indices
from smd_jax.text.tokens import Tokens

FEATURES = 34 + TRAITS
# The places of some features. `ELSEWHERE` is the share of a value that the other row has anywhere.
OVERLAP, GAP, ELSEWHERE = 1, 2, 32
_PIECES_AT_ONCE, _FEW_PAIRS = 1_000_000, 5000
_EDITED = 128  # The characters of a value that are compared letter by letter.

Features = Float[np.ndarray, "pairs features"]
Aligned = Sequence[tuple[int, int]]  # Columns of a pair's first text, and of its second.


class Compared(NamedTuple):
    """Of each pair: the features of its whole texts, and the features and level of each column."""

    whole: Float[np.ndarray, "pairs features"]
    cells: Float[np.ndarray, "pairs columns features"]
    levels: Int[np.ndarray, "pairs columns"]
    lone: Int[np.ndarray, " pairs"]  # How many columns only one of the two fills.


class _Weighted(NamedTuple):
    """The words or the pieces of some values, with several weights for each, and their totals.

    `places` is a sparse matrix with a row for each value. It holds places in `weights`, from 1.
    """

    places: Any
    weights: Float[np.ndarray, "items_and_one kinds"]
    totals: Float[np.ndarray, "kinds values"]

    @classmethod
    def of(cls, items: Tokens, *weights: np.ndarray) -> "_Weighted":
        from scipy.sparse import csr_array

        places = np.arange(1, len(items.ids) + 1, dtype=np.int32)
        matrix = csr_array((places, items.ids, items.offsets), (len(items), 2**32))
        table = np.pad(np.stack(weights, axis=1, dtype=np.float32), [(1, 0), (0, 0)])
        return cls(matrix, table, Tokens(places, items.offsets).sums(table).T + 1e-9)

    def within(self, pairs: IndexPairs, others: "_Weighted") -> Float[np.ndarray, "kinds pairs"]:
        """The weights of what each pair's first value shares with its second, among `others`."""
        present = others.places.sign()
        sizes = np.diff(self.places.indptr)[pairs[:, 0]] + np.diff(present.indptr)[pairs[:, 1]]
        found = []
        for some in np.split(pairs, np.flatnonzero(np.diff(sizes.cumsum() // _PIECES_AT_ONCE)) + 1):
            both = self.places[some[:, 0]] * present[some[:, 1]]
            found.append(Tokens(both.data, both.indptr).sums(self.weights))
        return np.concatenate(found).T


def compare(
    sides: tuple[Sequence[str], Sequence[str]],
    pairs: IndexPairs,
    aligned: Aligned,
    columns: Columns,
    spellings: Spellings,
    policy: Policy,
) -> Compared:
    """Pairs are indices into the two `sides`. Within one list, those are one and the same object.

    `columns` and `spellings` are those of the list that the second side is from.
    """
    two = sides[0] is not sides[1]
    pairs = pairs + np.array([0, len(sides[0]) * two])

    def read(left: int, right: int) -> tuple[Values, _Weighted]:
        values = Values.of(cells_of(sides[0], left) + (cells_of(sides[1], right) if two else []))
        if not two:
            columns.note(right, values)
        found = pieces(values.plain)
        keys, places = np.unique(found.ids, return_inverse=True)
        weights = spellings.weights(keys, spellings.postings.find(keys)[1], policy)[places]
        return values, _Weighted.of(found, weights, np.cbrt(weights))

    texts, spelt = read(WHOLE, WHOLE)
    of_whole = functools.partial(
        _of_column, texts, spelt, texts.of_text[pairs], columns[WHOLE], two
    )
    if list(aligned) == [(WHOLE, WHOLE)]:
        whole, level = of_whole()
        return Compared(whole, whole[:, None], level[:, None], np.zeros(len(pairs), np.int8))
    cells = np.zeros((len(pairs), len(aligned), FEATURES), np.float16)
    levels = np.full(cells.shape[:2], BLANK, np.int8)

    def fill(place: int) -> Bool[np.ndarray, " pairs"]:
        """One column. It returns whether only one row of each pair has a value there."""
        values, own = read(*aligned[place])
        both, counts = values.of_text[pairs], columns[aligned[place][1]]
        rows = np.flatnonzero(both.min(axis=1, initial=0) >= 0)
        found, levels[rows, place] = _of_column(values, own, both[rows], counts, two)
        # A value may stand in another column of the other row.
        apart = np.flatnonzero(levels[rows, place] < WITHIN)
        ours, theirs = both[rows[apart]], texts.of_text[pairs[rows[apart]]]
        shares = [
            own.within(np.stack([ours[:, i], theirs[:, 1 - i]], 1), spelt)[1]
            / own.totals[1, ours[:, i]]
            for i in (0, 1)
        ]
        found[apart, ELSEWHERE : ELSEWHERE + 2] = np.sort(shares, axis=0).T
        cells[rows, place] = found
        return (both < 0).sum(axis=1) == 1

    calls: list[Any] = [of_whole, *(functools.partial(fill, i) for i in range(len(aligned)))]
    (whole, _), *lone = parallel.in_threads(calls, 4 if len(pairs) > _FEW_PAIRS else 1)
    return Compared(whole, cells, levels, np.array(lone).sum(axis=0).astype(np.int8))


def _of_column(
    values: Values, spelt: _Weighted, pairs: IndexPairs, counts: Counts, two: bool
) -> tuple[Features, Indices]:
    """Pairs of values. The shorter is put first, so that their order makes no difference."""
    from rapidfuzz import distance, fuzz, process

    lengths = np.array([len(x) for x in values.plain], np.int64)
    order = (lengths << 32 | values.keys)[pairs]
    turned = order[:, 0] > order[:, 1]
    codes = np.where(turned[:, None], pairs[:, ::-1], pairs) @ [2**32, 2] + (turned & two)
    codes, places = np.unique(codes, return_inverse=True)
    a, b, turned = codes >> 32, (codes & 2**32 - 1) >> 1, codes & 1
    both, side = np.stack([a, b]), two * (2.0 * turned - 1)

    plain = np.array([x[:_EDITED] for x in values.plain], object)
    edits, winkler, start, in_any_order = (
        process.cpdist(plain[a], plain[b], scorer=scorer, dtype=np.float32)
        for scorer in (
            *(distance.OSA.distance, distance.JaroWinkler.similarity),
            *(distance.Prefix.similarity, fuzz.token_sort_ratio),
        )
    )
    short, long = lengths[both].clip(1, _EDITED)
    same, written = np.equal(*values.keys[both]), np.array(values.written, object)
    common = spelt.within(both.T, spelt)
    covered = common[:, None] / spelt.totals[:, both]
    covered[..., same], edits[same] = 1, 0
    overlap = np.sqrt(covered[0].prod(axis=0))

    # A query is not in the list, so what it has is counted once more.
    uses = counts.keys.find(values.keys)[1][both] + two * (same | (turned == [[0], [1]]))
    word_uses = (counts.words.find(values.words.ids)[1] + two).clip(1)
    rarity = np.log((counts.filled + 2) / word_uses)
    words = _Weighted.of(values.words, rarity, 1 / word_uses, values.words.ids & 1)
    agreed = words.within(both.T, words)
    own = (words.totals[:, both] - agreed[:, None]).clip(0)

    low, high = np.sort(values.numbers[both], axis=0)
    numeric = np.isfinite(low + high)
    low, high = np.where(numeric, [low, high], 0)
    between = counts.numbers.searchsorted(high, "right") - counts.numbers.searchsorted(low) + two
    gap = numeric * np.log((len(counts.numbers) + 2) / between.clip(2)) / 5
    step = (high - low) / (np.abs(low) + np.abs(high) + 1e-9)
    features = [
        *(1 - edits / long, overlap, gap, same, written[a] == written[b], side),
        *(np.log1p(edits) / 2, edits == 1, winkler, start / short, in_any_order / 100),
        *covered.reshape(4, -1),
        np.log1p(common[1]) / 4,
        *np.log(uses.clip(1)).clip(max=8) / 3,
        np.log((counts.filled + 2) / uses.max(axis=0).clip(1)) / 5,
        *np.log1p([agreed[0], *own[0]]) / 2,
        *np.log1p(200 * np.array([agreed[1], *own[1]])) / 4,
        own[2].min(axis=0).clip(max=2),
        own[2].max(axis=0).clip(max=2),
        numeric * np.log(between.clip(1)).clip(max=8) / 4,
        numeric * np.log(step + 1e-5) / -6,
        np.log(short) / 2,
        np.log(lengths[b] / lengths[a]),
        (step > 0) & (high - low <= 2),
        np.ones(len(a)),
        np.ones(len(a)),
        *np.broadcast_to(counts.traits[:, None], (TRAITS, len(a))),
    ]
    slip = (edits <= 1 + long // 8) & (long > 2)
    nearby = numeric & (50 * between <= len(counts.numbers))
    tests = [same, slip | nearby, covered[1, 0] >= 0.8, (overlap >= 0.3) | (edits < 0.4 * long)]
    levels = np.select(tests, [SAME, CLOSE, WITHIN, PARTLY], DIFFERENT).astype(np.int8)
    return np.array(features, np.float16).T[places], levels[places]
