import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
import pytest

from smd_jax import InputError, PairModel
from smd_jax.data import Dataset, read_pairs
from smd_jax.training import checkpoints

EPOCHS = {"epochs": 3, "patience": 99}


@pytest.fixture(scope="module")
def fit(small_task, small_presets):
    def fit(kind, pairs=None, changes=None, **options):
        model = PairModel(**small_presets[kind] | EPOCHS | (changes or {}))
        return model.fit(pairs or read_pairs(small_task[0]), **options)

    return fit


def assert_same(first, second):
    assert first.history == second.history
    params = (model.params for model in (first, second))
    jax.tree.map(np.testing.assert_array_equal, *params)


@pytest.mark.parametrize("kind", ["paper", "fast"])
def test_a_run_goes_on_from_any_checkpoint_to_the_same_weights(fit, kind, tmp_path, monkeypatch):
    copies, save = [], checkpoints.Checkpoints.save

    def save_and_copy(self, *arguments):
        save(self, *arguments)
        copies.append(shutil.copytree(self.folder, tmp_path / str(len(copies))))

    with monkeypatch.context() as patch:
        patch.setattr(checkpoints.Checkpoints, "save", save_and_copy)
        saving = fit(kind, checkpoint=tmp_path / "run", checkpoint_seconds=0)
    unbroken = fit(kind)
    assert_same(saving, unbroken)
    assert len(copies) > 18
    for folder in (*copies[:: len(copies) // 4], *copies[-2:]):
        assert_same(fit(kind, checkpoint=folder, resume=True), unbroken)


def test_another_runs_checkpoint_is_refused(fit, small_task, tmp_path):
    options = {"checkpoint": tmp_path / "run", "resume": True}
    fit("paper", **options)
    with pytest.raises(InputError, match="a run with `seed=0`"):
        fit("paper", changes={"seed": 1}, **options)
    with pytest.raises(InputError, match="other pairs"):
        fit("paper", read_pairs(small_task[0]).take(range(140)), **options)
    assert len(fit("paper", changes={"epochs": 4}, **options).history) == 5


def test_a_loss_that_overflows_leaves_the_last_good_state(fit, tmp_path, caplog):
    options = {"checkpoint": tmp_path / "run", "resume": True, "checkpoint_seconds": 0}
    good = fit("paper", **options)
    assert_same(fit("paper", changes={"epochs": 9, "learning_rate": 3e38}, **options), good)
    assert "stopped being finite in epoch 4" in caplog.text
    assert_same(fit("paper", **options), good)


def test_tensorboard_gets_each_epochs_figures(fit, tmp_path):
    events = pytest.importorskip("tensorboardX.proto.event_pb2")
    model = fit("paper", tensorboard=tmp_path)
    [file] = tmp_path.iterdir()
    data, losses = file.read_bytes(), []
    while data:  # A record is its length, a checksum, an event, and a checksum.
        end = 12 + int.from_bytes(data[:8], "little")
        values = events.Event.FromString(data[12:end]).summary.value
        losses += [value.simple_value for value in values if value.tag == "dev/loss"]
        data = data[end + 4 :]
    assert losses == pytest.approx([epoch["dev_loss"] for epoch in model.history])


def test_test_pairs_that_training_has_seen_draw_a_warning(fit, small_task, caplog):
    pairs = read_pairs(small_task[0])
    test = pairs.take(range(138, 150))
    test.texts[0] = (test.texts[0][1].upper(), test.texts[0][0])
    fit("paper", Dataset("task", pairs.take(range(140)), None, test), {"epochs": 0})
    assert "2 of 12 test pairs also occur in training" in caplog.text


def test_the_command_survives_each_signal(smd, small_task, small_presets, tmp_path):
    flags = [f"--{name}={value}" for name, value in (small_presets["paper"] | EPOCHS).items()]
    flags += [f"--data={small_task[0]}", "--epochs=40"]
    smd("train", *flags, f"--out={tmp_path / 'unbroken'}")
    flags += [f"--out={tmp_path / 'broken'}", "--resume"]
    # As a shell's background job, we would pass on an ignored Ctrl-C.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number, status in ((signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)):
        with subprocess.Popen(
            [Path(sys.executable).with_name("smd"), "train", *flags],
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            next(line for line in process.stderr if "train loss" in line)
            time.sleep(0.01)
            process.send_signal(number)
            rest = process.stderr.read()
        assert process.returncode == status and "Traceback" not in rest
        assert ("Saved the run" in rest) == (number != signal.SIGKILL)
    assert "Going on after" in smd("train", *flags).stderr
    assert_same(*(PairModel.load(tmp_path / name) for name in ("broken", "unbroken")))
    assert not (tmp_path / "broken.checkpoint").exists()


def test_a_forgotten_resume_loses_nothing(fit, tmp_path):
    stopped = fit("paper", checkpoint=tmp_path / "run")
    fit("paper", changes={"epochs": 1}, checkpoint=tmp_path / "run")
    options = {"checkpoint": tmp_path / "run.old", "resume": True}
    assert_same(fit("paper", changes={"epochs": 0}, **options), stopped)


def test_a_run_that_blows_up_slowly_gives_no_model(fit):
    with pytest.raises(InputError, match="lower `learning_rate`"):
        fit("paper", changes={"learning_rate": 1000, "epochs": 30})
