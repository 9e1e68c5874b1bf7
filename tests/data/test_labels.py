import json

import numpy as np
import pytest

from smd_jax.base.errors import InputError
from smd_jax.data import Labels, Pairs, read_pairs


def pairs_with(labels):
    labels = labels.split("|")
    return Pairs([("a", "b")] * len(labels), labels, "f.csv", list(range(2, len(labels) + 2)))


@pytest.mark.parametrize(
    ("labels", "classes", "codes"),
    [
        ("Yes|no|YES|No", ("no", "Yes"), [1, 0, 1, 0]),
        ("1|0|1.0|0.0", ("0", "1"), [1, 0, 1, 0]),
        ("1|no|TRUE", ("no", "1"), [1, 0, 1]),
        ("1|-1", ("-1", "1"), [1, 0]),
        ("10|9", ("9", "10"), [1, 0]),
        ("duplicate|unique", ("unique", "duplicate"), [1, 0]),
        ("entailment|not_entailment|Not Entailment", ("not_entailment", "entailment"), [1, 0, 0]),
        ("alike|non-alike", ("non-alike", "alike"), [1, 0]),
        ("close|different", ("different", "close"), [1, 0]),
        ("2|0|1", ("0", "1", "2"), [2, 0, 1]),
        ("similar|duplicate|different", ("different", "duplicate", "similar"), [2, 1, 0]),
    ],
)
def test_classes(labels, classes, codes):
    pairs = pairs_with(labels)
    found = Labels.infer(pairs)
    assert found.classes == classes
    assert found.encode(pairs).dtype == np.int32
    assert found.encode(pairs).tolist() == codes


@pytest.mark.parametrize("labels", ["4.5|0.5", "1|2|3|4|5", "0|3|5", "-1|0.25|1"])
def test_scores(labels):
    values = [float(label) for label in labels.split("|")]
    found = Labels.infer(pairs_with(labels))
    assert found == Labels(None, min(values), max(values))
    assert found.encode(pairs_with(labels)).dtype == np.float32
    assert found.encode(pairs_with(labels)).tolist() == values


def test_task_and_positive_settle_doubts(caplog):
    assert Labels.infer(pairs_with("0|1"), "regression").classes is None
    assert Labels.infer(pairs_with("1|2|3|x"), "classification").classes == ("1", "2", "3", "x")
    assert Labels.infer(pairs_with("cat|dog"), positive="CAT").classes == ("dog", "cat")
    assert not caplog.messages
    Labels.infer(pairs_with("cat|dog"))
    assert "`positive" in caplog.text


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ("4.5|0.5|maybe|1", {}, "f.csv, line 4: the label 'maybe' is not a number"),
        ("red|3|blue", {}, "line 3: the label '3' is a number"),
        ("1.5|inf|2", {}, "line 3"),
        ("1|1.0|yes", {}, "Every label"),
        ("2.5|2.50", {}, "Every score"),
        ("|".join(f"note {i}" for i in range(30)), {}, "too many"),
        ("1|no", {"task": "regression"}, "line 3"),
        ("0|1", {"task": "ranking"}, "`task`"),
        ("a|b", {"positive": "c"}, "`positive"),
        ("a|b|c", {"positive": "c"}, "`positive"),
    ],
)
def test_labels_that_cannot_be_learnt(labels, options, message):
    with pytest.raises(InputError, match=message):
        Labels.infer(pairs_with(labels), **options)


@pytest.mark.parametrize("classes", [("0", "1"), ("-1", "1"), ("not spam", "spam")])
def test_two_classes_accept_other_spellings(classes):
    assert Labels(classes).encode(pairs_with("YES|false|duplicate|0")).tolist() == [1, 0, 1, 0]


def test_a_spelling_follows_its_meaning_when_no_is_the_positive_class():
    labels = Labels.infer(pairs_with("yes|no"), positive="no")
    assert labels.encode(pairs_with("1|0")).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("classes", "labels"), [(("0", "1"), "1|2"), (("1", "2"), "1|0"), (None, "1|high")]
)
def test_an_unknown_label_names_its_line(classes, labels):
    with pytest.raises(InputError, match=r"f\.csv, line 3"):
        Labels(classes).encode(pairs_with(labels))


def test_json():
    for labels in (Labels(("no", "Yes")), Labels(None, 1.0, 5.0)):
        assert Labels.from_json(json.loads(json.dumps(labels.to_json()))) == labels
    with pytest.raises(InputError, match="damaged"):
        Labels.from_json({"classes": "ab"})


def test_awkward_inputs(shared):
    assert Labels.infer(read_pairs(shared / "inputs/word-labels.csv")).classes == ("no", "Yes")
    with pytest.raises(InputError, match=r"line 4.*maybe"):
        Labels.infer(read_pairs(shared / "inputs/mixed-labels.csv"))


def test_percentages_are_scores():
    pairs = pairs_with("90%|20 %|5,5%|100%")
    assert Labels.infer(pairs).encode(pairs).tolist() == pytest.approx([0.9, 0.2, 0.055, 1])
