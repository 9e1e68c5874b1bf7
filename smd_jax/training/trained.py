"""All that training leaves behind."""

import dataclasses
from typing import Any

from smd_jax.data import Labels
from smd_jax.inference.predictor import Predictor
from smd_jax.models.settings import Settings


@dataclasses.dataclass(frozen=True)
class Trained(Predictor):
    settings: Settings
    epoch: int
    history: list[dict[str, float]]
    dev_metrics: dict[str, Any]
    training: dict[str, Any] | None = None  # What the card says of the data. Early folders lack it.
    fingerprint: str = ""  # Hashes of the training pairs, which tell a seen set from a new one.

    @property
    def labels(self) -> Labels:
        return self.readout.labels or Labels(None, *self.readout.limits)
