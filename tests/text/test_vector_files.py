import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smd_jax import InputError
from smd_jax.text import load_vectors
from smd_jax.text.vector_files import read_vector_file

WORDS = ["the", "café", "1984", "new-york", ","]
TABLE = np.random.default_rng(0).normal(size=(5, 7)).astype(np.float32)


def as_text(words=WORDS, table=TABLE):
    rows = (" ".join([word, *map(str, row)]) + "\n" for word, row in zip(words, table, strict=True))
    return "".join(rows).encode()


def as_binary(words=WORDS, table=TABLE, end=b"\n"):
    pairs = zip(words, table, strict=True)
    return b"".join(word.encode() + b" " + row.tobytes() + end for word, row in pairs)


def zipped(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("v.txt"), content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def read(path, content=None):
    if content is not None:
        path.write_bytes(content)
    words, rows = zip(*read_vector_file(path), strict=True)
    return list(words), np.stack(rows)


FORMS = {
    "glove": as_text(),
    "word2vec text": b"5 7\n" + as_text(),
    "binary": b"5 7\n" + as_binary(),
    "binary with no line ends": b"5 7\n" + as_binary(end=b""),
    "binary with no header": as_binary(),
    "binary with neither": as_binary(end=b""),
    "windows": b"\xef\xbb\xbf" + (b"5 7\n" + as_text()).replace(b"\n", b"\r\n"),
    "old mac": (b"5 7\n" + as_text()).replace(b"\n", b"\r"),
    "old mac with no header": as_text().replace(b"\n", b"\r"),
    "utf-16": as_text().decode().encode("utf-16"),
    "fasttext": b"5 7\n" + as_text().replace(b"\n", b" \n"),
    "tabs": as_text().replace(b" ", b"\t"),
    "blank lines": b"\n" + as_text().replace(b"\n", b"\n\n"),
    "no last line end": as_text().rstrip(),
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_vectors(tmp_path, form, pack):
    words, table = read(tmp_path / "vectors", pack(FORMS[form]))
    assert words == WORDS
    np.testing.assert_array_equal(table, TABLE)


@pytest.mark.parametrize("binary", [False, True])
def test_reads_what_gensim_writes_across_blocks(tmp_path, binary):
    keyed = pytest.importorskip("gensim.models").KeyedVectors(100)
    table = np.random.default_rng(1).normal(size=(3000, 100)).astype(np.float32)
    keyed.add_vectors([f"w{i}" for i in range(3000)], table)
    keyed.save_word2vec_format(str(tmp_path / "v"), binary=binary)
    words, found = read(tmp_path / "v")
    assert words == keyed.index_to_key
    np.testing.assert_array_equal(found, table)


def test_a_zip_of_several_files_needs_one_named(tmp_path):
    path = tmp_path / "glove.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("big.txt", as_text())
        archive.writestr("README.txt", "About these vectors")
    assert load_vectors(path).size == 7
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("small.txt", as_text(table=TABLE[:, :3]))
    with pytest.raises(InputError, match=r"big\.txt, small\.txt"):
        load_vectors(path)
    assert load_vectors(path / "small.txt").size == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no vectors"),
        (b"<!DOCTYPE html>\n<title>404</title>", "a web page, not a vector file"),
        (b"a 0.1 0.2\nb 0.1\nc 0.3 0.4\n", "line 2: expected a word and 2 numbers"),
        (b"a 0.1 0.2\nb 0.1 0.2 0.3\nc 0.3 0.4\n", "line 2: expected a word and 2 numbers"),
        (b"2 2\na 0.1 0.2\nb nan 0.2\n", "line 3: .*NaN"),
        (b"9 7\n" + as_text(), "promises 9 vectors"),
        (b"5 7\n" + as_binary()[:-9], "cut or damaged at vector 5"),
        (gzip.compress(as_text())[:-20], "cut or damaged"),
        (b"text1,text2\nA dog,A cat\n", "not a GloVe or word2vec file"),
    ],
)
def test_a_bad_file_names_its_fault(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / "bad.txt", content)


def test_a_file_that_expands_hugely_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("smd_jax.storage.compression.FREE_BYTES", 1 << 19)
    with pytest.raises(InputError, match="expands from"):
        read(tmp_path / "v.gz", gzip.compress(b"a 0 0\n" * 200_000))


def test_odd_words_are_words(tmp_path, caplog):
    words = ["a . b", "\u2028", "ice\xa0cream", "inf", "\x0c"]
    assert read(tmp_path / "v", as_text(words))[0] == words
    found, table = read(tmp_path / "v", b"5 7\n" + as_binary().replace("é ".encode(), b"\xc3 "))
    assert found == ["the", "caf\ufffd", *WORDS[2:]] and "not valid UTF-8" in caplog.text
    np.testing.assert_array_equal(table, TABLE)


def test_awkward_files(shared, caplog):
    words, table = read(shared / "inputs/vectors-odd-words.txt")
    assert words == ["the", ". . .", "\x85", "new\xa0york", "nan"]
    np.testing.assert_allclose(table.ravel(), np.arange(1, 11) / 10, rtol=1e-6)

    words, table = read(shared / "inputs/vectors-cut-character.bin")
    assert words[1] == "tea"
    np.testing.assert_allclose(table, [[0.1, 0.2], [0.3, 0.4]], rtol=1e-6)
    assert "not valid UTF-8" in caplog.text

    with pytest.raises(InputError, match="web page"):
        read(shared / "inputs/vectors-web-page.txt")


@given(
    words=st.lists(st.text(st.characters(categories="LNP"), min_size=1, max_size=9), min_size=2),
    size=st.integers(2, 20),
    write=st.sampled_from([as_text, as_binary]),
)
def test_a_written_file_reads_back_equal(tmp_path_factory, words, size, write):
    table = np.random.default_rng(size).normal(size=(len(words), size)).astype(np.float32)
    content = b"%d %d\n" % table.shape + write(words, table)
    found_words, found = read(tmp_path_factory.mktemp("vectors") / "v", content)
    assert found_words == words
    np.testing.assert_array_equal(found, table)


@settings(max_examples=300)
@given(
    form=st.sampled_from(list(FORMS)),
    pack=st.sampled_from([bytes, gzip.compress, bz2.compress, lzma.compress, zipped]),
    start=st.integers(0, 400),
    lost=st.integers(0, 3) | st.integers(0, 300),
    junk=st.binary(max_size=6),
)
def test_a_damaged_file_gives_vectors_or_our_error(tmp_path_factory, form, pack, start, lost, junk):
    content = pack(FORMS[form])
    path = tmp_path_factory.mktemp("vectors") / "v"
    try:
        _, table = read(path, content[:start] + junk + content[start + lost :])
    except InputError as error:
        assert str(path) in str(error)
    else:
        assert np.isfinite(table).all()
