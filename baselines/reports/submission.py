"""Files for the organisers' scoring script: one score from 0 to 5 for each pair."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from jaxtyping import Float

from smd_jax.data import Labels, Pairs
from smd_jax.inference.scorer import Scorer
from smd_jax.storage.atomic import atomic_file


def write_submission(folder: Path, system: Scorer, sets: Mapping[str, Pairs]) -> None:
    """Scores every pair, with or without a gold score."""
    for name, pairs in sets.items():
        scores = _zero_to_five(np.asarray(system.score(pairs.texts), float), system)
        with atomic_file(file_of(folder, name)) as draft:
            np.savetxt(draft, scores, fmt="%.8f")


def file_of(folder: Path, name: str) -> Path:
    return folder / f"STS.output.{name}.txt"


def _zero_to_five(
    scores: Float[np.ndarray, " pairs"], system: Scorer
) -> Float[np.ndarray, " pairs"]:
    """A straight line from the system's whole range, so that the files give the table's r."""
    labels: Labels | None = getattr(system, "labels", None)
    if labels is None:
        low, high = -1.0, 1.0
    else:
        low, high = (0.0, 1.0) if labels.classes else (labels.low, labels.high)
    return np.clip(5 * (scores - low) / (high - low), 0, 5)
