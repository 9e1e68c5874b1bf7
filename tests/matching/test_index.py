import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from smd_jax import Index, InputError, find_duplicates, match
from smd_jax.storage import folders


@pytest.fixture
def add(near, tmp_path):
    def add(texts, **options):
        return find_duplicates(
            texts, near, index=tmp_path / "index", **{"threshold": 0.9, "guards": False} | options
        )

    return add


def contents(folder):
    return {file.name: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.iterdir()}


def test_ids_last_and_only_what_is_new_is_kept(add):
    first = add(["10 a", "20 a", "", "11 a"])
    assert (first.ids, first.keep) == ([0, 1, None, 0], [0, 1, 2])
    second = add(["30 b", "20 A.", "9 b", "31 b", "50 b"], threshold=None)
    assert (second.ids, second.keep) == ([3, 1, 0, 3, 6], [0, 4])
    assert (second.groups, second.keepers) == ([[0, 3], [1], [2]], [0, None, None])
    assert second.scores == [[1, 0.95], [1], [0.95]]


def test_a_first_list_is_grouped_as_it_is_without_an_index(sample, tmp_path):
    texts = [text for pair in sample.dev.texts for text in pair]
    plain, indexed = (
        find_duplicates(texts, threshold=0.7, index=x) for x in (None, tmp_path / "i")
    )
    assert len(plain.groups) > 20
    assert (indexed.groups, indexed.keepers, indexed.scores) == (
        plain.groups,
        plain.keepers,
        plain.scores,
    )


def test_the_same_list_again_changes_nothing(add, near, tmp_path):
    add(["10 a", "20 a"])
    first, before = add(rows := ["11 b", "40 b", "40 b"]), contents(tmp_path / "index")
    assert add(rows) == first and contents(tmp_path / "index") == before


def test_new_rows_that_join_two_groups_are_reported(add, caplog):
    assert add(["10 a", "13 a"]).ids == [0, 1]
    bridged = add(["11.4 b"])
    assert (bridged.ids, bridged.merged, bridged.bridges) == ([0], {}, {0: [0, 1]})
    assert "row 0 (0 and 1)" in caplog.text
    joined = add(["11.3 c", "11.2 c"])
    assert (joined.ids, joined.merged) == ([0, 0], {1: 0})
    assert "1 is now 0" in caplog.text and add(["13 a"]).ids == [0]


def test_another_model_or_rule_is_refused(add, near, tmp_path):
    add(["10 a"])
    before = contents(tmp_path / "index")
    with pytest.raises(InputError, match=r"threshold=0\.9"):
        add(["11 a"], threshold=0.8)
    near.step = 0.06
    with pytest.raises(InputError, match="another model"):
        add(["11 a"])
    with pytest.raises(InputError, match="another model"):
        match(["11 a"], tmp_path / "index")
    assert contents(tmp_path / "index") == before


def test_a_folder_of_other_files_is_not_taken_for_an_index(add, write):
    write("mine", "index/notes.txt")
    with pytest.raises(InputError, match=r"notes\.txt"):
        add(["10 a"])


def test_a_failed_write_leaves_the_index_as_it_was(add, tmp_path, monkeypatch):
    add(["10 a"])
    before = contents(tmp_path / "index")
    monkeypatch.setattr(folders, "write_array", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        add(["20 a"])
    assert contents(tmp_path / "index") == before


def test_writers_take_turns(add, near, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(add, ([f"{10 * i} a", f"{10 * i + 5} a"] for i in range(1, 5))))
    assert sorted(x for each in found for x in each.ids) == list(range(8))
    assert len(Index.load(tmp_path / "index", near)) == 8


def test_the_commands_fill_an_index_and_search_it(smd, write, tmp_path):
    first = write("sku,title\n7,Steel kettle 1.7 l\n8,Oak cutting board\n", "first.csv")
    second = write("title,shop\nWool blanket,x\nSTEEL KETTLE 1.7 L,y\n", "second.csv")
    index = tmp_path / "index"
    smd("dedupe", f"--data={first}", f"--index={index}")
    report = json.loads(smd("dedupe", f"--data={second}", f"--index={index}", "--json").stdout)
    assert report["ids"] == [2, 0]
    asked = write("a blanket of wool\noak board\n", "asked.txt")
    lines = smd("match", f"--data={asked}", f"--against={index}", "--top_k=1").stdout.splitlines()
    assert [line.split("\t")[4] for line in lines] == ["match_group", "2", "1"]
    assert [line.split("\t")[6:] for line in lines] == [
        ["match_sku", "match_title", "match_shop"],
        ["", "Wool blanket", "x"],
        ["8", "Oak cutting board", ""],
    ]


def test_another_choice_of_columns_is_refused_but_another_name_is_not(add):
    table = {"id": ["7"], "title": ["1 x"], "brand": ["Acme"]}
    add(table, column="title")
    for column in ("id", ["title", "brand"]):
        with pytest.raises(InputError, match="are from 'title', but"):
            add(table, column=column)
    assert add({"name": ["1 x"]}, column="name").ids == add(["1 x"]).ids == [0]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize(
    "flags", ["--drop --out=/dev/full", "--drop >/dev/full", "--json >/dev/full"]
)
def test_rows_that_were_never_delivered_are_not_saved(smd, write, tmp_path, flags):
    index = f"--index={tmp_path / 'index'}"
    first = write("text\nOak desk\n", "first.csv")
    smd("dedupe", f"--data={first}", index)
    second = write("text\nWool rug\n", "second.csv")
    command = [sys.executable, "-m", "launch.dedupe", f"--data={second}", index]
    failed = subprocess.run(f"{shlex.join(map(str, command))} {flags}", shell=True, stderr=-1)
    assert failed.returncode and b"No space left" in failed.stderr
    grown = write("text\nWool rug\nOak desk\nTin cup\n", "grown.csv")
    assert smd("dedupe", f"--data={grown}", index, "--drop").stdout == "text\nWool rug\nTin cup\n"
