"""Duplicates in one list of texts, and matches between two lists."""

from smd_jax.matching.duplicates import find_duplicates
from smd_jax.matching.matches import match
from smd_jax.matching.results import Duplicates, Matches

__all__ = ["Duplicates", "Matches", "find_duplicates", "match"]
