import subprocess
import sys

import pytest

from smd_jax.base.errors import InputError
from smd_jax.data import Pairs, in_memory

pd = pytest.importorskip("pandas", reason="needs the test extra")
datasets = pytest.importorskip("datasets", reason="needs the test extra")

TEXTS = [("A dog runs", "A dog is running"), ("It rains", "The sun is out"), ("NA", "007")]
LEFT, RIGHT = map(list, zip(*TEXTS, strict=True))
COLUMNS = {"idx": [7, 8, 9], "label": [1, 0, 1], "sentence2": RIGHT, "sentence1": LEFT}


def glue(labels):
    classes = datasets.ClassLabel(names=["entailment", "not_entailment"])
    return datasets.Dataset.from_dict({**COLUMNS, "label": labels}).cast_column("label", classes)


@pytest.mark.parametrize(
    "make",
    [
        dict,
        lambda columns: pd.DataFrame(columns, index=[2, 0, 1]),
        lambda columns: pd.DataFrame(columns).convert_dtypes().assign(tags=[[1], [], None]),
        lambda columns: pd.DataFrame(columns).to_dict("records"),
        datasets.Dataset.from_dict,
        lambda columns: datasets.Dataset.from_dict(columns).with_format("numpy"),
        lambda columns: datasets.Dataset.from_dict(columns).to_iterable_dataset(),
        lambda columns: datasets.Dataset.from_dict(columns).data.table,
    ],
)
def test_columns_are_found_by_name(make):
    pairs = Pairs.of(make(COLUMNS))
    assert (pairs.texts, pairs.labels) == (TEXTS, ["1", "0", "1"])
    assert Pairs.of(make(COLUMNS), ["a", "b", "c"]).labels == ["a", "b", "c"]


def test_columns_with_no_known_names():
    assert Pairs.of(pd.DataFrame(TEXTS, columns=["id", "target"])).texts == TEXTS
    pairs = Pairs.of(pd.DataFrame([(0, *TEXTS[0]), (1, *TEXTS[1])]))
    assert (pairs.texts, pairs.labels) == (TEXTS[:2], ["0", "1"])


def test_scores_can_be_preferred():
    frame = pd.DataFrame({**COLUMNS, "score": [4.5, 0.5, 2.0]})
    assert Pairs.of(frame).labels == ["1", "0", "1"]
    assert Pairs.of(frame, prefer_scores=True).labels == ["4.5", "0.5", "2.0"]


def test_a_class_label_gives_names_and_minus_one_is_blank():
    shuffled = glue([0, -1, 1]).select([2, 1, 0])
    for pairs in (Pairs.of(shuffled), Pairs.of(shuffled, shuffled["label"])):
        assert (pairs.texts, pairs.labels) == (TEXTS[::-1], ["not_entailment", None, "entailment"])


@pytest.mark.parametrize(
    ("labels", "spelt"), [([-1, 1, -1], ["-1", "1", "-1"]), ([-1.0] * 3, [None] * 3)]
)
def test_a_plain_minus_one_is_blank_only_when_all_are(labels, spelt):
    assert Pairs.of(datasets.Dataset.from_dict({**COLUMNS, "label": labels})).labels == spelt


@pytest.mark.parametrize("nullable", [False, True])
def test_missing_values_are_read_as_in_files(nullable, caplog):
    frame = pd.DataFrame({**COLUMNS, "sentence1": ["a", None, "c"], "label": [0.5, 1.5, None]})
    frame = frame.convert_dtypes() if nullable else frame
    for pairs in (Pairs.of(frame), Pairs.of(frame, frame["label"])):
        assert (pairs.texts[1], pairs.labels) == (("", RIGHT[1]), ["0.5", "1.5", None])
    assert "'sentence1' lacks 1 text(s), the first at position 1" in caplog.text


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pd.DataFrame({"text": LEFT, "label": [1, 0, 1]}), "'label' holds 1 at position 0"),
        (lambda: pd.DataFrame({"x": LEFT, "y": LEFT, "z": LEFT}), "name them text1 and text2"),
        (lambda: pd.DataFrame({"text": LEFT}), "Cannot tell"),
        (lambda: {"text1": LEFT, "text2": RIGHT[:1]}, "differ in length"),
        (lambda: {"text1": "a", "text2": "b"}, "each column to be a list"),
        (lambda: datasets.DatasetDict(train=glue([0, 1, 0])), r"data\['train'\]"),
    ],
)
def test_wrong_tables(make, message):
    with pytest.raises(InputError, match=message):
        Pairs.of(make())


def test_the_splits_of_a_dataset_dict():
    splits = datasets.DatasetDict(
        test=glue([-1] * 3), train=glue([0] * 3), validation=glue([1] * 3)
    )
    train, dev = in_memory.train_and_dev(splits)
    assert train is splits["train"] and dev is splits["validation"]
    with pytest.raises(InputError, match="no 'train' split"):
        in_memory.train_and_dev({"test": train})


def test_neither_library_is_imported_for_other_input():
    code = (
        "import sys; from smd_jax.data import Pairs; Pairs.of({'a': ['x'], 'b': [None]}, [1]);"
        "assert not {'pandas', 'datasets', 'pyarrow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
