"""Nearest neighbours by cosine: exact in a small list, and by an inverted file in a large one.

faiss finds the cells and keeps each query's best. The products go through NumPy a cell at a time,
which is several times as fast as faiss's own scan of one query at a time. Nothing depends on the
number of threads, so every run gives the same neighbours.
"""

import math
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from smd_jax.base.progress import progress

UnitVectors = Float[np.ndarray, "texts width"]
Found = tuple[Float[np.ndarray, "queries k"], Int[np.ndarray, "queries k"]]
_Indices = Int[np.ndarray, " some"]

EXACT_PAIRS = 30_000**2  # Up to this many are all compared, in a few seconds.
_PROBES = 20
_TILE = 2048
_MOST_THREADS = 16


def nearest(
    queries: UnitVectors, vectors: UnitVectors, k: int, *, exact: bool | None = None
) -> Found:
    """Each query's `k` best cosines among unit `vectors`, best first, and their indices.

    An index is -1 where there are too few.
    """
    import faiss
    from threadpoolctl import threadpool_limits

    if exact is None:
        exact = len(queries) * len(vectors) <= EXACT_PAIRS or min(len(queries), len(vectors)) < 4096
    centres = None if exact else _centres(vectors)
    size = _TILE if centres is None else 16 * len(centres)
    cosines = np.empty((len(queries), k), np.float32)
    indices = np.empty((len(queries), k), np.int32)

    def search(start: int) -> int:
        block = queries[start : start + size]
        if centres is None:
            found = _best(block, vectors, k, _all_tiles(len(block), len(vectors)))
        else:
            found = _best(block, vectors, k, _near_tiles(block, centres, cells))
        cosines[start : start + size], indices[start : start + size] = found
        return len(block)

    def home(start: int) -> np.ndarray:
        assert centres is not None
        return (vectors[start : start + _TILE] @ centres.T).argmax(axis=1)

    threads = min(os.cpu_count() or 1, _MOST_THREADS)
    # The blocks run side by side, so the libraries' own threads would only get in the way.
    with (
        threadpool_limits(1, "blas"),
        ThreadPoolExecutor(threads, initializer=faiss.omp_set_num_threads, initargs=(1,)) as pool,
        progress("Finding neighbours", len(queries), "texts") as advance,
    ):
        if centres is not None:
            homes = np.concatenate(list(pool.map(home, range(0, len(vectors), _TILE))))
            cells = _members(homes, len(centres))
        for done in pool.map(search, range(0, len(queries), size)):
            advance(done)
    return cosines, indices


def _centres(vectors: UnitVectors) -> UnitVectors:
    import faiss

    means = faiss.Kmeans(
        vectors.shape[1],
        min(2 * math.isqrt(len(vectors)), len(vectors)),
        niter=5,
        spherical=True,
        seed=0,
        min_points_per_centroid=1,
        max_points_per_centroid=40,
    )
    means.train(vectors)
    return np.asarray(means.centroids)


def _members(cells: _Indices, count: int) -> list[_Indices]:
    """For each cell, the positions that name it."""
    sizes = np.bincount(cells, minlength=count)
    return np.split(np.argsort(cells, kind="stable"), np.cumsum(sizes)[:-1])


def _all_tiles(queries: int, vectors: int) -> Iterator[tuple[_Indices, _Indices]]:
    for start in range(0, vectors, _TILE):
        yield np.arange(queries), np.arange(start, min(start + _TILE, vectors))


def _near_tiles(
    queries: UnitVectors, centres: UnitVectors, cells: list[_Indices]
) -> Iterator[tuple[_Indices, _Indices]]:
    """The queries that are near each cell, with its members."""
    probes = min(_PROBES, len(centres))
    _, near = _best(queries, centres, probes, _all_tiles(len(queries), len(centres)))
    for visits, members in zip(_members(near.ravel(), len(cells)), cells, strict=True):
        for start in range(0, len(members) if len(visits) else 0, _TILE):
            yield visits // probes, members[start : start + _TILE]


def _best(
    queries: UnitVectors, vectors: UnitVectors, k: int, tiles: Iterable[tuple[_Indices, _Indices]]
) -> Found:
    import faiss

    best: Any = faiss.ResultHeap(len(queries), k, keep_max=True)
    for visitors, members in tiles:
        for start in range(0, len(visitors), _TILE):
            some = visitors[start : start + _TILE]
            best.add_result_subset(some, queries[some] @ vectors[members].T, members)
    best.finalize()
    return best.D, best.I
