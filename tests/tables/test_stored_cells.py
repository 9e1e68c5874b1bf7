import datetime
import decimal
import hashlib
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from smd_jax import Index, find_duplicates
from smd_jax.data.datasets import read_list
from smd_jax.storage import folders
from smd_jax.tables.writing import write_table

NAN, INF = float("nan"), float("inf")
COLUMNS = {
    "text": ["Steel kettle", "Desk lamp", "Wool blanket"],
    "day": [datetime.date(2024, 3, 5), None, datetime.date(1, 1, 1)],
    "at": pa.array([1, 2**60, None], pa.timestamp("ns", "Asia/Tokyo")),
    "time": pa.array([1, 2, 3], pa.time64("ns")),
    "span": pa.array([1, -2, 3], pa.duration("ms")),
    "price": [decimal.Decimal("10.10"), decimal.Decimal("12345678901234567890.12"), None],
    "real": pa.array([NAN, -INF, 3.8], pa.float32()),
    "id": pa.array([2**64 - 1, 0, None], pa.uint64()),
    "bytes": [b"\0\xff", b"a", b""],
    "map": pa.array([[("a", INF)], [], None], pa.map_(pa.string(), pa.float64())),
    "class": pa.array(["b", "a", "b"]).dictionary_encode(),
    "note": ["", None, "x"],
}


class Unlike:
    def score(self, pairs):
        return [float(left == right) + len(left) / 1000 for left, right in pairs]


@pytest.fixture
def add(tmp_path):
    def add(path):
        found = find_duplicates(read_list(path, "text"), Unlike(), index=tmp_path / "index")
        table = Index.load(tmp_path / "index", Unlike())._prepared.records.table
        return found, table.names, table.take(range(len(table)))

    return add


@pytest.fixture(params=["parquet", "xlsx", "jsonl", "csv"])
def typed(request, tmp_path):
    path = tmp_path / f"typed.{request.param}"
    if request.param == "parquet":
        pq.write_table(pa.table(COLUMNS), path)
    elif request.param == "xlsx":
        values = {
            "dd.mm.yyyy": datetime.date(2024, 3, 5),
            "yyyy-mm-dd hh:mm": datetime.datetime(2024, 3, 5, 1, 2),
            "hh:mm": datetime.time(1, 2),
            "[h]:mm": datetime.timedelta(hours=30),
            "00000": 501,
            "0.0": 0.1 + 0.2,
            "General": True,
        }
        with xlsxwriter.Workbook(path) as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, ["text", *"abcdefg"])
            sheet.write_column(1, 0, ["Steel kettle", "Desk lamp"])
            for column, (code, value) in enumerate(values.items(), 1):
                sheet.write(1, column, value, book.add_format({"num_format": code}))
    elif request.param == "jsonl":
        deep = "[" * 500 + "1.10" + "]" * 500
        path.write_text(
            '{"text": "Steel kettle", "n": 1.10, "x": [NaN, {"a": true}], "none": null}\n'
            f'{{"text": "Desk lamp", "n": Infinity, "x": {deep}}}\n'
        )
    else:
        path.write_bytes(b'text,note\nSteel kettle,"  a\r\nb"\nDesk lamp,\'-5\n')
    return path


def content(path):
    if path.suffix == ".parquet":
        table = pq.read_table(path)
        return table.schema, [column.to_string() for column in table.columns]
    if path.suffix == ".xlsx":
        return [
            [(x, getattr(x, "__dict__", 0)) for x in row] for row in read_list(path, "text").rows
        ]
    return path.read_bytes()


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "jsonl", "csv"])
def test_cells_are_written_from_an_index_as_from_their_file(add, typed, suffix):
    first, names, rows = add(typed)
    write_table(found := typed.with_name(f"found.{suffix}"), names, rows)
    write_table(wanted := typed.with_name(f"wanted.{suffix}"), names, read_list(typed, "text").rows)
    assert content(found) == content(wanted)
    again, _, held = add(typed)
    assert (again.keep, len(held)) == (first.keep, len(rows))


def test_match_gives_the_same_table_against_either(smd, tmp_path):
    pq.write_table(pa.table(COLUMNS), data := tmp_path / "a.parquet")
    smd("dedupe", f"--data={data}", f"--index={tmp_path / 'index'}")
    smd("match", f"--data={data}", f"--against={tmp_path / 'index'}", f"--out={data}.pq.parquet")
    found = pq.read_table(f"{data}.pq.parquet")
    wanted = pq.read_table(data).take(found["match_row"])
    for name in COLUMNS:
        assert found[f"match_{name}"].type == wanted[name].type
        assert repr(found[f"match_{name}"].to_pylist()) == repr(wanted[name].to_pylist())


def test_rows_that_differ_only_in_a_type_or_a_value_are_all_held(add, write, tmp_path):
    assert (
        len(add(write('{"text": "Tea", "x": 1}\n{"text": "Tea", "x": "1"}\n', "a.jsonl"))[2]) == 2
    )
    for count, values in enumerate([[b"\xff"], [b"\xfe"], [NAN], [None], [[NAN]], [[INF]]], 3):
        pq.write_table(pa.table({"text": ["Tea"], "x": values}), path := tmp_path / "a.parquet")
        found, _, rows = add(path)
        assert (found.keep, len(rows)) == ([], count)


def test_a_column_keeps_its_type_beside_rows_that_lack_it(add, write, tmp_path):
    add(write("text\nOak board\n"))
    pq.write_table(pa.table(COLUMNS), path := tmp_path / "a.parquet")
    _, names, rows = add(path)
    write_table(out := tmp_path / "b.parquet", names, rows)
    found = pq.read_table(out)
    assert found.schema == pq.read_schema(path) and found["at"][0].as_py() is None


def test_the_first_format_keeps_its_values_and_knows_its_lists(add, write, tmp_path):
    first, _, _ = add(data := write('{"text": "Tea", "n": 1.10, "x": [1]}\n', "a.jsonl"))
    folder = tmp_path / "index"
    rule, vectors = (
        folders.read_manifest(folder)["rule"],
        Index.load(folder, Unlike())._prepared.vectors,
    )
    arrays = {name: [0] for name in ("ids", "keepers", "of_row")} | {
        "scores": [1.0],
        "vectors": vectors,
    }
    del rule["additions"]
    digest = hashlib.sha256(json.dumps([[["Tea", "1.10", ""]], [0]]).encode()).hexdigest()
    with folders.write_folder(folder, "index", 1, {"rule": rule, "additions": {digest: 0}}) as old:
        rows = [["text", "n", "x", ""], [["Tea", "1.10", "[1]", "Tea"]]]
        folders.write_json(old / "rows.json", [*rows, {"0": {"n": "1.10", "x": "[1]"}}])
        folders.write_arrays(old / "texts.safetensors", arrays)
    assert add(data)[0].keep == first.keep == [0]
    _, names, rows = add(write("text\nOak board\n"))
    write_table(out := tmp_path / "b.jsonl", names, rows)
    assert out.read_text() == '{"text": "Tea", "n": 1.10, "x": [1]}\n{"text": "Oak board"}\n'
