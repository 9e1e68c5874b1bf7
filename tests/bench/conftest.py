import pytest

from smd_jax.bench.options import Options
from smd_jax.bench.workloads import Workloads


@pytest.fixture
def workloads(tmp_path):
    """Makes the workloads of a small run, in which `torch.compile` takes no part."""

    def make(**options):
        made = Workloads(Options(**{"width": 8, "max_pairs": 24, **options}), tmp_path)
        made.torch_compiles = False
        return made

    return make
