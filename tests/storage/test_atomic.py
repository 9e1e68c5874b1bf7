import os
from pathlib import Path

import pytest

from smd_jax.base.errors import InputError
from smd_jax.storage.atomic import atomic_file, atomic_folder


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {file.relative_to(folder).as_posix(): file.read_text() for file in files}


def test_a_file_appears_only_when_whole(tmp_path):
    with atomic_file(path := tmp_path / "new/out.csv") as draft:
        draft.write_text("rows")
        assert (draft.suffix, path.exists()) == (".csv", False)
    assert contents(tmp_path) == {"new/out.csv": "rows"}


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    (path := tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_file(path) as draft:
        draft.write_text("ne")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"out": "old"}


def test_links_and_permissions_survive(tmp_path):
    (path := tmp_path / "out").write_text("old")
    path.chmod(0o640)
    (link := tmp_path / "link").symlink_to(path)
    with atomic_file(link) as draft:
        draft.write_text("new")
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (
        True,
        "new",
        0o640,
    )


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_written_in_place(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with atomic_file(pipe) as draft:
        assert draft == pipe


def test_a_folder_is_not_replaced_by_a_file(tmp_path):
    with pytest.raises(InputError, match="is a folder"), atomic_file(tmp_path):
        pass


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/old").write_text("1")
    return tmp_path / "model"


def test_a_folder_is_replaced_whole(model):
    with atomic_folder(model) as draft:
        (draft / "new").write_text("2")
    assert contents(model.parent) == {"model/new": "2"}


def test_the_old_folder_returns_if_the_swap_fails(model, monkeypatch):
    rename = Path.rename

    def fail_for_drafts(path, target):
        if "draft" in path.name:
            raise OSError("disk full")
        return rename(path, target)

    monkeypatch.setattr("smd_jax.storage.atomic._exchange", lambda *folders: False)
    monkeypatch.setattr(Path, "rename", fail_for_drafts)
    with pytest.raises(OSError, match="disk full"), atomic_folder(model) as draft:
        (draft / "new").write_text("2")
    assert contents(model.parent) == {"model/old": "1"}


def test_a_descriptor_that_appends_keeps_what_came_before(tmp_path):
    (file := tmp_path / "all.txt").write_text("earlier\n")
    with file.open("a") as stream, atomic_file(f"/dev/fd/{stream.fileno()}") as draft:
        draft.write_text("later\n")
    assert file.read_text() == "earlier\nlater\n"
