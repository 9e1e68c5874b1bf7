"""Compare two texts with models that learn how meaning moves between their tokens."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from smd_jax.errors import InputError
    from smd_jax.evaluation import evaluate
    from smd_jax.pair_model import PairModel
    from smd_jax.scorer import Scorer
    from smd_jax.untrained import Mover, WordMoversDistance

__all__ = ["InputError", "Mover", "PairModel", "Scorer", "WordMoversDistance", "evaluate"]

# Imported on first use, so that `smd --help` does not wait for JAX.
_HOMES = {
    "InputError": "errors",
    "Mover": "untrained",
    "PairModel": "pair_model",
    "Scorer": "scorer",
    "WordMoversDistance": "untrained",
    "evaluate": "evaluation",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'smd_jax' has no attribute '{name}'")
    return getattr(importlib.import_module(f"smd_jax.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
