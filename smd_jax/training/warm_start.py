"""What carries over when training goes on from a saved model."""

import dataclasses
from typing import Any

import numpy as np

from smd_jax.base import InputError, option
from smd_jax.data import Labels, Pairs
from smd_jax.models.network import same_kind
from smd_jax.models.settings import PRESETS, Settings, shape_of


def settings(saved: Settings, preset: str | None, changes: dict[str, Any]) -> Settings:
    """The saved settings, or a preset's way of training, with the user's changes."""
    fixed = shape_of(saved)
    for name, value in fixed.items():
        if changes.get(name, value) != value:
            raise InputError(
                f"{option(name)} is {value} in the saved model, and training that goes on from it "
                "cannot change that."
            )
    if preset == "fast" and not same_kind(PRESETS["fast"], saved):
        preset = "flow"  # Which is what `fast` is in any other shape.
    if preset and not same_kind(PRESETS[preset], saved):
        raise InputError(f"The saved model is not of the '{preset}' kind. Leave the preset out.")
    base = PRESETS[preset] if preset else saved
    # These follow from the new data. A model saved untrained is not meant to stay so.
    unset = {"task": None, "positive": None, "symmetric": None, "epochs": base.epochs or None}
    return dataclasses.replace(base, **{**unset, **fixed, **changes})


def same_task(saved: Labels, pairs: Pairs, task: str | None) -> bool:
    """Whether new labels are among the saved model's classes, or scores on much the same scale."""
    try:
        values = saved.encode(pairs)
    except InputError:
        return False
    if saved.classes is not None:
        return task != "regression"
    if task is None and len(np.unique(values)) == 2 and np.all(values % 1 == 0):
        return False  # Two whole numbers are classes.
    span = saved.high - saved.low
    inside = saved.low - span / 10 <= values.min() and values.max() <= saved.high + span / 10
    return task != "classification" and bool(inside and np.ptp(values) >= span / 2)


def without_layers(params: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    """The parameters, less those of the named layers at any depth."""
    return {
        name: without_layers(part, names) if isinstance(part, dict) else part
        for name, part in params.items()
        if name not in names
    }
