"""Nearest neighbours by cosine: exact in a small list, and by an inverted file in a large one.

faiss finds the cells and keeps each query's best. The products go through NumPy a cell at a time,
which is several times as fast as faiss's own scan of one query at a time. Nothing depends on the
number of threads, so every run gives the same neighbours.
"""

import itertools
import math
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from smd_jax.base.progress import progress

UnitVectors = Float[np.ndarray, "texts width"]
Found = tuple[Float[np.ndarray, "queries k"], Int[np.ndarray, "queries k"]]
_Indices = Int[np.ndarray, " some"]
_Tiles = Iterator[tuple[_Indices, _Indices]]  # Some queries, and some vectors to compare them with.

EXACT = 30_000  # So many queries are compared with so many vectors in a few seconds.
_PROBES = 20
_TILE = 2048
_MOST_THREADS = 16


class Cells(NamedTuple):
    """An inverted file. Cell i has the vectors `members[starts[i] : starts[i + 1]]`."""

    centres: UnitVectors
    members: Int[np.ndarray, " texts"]
    starts: Int[np.ndarray, " cells_and_one"]

    @classmethod
    def of(cls, centres: UnitVectors, vectors: UnitVectors, known: _Indices | None = None) -> Self:
        """`known` has the cells of the first vectors, if they have been found before."""
        known = np.zeros(0, np.int32) if known is None else known
        tiles = (vectors[i : i + _TILE] for i in range(len(known), len(vectors), _TILE))
        homes = np.concatenate([known, *((tile @ centres.T).argmax(axis=1) for tile in tiles)])
        starts = np.append(0, np.bincount(homes, minlength=len(centres)).cumsum())
        return cls(centres, np.argsort(homes, kind="stable"), starts)

    def homes(self) -> Int[np.ndarray, " texts"]:
        return np.repeat(np.arange(len(self.centres)), np.diff(self.starts))[self.members.argsort()]

    def tiles(self, queries: UnitVectors, probes: int) -> _Tiles:
        """The queries that are near each cell, with its members."""
        probes = min(probes, len(self.centres))
        near = _best(queries, self.centres, probes)[1].ravel()
        order = np.argsort(near, kind="stable")
        visited, firsts = np.unique(near[order], return_index=True)
        for cell, visits in zip(visited.tolist(), np.split(order, firsts[1:]), strict=True):
            members = self.members[self.starts[cell] : self.starts[cell + 1]]
            for i, j in itertools.product(*(range(0, len(x), _TILE) for x in (visits, members))):
                yield visits[i : i + _TILE] // probes, members[j : j + _TILE]


def nearest(queries: UnitVectors, vectors: UnitVectors, k: int, exact: bool | None = None) -> Found:
    """As `search`, by default with an inverted file if making one saves time."""
    if exact is None:
        exact = len(queries) * len(vectors) <= EXACT**2 or min(len(queries), len(vectors)) < 4096
    return search(queries, vectors, k, None if exact else Cells.of(centres(vectors), vectors))


def search(
    queries: UnitVectors, vectors: UnitVectors, k: int, cells: Cells | None, probes: int = _PROBES
) -> Found:
    """Each query's `k` best cosines among unit `vectors`, best first, and their indices.

    With `cells`, only the nearest `probes` are searched. An index is -1 where there are too few.
    """
    import faiss
    from threadpoolctl import threadpool_limits

    def in_block(block: UnitVectors) -> Found:
        before = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(1)  # For this thread. Waking more takes milliseconds.
        try:
            return _best(block, vectors, k, cells.tiles(block, probes) if cells else None)
        finally:
            faiss.omp_set_num_threads(before)

    if len(queries) <= (size := 16 * len(cells.centres) if cells else _TILE):
        return in_block(queries)
    threads, found = min(os.cpu_count() or 1, _MOST_THREADS), []
    # The blocks run side by side, so the libraries' own threads would only get in the way.
    with (
        threadpool_limits(1, "blas"),
        ThreadPoolExecutor(threads) as pool,
        progress("Finding neighbours", len(queries), "texts") as advance,
    ):
        for part in pool.map(in_block, np.split(queries, range(size, len(queries), size))):
            found.append(part)
            advance(len(part[0]))
    return np.vstack([x for x, _ in found]), np.vstack([x for _, x in found])


def centres(vectors: UnitVectors) -> UnitVectors:
    import faiss

    count = min(2 * math.isqrt(len(vectors)), len(vectors))
    points = {"min_points_per_centroid": 1, "max_points_per_centroid": 40}
    means = faiss.Kmeans(vectors.shape[1], count, niter=5, spherical=True, seed=0, **points)
    means.train(vectors)
    return np.asarray(means.centroids)


def _best(queries: UnitVectors, vectors: UnitVectors, k: int, tiles: _Tiles | None = None) -> Found:
    import faiss

    best: Any = faiss.ResultHeap(len(queries), k, keep_max=True)
    if tiles is None:
        size, everyone = max(_TILE, _TILE**2 // max(len(queries), 1)), np.arange(len(queries))
        for start in range(0, len(vectors), size):
            products = queries @ vectors[start : start + size].T
            best.add_result_subset(everyone, products, np.arange(start, start + products.shape[1]))
    for visitors, members in tiles or ():
        best.add_result_subset(visitors, queries[visitors] @ vectors.take(members, 0).T, members)
    best.finalize()
    return best.D, best.I.astype(np.int32)
