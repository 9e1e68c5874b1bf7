"""The tables that we compose keep the values of the user's own columns."""

import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

NOTES = ["a\r\nb", "c\rd", "  padded ", "'-5", "'=quoted", "_x000D_ lit", "+49 30 1234"]


@pytest.mark.parametrize("command", ["score", "dedupe", "match"])
def test_cells_of_a_csv_file(smd, tmp_path, command):
    with (data := tmp_path / "a.csv").open("w", newline="") as file:
        rows = [["Tea is hot", "We left", note] for note in NOTES]
        csv.writer(file).writerows([["text", "reply", "note"], *rows])
    flags = {
        "score": ["--keep_columns", "--left_column=text", "--right_column=reply"],
        "match": [f"--against={data}"],
    }.get(command, [])
    for name in ("b.json", "b.csv"):
        smd(command, f"--data={data}", f"--out={tmp_path / name}", *flags)
    assert [row["note"] for row in json.loads((tmp_path / "b.json").read_text())] == NOTES
    with (tmp_path / "b.csv").open(newline="") as file:
        assert [row["note"] for row in csv.DictReader(file)] == [*NOTES[:-1], "'+49 30 1234"]


def test_values_of_json_even_under_a_late_key(smd, write):
    odd = '"id": 12345678901234567890123, "f": [1.10, 1e400, NaN, {"p": 0.12345678901234567890123}]'
    pair = '"text1": "Tea", "text2": "Tea"'
    data = write(f"{{{pair}}}\n" * 1100 + f'{{{pair}, {odd}, "none": null}}\n', "a.jsonl")
    smd("score", f"--data={data}", f"--out={(out := data.with_name('b.jsonl'))}", "--keep_columns")
    first, *_, last = out.read_text().splitlines()
    assert list(json.loads(first)) == ["text1", "text2", "score", "label"]
    assert last.endswith(f'{odd}, "none": null}}')


def test_values_come_back_from_an_index(smd, write):
    data = write('{"text": "Tea is hot", "n": 1.10, "tags": ["a", 1], "ok": null}\n' * 2, "a.jsonl")
    index, out = data.with_name("index"), data.with_name("b.jsonl")
    smd("dedupe", f"--data={data}", f"--index={index}")
    smd("match", f"--data={data}", f"--against={index}", f"--out={out}")
    assert out.read_text().endswith('"match_n": 1.10, "match_tags": ["a", 1], "match_ok": null}\n')


def test_what_json_cannot_hold_draws_a_warning(smd, tmp_path):
    table = pa.table({"text": ["Tea", "tea"], "x": [float("inf"), float("nan")]})
    pq.write_table(table, data := tmp_path / "a.parquet")
    log = smd("dedupe", f"--data={data}", f"--out={tmp_path / 'b.json'}").stderr
    assert "2 value(s) became null" in log
    assert [x[-3:] for x in smd("dedupe", f"--data={data}").stdout.splitlines()[1:]] == [
        "inf",
        "nan",
    ]


@pytest.mark.parametrize("name", ["semi.csv", "multi.csv", "n.jsonl", "wrap.json", "strs.json"])
def test_drop_takes_only_the_repeat_out_of_an_awkward_file(smd, shared, tmp_path, name):
    given = (data := shared / "inputs/tables" / name).read_bytes()
    smd("dedupe", f"--data={data}", "--drop", f"--out={tmp_path / name}")
    found = (tmp_path / name).read_bytes()
    same = next(i for i, pair in enumerate(zip(given, found, strict=False)) if len(set(pair)) > 1)
    gone = given[same : same + len(given) - len(found)]
    assert given.replace(gone, b"") == found
    assert b"how do I close" in gone and gone.count(b"\n") <= 1 and b"What" not in gone
