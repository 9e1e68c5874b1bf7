"""Tokenisers and word vectors."""

from smd_jax.text.sources import load_vectors
from smd_jax.text.vectors import Vectors

__all__ = ["Vectors", "load_vectors"]
