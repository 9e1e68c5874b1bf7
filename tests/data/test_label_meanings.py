"""Labels mean what their file says."""

import json

import datasets
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from smd_jax import InputError, PairClassifier, PairModel, evaluate
from smd_jax.data import Labels, Layout, Pairs, load_dataset, load_split, read_pairs
from smd_jax.data.outliers import without_outliers
from smd_jax.tables.writing import write_table

LEFT, RIGHT = ["A dog runs", "Tea is hot"] * 6, ["A dog is running", "We left early"] * 6
PAIRS = list(zip(LEFT, RIGHT, strict=True))


def named(names, labels):
    table = datasets.Dataset.from_dict({"text1": LEFT, "text2": RIGHT, "label": labels})
    return table.cast_column("label", datasets.ClassLabel(names=names))


@pytest.fixture
def rte(tmp_path):
    named(["entailment", "not_entailment"], [0, 1] * 6).to_parquet(path := tmp_path / "a.parquet")
    return path


def test_class_names_say_which_is_positive(rte):
    for pairs in (read_pairs(rte), Pairs.of(pq.read_table(rte))):
        assert Labels.infer(pairs).classes == ("not_entailment", "entailment")
        assert evaluate(PairModel.pretrained(), pairs)["accuracy"] == 1


def test_class_numbers_still_reach_named_classes(rte, caplog):
    pairs, numbers = read_pairs(rte), Pairs.of(PAIRS, [0, 1] * 6)
    assert Labels.infer(pairs, positive="0").classes[1] == "entailment"
    saved = Labels.from_json(Labels.infer(pairs).to_json())
    assert saved.encode(numbers).tolist() == saved.encode(pairs).tolist() == [1, 0] * 6
    assert "took the label '0' for the model's class 'entailment'" in caplog.text
    assert Labels(("0", "1")).encode(pairs).tolist() == [0, 1] * 6


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx"])
@pytest.mark.parametrize("classes", [[0, 1, 2], [0, 1, 1], ["yes", "no", "no"], [0.0, 1.0, 2.0]])
def test_minus_one_among_classes_is_no_label(tmp_path, suffix, classes, caplog):
    labels = [*classes * 3, classes[0], -1, -1]
    path = tmp_path / f"a.{suffix}"
    write_table(path, ["text1", "text2", "label"], zip(LEFT, RIGHT, labels, strict=True))
    assert len(Labels.infer(load_dataset(path).train).classes) == len(set(classes))
    assert "Left out 2 of 12 pairs" in caplog.text


@pytest.mark.parametrize("labels", [[-1, 1], [-1, 0, 1], [-1, 0, 0.5, 1], [-2, -1, 0, 1]])
def test_minus_one_can_be_a_label(labels):
    assert len(Pairs.of(PAIRS, (labels * 6)[:12]).labelled()) == 12


def test_minus_one_in_python():
    labels = [1, 0] * 5 + [-1, -1]
    model = PairModel(epochs=0).fit(PAIRS, labels)
    assert (model.labels.classes, model.evaluate(PAIRS, labels)["pairs"]) == (("0", "1"), 10)
    assert PairModel(epochs=0, task="regression").fit(PAIRS, labels).labels.low == -1
    estimator = PairClassifier(epochs=0).fit(PAIRS, labels)
    assert (estimator.classes_.tolist(), estimator.score(PAIRS, labels)) == ([0, 1], 1)


@pytest.mark.parametrize(
    "rows",
    [
        [{"sent1": LEFT, "sent2": RIGHT, "labels": [1, 0] * 6}],
        [{"sent1": LEFT[:6], "sent2": RIGHT[:6], "labels": [1, 0] * 3, "lang": "en"}] * 2,
        [
            {"questions": {"id": [1, 2], "text": [*x]}, "label": 1 - i % 2}
            for i, x in enumerate(PAIRS)
        ],
        [{"q": [{"text": t} for t in x], "label": 1 - i % 2} for i, x in enumerate(PAIRS)],
        [{"texts": list(x), "label": 1 - i % 2} for i, x in enumerate(PAIRS)],
    ],
)
def test_nested_texts_load_as_they_come(write, rows):
    lines = write("".join(json.dumps(row) + "\n" for row in rows), "a.jsonl")
    (table := datasets.Dataset.from_list(rows)).to_parquet(parquet := lines.with_name("a.parquet"))
    in_memory = map(Pairs.of, (table, rows, pd.read_parquet(parquet)))
    for pairs in (read_pairs(lines), read_pairs(parquet), *in_memory):
        assert (pairs.texts, pairs.labels) == (PAIRS, ["1", "0"] * 6)


def test_a_row_of_another_shape_is_named(write):
    path = write('{"t": ["A b", "C d"], "label": 1}\n{"t": ["E f"], "label": 0}\n', "a.jsonl")
    with pytest.raises(InputError, match="line 2: 't' does not hold two texts"):
        read_pairs(path)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"genre": ["news", "fiction"] * 6}, None),
        ({"year": [2012, 2013] * 6, "class": ["a", "b"] * 6}, None),
        ({"gold_label": [-1] * 12}, None),
        ({"is_duplicate": [0] * 12, "gold_label": [1] * 12}, ["1"] * 12),
        ({"label": ["yes", "no"] * 6}, ["yes", "no"] * 6),
    ],
)
def test_a_test_files_label_is_the_one_that_training_used(tmp_path, columns, expected, caplog):
    for name, more in (
        ("train", {"gold_label": [1, 0] * 6}),
        ("test_a", columns),
        ("test_b", columns),
    ):
        pd.DataFrame({"text1": LEFT, "text2": RIGHT, **more}).to_csv(tmp_path / f"{name}.csv")
    test = load_dataset(tmp_path).test
    assert (test and test.labels[:12]) == expected
    assert caplog.text.count("has no labels") == (0 if expected else 2)
    assert set(load_split(tmp_path, "test").labels or ()) - {"-1"} == set(expected or ())


def test_evaluate_takes_the_column_that_training_used(smd, tmp_path):
    frame = pd.DataFrame({"a": LEFT, "b": RIGHT, "label": [0, 1] * 6, "mine": [1, 0] * 6})
    frame.to_csv(data := tmp_path / "a.csv")
    smd("train", f"--data={data}", "--label_column=mine", "--epochs=0", f"--out={tmp_path / 'm'}")
    found = smd("evaluate", f"--data={data}", f"--model={tmp_path / 'm'}", "--json").stdout
    assert json.loads(found)["accuracy"] == 1


@pytest.mark.parametrize("wild", [9999, -999, 45])
def test_a_wild_score_is_left_out_and_named(wild, caplog):
    pairs = Pairs.of(PAIRS, [*np.linspace(0, 5, 11), wild])
    assert without_outliers(pairs).labels == pairs.labels[:11]
    assert f"index 11: the label '{wild}' is far" in caplog.text


def test_skewed_scores_are_not_wild():
    for scores in (np.random.default_rng(0).exponential(size=600), [0] * 599 + [5]):
        assert len(without_outliers(Pairs.of(PAIRS * 50, scores))) == 600


def test_a_common_mark_for_unknown_is_left_out():
    pairs = Pairs.of(PAIRS * 10, [*np.arange(108) % 6, *[99] * 12])
    assert without_outliers(pairs).labels == pairs.labels[:108]


def test_a_dataset_on_disk_is_told_apart(tmp_path):
    named(["no", "yes"], [0, 1] * 6).save_to_disk(tmp_path)
    with pytest.raises(InputError, match="to_parquet"):
        load_dataset(tmp_path)


def test_a_label_chosen_by_number_is_followed_by_its_name(write):
    write("a,b,mine,n\nTea is hot,We left,yes,7\n", "train.csv")
    write("a,b,n,mine\nTea is hot,We left,7,no\n", "dev.csv")
    folder = write("Tea is hot,We left,5,1\nIt rains,We left,3,0\n", "test.csv").parent
    found = load_dataset(folder, Layout(label=3))
    assert (found.dev.labels, found.test.labels) == (["no"], ["5", "3"])
