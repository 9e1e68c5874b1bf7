"""Every setting of a model and its training, and the presets."""

from smd_jax.models.settings import PRESETS, Settings

__all__ = ["PRESETS", "Settings"]
