"""Lists and pairs that lie in many files, on one machine."""

import datetime
import gzip
import json

import msgpack
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from smd_jax import InputError, PairModel, find_duplicates, match, score_files
from smd_jax.conflicts.kinds import Conflict
from smd_jax.data.datasets import read_list
from smd_jax.storage import job_folder

TEXTS = [
    *("How do I close my account?", "What time do you open?", "Where is my parcel?"),
    *("How can I close my account?", "Do you ship abroad?", "where is my parcel"),
]
PAIRS = {"id": [7, 8, 9], "text1": TEXTS[:3], "text2": TEXTS[3:]}


def lines(folder):
    return [json.loads(x) for file in sorted(folder.rglob("*.jsonl")) for x in file.open()]


@pytest.mark.parametrize("suffix", [".parquet", ".jsonl"])
def test_shards_are_one_list_in_the_order_of_their_names(shards, suffix):
    folder = shards({"id": range(6), "text": TEXTS}, suffix=suffix)
    for source in folder, str(folder / f"part-*{suffix}"):
        assert find_duplicates(source).groups == [[0, 3], [2, 5]]
    assert match(["Is delivery abroad possible?"], folder, top_k=1).rows == [[4]]


def test_dropping_keeps_each_shard_as_it_came(shards, smd, tmp_path):
    days = [datetime.date(2020, 1, day + 1) for day in range(6)]
    folder = shards({"day": days, "text": TEXTS, "size": np.arange(6, dtype=np.int8)})
    smd("dedupe", f"--data={folder}", "--drop", f"--out={tmp_path / 'clean'}")
    assert pq.read_table(tmp_path / "clean") == pq.read_table(folder).take([0, 1, 2, 4])


def test_the_shards_of_a_result_hold_the_lines_of_its_table(shards, smd, tmp_path):
    folder = shards({"id": range(6), "text": TEXTS})
    for command in ["dedupe", "--parts"], ["match", "--threshold=0.9", "--keep_unmatched"]:
        for out in "whole.parquet", "parts":
            smd(*command, f"--data={folder}", f"--out={tmp_path / out}")
        whole, parts = (pd.read_parquet(tmp_path / x) for x in ("whole.parquet", "parts"))
        pd.testing.assert_frame_equal(parts, whole.sort_values("row", ignore_index=True))


def test_keys_that_only_some_shards_have(write, tmp_path):
    write('{"name": "Acme Ltd"}\n{"name": "Borvik AB"}\n', "in/de/a.jsonl")
    write(
        '{"town": null, "name": "ACME Ltd", "n": 1}\n{"name": "Cole", "town": "Ely"}\n',
        "in/fr/a.jsonl",
    )
    found = find_duplicates(tmp_path / "in", column=["name", "town"], out=tmp_path / "out")
    assert found.groups == [[0, 2]]
    assert [list(x)[4:] for x in lines(tmp_path / "out")] == [["name"], ["name", "town", "n"]]
    assert (tmp_path / "out/fr/a.jsonl").is_file()
    with pytest.raises(InputError, match="no column 'twon'"):
        find_duplicates(tmp_path / "in", column=["name", "twon"])


def test_a_fault_names_its_shard_and_line(write, tmp_path):
    write('{"text": "One"}\n{"text": "Two"}\n', "in/a.jsonl")
    write('{"text": "One"}\n{"text": "Two"}\n{"text": \n', "in/b.jsonl")
    with pytest.raises(InputError, match=r"b\.jsonl, line 3"):
        find_duplicates(tmp_path / "in")
    with pytest.raises(InputError, match="matches no file"):
        find_duplicates(str(tmp_path / "in/*.parquet"))


def test_scores_go_on_from_the_shards_that_are_finished(shards, tmp_path):
    class Failing:
        def __init__(self, at):
            self.at, self.seen = at, []

        def score(self, pairs):
            self.seen += [left for left, _ in pairs if left in TEXTS[:2] or len(pairs) == 1]
            if [left for left, _ in pairs] == [self.at]:
                raise KeyboardInterrupt
            return np.array([len(left) for left, _ in pairs], float)

    folder, out = shards(PAIRS, suffix=".jsonl"), tmp_path / "out"
    with pytest.raises(KeyboardInterrupt):
        score_files(folder, out, Failing(TEXTS[1]), keep_columns=True)
    with pytest.raises(InputError, match="has not finished"):
        find_duplicates(out, column="text1")
    score_files(folder, out, second := Failing(None), keep_columns=True)
    assert second.seen == TEXTS[1:3]
    assert [(x["id"], x["score"]) for x in lines(out)] == [(7, 26), (8, 22), (9, 19)]


def test_another_job_or_a_changed_shard_starts_afresh(shards, tmp_path):
    folder, out = shards(PAIRS, suffix=".jsonl"), tmp_path / "out"
    score_files(folder, out, "mover")
    score_files(folder, out)
    expected = PairModel.pretrained().score(list(zip(TEXTS[:3], TEXTS[3:], strict=True)))
    assert [x["score"] for x in lines(out)] == pytest.approx(expected, abs=1e-6)
    (folder / "part-3.jsonl").unlink()
    (folder / "part-0.jsonl").write_text('{"text1": "A cat", "text2": "A cat"}\n' * 2)
    score_files(folder, out)
    assert [x["score"] for x in lines(out)] == pytest.approx([1, 1, expected[1]], abs=1e-6)


def test_scores_of_shards_as_one_table(shards, smd):
    printed = smd("score", f"--data={shards(PAIRS)}/*.parquet", "--keep_columns").stdout
    assert [line.split("\t")[-1] for line in printed.splitlines()] == ["id", "7", "8", "9"]


def test_no_file_of_the_users_is_replaced(shards, smd, write, tmp_path):
    folder, notes = shards({"text": TEXTS}), write("mine", "out/notes.txt")
    for out, message in (notes.parent, "holds other files"), (folder, "holds the input"):
        assert message in smd("dedupe", f"--data={folder}", f"--out={out}", ok=False).stderr
    first = folder / "part-0.parquet"
    failed = smd("dedupe", f"--data={folder}/*.parquet", f"--out={first}", ok=False)
    assert "would overwrite" in failed.stderr and notes.read_text() == "mine"
    for _ in range(2):  # A result within the input is no part of it.
        assert find_duplicates(folder, out=folder / "clean", drop=True).rows == 6


def test_a_folder_of_splits_is_still_a_data_set(write, smd, tmp_path):
    for split, text in ("train", "One"), ("test", "Two"):
        write(f'{{"text1": "{text}", "text2": "Three"}}\n' * 2, f"set/{split}.jsonl")
    assert "One" not in smd("score", f"--data={tmp_path / 'set'}").stdout


def test_lists_that_are_taken_for_a_data_set_are_told_of_patterns(write, smd, tmp_path):
    for split in "train", "test":
        write('{"id": 1, "text": "One"}\n{"id": 2, "text": "N/A"}\n', f"set/{split}.jsonl")
    with pytest.raises(InputError, match=r"a pattern such as '.*set.\*\.jsonl'"):
        read_list(tmp_path / "set")
    flags = f"--data={tmp_path}/set/test.jsonl", f"--against={tmp_path}/set/train.jsonl"
    warnings = smd("match", *flags).stderr
    assert "test.jsonl, 1 row(s)" in warnings and "train.jsonl, 1 row(s)" in warnings


def test_a_failed_job_leaves_the_last_result_and_no_input(shards, tmp_path):
    folder, out = shards({"text": TEXTS}), tmp_path / "out"
    with pytest.raises(InputError, match="no column"):
        find_duplicates(folder, column="typo", out=out, drop=True)
    with pytest.raises(InputError, match="has not finished"):
        match(TEXTS, out)
    find_duplicates(folder, out=out, drop=True)
    with pytest.raises(InputError, match="no column"):
        find_duplicates(folder, column="typo", out=out, drop=True)
    assert find_duplicates(out).rows == 4


def test_no_table_in_a_folder_is_passed_over(write, tmp_path):
    write('{"text": "One"}\n{"id": 2}\n', "in/a.jsonl")
    write('{"text": "Two"}\n{"text": "One"}\n', "in/part-0001.json")
    write("What this is", "in/README.md")
    (tmp_path / "in/z.json.gz").write_bytes(gzip.compress(b'{"text": "Two"}\n{"text": "Six"}\n'))
    assert find_duplicates(tmp_path / "in").groups == [[0, 3], [2, 4]]
    for name in "b.jsonl.zst", "b.csv", "b.json":
        other = write("text\nOne\n", f"in/{name}")
        with pytest.raises(InputError, match=f"also holds {name}"):
            find_duplicates(tmp_path / "in")
        other.unlink()


def test_a_result_is_not_read_as_a_shard(shards, smd):
    folder = shards({"text": TEXTS})
    failed = smd("dedupe", f"--data={folder}", f"--out={folder}/groups.jsonl", ok=False)
    assert "among the shards" in failed.stderr
    for _ in range(2):
        assert find_duplicates(f"{folder}/**/*.parquet", out=folder / "clean", drop=True).rows == 6


def test_shards_of_parquet_agree_on_their_types(shards, write, tmp_path):
    rows = zip(TEXTS[:3], (5, 7, 9.99), (None, None, {"a": 1}), strict=True)
    faq = [json.dumps({"text": text, "price": x, "more": y}) for text, x, y in rows]
    write("\n".join(faq), "faq/a.jsonl")
    match(shards({"text": TEXTS[:3]}), tmp_path / "faq", top_k=1, out=tmp_path / "out")
    found = pq.read_table(tmp_path / "out").to_pydict()
    assert found["match_price"] == [5, 7, 9.99] and found["match_more"] == [None, None, {"a": 1}]


def test_a_saved_step_holds_values_and_runs_no_code(tmp_path):
    value = [Conflict("name", "a\ud800", "b"), (np.eye(2, dtype="f2"), {(1, 2)}, None, 0.5)]
    job_folder.save_step(file := tmp_path / "step", value)
    np.testing.assert_equal(found := job_folder.load_step(file), value)
    assert found[0].left == "a\ud800" and found[1][0].dtype == np.float16
    file.write_bytes(msgpack.packb({"kind": "io.open", "parts": [str(tmp_path / "sprung"), "w"]}))
    with pytest.raises(InputError, match="damaged"):
        job_folder.load_step(file)
    assert not (tmp_path / "sprung").exists()
