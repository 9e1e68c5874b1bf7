"""Real kills, real failed writes and real concurrent processes."""

import contextlib
import signal
import subprocess
import sys

import numpy as np
import pytest

from smd_jax.base.errors import InputError
from smd_jax.storage import folders
from smd_jax.storage.atomic import atomic_file, atomic_folder
from smd_jax.tables.writing import write_table

resource = pytest.importorskip("resource", reason="needs POSIX limits and signals")

WRITER = """
import os, signal, sys
from pathlib import Path
from smd_jax.storage import atomic
kind, target, fate = sys.argv[1:]
if fate == "between":
    atomic._exchange, rename = lambda *folders: False, Path.rename
    def rename_and_die(path, to):
        rename(path, to)
        os.kill(os.getpid(), signal.SIGKILL)
    Path.rename = rename_and_die
with getattr(atomic, "atomic_" + kind)(target) as draft:
    (draft / "part" if kind == "folder" else draft).write_text("theirs")
    if fate == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    if fate == "waits":
        print(flush=True)
        sys.stdin.read()
"""


def put(kind, target, text):
    with {"file": atomic_file, "folder": atomic_folder}[kind](target) as draft:
        (draft / "part" if kind == "folder" else draft).write_text(text)


def get(target):
    return (target / "part" if target.is_dir() else target).read_text()


@pytest.mark.parametrize("kind", ["file", "folder"])
def test_a_kill_keeps_the_old_one_and_the_next_write_clears_up(tmp_path, kind):
    put(kind, target := tmp_path / "out.v1", "old")
    (mine := tmp_path / ".out.draft-notes.v1").touch()
    assert subprocess.call([sys.executable, "-c", WRITER, kind, target, "killed"]) == -9
    assert (get(target), len(list(tmp_path.iterdir()))) == ("old", 3)
    put(kind, target, "new")
    assert (get(target), set(tmp_path.iterdir())) == ("new", {target, mine})


@pytest.mark.parametrize("kind", ["file", "folder"])
def test_the_draft_of_a_live_writer_is_left_alone(tmp_path, kind):
    command = [sys.executable, "-c", WRITER, kind, target := tmp_path / "out", "waits"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        put(kind, target, "ours")
        assert get(target) == "ours"
    assert (writer.returncode, get(target), list(tmp_path.iterdir())) == (0, "theirs", [target])


def test_a_folder_survives_a_kill_between_two_renames(tmp_path):
    put("folder", target := tmp_path / "out", "old")
    assert subprocess.call([sys.executable, "-c", WRITER, "folder", target, "between"]) == -9
    with pytest.raises(InputError, match=r"rename .*\.out\.old-\w+ back"):
        folders.read_manifest(target)
    with pytest.raises(KeyboardInterrupt), atomic_folder(target):
        raise KeyboardInterrupt
    assert (get(target), list(tmp_path.iterdir())) == ("old", [target])


@contextlib.contextmanager
def room_for(size):
    """The system itself fails any write past `size`, as it does on a full disk."""
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("suffix", ["csv", "jsonl.gz", "xlsx", "parquet", "parquet.gz"])
@pytest.mark.parametrize("rows", [200, 5000])
def test_a_full_disk_keeps_the_old_table(tmp_path, suffix, rows):
    write_table(path := tmp_path / f"out.{suffix}", ["text"], [["old"]])
    old, random = path.read_bytes(), np.random.default_rng(0)
    with pytest.raises(OSError, match="too large") as caught, room_for(2000):
        write_table(path, ["text"], ([random.bytes(20).hex()] for _ in range(rows)))
    assert caught.value.filename == str(path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (old, [path])


@pytest.mark.parametrize(
    "write",
    [
        lambda file: folders.write_array(file, np.ones(300)),
        lambda file: folders.write_arrays(file, {"w": np.ones(300)}),
        lambda file: folders.write_json(file, [1.0] * 500),
    ],
)
def test_a_full_disk_keeps_the_old_folder(tmp_path, write):
    with folders.write_folder(path := tmp_path / "model", "model", 1, {"name": "old"}) as draft:
        write(draft / "weights")
    failure = pytest.raises(OSError, match=r"too large.*model")
    with failure, room_for(2000), folders.write_folder(path, "model", 1, {}) as draft:
        write(draft / "weights")
    assert folders.open_folder(path, "model", 1)["name"] == "old"
    assert list(tmp_path.iterdir()) == [path]


SHARER = """
import sys, time
from smd_jax.storage import cache, folders
def make(folder):
    with folders.write_folder(folder, "thing", 1, {"maker_was": sys.argv[1]}):
        time.sleep(0.2)
print(flush=True)
sys.stdin.read()
print(cache.made_once("a/b", make, lambda path: folders.open_folder(path, "thing", 1))["maker_was"])
"""


def test_processes_that_share_the_cache_make_a_thing_once(tmp_path, monkeypatch):
    monkeypatch.setenv("SMD_CACHE_DIR", str(tmp_path))
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / "a/b/manifest.json").write_text("{")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with contextlib.ExitStack() as stack:
        commands = ([sys.executable, "-c", SHARER, name] for name in "xy")
        sharers = [stack.enter_context(subprocess.Popen(each, **pipes)) for each in commands]
        for sharer in sharers:
            sharer.stdout.readline()
        for sharer in sharers:
            sharer.stdin.close()
        assert {sharer.stdout.read() for sharer in sharers} in ({"x\n"}, {"y\n"})
