"""Pure array functions on padded sequences, and the kernels behind them.

A sequence is an array `[..., tokens, width]` with a boolean mask `[..., tokens]`, true at real
tokens. Leading dimensions broadcast. Masks may have holes, and padding never changes a result.
"""

from smd_jax.ops._all_pairs import all_pairs_mean
from smd_jax.ops._library import native_kernel
from smd_jax.ops._lstm import init_lstm, lstm
from smd_jax.ops._mover import mover_similarity
from smd_jax.ops._relation import energy_relation, init_relation, relation
from smd_jax.ops._sinkhorn import sinkhorn
from smd_jax.ops._word_movers import word_movers_distance

__all__ = [
    "all_pairs_mean",
    "energy_relation",
    "init_lstm",
    "init_relation",
    "lstm",
    "mover_similarity",
    "native_kernel",
    "relation",
    "sinkhorn",
    "word_movers_distance",
]
