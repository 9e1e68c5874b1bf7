"""The ten STS systems of King, Gharbieh, Park and Cook (SemEval-2016), and their table.

>>> import baselines
>>> system = baselines.build("baseline-bin", baselines.Resources(stopwords="none"))
>>> system.score([("A dog runs home", "A cat runs away")])
array([0.5])
"""

from typing import TYPE_CHECKING

from smd_jax.base import imports

if TYPE_CHECKING:
    from baselines.comparison import compare
    from baselines.methods import METHODS, Method, build, load_ensemble
    from baselines.resources import Resources

__all__ = ["METHODS", "Method", "Resources", "build", "compare", "load_ensemble"]

_HOMES = {
    ".comparison": "compare",
    ".methods": "METHODS Method build load_ensemble",
    ".resources": "Resources",
}
__getattr__, __dir__ = imports.lazy(__name__, _HOMES)
