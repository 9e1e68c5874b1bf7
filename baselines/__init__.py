"""The ten STS systems of King, Gharbieh, Park and Cook (SemEval-2016), and their table.

>>> import baselines
>>> system = baselines.build("baseline-bin", baselines.Resources(stopwords="none"))
>>> system.score([("A dog runs home", "A cat runs away")])
array([0.5])
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from baselines.comparison import compare
    from baselines.ensembles import load_ensemble
    from baselines.methods import METHODS, Method, build
    from baselines.resources import Resources

__all__ = ["METHODS", "Method", "Resources", "build", "compare", "load_ensemble"]

# Imported on first use, so that `--help` and the corpus workers start at once.
_HOMES = {
    "METHODS": "methods",
    "Method": "methods",
    "Resources": "resources",
    "build": "methods",
    "compare": "comparison",
    "load_ensemble": "ensembles",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'baselines' has no attribute '{name}'")
    return getattr(importlib.import_module(f"baselines.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
