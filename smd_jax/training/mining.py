"""From pairs that all match to pairs of both kinds, and to a dev set that is a search.

Texts that pairs connect form a group. The left texts are queries, and the right ones are what they
are matched against. No text of a dev query is in any training pair.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from smd_jax.base import InputError
from smd_jax.data import Pairs
from smd_jax.inference.neighbours import nearest
from smd_jax.models.encoders.head import unit
from smd_jax.models.network import Network
from smd_jax.models.settings import PRESETS
from smd_jax.tables.spelling import polarity
from smd_jax.text import input_warnings

Texts = Int[np.ndarray, " texts"]

_NEIGHBOURS, _DEV_NEIGHBOURS, _MOST_DEV_QUERIES = 32, 16, 1000
_MATCHES, _HARD, _EASY = 3, 4, 1  # For each query: partners, near texts of other groups, and any.
_LARGE_GROUP = 4  # New rows are taken to join groups of this mean size, and else to form their own.


class Grouped(NamedTuple):
    """Texts and their groups. With `by_text`, new texts are expected to join these groups."""

    texts: list[str]
    groups: Texts
    by_text: bool


class Mined(NamedTuple):
    """`queries` says which search each dev pair belongs to. `grouped` has no dev query."""

    train: Pairs
    dev: Pairs | None
    queries: Int[np.ndarray, " pairs"] | None
    grouped: Grouped


def all_match(pairs: Pairs) -> bool:
    return all(polarity(label or "") > 0 for label in set(pairs.labels or [None]))


def mine(pairs: Pairs, dev_fraction: float, seed: int, english: bool = False) -> Mined:
    """With a `dev_fraction` of 0, all the queries are for training, and with 1 all are dev.

    `english` is as for `Network.pretrained`.
    """
    lists, rng = _Lists(pairs, english), np.random.default_rng(seed)
    held = lists.held_out(dev_fraction, rng)
    queries, targets = lists.queries, lists.targets
    train = lists.lessons(queries[~held[queries]], targets[~held[targets]], rng)
    searched = targets[~held[targets]] if lists.by_text and dev_fraction < 1 else targets
    dev = lists.searches(rng.permutation(queries[held[queries]])[:_MOST_DEV_QUERIES], searched)
    kept, search = np.flatnonzero(~held), np.unique(dev[:, 0], return_inverse=True)[1]
    grouped = Grouped([lists.texts[i] for i in kept], lists.groups[kept], lists.by_text)
    if not len(dev):
        return Mined(lists.labelled(train), None, None, grouped)
    return Mined(lists.labelled(train), lists.labelled(dev), search, grouped)


class _Lists:
    def __init__(self, pairs: Pairs, english: bool) -> None:
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        self.source = pairs.source
        self.texts = list(dict.fromkeys(text for pair in pairs.texts for text in pair))
        number = {text: i for i, text in enumerate(self.texts)}
        left, right = np.array([[number[text] for text in pair] for pair in pairs.texts]).T
        links = coo_array((np.ones(len(left)), (left, right)), shape=(len(number),) * 2)
        count, self.groups = connected_components(links, directed=False)
        self.queries, self.targets = np.unique(left[left != right]), np.unique(right)
        if count < 2 or not len(self.queries):
            raise InputError(
                f"Every pair in {pairs.source} is a match, and they connect all its texts, so none "
                "can serve as a mismatch. Add pairs about other things, or pairs labelled 0."
            )
        self.by_text = len(self.queries) >= _LARGE_GROUP * len(set(self.groups[self.queries]))
        # Whatever is trained, this is quick.
        network = Network.pretrained(PRESETS["fast"], 1, english=english)
        with input_warnings.gathered(silent=True):
            self.vectors = unit(network.embedder()(self.texts))

    def held_out(self, fraction: float, rng: np.random.Generator) -> Bool[np.ndarray, " texts"]:
        """Some queries of each group, or some whole groups. Two are always left to train on."""
        held = np.full(len(self.texts), fraction == 1)
        if not 0 < fraction < 1:
            return held
        wanted = min(max(round(fraction * len(self.queries)), 1), _MOST_DEV_QUERIES)
        order = rng.permutation(self.queries)
        if self.by_text:
            sizes = np.bincount(self.groups)
            for query in order.tolist():
                if sizes[self.groups[query]] > 2 and wanted:
                    held[query], wanted = True, wanted - 1
                    sizes[self.groups[query]] -= 1
            return held
        groups = rng.permutation(np.unique(self.groups[order]))[:-2]
        before = np.cumsum([0, *np.bincount(self.groups[order])[groups]])[:-1]
        return np.isin(self.groups, groups[before < wanted])

    def lessons(self, queries: Texts, targets: Texts, rng: np.random.Generator) -> np.ndarray:
        near = self.searches(queries, targets, _NEIGHBOURS)
        ends = np.searchsorted(near[:, 0], queries, "right")
        by_group = targets[np.argsort(self.groups[targets], kind="stable")]
        bounds = np.searchsorted(self.groups[by_group], np.arange(self.groups.max() + 2))
        found = set[tuple[int, int]]()
        for query, others in zip(queries.tolist(), np.split(near[:, 1], ends), strict=False):
            group = self.groups[query]
            same = self.groups[others] == group
            chosen = [
                *_early(others[same], _MATCHES - 1, rng),
                *rng.choice(by_group[bounds[group] : bounds[group + 1]], 2),
                *_early(others[~same], _HARD, rng),
                *rng.choice(targets, _EASY),
            ]
            found.update((query, int(other)) for other in chosen if other != query)
        return np.array(sorted(found), np.int64).reshape(-1, 2)

    def searches(self, queries: Texts, targets: Texts, k: int = _DEV_NEIGHBOURS) -> np.ndarray:
        """Each query with its nearest targets, from the nearest on."""
        if not len(queries):
            return np.zeros((0, 2), np.int64)
        _, near = nearest(self.vectors[queries], self.vectors[targets], min(k + 1, len(targets)))
        rows, ranks = np.nonzero((near >= 0) & (targets[near] != queries[:, None]))
        return np.stack([queries[rows], targets[near[rows, ranks]]], axis=1)

    def labelled(self, pairs: np.ndarray) -> Pairs:
        same = np.equal(*self.groups[pairs].T).astype(int)
        texts = [(self.texts[a], self.texts[b]) for a, b in pairs.tolist()]
        return Pairs(texts, list(map(str, same.tolist())), self.source)


def _early(ranked: Texts, count: int, rng: np.random.Generator) -> Texts:
    """A few at random, of which the nearer are the likelier."""
    return ranked[
        np.argsort(rng.exponential(size=len(ranked)) * np.arange(2, len(ranked) + 2))[:count]
    ]
