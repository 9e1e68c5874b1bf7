import errno
import os
import resource
import subprocess
import sys
import tempfile

import pytest

COMMANDS = [
    *(["score", "--out={}.csv"], ["dedupe", "--out={}.csv"], ["dedupe", "--report={}.html"]),
    *(["match", "--against=x", "--review={}.csv"], ["evaluate", "--report={}.html"]),
    *(["train", "--out={}"], ["dedupe", "--index={}"]),
]


@pytest.mark.parametrize("command", COMMANDS)
def test_an_unwritable_output_is_refused_before_the_input_is_opened(smd, write, command):
    flags = [flag.format(write("", "file") / "out") for flag in command]
    assert "Cannot write" in smd(*flags, "--data=missing.csv", ok=False).stderr


def test_a_name_that_is_too_long_is_refused(smd):
    log = smd("dedupe", "--data=missing.csv", f"--out={'a' * 300}.csv", ok=False).stderr
    assert os.strerror(errno.ENAMETOOLONG) in log


@pytest.mark.parametrize("flag", ["--data=-", "--out=b.xlsx", "--out=b.parquet", "--json"])
def test_a_full_temporary_folder_is_named(write, flag):
    """A limit on the size of files stands in for a full disk."""
    data = write("text1,text2\n" + "".join(f"Tea {n},Tea {n * n}\n" for n in range(3000)))
    limit = f"resource.setrlimit({resource.RLIMIT_FSIZE}, (9000, 9000))"
    script = f"import resource; {limit}; from launch.main import main; main()"
    run = subprocess.run(
        [sys.executable, "-c", script, "score", f"--data={data}", flag],
        input=data.read_text(),
        capture_output=True,
        text=True,
        cwd=data.parent,
    )
    assert f"The temporary folder {tempfile.gettempdir()} is full" in run.stderr
    assert "Traceback" not in run.stderr and os.listdir(data.parent) == [data.name]
