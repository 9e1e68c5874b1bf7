"""`match` with `overlap`, on made-up words, so that nothing is shared by chance."""

import csv
import json
import pickle
import random

import pytest

from smd_jax import Index, InputError, match
from smd_jax.bench.studies.long_texts import KINDS, leak
from smd_jax.matching.overlap import candidates

FOOTER = (
    "This message and its files are private, and meant only for the person to whom they were sent. "
    "If you are not that person, please tell the sender at once, and then delete every copy of it. "
    "We accept no liability for any harm that it may cause to your computer or to your data."
)


def words(seed, count=120):
    rng = random.Random(str(seed))
    return " ".join("".join(rng.choices("abdefgiklmnoprstu", k=7)) for _ in range(count))


@pytest.fixture(scope="module")
def train():
    return [words(seed) for seed in range(300)]


@pytest.fixture(scope="module")
def test(train):
    others, rng = [words(-seed) for seed in range(1, 21)], random.Random(0)
    return [leak(train[10 * i], KINDS[i % 4], others, rng) for i in range(20)] + others


def test_it_finds_each_kind_of_leak_and_nothing_else(train, test):
    found = match(test, train, overlap=True)
    assert found.rows == [[10 * i] for i in range(20)] + [[]] * 20
    assert found.shares[0] == [1] and found.match_shares[0] == [pytest.approx(1 / 3, abs=1e-3)]
    assert found.scores[:2] == [[1], [1]] and found.shares[2][0] > 0.9 > found.shares[3][0]


def test_the_spans_agree_with_a_plain_search_for_runs_of_five_words(train, test):
    found = match(test[:20], train, overlap=True)
    for row in (i for i in range(20) if KINDS[i % 4] != "edited"):
        texts = test[row], train[found.rows[row][0]]
        sides = [[x.strip('"') for x in text.split()] for text in texts]
        for side, [[(start, end)]] in enumerate([found.spans[row], found.match_spans[row]]):
            ours, theirs = sides[side], " ".join(sides[1 - side])
            starts = [i for i in range(len(ours) - 4) if " ".join(ours[i : i + 5]) in theirs]
            assert texts[side][start:end].strip('"').split() == ours[starts[0] : starts[-1] + 5]


def test_every_way_to_give_the_list_gives_the_same(train, test, tmp_path, monkeypatch):
    index, wanted = Index(train), match(test, train, overlap=True)
    index.save(tmp_path / "index")
    assert index.search(test, overlap=True) == wanted == pickle.loads(pickle.dumps(wanted))
    assert [index.search([x], overlap=True).spans[0] for x in test] == wanted.spans
    monkeypatch.setattr(candidates, "_CHARACTERS_AT_ONCE", 2000)
    for against in iter(train), index, tmp_path / "index", ({"text": x} for x in train):
        assert match(test, against, overlap=True) == wanted
    index.remove(0)
    assert index.add([test[25]]) == [300]
    assert [index.search(test, overlap=True).rows[i] for i in (0, 25)] == [[], [300]]


@pytest.mark.parametrize("count", [6, 200])
def test_boilerplate_does_not_count_but_what_stands_beside_it_does(count):
    listed = [f"{words(seed, 15)}. {FOOTER}" for seed in range(count)]
    queries = [f"{words(-1, 15)} {FOOTER}", f"Thanks! {FOOTER}", f"{words(-2, 30)} {listed[-1]}"]
    found = match(queries, listed, overlap=True)
    assert found.rows == [[], [], [count - 1]] and found.shares[2][0] < 0.3
    assert not any(match(listed, overlap=True).rows)


def test_a_text_that_leaked_many_times_is_no_boilerplate():
    text = words(0, 60)
    quoting = [f"{words(seed)} {text} {words(-seed)}" for seed in range(1, 100)]
    assert match([text], quoting, overlap=True).rows == [[0, 1, 2]]
    listed = quoting[:9] + [words(seed) for seed in range(200, 300)]
    assert match([f"Question seven: {text}"], listed, overlap=True).rows == [[0, 1, 2]]
    copies = [f"{text} {words(1)} {'x' * seed}" for seed in range(1, 100)]
    assert match([f"{words(2)} {text}"], copies, overlap=True).rows[0]


def test_within_one_list_a_row_does_not_find_itself(train):
    texts = [train[0], train[1], "", train[0], train[1][:400], "N/A", "N/A", train[2]]
    for found in match(texts, overlap=True), Index(texts).search(overlap=True):
        assert found.rows == [[3], [4], [], [0], [1], [], [], []]


def test_short_texts_overlap_only_if_they_are_the_same_or_one_holds_a_whole_sentence():
    question = "How can I learn to play the violin as an adult?"
    listed = ["Thank you", "thank you very much for all of your help", f"{words(0)} {question}"]
    queries = ["THANK YOU!", "Thank you very much for coming to see us", question, "", "..."]
    assert match(queries, listed, overlap=True).rows == [[0], [], [2], [], []]
    assert match([], listed, overlap=True).rows == [] and match(["a"], [], overlap=True).rows == [
        []
    ]


def test_a_script_with_no_spaces():
    rng = random.Random(0)
    a, b, c = ("".join(chr(0x4E00 + rng.randrange(3000)) for _ in range(90)) for _ in range(3))
    found = match([f"{a}「{b}」"], [c, f"{b}。{c}"], overlap=True)
    assert found.rows == [[1]] and found.spans == [[[(91, 182)]]]


def test_entities_are_read_and_spans_are_in_the_cell_as_its_file_has_it(smd, write, tmp_path):
    text = f"Für {words(0, 30)}"
    cell = f"{words(1, 3)}\r\n\r\n{text.replace('ü', '&uuml;').replace(' ', '&nbsp;')}"
    files = write(f"text\n{text}\n", "test.csv"), write(f'id,text\r\n1,"{cell}"\r\n', "train.csv")
    smd("dedupe", f"--data={files[1]}", f"--index={tmp_path}/index")
    for against in files[1], tmp_path / "index":
        found = smd("match", f"--data={files[0]}", f"--against={against}", "--overlap", "--json")
        assert json.loads(found.stdout)["match_spans"] == [[[[cell.index("F"), len(cell)]]]]


def test_a_threshold_is_a_share(train):
    query = f"{train[0][: 8 * 20]} {words(-1, 80)}"
    found = [match([query], train, overlap=True, threshold=x).rows for x in (None, 0.2, 0.21)]
    assert found == [[[]], [[0]], [[]]]


@pytest.mark.parametrize(
    "given", [{"confidence": 0.5}, {"model": "mover"}, {"one_to_one": True}, {"threshold": 50}]
)
def test_options_that_do_not_go_with_it(given):
    with pytest.raises(InputError, match=next(iter(given))):
        match(["a"], ["b"], overlap=True, **given)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_the_command_reads_the_list_in_parts(smd, train, test, tmp_path, suffix):
    from smd_jax.tables.writing import write_table

    listed = [[f"t{i}", x] for i, x in enumerate([words(-i, 9) for i in range(50, 2500)] + train)]
    write_table(tmp_path / f"train.{suffix}", ["id", "text"], listed)
    write_table(tmp_path / "test.csv", ["text"], [[x] for x in test])
    files = f"--data={tmp_path}/test.csv", f"--against={tmp_path}/train.{suffix}"
    out = tmp_path / "leaks.csv"
    printed = smd("match", *files, "--overlap", "--keep_unmatched", "--json", f"--out={out}")
    assert "20 of 40 rows overlap" in printed.stderr
    found, lines = json.loads(printed.stdout), list(csv.DictReader(out.open(encoding="utf-8-sig")))
    assert found["matches"][1] == [2460] and found["match_spans"][1] == [[[0, len(train[10])]]]
    assert [x["match_id"] for x in lines] == [f"t{2450 + 10 * i}" for i in range(20)] + [""] * 20
    assert lines[1]["match_spans"] == f"[0, {len(train[10])})" and lines[1]["match_share"] == "1.0"


def test_overlaps_say_that_they_have_no_confidence():
    found = match(["A first text"], ["A second text"], overlap=True)
    for name in "confidences", "evidence", "columns":
        with pytest.raises(InputError, match="no confidence"):
            getattr(found, name)
