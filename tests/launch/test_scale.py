"""Four CPU devices, and two processes on loopback, against one device."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest

from smd_jax import PairModel
from smd_jax.data import read_pairs


@pytest.fixture(scope="module", params=["paper", "fast"])
def alone(request, small_task, small_presets):
    """The flags of a run, and the model that one device makes of them."""
    settings = small_presets[request.param] | {"epochs": 2}
    if request.param == "fast":  # At a large rate, Adam would magnify the devices' rounding.
        settings |= {"learning_rate": 2e-3, "warmup_steps": 0, "batch_size": 10}
    flags = [f"--{name}={value}" for name, value in settings.items()]
    return [*flags, f"--data={small_task[0]}"], PairModel(**settings).fit(read_pairs(small_task[0]))


def assert_same_run(folder, expected):
    found = PairModel.load(folder)
    for ours, theirs in zip(found.history, expected.history, strict=True):
        assert ours == pytest.approx(theirs, abs=1e-4)
    assert len({epoch["dev_loss"] for epoch in found.history}) == 3
    params = (model.params for model in (found, expected))
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, atol=2e-4), *params)


def in_two_processes(smd, *arguments, own=((), ()), ok=True):
    with socket.create_server(("127.0.0.1", 0)) as free:
        cluster = f"--coordinator=127.0.0.1:{free.getsockname()[1]}", "--processes=2"

    def run(i):
        return smd(*arguments, *own[i], *cluster, f"--process_id={i}", ok=ok)

    with ThreadPoolExecutor(2) as threads:
        return list(threads.map(run, (0, 1)))


def assert_same_scores(result, folder, small_task):
    expected = PairModel.load(folder).score(read_pairs(small_task[0]))
    np.testing.assert_allclose(json.loads(result.stdout)["scores"], expected, atol=1e-5)


def test_four_devices_give_the_result_of_one(smd, alone, small_task, tmp_path):
    four = {"JAX_NUM_CPU_DEVICES": "4"}
    assert "4 devices" in smd("train", *alone[0], f"--out={tmp_path}", env=four).stderr
    assert_same_run(tmp_path, alone[1])
    scored = smd("score", f"--model={tmp_path}", f"--data={small_task[0]}", "--json", env=four)
    assert_same_scores(scored, tmp_path, small_task)


def test_two_processes_give_the_result_of_one(smd, alone, small_task, tmp_path):
    first, second = in_two_processes(smd, "train", *alone[0], f"--out={tmp_path}", "--json")
    assert "2 devices" in first.stderr and json.loads(first.stdout)["dev"] and not second.stdout
    assert_same_run(tmp_path, alone[1])
    arguments = "score", f"--model={tmp_path}", f"--data={small_task[0]}", "--json"
    first, second = in_two_processes(smd, *arguments)
    assert_same_scores(first, tmp_path, small_task)
    assert not second.stdout


def test_four_devices_share_a_cross_encoder(smd, tiny_encoder, small_task, tmp_path):
    settings = {"preset": "cross", "encoder": tiny_encoder, "epochs": 2, "buckets": 1, "dropout": 0}
    flags = [f"--{name}={value}" for name, value in settings.items()]
    four = {"JAX_NUM_CPU_DEVICES": "4"}
    smd("train", *flags, f"--data={small_task[0]}", f"--out={tmp_path}", env=four)
    assert_same_run(tmp_path, PairModel(**settings).fit(read_pairs(small_task[0])))


@pytest.mark.parametrize(
    ("second", "messages"),
    [("c", ["processes differ"] * 2), ("--model=missing", ["process has stopped", "missing"])],
)
def test_processes_that_differ_or_fail_all_stop(smd, second, messages):
    own = [["a", "b"], ["a", second] if second == "c" else ["a", "b", second]]
    results = in_two_processes(smd, "score", own=own, ok=False)
    assert all(text in result.stderr for text, result in zip(messages, results, strict=True))
