"""Fills in the vectors of whole words on the devices, so that the host sends only ids."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from smd_jax.batching.encoded import Batch, pad
from smd_jax.inference.devices import Devices
from smd_jax.text.encoding import DistinctWords

_FEWEST = 64


class _Words(NamedTuple):
    pieces: Int[np.ndarray, " pieces"]
    firsts: Int[np.ndarray, " words"]
    sizes: Int[np.ndarray, " words"]
    spelling: Float[np.ndarray, "words more"]


def filler(
    words: DistinctWords, table: Float[Array, "ids size"], devices: Devices
) -> Callable[[Batch], Batch]:
    """Gives a batch the `states` that `words.vectors(table)` would. `table` is on the devices."""
    pieces = words.pieces
    spelling = np.zeros((len(pieces), 0)) if words.spelling is None else words.spelling
    room = _FEWEST
    while room < len(pieces):  # Few sizes, and so few compilations.
        room *= 4
    places = 4 * room
    while places < len(pieces.ids):
        places *= 4
    sent = _Words(
        pad(pieces.ids.astype(np.int32), places),
        pad(pieces.offsets[:-1].astype(np.int32), room),
        pad(pieces.lengths.astype(np.int32), room),
        pad(spelling.astype(np.float32), room),
    )
    vectors = _vectors(table, devices.replicate(sent))
    return lambda batch: batch._replace(states=_look_up(vectors, batch.ids))


@jax.jit
def _vectors(table: Array, words: _Words) -> Float[Array, "words width"]:
    """Piece by piece, since on a GPU a scatter would add them in any order."""

    def add(place: Array, sums: Array) -> Array:
        rows = table[jnp.take(words.pieces, words.firsts + place, mode="clip")]
        return sums + jnp.where((place < words.sizes)[:, None], rows, 0)

    zeros = jnp.zeros((len(words.sizes), table.shape[1]), jnp.float32)
    sums = jax.lax.fori_loop(0, words.sizes.max(), add, zeros)
    return jnp.concatenate([sums, words.spelling], axis=1)


@jax.jit  # Apart from the model, which is then compiled once for any number of words.
def _look_up(vectors: Array, ids: Array) -> Array:
    return vectors[ids]
