"""`Index`: a list that is prepared once, and then searched, changed, stored and shared."""

import datetime
import decimal
import json
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from smd_jax import Index, InputError, Mover, PairModel, find_duplicates, match
from smd_jax.inference import neighbours

CLOSE, SHUT = "How do I close my account?", "How can I close my account?"
PEOPLE = {
    "name": ["Ada Lund", "Rex Voll", None, "ADA LUND"],
    "town": ["Oslo", "Bonn", None, "Oslo"],
    "id": [2**60 + 1, 2, 3, 4],
    "born": [datetime.date(1990, 1, day) for day in (1, 2, 3, 4)],
    "owes": [decimal.Decimal("1.10"), None, None, decimal.Decimal("2.50")],
    "key": [b"\xff", b"b", b"c", b"d"],
}


class Stream:
    """A table that offers nothing but Arrow's stream interface, and can be read once."""

    def __init__(self, table):
        self._reader = table.to_reader(max_chunksize=3)

    def __arrow_c_stream__(self, requested_schema=None):
        return self._reader.__arrow_c_stream__(requested_schema)


@pytest.fixture(scope="module")
def questions(sample):
    return list(dict.fromkeys(text for pair in sample.train.texts for text in pair))[:400]


@pytest.fixture(scope="module")
def asked(sample):
    return [left for left, _ in sample.dev.texts[:40]]


def same(first, second):
    assert first.rows == second.rows
    np.testing.assert_allclose(first.scores, second.scores, atol=1e-5)


def stored_bytes(folder):
    return b"".join(file.read_bytes() for file in folder.iterdir())


@pytest.mark.parametrize("model", [None, "mover"])
@pytest.mark.parametrize("exact", [100, 1000])
def test_a_query_scores_alike_alone_and_in_any_batch(questions, asked, model, exact, monkeypatch):
    monkeypatch.setattr(neighbours, "EXACT", exact)
    index = Index(questions, model)
    batch = [*asked, "Acme KT-170 x9", "Ahoj, jak se dneska máš kamaráde?", questions[3].upper()]
    batch += [f"{text} Sent from the help desk of our shop, on a phone" for text in asked[:12]]
    found = index.search(batch)
    same(found, match(batch, questions, model))
    for row, query in enumerate(batch):
        alone = index.search([query])
        assert alone.rows == [found.rows[row]]
        assert alone.scores[0] == pytest.approx(found.scores[row], abs=1e-5)


def test_a_repeat_on_an_unknown_scale_owes_nothing_to_other_queries():
    class Length:
        def score(self, pairs):
            return [float(len(left)) for left, _ in pairs]

    assert Index(["ab", "cd"], Length()).search(["ab", "a long one"], 1).scores[0] == [2]


def test_a_score_is_made_of_its_parts(questions, asked):
    found = (index := Index(questions)).search(asked)
    own = PairModel.pretrained().score(
        [(query, questions[row]) for query, rows in zip(asked, found.rows) for row in rows]  # noqa: B905
    )
    frame = found.to_frame(parts=True)
    np.testing.assert_allclose(frame["model"], own, atol=1e-5)
    low = frame[(frame["model"] <= 0.9) & (frame["copy"] == 0)]
    mean = sum(share * low[name].clip(upper=0.94) for name, share in index.weights.items())
    assert len(low) > 100 and np.abs(low["score"] - low["model"]).max() > 0.05
    np.testing.assert_allclose(low["score"], mean, atol=1e-5)


def test_the_topic_does_not_lift_an_opposite(questions):
    found = Index(["Turn off the lights", *questions]).search(["Turn on the lights"], 1)
    assert found.rows == [[0]] and found.scores[0][0] < 0.76


@pytest.mark.parametrize("exact", [100, 1000])
def test_adding_and_removing_give_the_index_of_the_rows_that_are_left(
    questions, asked, exact, monkeypatch
):
    monkeypatch.setattr(neighbours, "EXACT", exact)
    index, gone = Index(questions[:150]), random.Random(0).sample(range(300), 70)
    assert index.add(questions[150:300]) == list(range(150, 300))
    index.remove(gone)
    index.add(questions[300:])
    left = [row for row in range(400) if row not in gone]
    found = index.search(asked, neighbours=80)
    fresh = Index([questions[row] for row in left]).search(asked, neighbours=80)
    assert len(index) == 330 and found.rows == [[left[x] for x in rows] for rows in fresh.rows]
    np.testing.assert_allclose(found.scores, fresh.scores, atol=1e-5)


def test_nothing_of_a_removed_row_is_left_in_the_folder(tmp_path):
    secret = "Zyxwv"
    table = pa.table(
        {
            "text": ["Steel kettle", f"{secret} lives at Quay Street", "Desk LAMP", "desk lamp"],
            "kind": pa.array(["b", secret, "a", "a"]).dictionary_encode(),
            "view": pa.array([x * 4 for x in ("a", secret, "b", "c")], pa.string_view()),
            "nested": [{"x": [y]} for y in ("a", secret, "b", "c")],
            "number": [1, int.from_bytes(secret.encode(), "little"), 3, 4],
        }
    )
    Index(table, column="text").save(folder := tmp_path / "index")
    index = Index.load(folder)
    index.add({"text": ["Wool rug", secret], "mixed": [1, secret]})
    index.remove([1, 2, 5])
    index.save(folder)
    assert not any(x in stored_bytes(folder) for x in (b"Zyxwv", b"zyxwv", b"LAMP", b"Quay"))
    frame = Index.load(folder).search(["Desk LAMP", secret], top_k=9).to_frame()
    assert set(frame["match_row"]) == {0, 3, 4}
    first = frame.iloc[0]
    assert (first["score"], first["match_kind"], first["match_view"]) == (1, "a", "cccc")


def test_nothing_is_saved_of_rows_that_a_table_had_lost_before(tmp_path):
    notes = ["Zyxwv asked to be forgotten", "A note that is to stay"]
    views, kinds = pa.array(notes, pa.string_view()), pa.array(notes).dictionary_encode()
    table = pa.table({"text": notes, "views": views, "kinds": kinds}).slice(1)
    Index(pa.concat_tables([table, table]), column="text").save(tmp_path / "index")
    assert b"Zyxwv" not in stored_bytes(tmp_path / "index")
    assert Index.load(tmp_path / "index").search().to_frame()["views"].tolist() == notes[1:] * 2


@pytest.mark.parametrize("rows", [[2], [-1], ["a"], [True], 0.5])
def test_a_row_that_it_lacks_is_refused(rows):
    with pytest.raises(InputError, match="has no row"):
        Index(["a", "b"], "mover").remove(rows)


def test_groups_last_and_one_that_loses_its_kept_row_is_formed_anew(near):
    index = Index(["10 a", "20 a", "9 a", "11 a", "10.5 a"], near, threshold=0.95, guards=False)
    assert index.search(["10"]).ids is None and near.calls == 5
    assert index.duplicates().ids == [0, 1, 2, 0, 0]
    index.add(["20.5 a", "30 a"])
    assert index.duplicates(threshold=0.2).groups[0][:2] == [0, 1]
    assert index.duplicates().ids == [0, 1, 2, 0, 0, 1, 6]
    index.remove([0, 5])
    found = index.duplicates()
    assert found.ids == [None, 1, 2, 0, 0, None, 6] and found.keep == [1, 2, 3, 6]
    assert found.scores == [[1, 0.975]] and found.to_frame()["row"].tolist() == [1, 2, 3, 4, 6]
    assert index.search(["11"], 1).ids == [[0]]


def test_it_groups_as_find_duplicates_does(questions):
    found, plain = (
        Index(questions, threshold=0.7).duplicates(),
        find_duplicates(questions, threshold=0.7),
    )
    assert len(plain.groups) > 20 and (found.groups, found.parts) == (plain.groups, plain.parts)
    assert [plain.ids[rows[-1]] for rows in plain.groups] == list(range(len(plain.groups)))
    assert len(set(plain.ids)) == len(plain.keep)


def test_the_command_goes_on_with_an_index_that_was_never_deduplicated(smd, write, tmp_path):
    Index([CLOSE, "Tea", SHUT]).save(folder := tmp_path / "index")
    data = write("text\ntea\nOak desk\n")
    assert "match_group" not in smd("match", f"--data={data}", f"--against={folder}").stdout
    assert (
        smd("dedupe", f"--data={data}", f"--index={folder}", "--drop").stdout == "text\nOak desk\n"
    )
    assert Index.load(folder).duplicates().groups == [[0, 2], [1, 3]]


def test_a_saved_index_is_mapped_and_gives_the_same(questions, asked, tmp_path, monkeypatch):
    monkeypatch.setattr(neighbours, "EXACT", 100)
    (index := Index(questions, "mover")).save(tmp_path / "index")
    loaded = Index.load(tmp_path / "index")
    assert isinstance(loaded._prepared.vectors.base, np.memmap)
    assert (
        loaded.search(asked)
        == index.search(asked)
        == pickle.loads(pickle.dumps(loaded)).search(asked)
    )


def test_saving_never_undoes_another_writers_rows(tmp_path):
    Index(["Tea"]).save(folder := tmp_path / "index")
    first, second = Index.load(folder), Index.load(folder)
    for index in first, second:
        index.add([CLOSE if index is first else "Oak desk"])
    first.save(folder)
    with pytest.raises(InputError, match="has changed since"):
        second.save(folder)
    assert Index.load(folder).search([SHUT], 1).rows == [[1]]


def test_a_damaged_folder_is_named(tmp_path):
    Index(["Tea", CLOSE]).save(folder := tmp_path / "index")
    for file in folder.iterdir():
        file.write_bytes((whole := file.read_bytes())[:-9] + b"?" * 9)
        with pytest.raises(InputError, match=file.name):
            Index.load(folder)
        file.write_bytes(whole)


def test_it_pickles_with_any_model(default_model, tiny_encoder, questions, asked, near):
    texts, queries = [*questions[:30], "a <s> [SEP] dog"], [*asked[:3], "the <s> [SEP] dog"]
    models = [None, Mover(), default_model, PairModel.load(tiny_encoder), near]
    for model in models:
        index = Index(texts, model)
        found, copy = index.search(queries), pickle.loads(content := pickle.dumps(index))
        assert copy.search(queries) == found and copy.add(["more"]) == [31]
        assert model or len(content) < 10**6


def test_threads_search_while_rows_come_and_go(questions, asked):
    index = Index(questions[:200])

    def work(turn):
        if turn % 5:
            return index.search([questions[turn], asked[turn]], 1).rows[0] == [turn]
        [row] = index.add([text := f"Order {turn} of oak desks"])
        found = index.search([text], 1).rows == [[row]]
        index.remove(row)
        return found

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(40)))
    assert index.search(asked) == Index(questions[:200]).search(asked)


def test_a_list_against_itself_finds_only_other_rows(questions):
    found = match([CLOSE, "Tea", SHUT, "", "tea", "TEA"], top_k=1)
    assert found.rows == [[2], [4], [0], [], [1], [1]]
    rows = Index(questions).search(top_k=2).rows
    assert all(len(others) == 2 and row not in others for row, others in enumerate(rows))
    with pytest.raises(InputError, match="needs two lists"):
        match([CLOSE, SHUT], one_to_one=True)


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pa.table, lambda x: Stream(pa.table(x))])
@pytest.mark.parametrize("saved", [False, True])
def test_records_keep_their_fields_and_types(kind, saved, tmp_path):
    index = Index(kind(PEOPLE), column=["name", "town"])
    if saved:
        index.save(tmp_path / "index")
        index = Index.load(tmp_path / "index")
    queries = kind({"town": ["Oslo", "Ada Lund", "Rome"], "name": ["Ada Lund", "Oslo", "Kim"]})
    frame = index.search(queries, threshold=0.94, keep_unmatched=True).to_frame()
    assert frame["row"].tolist() == [0, 1, 2] and frame["match_row"].isna().tolist() == [0, 1, 1]
    assert [frame[f"match_{name}"][0] for name in PEOPLE] == [x[0] for x in PEOPLE.values()]
    assert index.duplicates().to_frame()["born"].tolist() == PEOPLE["born"]


def test_odd_columns_come_back_as_they_went_in(tmp_path):
    views = pa.array(["x", "y"], pa.string_view())
    columns = {"mixed": [1, "1"], "dicts": [{"a": 1}, {"Zyxwv": [2.5]}], 7: ["Tea", "Oak desk"]}
    arrow = {
        "7": ["Tea", "Oak desk"],
        "kinds": pa.DictionaryArray.from_arrays([1, 0], views),
        "lists": pa.ListArray.from_arrays([0, 1, 2], views),
    }
    for table, column in (pd.DataFrame(columns), 7), (pa.table(arrow), "7"):
        index = Index(table, column=column)
        frame = index.search(table, 1).to_frame()
        for name, values in (columns if column == 7 else table.to_pydict()).items():
            assert frame[f"match_{name}"].tolist() == values
        index.remove(1)
        index.save(tmp_path / "index")
        assert b"Zyxwv" not in stored_bytes(tmp_path / "index")


def test_new_rows_and_queries_use_the_columns_of_the_index(smd, write, tmp_path):
    index = Index({"question": ["When do you open?"], "answer": ["At nine"]}, column="question")
    with pytest.raises(InputError, match="are from 'question', but these are from 'answer'"):
        index.add({"answer": ["At ten"]})
    index.add([CLOSE])
    assert index.search([SHUT], 1).to_frame()["match_question"].tolist() == [CLOSE]
    lamps = {"title": ["Desk lamp"] * 2, "brand": ["Acme", "Borvik"]}
    Index(lamps, column=list(lamps)).save(folder := tmp_path / "index")
    asked = write("title,brand\nDesk lamp,Borvik\n")
    printed = smd("match", f"--data={asked}", f"--against={folder}", "--top_k=1", "--json").stdout
    assert json.loads(printed)["matches"] == [[1]] and match(lamps, folder, top_k=1).rows == [
        [0],
        [1],
    ]
    assert "a saved index" in smd("dedupe", f"--data={folder}", ok=False).stderr


def test_a_stream_serves_for_pairs_and_for_one_column():
    pairs = pa.table({"text1": [CLOSE], "text2": [SHUT]})
    assert Mover().score(Stream(pairs)) == Mover().score([(CLOSE, SHUT)])
    assert find_duplicates(pa.chunked_array([[CLOSE], [None, SHUT]])).groups == [[0, 2]]


def test_to_frame_is_the_table_that_the_command_writes(smd, tmp_path):
    pq.write_table(table := pa.table(PEOPLE), data := tmp_path / "people.parquet")
    flags = f"--data={data}", "--column=name", "--parts", f"--out={tmp_path / 'out.parquet'}"
    jobs = {
        ("dedupe",): find_duplicates(table, column="name"),
        ("match", "--keep_unmatched"): match(table, column="name", keep_unmatched=True),
    }
    for command, found in jobs.items():
        printed = json.loads(smd(*command, *flags, "--json").stdout)
        written = pq.read_table(tmp_path / "out.parquet")
        frame = pa.Table.from_pandas(found.to_frame(parts=True))
        assert frame.to_pylist() == written.to_pylist() and printed["parts"] == found.parts
    assert written["row"].to_pylist() == [0, 0, 1, 2, 3, 3]
