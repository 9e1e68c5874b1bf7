"""What every model and every STS system has in common."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np
from jaxtyping import Float

__all__ = ["Scorer"]


@runtime_checkable
class Scorer(Protocol):
    """Pairs of texts in, one score for each pair out, in input order."""

    def score(self, pairs: Sequence[tuple[str, str]]) -> Float[np.ndarray, " pairs"]: ...
