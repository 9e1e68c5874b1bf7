"""Whole words, which tell texts of a paragraph or more apart better than their spellings do."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from smd_jax.batching.encoded import in_parts
from smd_jax.models.policy import Policy
from smd_jax.text import passages
from smd_jax.text.markup import without_markup
from smd_jax.text.postings import IndexPairs, opens, owners
from smd_jax.text.tokens import normalise
from smd_jax.text.vocabulary import LETTER, UNSPACED, split, without_accents

_POLICY = Policy()  # No model differs in these settings.
_SAMPLE, _TEXTS_AT_ONCE, _WORDS_AT_ONCE, _SCORES_AT_ONCE = 500, 4096, 4_000_000, 8_000_000
_WORD = re.compile(rf"(?:{LETTER}|\d){{2,}}")
# A version or a file's name counts as a whole too, and any two characters of an unspaced script.
_WHOLE = re.compile(rf"(?=([{UNSPACED}]{{2}}))|(?<![\w.-])([a-z\d]+(?:[._-][a-z\d]+)+)")


class Keywords:
    """Those of a list, whose `texts` are read when they are first needed.

    A word counts by its rarity, by the log of its uses, and for more if it comes early, as in a
    title. `texts` takes a slice, and gives that part of the list's `size` texts.
    """

    def __init__(self, texts: Callable[[slice], Sequence[str]], size: int) -> None:
        self._texts, self._size = texts, size

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._texts, self._size)

    @functools.cached_property
    def say(self) -> float:
        """From 0 for a list of short texts, or of too few to go by, to 1."""
        some, most = self._texts(slice(None, None, self._size // _SAMPLE + 1)), passages.LONG
        mean = sum(min(passages.size(text[:most]), most) for text in some) / max(len(some), 1)
        enough = np.interp(self._size, _POLICY.list_sizes, [0, 1])
        return float(np.interp(mean, _POLICY.wordy_sizes, [0, 1]) * enough)

    def compare(self, texts: Sequence[str], pairs: IndexPairs) -> Float[np.ndarray, "2 pairs"]:
        """Each pair's cosine, and the share of its richer text's different words that both have."""
        vectors, found = self._vectors(texts), np.zeros((2, len(pairs)))
        most = np.diff(vectors.indptr)[pairs].max(axis=1)
        for rows in in_parts(most + 1, _WORDS_AT_ONCE):
            both = vectors[pairs[rows, 0]] * vectors[pairs[rows, 1]]
            found[:, rows] = both.sum(axis=1), np.diff(both.indptr) / most[rows].clip(1)
        return found

    def nearest(self, queries: Sequence[str], k: int) -> IndexPairs:
        """Each query with the `k` texts whose cosine is highest, of those that share a word."""
        holders, k, found = self._listed[2], min(k, self._size), [np.zeros((0, 2), np.int64)]
        vectors = self._vectors(queries)[:, : holders.shape[0]]
        for rows in in_parts(np.full(len(queries), self._size), _SCORES_AT_ONCE):
            cosines = (vectors[rows] @ holders).toarray()
            best = np.argpartition(-cosines, k - 1, axis=1)[:, :k]
            asked, places = np.nonzero(np.take_along_axis(cosines, best, 1))
            found.append(np.stack([rows[asked], best[asked, places]], axis=1))
        return np.concatenate(found)

    @functools.cached_property
    def _listed(self) -> tuple[dict[str, int], Float[np.ndarray, " words"], Any]:
        """A number for each word, how many texts have it, and its weight in each of them."""
        uses = self._uses(self._texts(slice(None)), numbers := dict[str, int](), {})
        counts = np.bincount(uses.indices, minlength=len(numbers))
        return numbers, counts, self._weighted(uses, counts).T.tocsr()

    def _vectors(self, texts: Sequence[str]) -> Any:
        known, counts, holders = self._listed
        if len(texts) == self._size and list(texts) == list(self._texts(slice(None))):
            return holders.T.tocsr()
        uses = self._uses(texts, new := dict[str, int](), known)
        return self._weighted(uses, np.pad(counts, (0, len(new) + 1)))

    def _uses(self, texts: Sequence[str], new: dict[str, int], known: dict[str, int]) -> Any:
        """A row for each text. The words that are not `known` are numbered in `new`."""
        from scipy.sparse import csr_array

        def number(word: str) -> int:
            return known[word] if word in known else new.setdefault(word, len(known) + len(new))

        values, columns, sizes = [np.zeros(0, "f4")], [np.zeros(0, np.int32)], [np.zeros(1, int)]
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            some = texts[start : start + _TEXTS_AT_ONCE]
            found = split([normalise(without_markup(text)).lower() for text in some], _words_of)
            rows, ids = owners(found.tokens), np.array([*map(number, found.words)], np.int64)
            order = np.argsort(codes := rows << 32 | ids[found.tokens.ids], kind="stable")
            firsts = order[starts := np.flatnonzero(opens(codes[order]))]
            early = 1 + 1 / (1 + (firsts - found.tokens.offsets[rows[firsts]]) / _POLICY.lead)
            values.append(((1 + np.log(np.diff(starts, append=len(order)))) * early).astype("f4"))
            columns.append(codes[firsts].astype(np.int32))
            sizes.append(np.bincount(rows[firsts], minlength=len(some)))
        parts = np.concatenate(values), np.concatenate(columns), np.concatenate(sizes).cumsum()
        return csr_array(parts, (len(texts), max(len(known) + len(new), 1)))

    def _weighted(self, uses: Any, counts: np.ndarray) -> Any:
        rarity = np.log((self._size + 3) / (counts.clip(2) + 0.5)) ** _POLICY.keyword_power
        uses.data *= rarity.astype("f4")[uses.indices]
        uses.data /= np.sqrt(uses.power(2).sum(axis=1)).repeat(np.diff(uses.indptr))
        return uses


def _words_of(chunk: str) -> list[str]:
    if not chunk.isascii():
        chunk = without_accents(chunk)
    elif chunk.isalnum():
        return [chunk] * (len(chunk) > 1)
    return [*_WORD.findall(chunk), *map("".join, _WHOLE.findall(chunk))]
