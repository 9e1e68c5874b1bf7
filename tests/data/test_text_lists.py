import gzip
import json

import pytest

from smd_jax import InputError
from smd_jax.data import Layout
from smd_jax.data.datasets import read_list
from smd_jax.tables.writing import write_table

TEXTS = ["Hello, where is my parcel?", "Yes, no; maybe, I do not know", "Do you ship to Peru?"]
LINES = "".join(f"{text}\n" for text in TEXTS)
QUOTED = [f'"{text}"' for text in TEXTS]


def rows(template, texts=QUOTED):
    return "".join(template.format(n=n, text=text) + "\n" for n, text in enumerate(texts))


def read(folder, name, content, *arguments, **options):
    (folder / name).write_text(content, encoding="utf-8")
    return read_list(folder / name, *arguments, **options)


@pytest.mark.parametrize(
    ("name", "content", "header"),
    [
        ("a.txt", LINES, None),
        ("a", LINES + "\n\n", None),
        ("a.csv", LINES, None),
        ("a.csv", "\ufefftext\r\n" + LINES.replace("\n", "\r\n"), ["text"]),
        ("a.csv", "Frage\n" + rows("{text}"), ["Frage"]),
        ("a.tsv", "Question\n" + LINES, ["Question"]),
        ("a.csv", "id,text\n" + rows("{n},{text}"), ["id", "text"]),
        ("a.txt", "id,text\n" + rows("{n},{text}"), ["id", "text"]),
        ("a.csv", "id, text\n" + rows("{n}, {text}"), ["id", "text"]),
        ("a.csv", ",0\n" + rows("{n},{text}"), ["", "0"]),
        ("a.csv", ",text\n" + rows("{n},{text}"), ["", "text"]),
        ("a.csv", "Nr;Frage\n" + rows("{n};{text}"), ["Nr", "Frage"]),
        ("a.csv", "My export\nid,text\n" + rows("{n},{text}"), ["id", "text"]),
        ("a.txt", rows("{n}\t{text}", TEXTS), None),
        ("a.csv", "answer,question\n" + rows("See page {n} of it,{text}"), ["answer", "question"]),
        ("a.jsonl", rows('{{"n": {n}, "asked": {text}}}'), ["n", "asked"]),
        ("a.jsonl", rows("{text}"), None),
        ("a.json", json.dumps(TEXTS), None),
        ("a.json", json.dumps({"text": TEXTS}), ["text"]),
    ],
)
def test_each_way_to_save_a_list_gives_the_same_texts(tmp_path, name, content, header):
    found = read(tmp_path, name, content)
    assert (found.texts, found.header) == (TEXTS, header)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "csv.gz"])
@pytest.mark.parametrize("header", [["text"], ["size", "name"], ["", "text"]])
def test_other_formats(tmp_path, suffix, header):
    cells = [[7, "pear"], [8, "fig"], [9, "pear"]]
    write_table(tmp_path / f"a.{suffix}", header, [row[-len(header) :] for row in cells])
    found = read_list(tmp_path / f"a.{suffix}")
    assert (found.texts, found.header) == (["pear", "fig", "pear"], header)


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
@pytest.mark.parametrize("first", ["No, thanks", "Well, why", "Title, then"])
def test_a_comma_on_every_line_is_still_text(tmp_path, name, first):
    texts = [f"{first} not open it?", "Hello, where is it?", "Hi, it is late", "Sorry, I am lost"]
    assert read(tmp_path, name, "\n".join(texts)).texts == texts


def test_a_plain_file_keeps_its_lines_and_is_written_back_as_it_was(tmp_path):
    content = '"Quoted" first\n\n=1+1\n  indented, "open\nNA\n'
    found = read(tmp_path, "a.txt", content)
    assert found.texts == content.splitlines()
    found.write(str(tmp_path / "b.txt"), range(5))
    assert (tmp_path / "b.txt").read_text() == content


def test_a_table_is_written_back_with_its_types_and_without_a_new_header(tmp_path):
    records = [{"id": n, "text": "a b", "tags": ["x", {"y": 1.5}], "ok": None} for n in range(3)]
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(json.dumps(records).encode()))
    read_list(tmp_path / "a.jsonl.gz").write(str(tmp_path / "b.json"), [0, 2])
    assert json.loads((tmp_path / "b.json").read_text()) == records[::2]
    content = rows("{n}\t{text}", ["One text here.", "And one more."])
    read(tmp_path, "a.tsv", content).write(str(tmp_path / "b.tsv"), [0, 1])
    assert (tmp_path / "b.tsv").read_text() == content


def test_a_column_is_chosen_by_name_or_number(tmp_path):
    content = "text1,text2\n" + rows("{text},Another text {n}")
    with pytest.raises(InputError, match=r"`column`.*1 'text1', 2 'text2'"):
        read(tmp_path, "a.csv", content)
    assert read(tmp_path, "a.csv", content, "Text 1").texts == TEXTS
    assert read(tmp_path, "a.csv", content, "2").texts[1] == "Another text 1"
    assert read(tmp_path, "a.csv", content, or_else="text1").texts == TEXTS
    assert read(tmp_path, "a.csv", "fruit\npear\nfig\n", "fruit").texts == ["pear", "fig"]
    assert read(tmp_path, "a.csv", "text\nfig\n", None, Layout(header=False)).texts[0] == "text"


@pytest.mark.parametrize(
    ("name", "content", "column", "message"),
    [
        ("a.txt", " \n", None, "is empty"),
        ("a.csv", "text\n", None, "no rows"),
        ("a.csv", "id,text\n1,Hello, there\n2,Fine\n3,Good\n", None, "line 2: an extra field"),
        ("a.csv", "text\n" + LINES, "body", "no column 'body' for `column`"),
        ("a.jsonl", '{"text": "a"}\n{"text": ["b"]}\n', None, "line 2: 'text' is missing"),
    ],
)
def test_bad_files_are_refused(tmp_path, name, content, column, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, name, content, column)


def test_a_named_set_gives_the_texts_of_its_test_pairs(sample):
    assert read_list("sample").texts == [text for pair in sample.test.texts for text in pair]


@pytest.mark.parametrize("name", ["a.txt", "a.log", "a"])
@pytest.mark.parametrize(
    "template",
    [
        "2024-03-0{n} 12:00:01,123 ERROR the connection timed out",
        "The flat costs {n},200 pounds a month",
        "{n},200,000 people live in the city",
    ],
)
def test_a_comma_within_a_number_splits_no_line(tmp_path, name, template):
    lines = [template.format(n=n) for n in range(1, 5)]
    assert read(tmp_path, name, "\n".join(lines)).texts == lines


@pytest.mark.parametrize("mark", ",;|")
def test_a_text_file_is_a_table_only_with_a_header_or_a_flag(tmp_path, mark):
    lines = [f"{level}{mark}the disk is nearly full" for level in ("INFO", "WARN", "ERROR")]
    content, texts = "\n".join(lines), ["the disk is nearly full"] * 3
    assert read(tmp_path, "a.txt", content).texts == lines
    assert read(tmp_path, "a.txt", content, "2").texts == texts
    assert read(tmp_path, "a.txt", f"level{mark}event\n{content}", "event").texts == texts
    assert read(tmp_path, "a.txt", f"level{mark}event\n{content}").header == ["level", "event"]


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("a.txt", ["Question, please", "Hello, where is my parcel", "Hello, how do I pay"]),
        ("a.log", [f"12:0{n}\t{x}\tthe disk is nearly full" for n, x in enumerate("ABC")]),
    ],
)
def test_lines_that_only_look_like_rows(tmp_path, name, lines):
    assert read(tmp_path, name, "\n".join(lines)).texts == lines
