import subprocess
import sys

import pytest

SCRIPT = """
import multiprocessing
from smd_jax import PairModel

def score(_):
    return PairModel.pretrained().score([("Tea", "Tea")])[0]

def in_worker():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            return pool.apply_async(score, [0]).get(100)
        except RuntimeError as error:
            return error

print(in_worker() == score(0))
print(in_worker())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_worker_that_is_forked_after_scoring_names_spawn():
    run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True)
    before, after = run.stdout.splitlines()
    assert before == "True" and "spawn" in after
