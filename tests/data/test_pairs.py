import numpy as np
import pytest

from smd_jax.base.errors import InputError
from smd_jax.data import Pairs

TEXTS = [("a", "b"), ("c", "d")]


@pytest.mark.parametrize(
    "texts", [TEXTS, tuple(map(list, TEXTS)), np.array(TEXTS), list(np.array(TEXTS)), Pairs(TEXTS)]
)
def test_texts_from_python(texts):
    assert Pairs.of(texts).texts == TEXTS


@pytest.mark.parametrize(
    ("labels", "spelt"),
    [
        ([True, None], ["True", None]),
        (np.array([0, 1]), ["0", "1"]),
        (np.array([0.1, 2], np.float32), ["0.1", "2.0"]),
        ((" yes", ""), ["yes", None]),
    ],
)
def test_labels_from_python(labels, spelt):
    assert Pairs.of(TEXTS, labels).labels == spelt


@pytest.mark.parametrize(
    ("texts", "labels", "message"),
    [
        ("pairs.csv", None, "list of pairs"),
        (("ab", "cd"), None, "item 0 is 'ab'"),
        ([("a", "b", 1)], None, "item 0"),
        ([("a", "b"), ("c", float("nan"))], None, "Pair 1 holds nan"),
        (TEXTS, [1], "2 pairs but 1 labels"),
        (TEXTS, "01", "list of labels"),
        (TEXTS, np.eye(2), "Label 0"),
        (TEXTS, np.array([1, np.nan]), "Label 1 is nan"),
    ],
)
def test_wrong_arguments(texts, labels, message):
    with pytest.raises(InputError, match=message):
        Pairs.of(texts, labels)


def test_labelled_keeps_places_and_counts_what_it_drops(caplog):
    pairs = Pairs(TEXTS, [None, "1"], "sets", [2, 9], ["news", "forums"]).labelled()
    assert (pairs.texts, pairs.where(0)) == (TEXTS[1:], "sets (forums), line 9")
    assert "1 of 2" in caplog.text


def test_labelled_refuses_to_leave_nothing():
    with pytest.raises(InputError, match=r"Layout\.label"):
        Pairs(TEXTS, None, "a.csv", [1, 2]).labelled()
    with pytest.raises(InputError, match="No pair"):
        Pairs(TEXTS, [None, None]).labelled()
