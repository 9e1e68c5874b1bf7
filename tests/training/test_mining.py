"""Training from the labels that people have: groups, matches alone, triplets and two tables."""

import json

import numpy as np
import pytest

from smd_jax import InputError, PairModel, match
from smd_jax.data import Layout, Pairs, load_dataset, metrics, read_pairs, split_off
from smd_jax.data.groups import matching_pairs
from smd_jax.data.text_lists import as_list
from smd_jax.training import mining

THINGS = ["card", "parcel", "account", "invoice", "password", "refund"]
FRAMES = ["Where is my {}", "My {} is missing", "I lost my {}", "Help with the {}", "No {} yet"]
TABLE = {
    "text": [
        f"{frame.format(x)}{end}" for x in THINGS for frame in FRAMES for end in ("?", " now")
    ],
    "topic": [x for x in THINGS for _ in range(10)],
}
TOPIC = dict(zip(*TABLE.values(), strict=True))


def texts_of(pairs):
    return {text for pair in pairs.texts for text in pair}


def test_large_groups_lose_some_texts_to_dev():
    mined = mining.mine(matching_pairs(as_list(TABLE, "text", whole=True), "topic"), 0.2, 0)
    for pairs in mined.train, mined.dev:
        assert pairs.labels == [str(int(TOPIC[a] == TOPIC[b])) for a, b in pairs.texts]
    asked = {left for left, _ in mined.dev.texts}
    assert len(asked) == mined.queries.max() + 1 == 12 and not asked & texts_of(mined.train)
    assert not asked & {right for _, right in mined.dev.texts}
    assert 0.25 < mined.train.labels.count("1") / len(mined.train) < 0.5


def test_small_groups_go_to_dev_whole_and_mismatches_are_near(sample):
    matches = sample.train.take(i for i, label in enumerate(sample.train.labels) if label == "1")
    mined = mining.mine(matches, 0.15, 0)
    asked = {left for left, _ in mined.dev.texts}
    held = {text for pair in matches.texts if pair[0] in asked for text in pair}
    assert len(asked) > 30 and not held & texts_of(mined.train)
    wrong = [
        pair for pair, x in zip(mined.train.texts, mined.train.labels, strict=True) if x == "0"
    ]
    strangers = [(a, b) for (a, _), (_, b) in zip(wrong, wrong[::-1], strict=True)]
    model = PairModel.pretrained()
    assert model.score(wrong).mean() > model.score(strangers).mean() + 0.1


def test_first_ranks():
    labels, queries = np.array([0, 1, 1, 0, 0, 1]), np.array([0, 0, 0, 1, 2, 2])
    assert metrics.first_ranks([3, 1, 2, 9, 0, 5], labels, queries).tolist() == [2, np.inf, 1]


def test_a_list_with_categories_trains_and_reports_top_1(smd, write, tmp_path):
    file = write("topic,text\n" + "".join(f"{TOPIC[x]},{x}\n" for x in TOPIC))
    flags = f"--data={file}", "--group_column=topic", "--epochs=0", f"--out={tmp_path / 'm'}"
    dev = json.loads(smd("train", *flags, "--json").stdout)["dev"]
    same = PairModel(epochs=0).fit(TABLE, group_column="topic").dev_metrics
    assert dev["queries"] == 9 and dev["top_1"] == same["top_1"] > 0.7


@pytest.mark.parametrize(
    ("column", "message"),
    [("text", "must differ"), ("sort", "no column 'sort'"), ("n", "60 group")],
)
def test_a_column_that_gives_no_groups_is_refused(column, message):
    with pytest.raises(InputError, match=message):
        PairModel().fit(TABLE | {"n": range(60)}, group_column=column)


def test_triplets_give_two_pairs_and_keep_an_anchor_on_one_side(write):
    rows = "".join(f"question {i},answer {i},other {i}\n" for i in range(20))
    pairs = read_pairs(write(f"anchor,positive,negative\n{rows}"))
    assert pairs.texts[:2] == [("question 0", "answer 0"), ("question 0", "other 0")]
    assert pairs.labels == ["1", "0"] * 20
    rest, held = split_off(pairs, 0.3, 0, stratify=True)
    assert len(held) == 12 and not texts_of(rest) & texts_of(held)


def test_tables_of_triplets_and_of_positives_train(sample):
    anchors, others = map(list, zip(*sample.dev.texts[:40], strict=True))
    table = {"anchor": anchors, "positive": [f"So {x}" for x in anchors]}
    assert PairModel(epochs=0).fit(table).dev_metrics["top_1"] == 1
    assert PairModel(epochs=0).fit(table | {"negative": others}).dev_metrics["pairs"] == 12


def test_every_left_and_right_column_is_read(write):
    file = write(
        "label,left_id,left_title,left_price,right_id,right_price,right_title\n"
        "1,4,Steel kettle,9.5,5,,Kettle\n"
    )
    assert read_pairs(file).texts == [("Steel kettle, 9.5", "Kettle")]
    chosen = Layout(left=["left_price", "left_title"], right="right_title")
    assert read_pairs(file, chosen).texts == [("9.5, Steel kettle", "Kettle")]


def test_two_tables_with_id_pairs(write, tmp_path):
    write("id,name,brand\n7,Kettle,Acme\n3,Board,\n", "tableA.csv")
    write("id,name,brand\n3,Steel kettle,Acme\n", "tableB.csv")
    write("ltable_id,rtable_id,label\n7,3,1\n3,3,0\n", "train.csv")
    write("ltable_id,rtable_id\n7,3\n", "valid.csv")
    found = load_dataset(tmp_path)
    assert found.train.texts == [
        ("Kettle, Acme", "Steel kettle, Acme"),
        ("Board", "Steel kettle, Acme"),
    ]
    assert (found.train.labels, found.dev.labels) == (["1", "0"], ["1"])
    assert load_dataset(tmp_path, Layout(left="name")).dev.texts == [("Kettle", "Steel kettle")]
    write("ltable_id,rtable_id,label\n7,3,1\n3,7,0\n", "test.csv")
    with pytest.raises(InputError, match=r"test\.csv, line 3: '7' is not the 'id' of .*tableB"):
        load_dataset(tmp_path)


def test_a_dev_set_that_shares_its_texts_draws_a_warning(sample, caplog):
    PairModel(epochs=0).fit(Pairs.of(sample.train.texts, sample.train.labels))
    assert "also occur in training" not in caplog.text
    pairs = [(text, thing) for text in TOPIC for thing in THINGS]
    PairModel(epochs=0).fit(pairs, [TOPIC[text] == thing for text, thing in pairs])
    assert "both texts also occur in training" in caplog.text


def coded_messages(count, seed):
    """Two words stand for each category, and the other words say nothing of it."""
    draw = np.random.default_rng(seed)
    codes = [("zorp", "lemon"), ("quib", "violin"), ("flarn", "tiger"), ("mox", "cloud")]
    kinds = draw.integers(len(codes), size=count)
    texts = [
        f"{draw.choice(FRAMES).format(' '.join(draw.choice(THINGS, 4)))}, {draw.choice(codes[x])}"
        for x in kinds
    ]
    return texts, kinds


def test_groups_teach_which_words_count_and_the_saved_model_matches_alike(tmp_path):
    (texts, kinds), (asked, right) = coded_messages(80, 0), coded_messages(100, 1)
    model = PairModel(epochs=1).fit({"text": texts, "kind": kinds}, group_column="kind")
    model.save(tmp_path / "model")
    before, after, saved = (match(asked, texts, x) for x in (None, model, tmp_path / "model"))
    assert saved == after
    before, after = (np.mean(kinds[np.array(x.rows)[:, 0]] == right) for x in (before, after))
    assert after > max(before + 0.05, 0.95)


def test_groups_that_are_noise_leave_the_default_ranking():
    (texts, _), (asked, _) = coded_messages(80, 0), coded_messages(30, 1)
    texts = list(dict.fromkeys(texts))
    noise = np.random.default_rng(5).integers(4, size=len(texts))
    model = PairModel(epochs=1).fit({"text": texts, "kind": noise}, group_column="kind")
    assert match(asked, texts, model, top_k=1).rows == match(asked, texts, top_k=1).rows


def test_a_few_labels_keep_the_default_models_cut(sample):
    few = sample.train.take(range(40))
    said = PairModel(epochs=0).fit(few).predict(sample.test).labels
    assert list(map(int, said)) == PairModel.pretrained().predict(sample.test).labels
