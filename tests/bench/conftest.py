import pytest

from smd_jax.bench.materials import Materials
from smd_jax.bench.options import Options


@pytest.fixture
def materials(tmp_path):
    """Makes the materials of a small run, in which `torch.compile` takes no part."""

    def make(**options):
        made = Materials(Options(**{"width": 8, "max_pairs": 24, **options}), tmp_path)
        made.torch_compiles = False
        return made

    return make
