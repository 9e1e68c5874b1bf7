import numpy as np
import pytest

from smd_jax.base.errors import InputError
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
        ("weights.safetensors", "cut", "is cut: it has 3 of"),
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


@pytest.mark.parametrize("name", ["weights.safetensors", "words.json", "manifest.json"])
def test_no_flipped_bit_and_no_cut_changes_what_is_read(saved, name):
    whole, manifest = (saved / name).read_bytes(), folders.open_folder(saved, "model", 2)
    for place in range(len(whole.rstrip())):
        flipped = bytearray(whole)
        flipped[place] ^= 1 << place % 7
        for content, word in ((flipped, "corrupt"), (whole[:place], "is cut")):
            (saved / name).write_bytes(content)
            try:
                found = folders.open_folder(saved, "model", 2)
            except InputError as error:
                assert word in str(error) or name == "manifest.json"
            else:  # Only the key of the checksum itself can be hit unnoticed, and does no harm.
                assert name == "manifest.json" and len(found) == len(manifest)
                assert all(found[key] == manifest[key] for key in manifest.keys() - {"checksum"})


def test_checksums_are_reckoned_as_they_always_were(tmp_path):
    (tmp_path / "w").write_text("123456789")  # CRC-32's published check value is cbf43926.
    (tmp_path / "manifest.json").write_text(
        '{"checksum": "d58c6f04", "maker": "smd-jax", "kind": "model", "version": 1,'
        ' "name": "café", "loss": 0.1, "files": {"w": 9}, "checksums": {"w": "cbf43926"}}',
        encoding="utf-8",
    )
    assert folders.open_folder(tmp_path, "model", 1)["name"] == "café"


def rewrite(folder, **changes):
    manifest = folders.read_manifest(folder) | changes
    del manifest["checksum"]
    folders.write_json(folder / "manifest.json", manifest)


@pytest.mark.parametrize("name", ["../secret", "/secret", "a/../../b", "..\\b", "C:b", "a\0"])
def test_a_name_cannot_lead_outside_the_folder(saved, name):
    rewrite(saved, files={name: 0})
    with pytest.raises(InputError, match="not a file inside the folder"):
        folders.open_folder(saved, "model", 2)


def test_an_edited_manifest_opens_once_its_checksum_is_removed(saved):
    file = saved / "manifest.json"
    lines = file.read_text("utf-8").replace("café", "tea").splitlines()
    file.write_text("\n".join(lines))
    with pytest.raises(InputError, match=r'corrupt.*remove its line "checksum"'):
        folders.open_folder(saved, "model", 2)
    file.write_text("\n".join(line for line in lines if '"checksum"' not in line))
    assert folders.open_folder(saved, "model", 2)["name"] == "tea"


def save_with_card(path, text):
    with folders.write_folder(path, "model", 1, {}) as draft:
        (draft / "README.md").write_text(text)
        (draft / "words.json").write_text('[\n"a"\n]')


def test_what_users_and_hubs_do_to_a_folder_is_no_damage(tmp_path):
    save_with_card(saved := tmp_path / "saved", "A card")
    (snapshot := tmp_path / "snapshot").mkdir()
    for file in saved.iterdir():
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
        (snapshot / file.name).symlink_to(file)
    (snapshot / ".gitattributes").write_text("*.safetensors filter=lfs")
    (saved / "README.md").write_text("My own, longer card")
    assert folders.open_folder(snapshot, "model", 1)
    (saved / "README.md").unlink()
    assert folders.open_folder(snapshot, "model", 1)


def test_a_card_is_renewed_unless_it_was_edited(tmp_path, caplog):
    save_with_card(saved := tmp_path / "saved", "first")
    save_with_card(saved, "second")
    assert ((saved / "README.md").read_text(), caplog.text) == ("second", "")
    (saved / "README.md").write_text("mine")
    save_with_card(saved, "third")
    assert (saved / "README.md").read_text() == "mine" and "was edited" in caplog.text


def test_a_git_lfs_pointer_is_named(saved):
    (saved / "weights.safetensors").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(InputError, match="git lfs pull"):
        folders.open_folder(saved, "model", 2)


def test_a_file_that_arrives_during_the_save_is_kept(saved):
    with pytest.raises(InputError, match="notes"), folders.write_folder(saved, "model", 2, {}):
        (saved / "notes").write_text("mine")
    assert (saved / "notes").read_text() == "mine" and folders.open_folder(saved, "model", 2)


def test_a_link_to_a_folder_is_not_ours(saved, tmp_path):
    (saved / "data").symlink_to(tmp_path)
    with pytest.raises(InputError, match="holds data"):
        save(saved)
