"""Pairs of texts and their labels: from users' files, from Python, or from a named data set."""

from smd_jax.data.datasets import Dataset, iter_split, load_dataset, load_sets, load_split
from smd_jax.data.labels import Labels
from smd_jax.data.pairs import AnyPairs as AnyPairs
from smd_jax.data.pairs import Pairs
from smd_jax.data.reading import Chunk, iter_pairs, read_pairs
from smd_jax.data.splitting import split_off
from smd_jax.tables.layout import Layout

__all__ = [
    "Chunk",
    "Dataset",
    "Labels",
    "Layout",
    "Pairs",
    "iter_pairs",
    "iter_split",
    "load_dataset",
    "load_sets",
    "load_split",
    "read_pairs",
    "split_off",
]
