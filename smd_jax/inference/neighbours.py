"""Nearest neighbours by cosine: exact in a small list, and by an inverted file in a large one.

faiss finds the cells and keeps each query's best. The products go through NumPy a cell at a time,
which is several times as fast as faiss's own scan of one query at a time. Nothing depends on the
number of threads, so every run gives the same neighbours. An accelerator compares every vector.
"""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Array, Float, Int, Num

from smd_jax.base import parallel
from smd_jax.batching.encoded import pad
from smd_jax.models import compiling

UnitVectors = Num[np.ndarray, "texts width"]  # Floats, or else 16-bit integers that count `STEPS`.
Found = tuple[Float[np.ndarray, "queries k"], Int[np.ndarray, "queries k"]]
_Indices = Int[np.ndarray, " some"]
_Tiles = Iterator[tuple[_Indices, _Indices]]  # Some queries, and some vectors to compare them with.

EXACT = 30_000  # So many queries are compared with so many vectors in a few seconds.
# With this many steps from 0 to 1, float32 adds up the products of unit vectors exactly. So a query
# has the same neighbours alone as in a batch, whichever routine multiplies them.
STEPS = 2048
_PROBES = 20
_TILE = 2048
_FOR_A_CENTRE = 32  # The vectors from which each is found.
_DEVICE_TILE = 4096, 65_536  # Queries and vectors. Their products take 1 GB.


class Cells(NamedTuple):
    """An inverted file. Cell i has the vectors `members[starts[i] : starts[i + 1]]`."""

    centres: UnitVectors
    members: Int[np.ndarray, " texts"]
    starts: Int[np.ndarray, " cells_and_one"]

    @classmethod
    def of(cls, centres: UnitVectors, homes: _Indices) -> Self:
        starts = np.append(0, np.bincount(homes, minlength=len(centres)).cumsum())
        return cls(centres, np.argsort(homes, kind="stable"), starts)

    def homes(self) -> Int[np.ndarray, " texts"]:
        return np.repeat(np.arange(len(self.centres)), np.diff(self.starts))[self.members.argsort()]

    def between(self, start: int, end: int) -> Self:
        """For the vectors of these `members` alone, in that order. It is good for `tiles` only."""
        return type(self)(
            self.centres[:0], np.arange(end - start), self.starts.clip(start, end) - start
        )

    def tiles(self, probed: Int[np.ndarray, "queries probes"]) -> _Tiles:
        """The queries that probe each cell, with its members."""
        order = np.argsort(near := probed.ravel(), kind="stable")
        visited, firsts = np.unique(near[order], return_index=True)
        for cell, visits in zip(visited.tolist(), np.split(order, firsts[1:]), strict=False):
            members = self.members[self.starts[cell] : self.starts[cell + 1]]
            for i, j in itertools.product(*(range(0, len(x), _TILE) for x in (visits, members))):
                yield visits[i : i + _TILE] // probed.shape[1], members[j : j + _TILE]


def floats(vectors: UnitVectors) -> Float[np.ndarray, "texts width"]:
    return vectors * np.float32(1 / STEPS) if vectors.dtype == np.int16 else vectors


def nearest(queries: UnitVectors, vectors: UnitVectors, k: int, exact: bool | None = None) -> Found:
    """As `search`, by default with an inverted file if making one saves time."""
    if exact is None:
        exact = len(queries) * len(vectors) <= EXACT**2 or min(len(queries), len(vectors)) < 4096
    if exact:
        return search(queries, vectors, k, None)
    found = centres(vectors[sample(len(vectors))], len(vectors))
    return search(queries, vectors, k, Cells.of(found, homes(found, vectors)))


def search(
    queries: UnitVectors, vectors: UnitVectors, k: int, cells: Cells | None, probes: int = _PROBES
) -> Found:
    """Each query's `k` best cosines among unit `vectors`, best first, and their indices.

    With `cells`, only the nearest `probes` are searched. An index is -1 where there are too few.
    """
    if len(queries) * len(vectors) > EXACT**2 and jax.default_backend() != "cpu":
        return on_device(queries, vectors, k)

    def in_block(block: UnitVectors) -> Found:
        return best(block, vectors, k, cells and cells.tiles(probed(cells.centres, block, probes)))

    size = max(16 * len(cells.centres) if cells else 0, _TILE)
    count = -(-len(queries) // size)
    blocks = np.array_split(queries, count + count % 2 if count > 1 else 1)
    found = list(parallel.in_threads(functools.partial(in_block, block) for block in blocks))
    return np.vstack([x for x, _ in found]), np.vstack([x for _, x in found])


def sample(count: int) -> _Indices:
    """Which of so many vectors to give to `centres`."""
    size = min(_FOR_A_CENTRE * 2 * math.isqrt(count), count)
    return np.sort(np.random.default_rng(0).choice(count, size, replace=False))


def centres(some: UnitVectors, count: int) -> UnitVectors:
    """Those of the cells for `count` vectors."""
    import faiss

    size = min(2 * math.isqrt(count), count)
    found = faiss.Kmeans(
        some.shape[1], size, niter=4, spherical=True, seed=0, min_points_per_centroid=1
    )
    found.train(floats(some))
    return np.asarray(found.centroids)


def homes(centres: UnitVectors, vectors: UnitVectors) -> _Indices:
    tiles = (floats(vectors[i : i + _TILE]) for i in range(0, max(len(vectors), 1), _TILE))
    return np.concatenate([(tile @ centres.T).argmax(axis=1) for tile in tiles])


def probed(
    centres: UnitVectors, queries: UnitVectors, probes: int
) -> Int[np.ndarray, "queries probes"]:
    return best(queries, centres, min(probes, len(centres)))[1]


def best(queries: UnitVectors, vectors: UnitVectors, k: int, tiles: _Tiles | None = None) -> Found:
    """As `search`, on one thread, and within the `tiles` if there are any."""
    import faiss

    before, queries = faiss.omp_get_max_threads(), floats(queries)
    faiss.omp_set_num_threads(1)  # For this thread. Waking more takes milliseconds.
    try:
        found: Any = faiss.ResultHeap(len(queries), k, keep_max=True)
        if tiles is None:
            size, everyone = max(_TILE, _TILE**2 // max(len(queries), 1)), np.arange(len(queries))
            for start in range(0, len(vectors), size):
                members = np.arange(start, min(start + size, len(vectors)))
                for i in range(0, len(queries), _TILE):
                    products = queries[i : i + _TILE] @ floats(vectors[start : start + size]).T
                    found.add_result_subset(everyone[i : i + _TILE], products, members)
        for visitors, members in tiles or ():
            products = queries.take(visitors, 0) @ floats(vectors.take(members, 0)).T
            found.add_result_subset(visitors, products, members)
        found.finalize()
    finally:
        faiss.omp_set_num_threads(before)
    return found.D, found.I.astype(np.int32)


def on_device(
    queries: UnitVectors, vectors: UnitVectors, k: int, tile: tuple[int, int] = _DEVICE_TILE
) -> Found:
    """The exact `search` in JAX. The vectors go to the device once, and only the best come back."""
    starts = range(0, len(vectors), tile[1])
    shelves = [jax.device_put(pad(floats(vectors[i : i + tile[1]]), tile[1])) for i in starts]

    def start(first: int) -> tuple[Array, Array]:
        asked = jax.device_put(pad(floats(queries[first : first + tile[0]]), tile[0]))
        found: Any = np.full((tile[0], k), -np.inf, "f4"), np.full((tile[0], k), -1, np.int32)
        for place, shelf in zip(starts, shelves, strict=True):
            found = _with_shelf(*found, asked, shelf, place, len(vectors))
        return found

    parts = compiling.one_ahead(map(start, range(0, len(queries), tile[0])))
    cosines, indices = map(np.vstack, zip(*map(jax.device_get, parts), strict=True))
    return cosines[: len(queries)], indices[: len(queries)]


@jax.jit
def _with_shelf(
    cosines: Float[Array, "queries k"],
    indices: Int[Array, "queries k"],
    queries: Float[Array, "queries width"],
    shelf: Float[Array, "vectors width"],
    first: Int[Array, ""],
    count: Int[Array, ""],
) -> tuple[Array, Array]:
    jnp, k = jax.numpy, cosines.shape[1]
    products = jnp.matmul(queries, shelf.T, precision="highest")
    products = jnp.where(first + jnp.arange(len(shelf)) < count, products, -jnp.inf)
    new, places = jax.lax.top_k(products, min(k, len(shelf)))
    cosines, chosen = jax.lax.top_k(jnp.hstack([cosines, new]), k)
    return cosines, jnp.take_along_axis(jnp.hstack([indices, first + places]), chosen, 1)
