"""Footers and templates: long runs of words that several texts of a list have."""

import copy
import logging
import re
import textwrap
import zlib
from collections.abc import Sequence

import numpy as np

from smd_jax.models.policy import Policy
from smd_jax.text.postings import IndexPairs, Postings, owners, shared
from smd_jax.text.tokens import Tokens
from smd_jax.text.vocabulary import UNSPACED

_log = logging.getLogger(__name__)

_PAIRS_AT_ONCE, _SAMPLE = 8192, 500
_WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")


def runs(texts: Sequence[str], policy: Policy) -> Tokens:
    """For each word of the longer texts, a hash of the run of words that it is the middle of."""
    side, lengths = policy.run_words // 2, []
    words = (edge := [""] * side).copy()
    for found in map(_words, map(str.lower, texts)):
        lengths.append(len(found) * (len(found) > policy.boilerplate_words + side))
        words += found + edge if lengths[-1] else ()
    spelt = " ".join(words).encode(errors="ignore").split(b" ")
    hashes = np.fromiter(map(zlib.crc32, spelt), np.uint32, len(words))
    middles = np.flatnonzero(np.fromiter(map(bool, words), bool, len(words)))
    keys = np.zeros(len(middles), np.uint32)
    for step in range(-side, side + 1):
        keys = keys * np.uint32(0x9E3779B1) + hashes[middles + step]
    return Tokens(keys, np.cumsum([0, *lengths]))


def without(
    texts: list[str], pairs: IndexPairs, known: Postings, size: float, policy: Policy
) -> tuple[list[str], IndexPairs]:
    """The same pairs, with new texts for those that lose their boilerplate.

    `known` has the `runs` of a list of this `size`. Half a run stays beside each difference.
    """
    found = runs(texts, policy)
    counts = known.find(found.ids)[1]
    kept, fewest = np.flatnonzero(counts >= policy.run_texts), policy.boilerplate_words
    if len(kept) < fewest:
        return texts, pairs
    common = Tokens(found.ids[kept], kept.searchsorted(found.offsets))
    texts, pairs = copy.copy(texts), pairs.copy()
    places = kept - found.offsets[owners(common)]
    least = (policy.boilerplate_share * found.lengths[pairs].min(axis=1)).clip(min=fewest)
    chosen = np.flatnonzero(common.lengths[pairs].min(axis=1) >= least)
    # What much of the list has also goes from a text whose partner has none of it.
    most = counts[kept] >= policy.template_share * size
    wide = Tokens(places[most], np.append(0, most.cumsum())[common.offsets])
    alone = (wide.lengths[pairs] >= fewest) & (common.lengths[pairs[:, ::-1]] == 0)
    stripped, numbers = np.unique(pairs[alone], return_inverse=True)
    pairs[alone] = len(texts) + numbers
    texts += [_less(texts[i], wide[i]) or texts[i] for i in stripped.tolist()]
    for rows in np.split(chosen, range(_PAIRS_AT_ONCE, len(chosen), _PAIRS_AT_ONCE)):
        both = shared(common, pairs[rows]), shared(common, pairs[rows, ::-1])
        sides = [Tokens(places[y], x.searchsorted(np.arange(len(rows) + 1))) for x, y in both]
        for i in np.flatnonzero(np.minimum(*(x.lengths for x in sides)) >= least[rows]).tolist():
            cores = [_less(texts[x], y[i]) for x, y in zip(pairs[rows[i]], sides, strict=True)]
            if all(cores):
                pairs[rows[i]] = len(texts), len(texts) + 1
                texts += cores
    return texts, pairs


def warn_of_own(queries: list[str], known: Postings, policy: Policy) -> None:
    """Queries cannot lose a footer that only they have, since none may depend on the others."""
    if len(some := list(queries[:: len(queries) // _SAMPLE + 1])) >= policy.run_texts:
        found = runs(some, policy)
        counts = Postings().added(lambda _: found, some, 0).find(found.ids)[1]
        least = max(policy.run_texts, policy.template_share * len(some))
        own = np.bincount(owners(found), (counts >= least) & (known.find(found.ids)[1] == 0), 1)
        if own.max() >= policy.boilerplate_words:
            _log.warning(
                "Many of the texts to match share a footer or a template that the other list "
                "lacks, as %r does. It counts in their scores, so remove it for better matches.",
                textwrap.shorten(some[own.argmax()], 120),
            )


def _words(text: str) -> list[str]:
    return text.split() if text.isascii() else _WORD.findall(text)


def _less(text: str, places: np.ndarray) -> str:
    gone = set(places.tolist())
    return " ".join([word for place, word in enumerate(_words(text)) if place not in gone])
