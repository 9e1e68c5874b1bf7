"""Finds test pairs that training has seen."""

import hashlib
import heapq
import logging
import re
from collections.abc import Iterable

from smd_jax.base import option
from smd_jax.data.pairs import Pairs

_log = logging.getLogger(__name__)

_KEPT = 256
_MOST_SHARED = 0.25
_NOT_A_LETTER = re.compile(r"[\W_]+")

Texts = Iterable[tuple[str, str]]


def seen_in(known: Texts, texts: Texts) -> list[int]:
    """The positions of the `texts` that are among the `known` pairs."""
    keys = set(map(_key, known))
    return [i for i, pair in enumerate(texts) if _key(pair) in keys]


def warn_of_overlap(train: Pairs, test: Pairs) -> None:
    if seen := seen_in(train.texts, test.texts):
        _log.warning(
            "%s of %s test pairs also occur in training (the first: %s), which flatters the test "
            "figures.",
            *(f"{len(seen):,}", f"{len(test):,}", test.where(seen[0])),
        )


def warn_of_shared_texts(train: Pairs, dev: Pairs) -> None:
    known = {text for pair in train.texts for text in pair}
    shared = sum(left in known and right in known for left, right in dev.texts)
    if shared > _MOST_SHARED * len(dev):
        _log.warning(
            "In %s of %s dev pairs, both texts also occur in training. The dev figures may then "
            "rise while the model gets worse on new texts. Give a %s set of other texts, or train "
            "on the matching pairs alone, whose dev is held out by text.",
            *(f"{shared:,}", f"{len(dev):,}", option("dev")),
        )


def fingerprint(texts: Texts, earlier: str = "") -> str:
    """The smallest few hashes of a model's training pairs: a fair sample, which holds no text.

    `earlier` is that of the pairs that the model had already learnt from.
    """
    return " ".join(heapq.nsmallest(_KEPT, {*map(_hash, texts), *earlier.split()}))


def count_in_fingerprint(fingerprint: str, texts: Texts) -> int:
    """How many of these pairs are surely among the training pairs. More of them may be."""
    return len(set(fingerprint.split()).intersection(map(_hash, texts)))


def text_key(text: str) -> str:
    """What a text keeps whatever its case, spacing and punctuation."""
    return _NOT_A_LETTER.sub("", text.lower())


def _key(pair: tuple[str, str]) -> str:
    return " ".join(sorted(map(text_key, pair)))


def _hash(pair: tuple[str, str]) -> str:
    return hashlib.blake2b(_key(pair).encode(), digest_size=6).hexdigest()
