"""Flax modules. Each maps a `Batch` to logits, or to one real-valued output."""

from typing import TYPE_CHECKING

from smd_jax.base import imports

if TYPE_CHECKING:
    from smd_jax.batching.encoded import Batch
    from smd_jax.models.flow import FlowModel
    from smd_jax.models.paper import SupervisedMoversDistance

__all__ = ["Batch", "FlowModel", "SupervisedMoversDistance"]

_HOMES = {"..batching.encoded": "Batch", ".flow": "FlowModel", ".paper": "SupervisedMoversDistance"}
__getattr__, __dir__ = imports.lazy(__name__, _HOMES)
