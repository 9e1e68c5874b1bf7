"""Which words of two texts lie in passages that they share, but for boilerplate."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from smd_jax.batching.encoded import in_parts
from smd_jax.matching.overlap.candidates import HOLDERS
from smd_jax.text.passages import Span
from smd_jax.text.postings import IndexPairs, Indices, distinct, opens, owners, ranks
from smd_jax.text.shingles import WORDS, Shingles, shingles
from smd_jax.text.tokens import Tokens

_MANY = 4  # A shingle is boilerplate if so many texts have it, and they differ otherwise.
_MOSTLY, _FEW_OF_THE_LIST = 0.8, 0.2
_GAP = 10  # A passage goes on past so many words that were changed.
_SHORTEST = 8  # The fewest shared words in a passage, unless it is all of both texts.
# By default, half of the shorter text must be shared and at least so many words, or one quotation.
_FEWEST, _QUOTATION = 12, 40
_CHARACTERS_AT_ONCE = 2_000_000
_NO_MARK = np.uint64(2**64 - 1)

Covered = Bool[np.ndarray, " words"]


class Cover(NamedTuple):
    """Of a query and a text of the list. Each field but the first has a value for both.

    Attributes:
        enough: Whether they overlap by the default rule.
        shares, spans: The share of each text's words that lie in shared passages, and those.
    """

    query: int
    text: int
    enough: bool
    shares: tuple[float, float]
    spans: tuple[list[Span], list[Span]]


class _Side(NamedTuple):
    """The shingles of one text of each pair, and whether the other has each."""

    shingles: Tokens
    positions: Indices
    shared: Bool[np.ndarray, " words"]


def covers(
    queries: Sequence[str], texts: dict[int, str], pairs: IndexPairs, size: int
) -> Iterator[Cover]:
    """Those of the pairs that share a passage. The `texts` are from a list of this `size`.

    What is boilerplate follows from a query's own pairs.
    """
    pairs = pairs[np.lexsort(pairs.T[::-1])]
    sizes = [len(queries[a]) + len(texts[b]) for a, b in pairs.tolist()]
    groups = np.append(np.flatnonzero(opens(pairs[:, 0])), len(pairs))
    for some in in_parts(np.diff(np.cumsum([0, *sizes])[groups]), _CHARACTERS_AT_ONCE):
        chosen = pairs[groups[some[0]] : groups[some[-1] + 1]]
        (left, ours), (right, theirs) = (np.unique(x, return_inverse=True) for x in chosen.T)
        own = [*(queries[i] for i in left.tolist()), *(texts[i] for i in right.tolist())]
        local = np.stack([ours, len(left) + theirs], axis=1)
        for row, *rest in _covers(shingles(own, placed=True), local, size):
            yield Cover(*chosen[row].tolist(), *rest)  # type: ignore[call-arg]


def _covers(
    found: Shingles, pairs: IndexPairs, size: int
) -> Iterator[tuple[int, bool, tuple, tuple]]:
    taken = [found.tokens.take(side) for side in pairs.T]
    rows = [owners(tokens) for tokens, _ in taken]
    codes = [_coded(tokens.ids, row) for (tokens, _), row in zip(taken, rows, strict=True)]
    sides = [
        _Side(tokens, positions, _among(ours, theirs) & (tokens.ids > 0))
        for (tokens, positions), ours, theirs in zip(taken, codes, codes[::-1], strict=True)
    ]
    usual = _boilerplate(sides[1], pairs[:, 0])
    is_leak = _are_leaks(sides[0], pairs[:, 0], size)
    counts, sizes, passages = [], [], []
    for side, row in zip(sides, rows, strict=True):
        stock = side.shared & ~is_leak[row]
        stock[stock] = _among(_coded(side.shingles.ids[stock], pairs[row[stock], 0]), usual)
        stock = _covered(stock, side.shingles)
        own = _covered(side.shared, side.shingles) & ~stock
        least = np.minimum(_SHORTEST, np.maximum(*(x.shingles.lengths for x in sides)))
        passages.append(spans := _passages(own, row, least))
        counts.append(np.bincount(spans[:, 0], spans[:, 3], len(pairs)))
        sizes.append(side.shingles.lengths - _sums(stock, side.shingles))
    shorter = np.minimum(*sizes)
    enough = np.minimum(*counts) >= np.minimum((shorter / 2).clip(_FEWEST), shorter)
    ours, theirs = (spans[spans[:, 3] >= _QUOTATION, 0] for spans in passages)
    enough[np.intersect1d(ours, theirs)] = True
    ends = [spans[:, 0].searchsorted(np.arange(len(pairs) + 1)) for spans in passages]
    for pair in np.flatnonzero(np.minimum(*counts) > 0).tolist():
        shares, places = [], []
        for side, spans, end in zip(sides, passages, ends, strict=True):
            _, firsts, lasts, _ = spans[end[pair] : end[pair + 1]].T
            length = side.shingles.offsets[pair + 1] - side.shingles.offsets[pair]
            shares.append(round(float((lasts - firsts + 1).sum() / length), 4))
            both = found.starts[side.positions[firsts]], found.ends[side.positions[lasts]]
            places.append(list(zip(*(x.tolist() for x in both), strict=True)))
        yield pair, bool(enough[pair]), tuple(shares), tuple(places)


def _are_leaks(side: _Side, queries: Indices, size: int) -> Bool[np.ndarray, " pairs"]:
    """A query that a text holds whole is no boilerplate. Nor is most of it, in few of the texts."""
    shares = _sums(_covered(side.shared, side.shingles), side.shingles) / side.shingles.lengths
    holders = np.bincount(queries, mostly := shares >= _MOSTLY)[queries]
    return (shares == 1) | (mostly & (holders < min(HOLDERS, _FEW_OF_THE_LIST * size)))


def _boilerplate(side: _Side, queries: Indices) -> np.ndarray:
    """The shingles that each query shares with many texts, `_coded` with that query.

    Copies of one text count once. They are known by the least of the shingles that the query lacks.
    """
    tokens = side.shingles
    others = np.where(side.shared | (tokens.ids == 0), _NO_MARK, tokens.ids)
    marks = np.minimum.reduceat(others, tokens.offsets[:-1])
    order = np.lexsort((marks, queries))
    counted = np.zeros(len(marks), bool)
    counted[order] = (opens(marks[order]) | opens(queries[order])) & (marks[order] != _NO_MARK)
    chosen = side.shared & counted[rows := owners(tokens)]
    hashes, rows = tokens.ids[chosen], rows[chosen]
    once = np.unique(_coded(hashes, rows), return_index=True)[1]
    codes = np.sort(_coded(hashes[once], queries[rows[once]]))
    return distinct(codes[ranks(codes) >= _MANY - 1])


def _passages(covered: Covered, rows: Indices, least: Indices) -> Int[np.ndarray, "passages 4"]:
    """Of each: its pair, its first and last words, and how many are shared."""
    words = np.flatnonzero(covered)
    firsts = np.flatnonzero(opens(rows[words]) | (np.diff(words, prepend=0) > _GAP + 1))
    counts = np.diff(firsts, append=len(words))
    found = np.stack([rows[words[firsts]], words[firsts], words[firsts + counts - 1], counts], 1)
    return found[counts >= least[found[:, 0]]]


def _covered(chosen: Bool[np.ndarray, " words"], tokens: Tokens) -> Covered:
    """The words of the chosen shingles, which are given by their first words."""
    found, reach = chosen.copy(), chosen.copy()
    for _ in range(WORDS - 1):
        reach[1:] = reach[:-1]
        reach[tokens.offsets[:-1]] = False
        found |= reach
    return found


def _sums(values: np.ndarray, tokens: Tokens) -> Indices:
    return np.add.reduceat(values, tokens.offsets[:-1], dtype=np.int64)


def _coded(hashes: np.ndarray, numbers: Indices) -> np.ndarray:
    """Codes that sort by the number first, which keeps a search within the cache."""
    return numbers.astype(np.uint64) << 44 | hashes >> 20


def _among(codes: np.ndarray, known: np.ndarray) -> Bool[np.ndarray, " codes"]:
    known = np.sort(np.append(known, _NO_MARK))
    return known[known.searchsorted(codes)] == codes
