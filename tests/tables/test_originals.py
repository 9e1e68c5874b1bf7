"""Leaving rows out of a file changes nothing else in it."""

import csv
import datetime
import decimal
import gzip
import io
import json
import uuid

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smd_jax import InputError, find_duplicates
from smd_jax.data import Layout
from smd_jax.data.datasets import read_list


def without(path, dropped, name=None, layout=Layout()):  # noqa: B008
    listed = read_list(path, None, layout, original=True)
    out = path.with_name(name or f"clean-{path.name}")
    listed.write(str(out), [row for row in range(len(listed.rows)) if row not in dropped])
    return out.read_bytes()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("originals")


PIECES = [*"\"',;\t\n\r =+-@07é", "\r\n", "_x000D_", "NA", "1,50"]
NOTES = st.lists(st.lists(st.sampled_from(PIECES), max_size=5).map("".join), min_size=1, max_size=5)
TEXTS = ["Where is my parcel?", "Tea is hot", "Open the door", "Rain fell all day", "Pay by card"]


@st.composite
def files(draw):
    """A file's name and encoding, the text before its rows, and that of each row."""
    rows = [(f"00{i}", TEXTS[i], note) for i, note in enumerate(draw(NOTES))]
    end = draw(st.sampled_from(["\n", "\r\n", "\r"]))
    if (separator := draw(st.sampled_from([*",;\t|", "json"]))) == "json":
        plain = draw(st.booleans())
        records = [dict(zip(("id", "text", "note"), row, strict=True)) for row in rows]
        return "a.jsonl", "utf-8", "", [json.dumps(x, ensure_ascii=plain) + end for x in records]
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))

    def line(cells):
        csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting).writerow(cells)
        return text.getvalue()[:-2] + end

    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]))
    return "a.csv", encoding, line(["id", "text", "note"]), list(map(line, rows))


@settings(max_examples=60)
@given(file=files())
def test_with_no_duplicates_drop_returns_its_input(folder, file):
    name, encoding, top, rows = file
    (folder / name).write_bytes(content := (top + "".join(rows)).encode(encoding))
    listed = read_list(folder / name, original=True)
    listed.write(str(folder / f"out-{name}"), find_duplicates(listed).keep)
    assert (folder / f"out-{name}").read_bytes() == content


@settings(max_examples=200)
@given(file=files(), dropped=st.sets(st.integers(0, 4)))
def test_each_kept_record_keeps_its_bytes(folder, file, dropped):
    name, encoding, top, rows = file
    (folder / name).write_bytes((top + "".join(rows)).encode(encoding))
    kept = (row for i, row in enumerate(rows) if i not in dropped)
    assert without(folder / name, dropped) == (top + "".join(kept)).encode(encoding)


def test_what_is_not_a_row_stays(write):
    top, bad = "sep=;\nMy export\n\nid;text\n1;Tea is hot\n\n", "3;too;many\nid;text\n4;No end"
    path = write(top + "2;tea is hot\n" + bad, "a.csv")
    assert without(path, {1}, layout=Layout(skip_bad_rows=True)).decode() == top + bad


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-be", "utf-16-le"])
def test_the_byte_order_mark_outlives_the_first_line(write, encoding):
    path = write("\ufefftea\r\nété, 1,200\r\n".encode(encoding), "a.log")
    assert without(path, {0}) == "\ufeffété, 1,200\r\n".encode(encoding)


def test_gzip_is_no_other_kind(write):
    path = write(gzip.compress(b"id;text\r\n1;a b\r\n2;c d\r\n"), "a.csv.gz")
    assert without(path, {0}, "b.csv") == b"id;text\r\n2;c d\r\n"
    assert gzip.decompress(without(path, {1})) == b"id;text\r\n1;a b\r\n"


def test_formulas_stay_and_are_counted_but_none_is_made(write, caplog):
    content = "id,text\n-5,=1+1\n+49 30 12,'=quoted\n@gone,-\n"
    assert without(write(content, "a.csv"), {2}).decode() == content.removesuffix("@gone,-\n")
    assert "line 2: a spreadsheet may run a cell as a formula (2 in all)" in caplog.text
    for path in (write("=1+1\nTea\n", "a.txt"), write('["=1+1", "Tea"]', "a.json")):
        assert without(path, {1}, "b.csv").decode("utf-8-sig") == "'=1+1\n"


def test_a_name_of_no_known_kind_must_be_the_inputs(write):
    listed = read_list(write("Tea\n", "a.log"), original=True)
    listed.check_path("b.log")
    with pytest.raises(InputError, match="end its name"):
        listed.check_path("b.doc")


@pytest.mark.parametrize(
    "template",
    [
        '["a"<, "b">, "c"<, "d">]',
        '[\n  {"t": "a", "p": 1.10},\n  <{"t": "b"},\n  >{"t": "c"}<,\n  {"t": "d"}>\n]\n',
        '{"v": 1e400, "rows": [{"text":"a"},<{"text":"b"},>{"text":"c"}<,{"text":"d"}>], "z": {}}',
        '{"version": 3, "items": ["a", <"b", >"c"<, "d">]}',
        '{"text": ["a", <"b", >"c"<, "d">], "id": [1, <2, >3<, 4>]}',
        '{"text": {"0": "a", <"1": "b", >"2": "c"<, "3": "d">}, "n":{<"3":1,"1":1,>"0":1,"2":1}}',
        '{"columns": ["text"], "index": [5,<6,>7<,8>], "data": [["a"], <["b"], >["c"]<, ["d"]>]}',
        '{"k": {"text": "a"}, <"l": {"text": "b"}, >"m": {"text": "c"}<, "n": {"text": "d"}>}',
        '{"text": "a"}\n<  {\n"text": "b"\n} \n>\n{"text": "c", "n": NaN}\n<{"text": "d"}>',
    ],
)
def test_json_keeps_its_structure(write, template):
    """What lies between < and > is to go."""
    parts = template.replace(">", "<").split("<")
    assert without(write("".join(parts), "a.json"), {1, 3}).decode() == "".join(parts[::2])


def test_json_may_lose_every_row(write):
    assert without(write('{"n": 2, "a": [{"text": "x"}, {"text": "y"}]}', "a.json"), {0, 1}) == (
        b'{"n": 2, "a": []}'
    )


@pytest.fixture
def arrow_table():
    levels = pa.DictionaryArray.from_arrays([2, 0, 1], ["low", "mid", "high"], ordered=True)
    columns = {
        "text": pa.array(["Tea is hot", "tea is hot", "We left"], pa.large_string()),
        "other": ["A b", "C d", "E f"],
        "real": pa.array([float("inf"), 1.1, -float("inf")], pa.float32()),
        "time": pa.array([1_700_000_000_123_456_789, None, 1], pa.timestamp("ns", "UTC")),
        "large": pa.array([2**64 - 1, 0, None], pa.uint64()),
        "small": pa.array([None, None, None], pa.int8()),
        "map": pa.array([[("a", 1)], [], None], pa.map_(pa.string(), pa.int16())),
        "money": pa.array([decimal.Decimal("1.10")] * 3, pa.decimal128(20, 2)),
        "bytes": [b"ab", b"\xff", b""],
        "level": levels,
        "nothing": pa.nulls(3),
        "view": pa.array(["a", "b", "c"], pa.string_view()),
    }
    return pa.table(columns, metadata={"owner": "me"})


def test_parquet_is_filtered(tmp_path, arrow_table):
    pq.write_table(arrow_table, tmp_path / "a.parquet", compression="zstd")
    given = pq.read_table(tmp_path / "a.parquet")
    found = pq.ParquetFile(pa.BufferReader(without(tmp_path / "a.parquet", {1})))
    assert found.read().equals(pa.concat_tables([given[:1], given[2:]]), check_metadata=True)
    assert found.metadata.row_group(0).column(0).compression == "ZSTD"


def test_a_frame_keeps_its_index_and_spark_its_times(tmp_path):
    frame = pd.DataFrame({"text": ["a", "b", "c"]}, index=["x", "y", "z"])
    frame.to_parquet(tmp_path / "a.parquet")
    found = pd.read_parquet(io.BytesIO(without(tmp_path / "a.parquet", {1})))
    assert found.equals(frame.iloc[[0, 2]])

    never = datetime.datetime(9999, 12, 31)
    table = pa.table({"text": ["a", "b"], "until": [never] * 2})
    pq.write_table(table, tmp_path / "b.parquet", flavor="spark")
    written = pa.BufferReader(without(tmp_path / "b.parquet", {1}))
    file = pq.ParquetFile(written, coerce_int96_timestamp_unit="us")
    assert (file.schema[1].physical_type, file.read()["until"].to_pylist()) == ("INT96", [never])


@pytest.mark.parametrize("name", ["ticket", None])
def test_consecutive_ids_in_a_frames_index_are_kept(tmp_path, name):
    frame = pd.DataFrame({"text": ["a", "b", "c"]}, index=pd.RangeIndex(101, 104, name=name))
    frame.to_parquet(path := tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(
        pd.read_parquet(io.BytesIO(without(path, {1}))), frame.iloc[[0, 2]]
    )
    assert read_list(path).rows[2] == ["c", "103"]


def test_arrows_values_are_spelt_in_full(tmp_path):
    key = uuid.UUID(int=1)
    columns = {"key": pa.array([key.bytes], pa.uuid()), "wait": pa.array([1], pa.duration("ms"))}
    table = pa.table({"text": ["a"], **columns, "at": pa.array([1], pa.time64("ns"))})
    pq.write_table(table, path := tmp_path / "a.parquet")
    assert without(path, (), "b.csv").decode().endswith(f"a,{key},1 ms,00:00:00.000000001\n")
    assert b'"00:00:00.000000001"' in without(path, (), "b.json")


def test_groups_matches_and_scores_keep_arrows_types(smd, tmp_path, arrow_table):
    pq.write_table(arrow_table, data := tmp_path / "a.parquet")
    given, flags = pq.read_table(data), [f"--data={data}", f"--out={tmp_path / 'b.parquet'}"]

    def check(rows, names, prefix=""):
        found = pq.read_table(tmp_path / "b.parquet")
        for name in names:
            assert found[prefix + name].equals(given[name][:rows]), name

    smd("score", *flags, "--left_column=text", "--right_column=other", "--keep_columns")
    check(3, given.column_names[2:])
    smd("dedupe", *flags)
    check(2, given.column_names)
    smd("match", *flags, f"--against={data}", "--one_to_one")
    check(3, given.column_names, "match_")
