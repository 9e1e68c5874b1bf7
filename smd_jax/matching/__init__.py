"""Duplicates in one list of texts, and matches between two lists."""

from smd_jax.matching.calls import find_duplicates, match
from smd_jax.matching.index import Index
from smd_jax.matching.results import Duplicates, Matches, Overlaps

__all__ = ["Duplicates", "Index", "Matches", "Overlaps", "find_duplicates", "match"]
