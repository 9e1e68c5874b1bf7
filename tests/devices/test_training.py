"""Training and scoring on an accelerator, against the same run on the CPU."""

import jax
import numpy as np
import pytest

from smd_jax import PairModel
from smd_jax.data import read_pairs

pytestmark = pytest.mark.skipif(jax.default_backend() == "cpu", reason="needs a GPU or a TPU")


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 2e-3), ("bfloat16", 3e-2)])
@pytest.mark.parametrize("preset", ["paper", "fast"])
def test_it_gives_the_result_of_the_cpu(smd, small_task, tmp_path, preset, precision, tolerance):
    settings = {"preset": preset, "vectors": small_task[1], "epochs": 2, "steps_per_dispatch": 8}
    flags = [f"--{name}={value}" for name, value in settings.items()]
    cpu = {"JAX_PLATFORMS": "cpu"}
    smd("train", *flags, f"--data={small_task[0]}", f"--out={tmp_path}", env=cpu, fresh=True)
    pairs = read_pairs(small_task[0])
    ours, theirs = PairModel(**settings, precision=precision).fit(pairs), PairModel.load(tmp_path)
    losses = ([epoch["train_loss"] for epoch in model.history[1:]] for model in (ours, theirs))
    np.testing.assert_allclose(*losses, atol=tolerance)

    table = smd(
        "score", f"--model={tmp_path}", f"--data={small_task[0]}", env=cpu, fresh=True
    ).stdout
    on_cpu = [float(line.split("\t")[2]) for line in table.splitlines()[1:]]
    np.testing.assert_allclose(theirs.score(pairs), on_cpu, atol=1e-5)
