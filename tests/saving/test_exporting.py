import dataclasses
import json
import subprocess
from pathlib import Path

import jax
import numpy as np
import pytest

import smd_jax
from smd_jax import InputError, Mover, PairModel, WordMoversDistance
from smd_jax.saving.exporting import export

SHORT = [
    ("Where is my parcel?", "My parcel hasn't arrived"),
    ("My parcel hasn't arrived", "Where is my parcel?"),
    ("the red car", "the  red car"),
    ("a dog", "a dog"),
    ("5", "5"),
    ("", "cat"),
    ("", " "),
    ("猫咪", "汽车"),
    ("cafe\u0301 ‘ﬁne’\u200b", "café 🙂"),
    ("<s> [SEP] \x00", "( why ? ) $5.50"),
]
LONG = [("the red car " * 50 + "stops", "a car"), ("x" * 3000, "x")]

# Runs scorer.py where nothing of ours, and none of our other dependencies, can be imported.
WITHOUT_US = """
import runpy, sys
absent = "smd_jax baselines launch flax optax jaxtyping sklearn huggingface_hub rich".split()
for name in [*absent, *sys.modules]:
    if name.partition(".")[0] in absent:
        sys.modules[name] = None
sys.argv, sys.dont_write_bytecode = sys.argv[1:], False
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.fixture
def run(python, tmp_path_factory):
    (script := tmp_path_factory.mktemp("without") / "us.py").write_text(WITHOUT_US)

    def run(folder, pairs=(), words=()):
        return subprocess.run(
            [*python, script, folder / "scorer.py", *words],
            input="\n".join(map(json.dumps, pairs)),
            capture_output=True,
            text=True,
            cwd=folder.parent,
        )

    return run


def assert_same(run, scorer, folder, pairs):
    result = run(folder, pairs)
    assert result.returncode == 0, result.stderr
    found, (scores, labels) = json.loads(result.stdout), scorer.predict(pairs)
    assert np.ptp(scores) > 1e-3
    np.testing.assert_allclose(found["scores"], scores, atol=1e-5, rtol=0)
    assert found["labels"] == labels


@pytest.fixture
def words(tmp_path):
    names = ["the", "red", "car", "a", "dog", "my", "parcel", "n't", "?"]
    table = np.random.default_rng(0).normal(size=(len(names), 6))
    lines = (" ".join([name, *map(str, row)]) for name, row in zip(names, table, strict=True))
    (tmp_path / "words.txt").write_text("\n".join(lines))
    return tmp_path / "words.txt"


@pytest.fixture(scope="module")
def exported_mover(smd, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "mover"
    report = json.loads(smd("export", "--model=mover", f"--out={folder}", "--json").stdout)
    assert (report["out"], report["platforms"]) == (str(folder), ["cpu", "cuda", "tpu"])
    assert report["files"]["scorer.py"] == (folder / "scorer.py").stat().st_size
    return folder


def test_the_untrained_score(run, exported_mover):
    assert_same(run, Mover(), exported_mover, SHORT + LONG[:1])


def test_the_function_is_for_three_platforms_and_any_shape(exported_mover):
    stored = (exported_mover / "function.jaxexport").read_bytes()
    function = jax.export.deserialize(bytearray(stored))
    assert function.platforms == ("cpu", "cuda", "tpu")
    assert "(pairs, 2, 8*blocks)" in {str(array.shape) for array in function.in_avals}
    assert str(Path(smd_jax.__file__).parent).encode() not in stored


def test_fast(run, fast_model, sample, tmp_path):
    export(fast_model, tmp_path / "out")
    assert_same(run, fast_model, tmp_path / "out", SHORT + sample.test.texts)


@pytest.mark.parametrize("classes", [None, ("no", "yes")], ids=str)
def test_identical_texts_get_no_correction(run, random_model, classes, words, tmp_path):
    model = random_model("fast", classes, vectors=words, symmetric=True)
    # Makes the correction say "unlike" of every pair.
    params = jax.tree.map(np.array, model.params)
    params["start"]["kernel"][0] = [0.5] if classes is None else [-1, 1]
    params["heads"]["output"]["kernel"] *= 0.05
    params["heads"]["output"]["bias"][:] = -2 * params["start"]["kernel"][0]
    network = model._trained.network.with_params(params)
    model._trained = dataclasses.replace(model._trained, network=network)
    equal, nearly = model.score([("a dog", "a dog"), ("a dog", "a dog a dog")])
    assert equal > nearly + 0.05
    export(model, tmp_path / "out")
    assert_same(run, model, tmp_path / "out", SHORT[:5])


def test_accurate_with_three_classes_and_cut_texts(run, random_model, tiny_encoder, tmp_path):
    options = {"encoder": tiny_encoder, "symmetric": False, "tuned_layers": 1, "max_tokens": 16}
    model = random_model("accurate", ("against", "for", "neither"), **options)
    export(model, tmp_path / "out")
    assert_same(run, model, tmp_path / "out", SHORT + LONG)


def test_a_cross_encoder(run, random_model, tiny_encoder, tmp_path):
    model = random_model("cross", ("0", "1"), encoder=tiny_encoder, symmetric=True, max_tokens=16)
    export(model, tmp_path / "out")
    assert_same(run, model, tmp_path / "out", SHORT + LONG)


@pytest.mark.parametrize("changes", [{}, {"relation": "energy", "bidirectional": True}], ids=str)
def test_paper(run, random_model, changes, words, tmp_path):
    model = random_model("paper", ("0", "1"), vectors=words, max_tokens=16, **changes)
    export(model, tmp_path / "out")
    assert_same(run, model, tmp_path / "out", SHORT + LONG)


def test_a_used_export_is_replaced_and_a_damaged_one_is_refused(run, words, tmp_path):
    folder, mover = tmp_path / "out", Mover(words)
    export(mover, folder)
    assert "item 0" in run(folder, [["one text"]]).stderr
    assert list(folder.rglob("__pycache__"))
    export(mover, folder)
    (folder / "weights.safetensors").write_bytes(b"")
    result = run(folder, words=["a", "b"])
    assert "is cut" in result.stderr and "Traceback" not in result.stderr


def test_refusals(words, tmp_path):
    with pytest.raises(InputError, match="not WordMoversDistance"):
        export(WordMoversDistance(words), tmp_path / "out")
    with pytest.raises(InputError, match="not trained"):
        export(PairModel(), tmp_path / "out")
    with pytest.raises(InputError, match="will not be replaced"):
        export(Mover(words), tmp_path)


@pytest.mark.parametrize("fitted", [False, True])
def test_the_default_model_keeps_its_labels_for_near_misses(run, sample, tmp_path, fitted):
    pairs = [("Take 20 mg", "Take 20 mcg"), ("Tramadol", "Trazodone"), ("Take 20 mg", "take 20mg")]
    model = PairModel(epochs=0).fit(sample.train) if fitted else PairModel.pretrained()
    model.save(tmp_path / "saved")
    export(model := PairModel.load(tmp_path / "saved"), tmp_path / "out")
    assert list(map(int, model.predict(pairs).labels)) == [0, 0, 1]
    assert_same(run, model, tmp_path / "out", pairs)
