"""Texts packed several to a row, so that an encoder does next to no work on padding."""

import collections
from collections.abc import Iterator

import numpy as np
from jaxtyping import Int

from smd_jax.text.tokens import Tokens

Grid = Int[np.ndarray, "rows length"]

# Attention over a row of this length costs a few percent of a layer. Longer texts get longer rows.
_SHORTEST_ROW = 64


def packed_batches(tokens: Tokens, room: int) -> Iterator[tuple[Grid, Grid]]:
    """Batches of `room` tokens, or of one longer row. The last few are smaller.

    Yields each token's position in `tokens.ids`, and the number of its text within its row, which
    counts from 1 and is 0 at padding.
    """
    lengths = tokens.lengths
    waiting = collections.defaultdict(list)
    for text in np.flatnonzero(lengths).tolist():
        waiting[int(lengths[text])].append(text)
    left = len(tokens.ids)
    while waiting:
        length = max(_SHORTEST_ROW, 1 << (max(waiting) - 1).bit_length())
        size = room if left > room * 3 // 4 else room // 4 if left > 2 * length else length
        positions, segments = np.zeros((2, max(size // length, 1), length), np.int32)
        for row in range(len(positions)):
            used, segment = 0, 0
            # The longest text that still fits, again and again.
            while size := max((n for n in waiting if n <= length - used), default=0):
                start, segment = tokens.offsets[waiting[size].pop()], segment + 1
                positions[row, used : used + size] = np.arange(start, start + size)
                segments[row, used : used + size] = segment
                used, left = used + size, left - size
                if not waiting[size]:
                    del waiting[size]
        yield positions, segments
