"""Holds out part of a set of pairs."""

import collections
import re

import numpy as np

from smd_jax.base import InputError
from smd_jax.data.pairs import Pairs
from smd_jax.tables.spelling import class_key

_MIN_GROUPS = 3
_YEAR_OR_SPLIT = re.compile(r"^.*/|\.(?:train|dev|test)$")


def split_off(pairs: Pairs, fraction: float, seed: int, *, stratify: bool) -> tuple[Pairs, Pairs]:
    """The rest, and about `fraction` of the pairs held out, each in their original order.

    Pairs from three `groups` or more are held out by whole groups, because a random split cannot
    show how a model does on text from a new source. Nothing is held out only if no pair can be
    spared.

    Args:
        pairs: The pairs to split.
        fraction: Between 0 and 1.
        seed: Chooses the pairs.
        stratify: Take the labels for classes, and hold them out in proportion.
    """
    if not 0 < fraction < 1:
        raise InputError(f"The fraction to hold out must be between 0 and 1, not {fraction}.")
    rng = np.random.default_rng(seed % 2**64)
    labels = pairs.labels if stratify and pairs.labels else [None] * len(pairs)
    _, strata = np.unique([class_key(label or "") for label in labels], return_inverse=True)
    held = _whole_groups(pairs, fraction, rng)
    if not pairs.groups and pairs.lines and len(set(pairs.lines)) < len(pairs):
        # Triplets, whose pairs share a line. Those of one anchor stay together.
        anchors = np.unique([left for left, _ in pairs.texts], return_inverse=True)[1]
        held = _within_strata(np.zeros(anchors.max() + 1, int), fraction, rng)[anchors]
    if held is None or set(strata[~held]) != set(strata):
        held = _within_strata(strata, fraction, rng)
    return pairs.take(np.flatnonzero(~held)), pairs.take(np.flatnonzero(held))


def _whole_groups(pairs: Pairs, fraction: float, rng: np.random.Generator) -> np.ndarray | None:
    # 2013/headlines and 2015/headlines are one source, as are MSRpar.train and MSRpar.test.
    families = [_YEAR_OR_SPLIT.sub("", group) for group in pairs.groups or ()]
    sizes = collections.Counter(families)
    if len(sizes) < _MIN_GROUPS:
        return None
    # Small groups go first, since several sources say more than one. The noise lets the seed vary.
    order = sorted(sizes, key=lambda family: sizes[family] * rng.uniform(1, 3))
    chosen, total = {order[0]}, sizes[order[0]]
    for family in order[1:-1]:
        if total + sizes[family] / 2 < fraction * len(pairs):
            chosen.add(family)
            total += sizes[family]
    return np.array([family in chosen for family in families])


def _within_strata(strata: np.ndarray, fraction: float, rng: np.random.Generator) -> np.ndarray:
    sizes = np.bincount(strata)
    counts = np.floor(fraction * sizes).astype(int)
    wanted = max(1, round(fraction * len(strata)))
    for stratum in np.argsort(counts - fraction * sizes, kind="stable"):  # Largest remainder first.
        if counts.sum() < wanted and counts[stratum] < sizes[stratum] - 1:
            counts[stratum] += 1
    held = np.zeros(len(strata), bool)
    for stratum, count in enumerate(counts):
        held[rng.permutation(np.flatnonzero(strata == stratum))[:count]] = True
    return held
