import datetime
import gzip
import io
import json

import pytest

from smd_jax.base.errors import InputError
from smd_jax.data import iter_pairs, load_dataset, read_pairs
from smd_jax.tables.layout import DETECT
from smd_jax.tables.opening import open_table
from smd_jax.tables.writing import write_table

pa = pytest.importorskip("pyarrow", reason="needs pyarrow")
pq = pytest.importorskip("pyarrow.parquet", reason="needs pyarrow")

LEFT, RIGHT = ["A dog runs", "NA"], ["Un café", "We left"]


@pytest.fixture
def save(tmp_path):
    def save(name="pairs.parquet", metadata=None, **columns):
        table = pa.table({"text1": LEFT, "text2": RIGHT, **columns}, metadata=metadata)
        pq.write_table(table, tmp_path / name)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("labels", "spelt"),
    [
        (pa.array([3.8, float("nan")], pa.float32()), ["3.8", None]),
        (pa.array([1.0, None]), ["1", None]),
        (pa.array([1, -1], pa.int8()), ["1", "-1"]),
        (pa.array([True, False]), ["true", "false"]),
        (pa.array(["yes", "no"]).dictionary_encode(), ["yes", "no"]),
    ],
)
@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.binary()])
def test_any_column_type_gives_the_same_pairs(save, labels, spelt, kind):
    pairs = read_pairs(save(text2=pa.array(RIGHT, kind), label=labels))
    assert (pairs.texts, pairs.labels) == (list(zip(LEFT, RIGHT, strict=True)), spelt)


def test_what_pandas_and_datasets_add_is_not_a_label(save):
    assert read_pairs(save(__index_level_0__=[1, 0])).labels is None
    features = {"label": {"names": ["no", "yes"], "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    assert read_pairs(save(metadata=metadata, label=[-1, 1])).labels == [None, "yes"]


def test_a_row_of_nulls_is_blank(save):
    pairs = read_pairs(save(text1=["a", None, ""], text2=["b", None, ""], label=[1.0, None, None]))
    assert (pairs.texts, pairs.lines) == ([("a", "b"), ("", "")], [1, 3])


def test_faults_are_named(save):
    with pytest.raises(InputError, match="line 1: 'text1' is missing or is not a text"):
        read_pairs(save(text1=[["a"], ["b"]]))
    with pytest.raises(InputError, match="has no rows"):
        read_pairs(save(text1=pa.array([], pa.string()), text2=pa.array([], pa.string())))
    (path := save()).write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="cut or damaged Parquet"):
        read_pairs(path)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_standard_input_and_a_folder_of_shards(save, tmp_path, monkeypatch, pack):
    for name in ("train-00000-of-00002", "train-00001-of-00002", "validation-00000-of-00001"):
        path = save(f"{name}.parquet", label=[0, 1])
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(pack(path.read_bytes()))))
    dataset = load_dataset(tmp_path)
    assert dataset.train.texts == 2 * dataset.dev.texts == 2 * read_pairs("-").texts


def test_it_is_read_a_batch_at_a_time(save):
    texts = [f"{i:0>200}" for i in range(40_000)]
    path, start = save(text1=texts, text2=texts), pa.total_allocated_bytes()
    held = [pa.total_allocated_bytes() - start for _ in iter_pairs(path, chunk_size=1000)]
    assert len(held) == 40 and max(held) < 2 * 200 * 40_000 / 2


def test_a_table_written_back_has_the_same_values(save, tmp_path):
    columns = {
        "id": [2**60 + 1, None],
        "code": ["007", None],
        "weight": [1.0, 2.0],
        "seen": [True, None],
        "day": [datetime.date(2024, 3, 5)] * 2,
        "tags": [["a"], []],
        "more": [{"k": 1}, None],
        "raw": [b"\xff", b""],
    }
    with open_table(path := save(**columns), DETECT) as table:
        write_table(out := tmp_path / "out.parquet", table.header, (row for _, row in table.rows))
    assert pq.read_table(out).equals(pq.read_table(path))


def test_a_column_may_change_its_type_late(tmp_path, monkeypatch):
    monkeypatch.setattr("smd_jax.tables.parquet._WRITTEN_ROWS", 1)
    rows = [[None, 1, 1, True, None], [2, 0.5, "a", 2, None]]
    write_table(out := tmp_path / "out.parquet", None, rows)
    assert list(pq.read_table(out).to_pydict().values()) == [
        [None, 2],
        [1.0, 0.5],
        ["1", "a"],
        ["True", "2"],
        [None, None],
    ]
