"""The ten STS systems of King, Gharbieh, Park and Cook (SemEval-2016), and their table.

>>> import baselines
>>> system = baselines.build("baseline-bin", baselines.Resources(stopwords="none"))
>>> system.score([("A dog runs home", "A cat runs away")])
array([0.5])
"""

from typing import TYPE_CHECKING

from smd_jax import lazy

if TYPE_CHECKING:
    from baselines.comparison import compare
    from baselines.ensembles import load_ensemble
    from baselines.methods import METHODS, Method, build
    from baselines.resources import Resources

__all__ = ["METHODS", "Method", "Resources", "build", "compare", "load_ensemble"]

_HOMES = {
    "METHODS": "methods",
    "Method": "methods",
    "Resources": "resources",
    "build": "methods",
    "compare": "comparison",
    "load_ensemble": "ensembles",
}
__getattr__, __dir__ = lazy.exports(__name__, _HOMES)
