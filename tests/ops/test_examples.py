import doctest
import sys

import pytest

from smd_jax import ops


@pytest.mark.parametrize(
    "name",
    ["all_pairs_mean", "lstm", "mover_similarity", "relation", "sinkhorn", "word_movers_distance"],
)
def test_the_docstring_example_runs(name):
    function = getattr(ops, name)
    names = vars(sys.modules[function.__module__])
    example = doctest.DocTestParser().get_doctest(function.__doc__, dict(names), name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed
