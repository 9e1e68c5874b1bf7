"""Tokenisers and word vectors."""

from typing import TYPE_CHECKING

from smd_jax.base import imports

if TYPE_CHECKING:
    from smd_jax.text.vector_loading import load_vectors
    from smd_jax.text.vectors import Vectors

__all__ = ["Vectors", "load_vectors"]

__getattr__, __dir__ = imports.lazy(
    __name__, {".vector_loading": "load_vectors", ".vectors": "Vectors"}
)
