"""Whole words, which tell texts of a paragraph or more apart better than their spellings do."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from jaxtyping import Float

from smd_jax.batching.encoded import in_parts
from smd_jax.matching import work
from smd_jax.matching.records import hashes
from smd_jax.matching.work import Held
from smd_jax.models.policy import Policy
from smd_jax.text import passages
from smd_jax.text.markup import without_markup
from smd_jax.text.postings import IndexPairs, Postings, opens, owners
from smd_jax.text.tokens import normalise
from smd_jax.text.vocabulary import LETTER, UNSPACED, split, without_accents

_POLICY = Policy()  # No model differs in these settings.
_SAMPLE, _TEXTS_AT_ONCE, _WORDS_AT_ONCE, _SCORES_AT_ONCE = 500, 4096, 4_000_000, 8_000_000
_KEYS = 2**31  # The hashes of words are below this.
_WORD = re.compile(rf"(?:{LETTER}|\d){{2,}}")
# A version or a file's name counts as a whole too, and any two characters of an unspaced script.
_WHOLE = re.compile(rf"(?=([{UNSPACED}]{{2}}))|(?<![\w.-])([a-z\d]+(?:[._-][a-z\d]+)+)")


class Keywords:
    """Those of a list, whose `texts` are read when they are first needed.

    A word counts by its rarity, by the log of its uses, and for more if it comes early, as in a
    title. `texts` takes a slice, and gives that part of the list's `size` texts.

    Attributes:
        whole: The `shelf` of all the texts, if it has `counted` them in this process.
    """

    def __init__(self, texts: Callable[[slice], Held], size: int) -> None:
        self._texts, self._size = texts, size
        self._counts: Postings | None = None
        self.whole: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | ({} if self.whole is None else {"whole": None, "_counts": None})

    @functools.cached_property
    def say(self) -> float:
        """From 0 for a list of short texts, or of too few to go by, to 1."""
        some = list(self._texts(slice(None, None, self._size // _SAMPLE + 1)))
        most = passages.LONG
        mean = sum(min(passages.size(text[:most]), most) for text in some) / max(len(some), 1)
        enough = np.interp(self._size, _POLICY.list_sizes, [0, 1])
        return float(np.interp(mean, _POLICY.wordy_sizes, [0, 1]) * enough)

    def counted(self) -> Self:
        """Itself, once it has read the list. If that is on a cluster, it then needs no texts."""
        if self._counts is not None:
            return self
        if work.of(texts := self._texts(slice(None))) is work.HERE:
            counts = Postings.summed([_tally(uses := _uses(texts))])
            self.whole = _shelf(self._weighted(uses, counts))
        else:
            counts = Postings.summed(work.by_blocks(_tally_of, texts))
        self._counts = counts
        return self

    def compare(self, texts: Sequence[str], pairs: IndexPairs) -> Float[np.ndarray, "2 pairs"]:
        """Each pair's cosine, and the share of its richer text's different words that both have."""
        vectors, found = self.vectors(texts), np.zeros((2, len(pairs)))
        most = np.diff(vectors.indptr)[pairs].max(axis=1)
        for rows in in_parts(most + 1, _WORDS_AT_ONCE):
            both = vectors[pairs[rows, 0]] * vectors[pairs[rows, 1]]
            found[:, rows] = both.sum(axis=1), np.diff(both.indptr) / most[rows].clip(1)
        return found

    def vectors(self, texts: Sequence[str]) -> Any:
        """A sparse row for each text, with a column for each hash of a word."""
        whole = self.counted().whole
        if whole and len(texts) == self._size and list(texts) == self._texts(slice(None)):
            keys, rows = whole[0], whole[1].T.tocsr()
            return _sparse(rows.data, keys[rows.indices], rows.indptr)
        assert self._counts is not None
        return self._weighted(_uses(texts), self._counts)

    def shelf(self, texts: Sequence[str]) -> Any:
        """The hashes of the words in some of the list's texts, and each one's weight in those."""
        return _shelf(self.vectors(texts))

    @staticmethod
    def nearest(shelf: Any, vectors: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        """As `neighbours.search`, among the texts that share a word with the query."""
        (keys, holders), count = shelf, vectors.shape[0]
        places = keys.searchsorted(vectors.indices)
        weights = vectors.data * (keys[places] == vectors.indices)
        vectors = _sparse(weights, places, vectors.indptr, len(keys))
        values, found = np.zeros((count, k), np.float32), np.zeros((count, k), np.int32)
        for rows in in_parts(np.full(count, holders.shape[1]), _SCORES_AT_ONCE):
            cosines, most = (vectors[rows] @ holders).toarray(), min(k, holders.shape[1])
            found[rows, :most] = best = np.argpartition(-cosines, most - 1, axis=1)[:, :most]
            values[rows, :most] = np.take_along_axis(cosines, best, 1)
        return values, np.where(values > 0, found, -1)

    def _weighted(self, uses: Any, known: Postings) -> Any:
        keys, places = np.unique(uses.indices, return_inverse=True)
        counts = known.find(keys.astype(np.uint32))[1]
        rarity = np.log((self._size + 3) / (counts.clip(2) + 0.5)) ** _POLICY.keyword_power
        uses.data *= rarity.astype("f4")[places]
        uses.data /= np.sqrt(uses.power(2).sum(axis=1)).repeat(np.diff(uses.indptr))
        return uses


def _uses(texts: Sequence[str]) -> Any:
    """As `Keywords.vectors`, with no regard to rarity."""
    values, columns, sizes = [np.zeros(0, "f4")], [np.zeros(0, np.uint32)], [np.zeros(1, int)]
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        some = texts[start : start + _TEXTS_AT_ONCE]
        found = split([normalise(without_markup(text)).lower() for text in some], _words_of)
        rows, keys = owners(found.tokens), hashes(found.words).ids >> 1
        order = np.argsort(codes := rows << 32 | keys[found.tokens.ids], kind="stable")
        firsts = order[starts := np.flatnonzero(opens(codes[order]))]
        early = 1 + 1 / (1 + (firsts - found.tokens.offsets[rows[firsts]]) / _POLICY.lead)
        values.append(((1 + np.log(np.diff(starts, append=len(order)))) * early).astype("f4"))
        columns.append(codes[firsts].astype(np.uint32))
        sizes.append(np.bincount(rows[firsts], minlength=len(some)))
    return _sparse(np.concatenate(values), np.concatenate(columns), np.concatenate(sizes).cumsum())


def _sparse(values: np.ndarray, columns: np.ndarray, starts: np.ndarray, width: int = _KEYS) -> Any:
    from scipy.sparse import csr_array

    return csr_array((values, columns, starts), (len(starts) - 1, width))


def _shelf(vectors: Any) -> Any:
    keys, places = np.unique(vectors.indices, return_inverse=True)
    holders = _sparse(vectors.data, places, vectors.indptr, len(keys) + 1).T.tocsr()
    return np.append(keys, _KEYS - 1), holders


def _tally(uses: Any) -> np.ndarray:
    keys, counts = np.unique(uses.indices, return_counts=True)
    return keys.astype(np.uint64) << 32 | counts.astype(np.uint64)


def _tally_of(texts: Sequence[str]) -> np.ndarray:
    return _tally(_uses(texts))


def _words_of(chunk: str) -> list[str]:
    if not chunk.isascii():
        chunk = without_accents(chunk)
    elif chunk.isalnum():
        return [chunk] * (len(chunk) > 1)
    return [*_WORD.findall(chunk), *map("".join, _WHOLE.findall(chunk))]
