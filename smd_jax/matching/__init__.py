"""Duplicates within one list, and best matches between two."""

from typing import TYPE_CHECKING

from smd_jax.base import imports

if TYPE_CHECKING:
    from smd_jax.matching.calls import find_duplicates, match
    from smd_jax.matching.index import Index
    from smd_jax.matching.results import Duplicates, Matches, Overlaps

__all__ = ["Duplicates", "Index", "Matches", "Overlaps", "find_duplicates", "match"]

# On first use, so that a helper process can import one step without JAX.
_HOMES = {
    ".calls": "find_duplicates match",
    ".index": "Index",
    ".results": "Duplicates Matches Overlaps",
}
__getattr__, __dir__ = imports.lazy(__name__, _HOMES)
