"""Finds test pairs that training has seen."""

import logging

from smd_jax.data.pairs import Pairs
from smd_jax.text.tokens import normalise

_log = logging.getLogger(__name__)


def warn_of_overlap(train: Pairs, test: Pairs) -> None:
    """Pairs count as the same in either order, and whatever their case and spacing."""
    seen = set(map(_key, train.texts))
    shared = [i for i, pair in enumerate(test.texts) if _key(pair) in seen]
    if shared:
        _log.warning(
            "%s of %s test pairs also occur in training (the first: %s), which flatters the test "
            "figures.",
            *(f"{len(shared):,}", f"{len(test):,}", test.where(shared[0])),
        )


def _key(pair: tuple[str, str]) -> frozenset[str]:
    return frozenset(normalise(text).casefold().replace(" ", "") for text in pair)
