"""Tokenisers and word vectors."""

from smd_jax.text.vector_loading import load_vectors
from smd_jax.text.vectors import Vectors

__all__ = ["Vectors", "load_vectors"]
