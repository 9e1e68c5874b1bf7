import numpy as np
import pytest

from smd_jax.errors import InputError
from smd_jax.storage import folders

WEIGHTS = np.arange(6, dtype=np.float32).reshape(2, 3).T  # Not contiguous.


def save(path, kind="model", version=2):
    with folders.write_folder(path, kind, version, {"name": "café"}) as draft:
        folders.write_arrays(draft / "weights.safetensors", {"w": WEIGHTS})
        folders.write_json(draft / "words.json", ["猫"])
    return path


@pytest.fixture
def saved(tmp_path):
    return save(tmp_path / "saved")


def test_a_saved_folder_reads_back(saved):
    assert folders.open_folder(saved, "model", 3)["name"] == "café"
    assert folders.read_json(saved / "words.json") == ["猫"]
    np.testing.assert_array_equal(folders.read_arrays(saved / "weights.safetensors")["w"], WEIGHTS)


@pytest.mark.parametrize(
    ("kind", "version", "message"), [("table", 2, "not a table"), ("model", 1, "Upgrade")]
)
def test_another_kind_or_a_newer_format_is_refused(saved, kind, version, message):
    with pytest.raises(InputError, match=message):
        folders.open_folder(saved, kind, version)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("weights.safetensors", None, "is missing"),
        ("weights.safetensors", "cut", "cut or damaged"),
        ("manifest.json", None, "has no manifest"),
        ("manifest.json", '{"maker": "smd', "cut or damaged"),
        ("manifest.json", "[]", "not written by"),
        ("manifest.json", '{"maker": "smd-jax"}', "no valid 'kind'"),
    ],
)
def test_damage_is_named(saved, name, content, message):
    (saved / name).unlink()
    if content:
        (saved / name).write_text(content)
    with pytest.raises(InputError, match=message):
        folders.open_folder(saved, "model", 2)


def test_corrupt_arrays_are_our_own_error(saved):
    (file := saved / "weights.safetensors").write_bytes(b"\xff" * 100)
    with pytest.raises(InputError, match="cut or damaged"):
        folders.read_arrays(file)


def test_only_our_own_folder_of_the_same_kind_is_replaced(saved):
    (saved / ".DS_Store").touch()
    assert folders.read_manifest(save(saved, version=3))["version"] == 3
    with pytest.raises(InputError, match="will not be replaced"):
        save(saved, kind="table")
    (saved / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"holds notes\.txt"):
        save(saved)
    with pytest.raises(InputError, match="is a file"):
        save(saved / "notes.txt")
    assert (saved / "notes.txt").read_text() == "mine"
