import csv
import io
import json

import numpy as np
import pytest

from smd_jax.base.errors import InputError
from smd_jax.data import read_pairs
from smd_jax.data.overwriting import refuse_overwrite
from smd_jax.tables.writing import write_table


def test_texts_are_not_formulas_and_numbers_stay_numbers(tmp_path):
    rows = [["=1+1", " @home", -0.5], ["-5 degrees", "+x", "-1"], ["a;=b", "it's", None]]
    write_table(path := tmp_path / "out.csv", ["a", "b", "c"], rows)
    text = path.read_text("utf-8-sig")
    assert list(csv.reader(io.StringIO(text)))[1:] == [
        ["'=1+1", "' @home", "-0.5"],
        ["'-5 degrees", "'+x", "-1"],
        ["a;=b", "it's", ""],
    ]
    assert '"a;=b"' in text


def test_printed_rows_cannot_act_on_a_terminal_and_read_back(capsys, write):
    pair = ("\x1b[2Jgone\r", "bell\x07 \x9b31m")
    write_table(None, ["text1", "text2"], [pair])
    printed = capsys.readouterr().out
    assert printed.replace("\t", "").replace("\n", "").isprintable()
    assert read_pairs(write(printed)).texts == [pair]


def test_printing_does_not_depend_on_the_locale(monkeypatch):
    monkeypatch.setattr("sys.stdout", out := io.TextIOWrapper(io.BytesIO(), "ascii", newline=""))
    write_table(None, ["a"], [["猫"]])
    out.flush()
    assert out.buffer.getvalue() == "a\n猫\n".encode()


def test_json_holds_plain_values(tmp_path):
    rows = [["=x", np.float32(0.1), np.int32(2)], ["\x9b", float("nan"), None]]
    write_table(path := tmp_path / "out.json", ["a", "b", "c"], rows)
    assert path.read_bytes().isascii()
    assert json.loads(path.read_bytes()) == [
        {"a": "=x", "b": 0.1, "c": 2},
        {"a": "\x9b", "b": None, "c": None},
    ]


def test_a_failure_leaves_the_old_file(write):
    def rows():
        yield ["a"]
        raise InputError("bad row")

    path = write("old")
    with pytest.raises(InputError, match="bad row"):
        write_table(path, ["text"], rows())
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.csv"):
        write_table(tmp_path / "out.docx", ["a"], [])


def test_an_input_is_not_overwritten_under_any_name(write, tmp_path):
    data = write("a,b\n", "data/test.csv")
    (link := tmp_path / "link.csv").symlink_to(data)
    for out, given in ((data, data), (link, data), (data, link), (data, data.parent)):
        with pytest.raises(InputError, match="would overwrite"):
            refuse_overwrite(out, None, "-", given)
    refuse_overwrite(write("", "other.csv"), data, "mrpc")
    refuse_overwrite(data.with_name("new.csv"), data.parent)
