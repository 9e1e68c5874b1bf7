import csv
import json

import pytest

LIST = """id,question,score
007,How do I close my account?,=1+1
8,What time do you open?,b
9,How can I close my account?,c
10,how do I close my account,d
11,,e
"""


@pytest.fixture
def data(tmp_path):
    (tmp_path / "list.csv").write_text(LIST)
    return tmp_path / "list.csv"


def table(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.reader(file))


def test_match_drops_the_rows_that_leaked(write, smd, tmp_path):
    long = "The ferry to the islands leaves at nine each morning and comes back before dusk"
    train = write(f"text\n{long}. Pay on board.\nHow can I change my address?\n", "train.csv")
    lines = ["id;text", f"1;{long}", "2;How can I change my adress?", "3;N/A", "4; Is tea healthy?"]
    test, flags = write("\r\n".join(lines) + "\r\n", "test.csv"), [f"--against={train}", "--drop"]
    for cut, gone in ("--overlap", 1), ("--threshold=0.94", 2):
        smd("match", f"--data={test}", *flags, cut, f"--out={tmp_path}/out.csv")
        kept = [line for line in lines if line != lines[gone]]
        assert (tmp_path / "out.csv").read_bytes() == ("\r\n".join(kept) + "\r\n").encode()
    write(f'{{"text": "{long}"}}\n{{"text":"Is tea healthy?"}}\n', "in/a.jsonl")
    smd("match", f"--data={tmp_path}/in", *flags, "--overlap", f"--out={tmp_path}/shards")
    assert (tmp_path / "shards/a.jsonl").read_text() == '{"text":"Is tea healthy?"}\n'
    assert "With no cut" in smd("match", f"--data={test}", *flags, ok=False).stderr


def test_a_word_above_ids_is_a_header(write, smd):
    rows = "".join(
        f"D{i};{name}\n" for i, name in enumerate(["Topf", "Uhr", "Hut", "Ball", "Topf"])
    )
    found = smd(
        "dedupe", f"--data={write(f'Nummer;Ware{chr(10)}{rows}', 'a.csv')}", "--column=2", "--json"
    )
    assert json.loads(found.stdout)["groups"] == [[0, 4]]


def test_dedupe_writes_groups_with_every_column(smd, data):
    out = data.with_name("groups.csv")
    report = json.loads(smd("dedupe", f"--data={data}", f"--out={out}", "--json").stdout)
    assert (report["groups"], report["keepers"], report["version"]) == ([[0, 2, 3]], [0], 1)
    assert table(out) == [
        ["group", "row", "keep", "score", "id", "question", "input_score"],
        ["0", "0", "True", "1.0", "007", "How do I close my account?", "'=1+1"],
        ["0", "2", "False", str(report["scores"][0][1]), "9", "How can I close my account?", "c"],
        ["0", "3", "False", "1.0", "10", "how do I close my account", "d"],
    ]


def test_dedupe_drops_rows_with_a_saved_model(smd, data, fast_model):
    fast_model.save(data.with_name("model"))
    out = data.with_name("clean.csv")
    flags = f"--model={data.with_name('model')}", "--threshold=0.3", "--drop", f"--out={out}"
    smd("dedupe", f"--data={data}", *flags)
    assert [row[0] for row in table(out)] == ["id", "007", "8", "11"]


def test_the_shared_repeats_form_one_group(smd, shared):
    result = smd("dedupe", f"--data={shared}/inputs/repeats.csv", "--json")
    assert json.loads(result.stdout)["groups"] == [[0, 2, 3, 4]]


def test_match_writes_the_columns_of_both_lists(smd, data):
    faq, out = data.with_name("faq.tsv"), data.with_name("out.csv")
    faq.write_text("question\tanswer\nWhen do you open?\tAt nine\nClose an account\tWrite to us\n")
    flags = f"--against={faq}", "--top_k=1", f"--out={out}", "--json"
    report = json.loads(smd("match", f"--data={data}", *flags).stdout)
    assert report["matches"] == [[1], [0], [1], [1], []]
    header, _, second, *_ = table(out)
    assert dict(zip(header, second, strict=True)) == {
        **{"row": "1", "rank": "1", "match_row": "0", "score": str(report["scores"][1][0])},
        **{"id": "8", "question": "What time do you open?", "input_score": "b"},
        **{"match_question": "When do you open?", "match_answer": "At nine"},
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("dedupe", "--data"),
        ("dedupe --data={0} --drop --out={0}", "overwrite"),
        ("dedupe --data={0} --drop --json", "--out"),
        ("dedupe --data={0} --out=groups.doc", "Cannot write"),
        ("dedupe --data={0} --left_column=id", "--column"),
        ("match --data=sample --against={0} --out={0}", "overwrite"),
        ("match --data={0} --against={0} --against_column=x", "--against_column"),
        ("study duplicates --parts=million --out=study", "--corpus"),
    ],
)
def test_bad_commands_are_refused(smd, data, arguments, message):
    assert message in smd(*arguments.format(data).split(), ok=False).stderr
    assert data.read_text() == LIST


def test_each_list_of_a_match_has_its_own_layout(smd, tmp_path):
    (tmp_path / "asked.csv").write_text("1;When do you open?\n2;Where is my parcel?\n")
    (tmp_path / "faq.tsv").write_text(
        "question\tanswer\nWhere is the parcel?\tLate\nWhen do you open\tNine\n"
    )
    flags = "--separator=semicolon", "--noheader", "--top_k=1", "--json"
    found = smd(
        "match", f"--data={tmp_path / 'asked.csv'}", f"--against={tmp_path / 'faq.tsv'}", *flags
    )
    assert json.loads(found.stdout)["matches"] == [[1], [0]]


PEOPLE = """name,email,phone,country
Vera Holm,vera.holm@example.org,,UK
Tom Ash,t.ash@example.org,555 0134,UK
Vera Hollm,vera.holm@example.org,555 0171,
Noor Malik,noor@example.com,555 0188,UK
Tom Ash,t.ash@example.org,555 0134,US
"""
FIELDS = "--column=name", "--column=email", "--column=phone"


def test_dedupe_by_confidence_merges_and_heeds_what_must_agree(smd, tmp_path):
    (data := tmp_path / "people.csv").write_text(PEOPLE)
    given = f"--data={data}", *FIELDS, "--confidence=0.5", "--must_agree=country", "--json"
    run = smd("dedupe", *given, "--merge", f"--out={(out := tmp_path / 'one.csv')}")
    found = json.loads(run.stdout)
    assert found["groups"] == [[0, 2]] and 0.5 <= found["confidences"][0][1] < 1
    assert found["evidence"]["email"][0][1] > 0 and found["evidence"]["phone"][0][1] == 0
    assert "What the likely copies show of each column" in run.stderr
    merged = "Vera Holm,vera.holm@example.org,555 0171,UK,0 2,name: Vera Holm | Vera Hollm"
    assert table(out)[1] == merged.split(",") and len(table(out)) == 5


def test_the_default_says_how_many_more_are_likely_and_labels_settle_them(smd, tmp_path):
    (data := tmp_path / "people.csv").write_text(PEOPLE)
    given = f"--data={data}", *FIELDS, "--column=country"
    assert "About 2 more row(s) are likely" in smd("dedupe", *given).stderr
    (labels := tmp_path / "labels.csv").write_text("row,match_row,label\n0,2,1\n")
    lines = smd("dedupe", *given, f"--labels={labels}").stdout.splitlines()
    assert lines[0].split("\t")[3:5] == ["score", "confidence"] and len(lines) == 3
    found = smd("match", *given, "--confidence=0.5", "--json").stdout
    assert json.loads(found)["matches"] == [[2], [4], [0], [], [1]]
