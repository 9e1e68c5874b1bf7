import gzip
import hashlib
import socket
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import tokenizers

from smd_jax import InputError, Mover, PairModel, WordMoversDistance
from smd_jax.storage.downloads import Remote
from smd_jax.text import Vectors, load_vectors, vector_loading

TABLE = np.arange(8, dtype=np.float32).reshape(4, 2)


def static_folder(folder, arrays):
    folder.mkdir(parents=True, exist_ok=True)
    vocabulary = {"[UNK]": 0, "tea": 1, "##pot": 2, "cup": 3}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    safetensors.numpy.save_file(arrays, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("place", "arrays", "teapot"),
    [
        ("", {"embeddings": TABLE}, [6, 8]),
        ("0_StaticEmbedding", {"embedding.weight": TABLE}, [6, 8]),
        (
            "",
            {"embeddings": TABLE[:2], "mapping": np.array([0, 1, 0, 1]), "weights": np.arange(4.0)},
            [2, 5],
        ),
    ],
)
def test_static_folders(tmp_path, place, arrays, teapot):
    static_folder(tmp_path / place, arrays)
    vectors, found = load_vectors(tmp_path).word_vectors(["teapot", "zebra"])
    np.testing.assert_array_equal(vectors, [teapot, [0, 0]])
    assert found.tolist() == [True, False]


def test_a_table_too_small_for_its_tokeniser_is_refused(tmp_path):
    static_folder(tmp_path, {"embeddings": TABLE[:3]})
    with pytest.raises(InputError, match="3 vectors, but its tokeniser has 4"):
        load_vectors(tmp_path)


def test_builtin_vectors_know_meanings_and_survive_saving(tmp_path):
    load_vectors("builtin").save(tmp_path / "copy")
    (cat, kitten, tax), _ = Vectors.load(tmp_path / "copy").word_vectors(["cat", "kitten", "tax"])
    assert np.corrcoef(cat, kitten)[0, 1] > np.corrcoef(cat, tax)[0, 1] + 0.2


def test_a_large_file_is_converted_once_and_again_when_it_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(vector_loading, "_CONVERT_FROM_BYTES", 0)
    path = tmp_path / "vectors.txt"
    path.write_text("a 1.0 2.0\nb 3.0 4.0\n")
    load_vectors(path)
    with monkeypatch.context() as patch:
        patch.setattr(vector_loading, "read_vector_file", None)
        table = load_vectors(path).table
    assert isinstance(table, np.memmap)
    assert table.tolist() == [[1, 2], [3, 4]]
    path.write_text("a 5.0 6.0\n")
    assert load_vectors(path).table.tolist() == [[5, 6]]


def test_glove_is_found_in_the_data_folder(tmp_path, monkeypatch):
    content = gzip.compress(b"1 2\nthe 0.5 0.25\n")
    real = vector_loading.DOWNLOADS["glove-100"]
    checksum = f"md5:{hashlib.md5(content).hexdigest()}"
    monkeypatch.setitem(vector_loading.DOWNLOADS, "glove-100", Remote(real.path, "", checksum))
    (tmp_path / real.path).parent.mkdir()
    (tmp_path / real.path).write_bytes(content)
    monkeypatch.setenv("SMD_DATA_DIR", str(tmp_path))
    assert load_vectors("glove-100").table.tolist() == [[0.5, 0.25]]


def test_a_failed_download_says_how_to_go_on(monkeypatch):
    with socket.socket() as deaf:  # Ours, and never listening.
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/glove.gz"
        remote = Remote("vectors/glove.gz", url, "md5:" + "0" * 32)
        monkeypatch.setitem(vector_loading.DOWNLOADS, "glove-100", remote)
        with pytest.raises(InputError, match="`vectors` a file of your own"):
            load_vectors("glove-100")


def test_bfloat16_needs_no_other_import_first(tmp_path):
    static_folder(tmp_path, {"embeddings": TABLE.astype(ml_dtypes.bfloat16)})
    script = (
        f"from smd_jax.text import load_vectors as load; print(load({str(tmp_path)!r}).table[3])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[6. 7.]\n"


@pytest.mark.parametrize(
    "model",
    [
        tokenizers.models.Unigram([("<unk>", 0), ("▁", -2), ("▁tea", -1), ("▁cup", -1)], 0),
        tokenizers.models.BPE(
            {"<unk>": 0, "▁": 1, "t": 2, "▁t": 3}, [("▁", "t")], unk_token="<unk>"
        ),
        tokenizers.models.WordLevel({"<unk>": 0, "▁": 1, "▁tea": 2, "▁cup": 3}, unk_token="<unk>"),
        tokenizers.models.WordPiece({"<unk>": 0, "▁": 1, "▁tea": 2, "##s": 3}, unk_token="<unk>"),
    ],
)
def test_unknown_pieces_add_no_likeness(tmp_path, model):
    static_folder(tmp_path, {"embeddings": np.random.default_rng(0).random((4, 64), np.float32)})
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    for scorer in (Mover(tmp_path), WordMoversDistance(tmp_path)):
        found = scorer.score([("猫咪", "汽车"), ("tea", "tea"), ("猫咪", "猫咪")])
        at_right_angles = 0 if isinstance(scorer, Mover) else 1 - 0.5**0.5
        assert found == pytest.approx([at_right_angles, 1, 1], abs=1e-3)
    model = PairModel("flow", vectors=str(tmp_path), epochs=0)
    model.fit([("tea", "tea"), ("tea", "猫咪")] * 5, [4.5, 0.5] * 5)
    pairs = [("猫咪", "汽车"), ("猫咪", "猫咪")]
    assert model.score(pairs) == pytest.approx([0.5, 4.5], abs=0.1)
    assert model.apply(model.params, model.encode(pairs)) == pytest.approx(model.score(pairs))


def test_unknown_words_count_against_the_known_ones_that_match(tmp_path):
    static_folder(tmp_path, {"embeddings": np.eye(4, dtype=np.float32)})
    pieces = [("<unk>", 0), ("▁", -2), ("▁tea", -1), ("?", -1)]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.Unigram(pieces, 0))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    pairs = [("猫咪?", "汽车?"), ("tea 猫咪", "tea 汽车"), ("tea?", "tea?")]
    assert Mover(tmp_path).score(pairs) == pytest.approx([0, 0.5, 1], abs=1e-6)
