"""Duplicates in one list of texts, and matches between two lists."""

from smd_jax.lists.duplicates import Duplicates, find_duplicates
from smd_jax.lists.matches import Matches, match

__all__ = ["Duplicates", "Matches", "find_duplicates", "match"]
