"""Duplicates in one list of texts, and matches between two lists."""

from smd_jax.matching.duplicates import Duplicates, find_duplicates
from smd_jax.matching.matches import Matches, match

__all__ = ["Duplicates", "Matches", "find_duplicates", "match"]
