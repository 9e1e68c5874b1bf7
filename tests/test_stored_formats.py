"""What earlier releases saved still opens, with the same scores, and without running code."""

import ast
import json
import pickle
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

from smd_jax import Index, InputError
from smd_jax.storage import folders
from smd_jax.text import load_vectors

ROOT = Path(__file__).parents[1]
STORED = runpy.run_path(str(ROOT / "tests/fixtures/stored.py"))
FIRST = ROOT / "tests/fixtures/0.1.0"
CASES = [
    pytest.param(file.parent, name, expected, id=f"{file.parent.name}-{name}")
    for file in sorted(ROOT.glob("tests/fixtures/*/scores.json"))
    for name, expected in json.loads(file.read_text()).items()
]


@pytest.mark.parametrize(("folder", "name", "expected"), CASES)
def test_it_gives_the_same_scores(folder, name, expected):
    found = STORED["scores"](folder, name)
    assert np.ptp(expected["scores"]) > 1e-3
    np.testing.assert_allclose(found["scores"], expected["scores"], atol=2e-5)
    assert found["labels"] == expected["labels"]


@pytest.mark.parametrize("name", ["idf", "paragraph-vectors", "skip-thoughts"])
def test_damage_to_a_folder_with_no_checksums_is_our_own_error(tmp_path, name):
    shutil.copytree(FIRST / "resources", tmp_path / "resources")
    manifest = tmp_path / "resources" / name / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"name"', '"nbme"'))
    with pytest.raises(InputError, match="damaged: it lacks 'name'"):
        STORED["scores"](tmp_path, name)


def test_what_a_stored_index_holds_is_what_would_be_worked_out_now(tmp_path):
    """If this fails, texts are hashed in a new way, and stored indexes need a migration."""
    folder = ROOT / "tests/fixtures/0.6.0-index"
    stored = Index.load(
        shutil.copytree(folder / "index", tmp_path / "index"), folder / "pretrained"
    )._prepared
    fresh = Index(list(stored.records.row_texts), folder / "pretrained")._prepared
    assert len(stored.statistics.runs.texts) > 5
    np.testing.assert_equal(
        *(
            (x.records.repeats, x.statistics.runs, x.statistics.spellings.postings)
            for x in (stored, fresh)
        )
    )


class Trap:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return open, (self.path, "w")


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("fast", "fast/model.safetensors"),
        ("paper", "paper/words.json"),
        ("idf", "resources/idf/frequencies.json"),
        ("paragraph-vectors", "resources/paragraph-vectors/inputs.npy"),
        ("skip-thoughts", "resources/skip-thoughts/table.npy"),
        ("word-vectors", "word-vectors/table.safetensors"),
    ],
)
@pytest.mark.parametrize("in_array", [False, True])
def test_a_pickle_in_place_of_a_file_is_refused(tmp_path, name, file, in_array):
    shutil.copytree(FIRST, copy := tmp_path / "copy")
    trap, file = Trap(tmp_path / "sprung"), copy / file
    with file.open("wb") as stream:
        np.save(stream, np.array([trap])) if in_array else pickle.dump(trap, stream)
    manifest = folders.read_manifest(file.parent)
    manifest["files"][file.name] = file.stat().st_size
    folders.write_json(file.parent / "manifest.json", manifest)
    with pytest.raises(InputError, match=file.name):
        STORED["scores"](copy, name)
    with pytest.raises(InputError):
        load_vectors(file)
    assert not (tmp_path / "sprung").exists()


def test_no_source_file_can_load_a_pickle():
    """The one reader of pickles builds inert records, and has tests of its own."""
    unsafe = {"pickle", "cloudpickle", "dill", "marshal", "shelve"}
    loaders = {"joblib", "torch", "Doc2Vec", "Word2Vec", "KeyedVectors", "SaveLoad"}
    files = [f for top in ("smd_jax", "baselines", "launch") for f in (ROOT / top).rglob("*.py")]
    assert len(files) > 100
    for file in (file for file in files if file.name != "object_arrays.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                assert not {alias.name for alias in node.names} & unsafe, file
            elif isinstance(node, ast.ImportFrom):
                assert node.module not in unsafe, file
            elif isinstance(node, ast.keyword) and node.arg in (
                "allow_pickle",
                "trust_remote_code",
            ):
                assert ast.unparse(node.value) == "False", file
            elif isinstance(node, ast.Attribute) and node.attr == "load":
                assert ast.unparse(node.value).rpartition(".")[2] not in loaders, file
