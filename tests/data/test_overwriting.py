import subprocess
import sys

import pytest

from smd_jax.base.errors import InputError
from smd_jax.data.named import SAMPLE
from smd_jax.data.overwriting import refuse_overwrite
from smd_jax.storage import folders


def test_every_way_to_an_input_is_seen(write, tmp_path, monkeypatch):
    file = write("a,b\n")
    (hard := tmp_path / "hard.csv").hardlink_to(file)
    (tmp_path / "links").mkdir()
    (tmp_path / "links/train.csv").symlink_to(file)
    monkeypatch.setenv("SMD_DATA_DIR", str(tmp_path))
    clashes = [
        (hard, file),
        (file, tmp_path / "links"),
        (write("", "resources/idf/frequencies.json"), tmp_path / "resources"),
        (write("", "glove.zip"), tmp_path / "glove.zip/50d.txt"),
        (write("", "STS.gs.news.txt"), write("", "STS.input.news.txt")),
        (write("", "stsb/sts-test.csv"), "stsb"),
        (SAMPLE, "sample"),
        (file, "-"),
    ]
    with file.open() as redirected:
        monkeypatch.setattr("sys.stdin", redirected)
        for out, given in clashes:
            with pytest.raises(InputError, match="would overwrite"):
                refuse_overwrite(out, given)
            refuse_overwrite(write("", "elsewhere/out.csv"), given)


def test_results_may_be_kept_below_a_folder_of_tables(write, tmp_path):
    with pytest.raises(InputError, match="would overwrite"):
        refuse_overwrite(write("", "test.csv"), tmp_path)
    refuse_overwrite(write("", "results/scores.csv"), tmp_path)


def test_a_saved_folder_is_not_replaced_while_it_is_an_input(write, tmp_path):
    with folders.write_folder(saved := tmp_path / "saved", "ensemble", 1, {}) as draft:
        (draft / "vectors").mkdir()
    for given in (saved, saved / "vectors"):
        with pytest.raises(InputError, match="would overwrite"):
            refuse_overwrite(saved, given)
    refuse_overwrite(saved, tmp_path, "builtin")
    refuse_overwrite(tmp_path, write("", "corpus.txt"))


SCRIPT = """
import sys
from absl import flags
from launch import outputs
for name in ("out", "vectors"):
    flags.DEFINE_string(name, None, "")
flags.FLAGS(sys.argv)
outputs.refuse_overwriting_inputs(sys.argv[1:])
"""


@pytest.mark.parametrize(("out", "refused"), [("a", True), ("b", True), ("v", True), ("c", False)])
def test_flag_files_are_inputs_too(write, tmp_path, out, refused):
    for name, text in {"a": "--flagfile=b\n", "b": "--vectors=v\n", "v": "", "c": ""}.items():
        write(text, name)
    command = [sys.executable, "-c", SCRIPT, "--flagfile", "a", f"--out={out}"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (bool(result.returncode), "would overwrite" in result.stderr) == (refused, refused)
