"""A short record of a model's training pairs, by which a later test can see that it overlaps them.

It is the smallest few hashes of the pairs: a fair sample of them, which holds no text.
"""

import hashlib
import heapq
import re
from collections.abc import Iterable

_KEPT = 256
_NOT_A_LETTER = re.compile(r"[\W_]+")

Texts = Iterable[tuple[str, str]]


def of(texts: Texts, earlier: str = "") -> str:
    """`earlier` is that of the pairs that the model had already learnt from."""
    return " ".join(heapq.nsmallest(_KEPT, {*map(_hash, texts), *earlier.split()}))


def overlap(fingerprint: str, texts: Texts) -> int:
    """How many of these pairs are surely among the training pairs. More of them may be."""
    return len(set(fingerprint.split()).intersection(map(_hash, texts)))


def pair_key(pair: tuple[str, str]) -> str:
    """What a pair keeps whatever its order, case, spacing and punctuation."""
    return " ".join(sorted(_NOT_A_LETTER.sub("", text.lower()) for text in pair))


def _hash(pair: tuple[str, str]) -> str:
    return hashlib.blake2b(pair_key(pair).encode(), digest_size=6).hexdigest()
