"""Flax modules. Each maps a `Batch` to logits, or to one real-valued output."""

from smd_jax.data.batching import Batch
from smd_jax.models.flow import FlowModel
from smd_jax.models.paper import SupervisedMoversDistance

__all__ = ["Batch", "FlowModel", "SupervisedMoversDistance"]
