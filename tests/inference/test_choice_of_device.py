"""With an accelerator as the default, which is only pretended here, a job's size chooses."""

import jax
import pytest

from smd_jax import PairModel, ops
from smd_jax.inference import scoring
from smd_jax.models import compiling

pytestmark = pytest.mark.skipif(not ops.native_kernel(), reason="needs the CPU kernel")


@pytest.fixture(autouse=True)
def accelerator(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(compiling, "cores", lambda: 2)
    monkeypatch.setattr(compiling, "_spent", 0.0)


def test_a_small_job_compiles_nothing(sample, monkeypatch):
    monkeypatch.setattr(scoring, "on_xla", None)
    assert PairModel.pretrained().score(sample.train.texts).std() > 0.1


def test_jobs_move_to_the_device_once_they_add_up_to_its_compiling():
    on_cpu = [bool(compiling.kernel_instructions(6)) for _ in range(9)]
    assert on_cpu == [True] * 6 + [False] * 3
    assert compiling.kernel_instructions(0.001)


def test_a_job_that_is_known_to_be_large_starts_there():
    compiling.expect(39)
    assert compiling.kernel_instructions(1)
    compiling.expect(41)
    assert not compiling.kernel_instructions(1)


def test_training_and_the_callers_own_choices_go_there():
    assert not compiling.kernel_instructions()
    for chosen in jax.default_device(jax.devices()[0]), compiling.precision("bfloat16"):
        with chosen:
            assert not compiling.kernel_instructions(0.001)
