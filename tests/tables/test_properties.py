import contextlib
import csv
import gzip
import io
import json
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smd_jax.base.errors import InputError
from smd_jax.data import Labels, read_pairs
from smd_jax.tables.writing import write_table

HEADER = ["text1", "text2", "score"]
AWKWARD = ['"', "'", ",", ";", "\t", "\n", " ", "|", "=", "-", "@", "1", "é", "猫", "NA", "\\"]
ESCAPED = ["\r", "\0", "\x1b", "\x1a", "\x85", "\u2028", "\ufeff", "_", "x001B", "x005F", "_x000D_"]
MARKUP = ["<r>", "</r>", "&", "&amp;", "]]>", "_x0041_", "_x4E00_", "\uffff", "http://a.b", "{=1}"]


def rows_of(pieces):
    texts = st.lists(pieces, max_size=6).map("".join)
    return st.lists(st.tuples(texts, texts, st.integers(-5, 5)), min_size=1, max_size=5)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@pytest.mark.parametrize(
    "suffix", [".csv", ".tsv", ".jsonl", ".json", ".csv.gz", ".xlsx", ".parquet", ".parquet.gz"]
)
@settings(max_examples=100)
@given(rows=rows_of(st.sampled_from(AWKWARD + ESCAPED + MARKUP) | st.characters(codec="utf-8")))
def test_what_we_write_reads_back_equal(folder, suffix, rows):
    write_table(path := folder / f"ours{suffix}", HEADER, rows)
    pairs = read_pairs(path)
    assert pairs.texts == [row[:2] for row in rows]
    assert pairs.labels == [str(row[2]) for row in rows]


@settings(max_examples=150)
@given(
    rows=rows_of(st.sampled_from([piece for piece in AWKWARD if piece not in "' "])),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_the_csv_module_writes_reads_back_equal(folder, rows, separator, quoting, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([HEADER, *rows])
    (path := folder / "theirs.txt").write_bytes(text.getvalue().encode(encoding))
    assert read_pairs(path).texts == [row[:2] for row in rows]


WHOLE = 'text1,text2,label\n"Tea, please",Un thé,1\nIt rains,"We\nleft",0\n'
SOUND_FILES = {
    "a.csv": WHOLE.encode(),
    "a.txt": WHOLE.encode("utf-16"),
    "a.csv.gz": gzip.compress(WHOLE.encode(), mtime=0),
    "a.tsv": b'4.5\tTea is hot\t"Hot" tea\n\tIt rains\tWe left\n1\tA b\tC d\n',
    "a.json": json.dumps({"a": ["x y", "z"], "b": ["u", "v w"], "label": [0, True]}).encode(),
    "a.jsonl": b'{"a": "x y", "b": "u", "label": 1}\n{"a": "z", "b": "v w", "label": null}\n',
}
DAMAGE = st.binary(max_size=3) | st.sampled_from([bytes([byte]) for byte in b'"\t\n,[]{}:1'])


@pytest.mark.parametrize("name", SOUND_FILES)
@settings(max_examples=100)
@given(edits=st.lists(st.tuples(st.integers(0, 80), st.integers(0, 40), DAMAGE), max_size=3))
def test_a_damaged_file_gives_data_or_our_own_error(folder, name, edits):
    content = SOUND_FILES[name]
    for start, length, patch in edits:
        content = content[:start] + patch + content[start + length :]
    (path := folder / name).write_bytes(content)
    with contextlib.suppress(InputError):
        pairs = read_pairs(path)
        assert all(type(text) is str for pair in pairs.texts for text in pair)
        assert len(Labels.infer(pairs).encode(pairs.labelled())) > 1


@pytest.fixture(scope="module")
def binary_files(folder):
    rows = [["Tea, please", "Un thé", 1], ["It rains", "We left", 0], ["A b", "=C", None]]
    for name in ("sound.xlsx", "sound.parquet", "sound.xlsx.gz"):
        write_table(folder / name, HEADER, rows)
    return folder


def patched(content, edits):
    """Damage at any share of the way through. Half of it keeps the length, and so gets further."""
    for share, length, patch in edits:
        start = len(content) * share // 1000
        content = (
            content[:start] + patch + content[start + (length if length % 2 else len(patch)) :]
        )
    return content


ANYWHERE = st.lists(
    st.tuples(st.integers(0, 999), st.integers(0, 40), DAMAGE), min_size=1, max_size=3
)


@pytest.mark.parametrize("name", ["sound.xlsx", "sound.parquet", "sound.xlsx.gz"])
@settings(max_examples=150)
@given(edits=ANYWHERE)
def test_a_damaged_binary_file_gives_data_or_our_own_error(binary_files, name, edits):
    (path := binary_files / "damaged").write_bytes(
        patched((binary_files / name).read_bytes(), edits)
    )
    with contextlib.suppress(InputError):
        assert all(type(text) is str for pair in read_pairs(path).texts for text in pair)


@settings(max_examples=200)
@given(part=st.sampled_from(["sheet1.xml", "workbook.xml", "styles.xml", ".rels"]), edits=ANYWHERE)
def test_damaged_xml_in_a_sound_zip_gives_data_or_our_own_error(binary_files, part, edits):
    path = binary_files / "damaged.xlsx"
    with zipfile.ZipFile(binary_files / "sound.xlsx") as sound, zipfile.ZipFile(path, "w") as copy:
        for name in sound.namelist():
            copy.writestr(name, patched(sound.read(name), edits if name.endswith(part) else []))
    with contextlib.suppress(InputError):
        assert all(type(text) is str for pair in read_pairs(path).texts for text in pair)
