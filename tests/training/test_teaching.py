import itertools
import json
import types

import numpy as np
import pandas as pd
import pytest

from smd_jax import InputError, PairModel
from smd_jax.data import Dataset, Labels, Pairs, read_pairs, unlabelled
from smd_jax.data.overlap import text_key
from smd_jax.models.readout import Readout
from smd_jax.training.teaching import runner
from smd_jax.training.teaching.forming import form_pairs
from smd_jax.training.teaching.lessons import Teaching
from smd_jax.training.teaching.teacher import Teacher


class SharesAWord:
    """Knows the rule of `small_task`, on a scale of its own, and keeps what it was asked."""

    def __init__(self):
        self.asked = []

    def score(self, pairs):
        self.asked += pairs
        return np.array([7.0 * bool(set(a.split()) & set(b.split())) - 9 for a, b in pairs])


@pytest.fixture(scope="module")
def task(small_task):
    pairs = read_pairs(small_task[0])
    return Dataset("task", *map(pairs.take, (range(12), range(12, 60), range(60, 110))))


@pytest.fixture(scope="module")
def texts(small_task):
    """Those of the dev and test pairs are among them."""
    return [text for pair in read_pairs(small_task[0]).texts for text in pair]


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SMD_CACHE_DIR", str(tmp_path / "cache"))


def test_a_teacher_makes_up_for_few_labels_and_sees_no_held_out_text(task, texts, small_presets):
    teacher, settings = SharesAWord(), small_presets["fast"] | {"epochs": 3}
    model = PairModel(**settings).fit(
        task,
        teacher=teacher,
        unlabelled=[text.upper() for text in texts[30:60]] + texts,
        teacher_pairs=600,
    )
    assert model.evaluate(task.test)["accuracy"] >= 0.95
    held_out = {text_key(x) for pair in task.dev.texts + task.test.texts for x in pair}
    asked = {text_key(text) for pair in teacher.asked for text in pair}
    assert len(teacher.asked) == 600 and not asked & held_out
    assert text_key(texts[-1]) in asked


def test_a_teacher_changes_only_the_settings_that_were_not_given(task, small_presets, tmp_path):
    given = {k: v for k, v in small_presets["fast"].items() if k != "learning_rate"}
    model = PairModel(**given | {"dropout": 0.2, "epochs": 0, "optimizer": "adam"})
    for teacher, rate in [(SharesAWord(), 1e-3), (None, 2e-3)]:
        model.fit(task, teacher=teacher, teacher_pairs=teacher and 40).save(tmp_path / "model")
        saved = PairModel.load(tmp_path / "model").settings
        assert (saved.learning_rate, saved.dropout, saved.epochs) == (rate, 0.2, 0)


def test_targets_are_on_the_scale_of_the_labels(task):
    train = Pairs.of(task.dev, [1 + 4 * int(label) for label in task.dev.labels])
    readout = Readout(Labels(None, 1, 5))
    pairs, targets = Teaching(Teacher(SharesAWord(), 300, None)).lessons(train, [], readout, True)
    np.testing.assert_allclose(targets, np.where(SharesAWord().score(pairs) > -5, 2, -2), atol=0.05)


def test_formed_pairs_are_new_and_run_out_for_a_few_texts(sample):
    given = sample.train.texts[:50]
    formed = list(itertools.islice(form_pairs(given, [], set()), 2000))
    assert len({frozenset(pair) for pair in formed + given}) == 2050
    assert formed[:99] == list(itertools.islice(form_pairs(given, [], set()), 99))
    assert all(text.strip() for pair in formed for text in pair)
    assert list(form_pairs([], ["", " "], set())) == []
    assert list(itertools.islice(form_pairs([], ["猫", "!", "a"], set()), 5))


def test_a_stopped_teacher_goes_on_from_its_cache(tiny_cross, sample, tmp_path, caplog):
    model, pairs = PairModel.load(tiny_cross), sample.train.texts[:200]

    def stopping():
        yield from pairs[:70]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Teacher(model, 200, None).score(stopping())
    caplog.set_level("INFO", "smd_jax")
    _, outputs = Teacher(model, 200, None).score(pairs)
    np.testing.assert_allclose(outputs[:, 0], model.score(pairs), atol=1e-6)
    assert "200 pairs (64 from its cache)" in caplog.text
    for file in (tmp_path / "cache").rglob("results.safetensors"):
        file.write_bytes(file.read_bytes()[:-1] + b"!")
    np.testing.assert_array_equal(Teacher(model, 200, None).score(pairs)[1], outputs)
    assert "200 pairs (0 from its cache)" in caplog.text


def test_a_runner_computes_each_item_once(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "_BLOCK", 2)
    asked = []

    def lengths(items):
        asked.extend(items)
        return np.array([[len(item), 1] for item in items])

    run = runner.Runner(lengths, tmp_path)
    assert run(["a", "bb", "a", "ccc"]).outputs[:, 0].tolist() == [1, 2, 1, 3]
    assert run(["ccc"]).stored.all() and not len(run([]).outputs)
    outputs, _, stored = runner.Runner(lengths, tmp_path)(["dddd", "bb"])
    assert (outputs[:, 0].tolist(), stored.tolist()) == ([4, 2], [False, True])
    assert asked == ["a", "bb", "ccc", "dddd"]


def test_a_budget_in_minutes_gives_the_same_pairs_again(tiny_cross, sample, monkeypatch):
    clock = types.SimpleNamespace(monotonic=itertools.count(0, 25).__next__)
    monkeypatch.setattr(runner, "time", clock)
    model = PairModel.load(tiny_cross)
    first, _ = Teacher(model, None, 1).score(sample.train.texts)
    clock.monotonic = None
    assert Teacher(model, None, 1).score(sample.train.texts)[0] == first == sample.train.texts[:64]


def test_the_command_needs_no_labels(smd, tiny_cross, small_presets, texts, write, tmp_path):
    flags = [f"--{name}={value}" for name, value in small_presets["fast"].items()]
    flags += [f"--teacher={tiny_cross}", f"--out={tmp_path / 'model'}", "--teacher_pairs=200"]
    file = write("\n".join(texts), "texts.txt")
    report = json.loads(smd("train", *flags, f"--unlabelled={file}", "--epochs=0", "--json").stdout)
    assert report["dev"]["pairs"] == 20
    labels = PairModel.load(tmp_path / "model").labels
    assert 0 < labels.low < labels.high < 1
    card = (tmp_path / "model/README.md").read_text()
    assert "model-labelled, by a teacher" in card
    assert "They show agreement with the teacher" in card
    assert "model-index" not in card  # The hub would show those figures as accuracy.
    assert f"pairs that `{tiny_cross.name}` had scored" in card


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            "Is it open, or not?\nWhere is it?\nWho, me?\n",
            ["Is it open, or not?", "Where is it?", "Who, me?"],
        ),
        (
            "id,text,topic\n1,Is it open?,shops\n2,Where is it?,shops\n",
            ["Is it open?", "Where is it?"],
        ),
        ("text1,text2\nopen,shut\n", [("open", "shut")]),
        (
            "Is it open?\tIs it shut?\nWho is it?\tWhat is it?\n",
            [("Is it open?", "Is it shut?"), ("Who is it?", "What is it?")],
        ),
    ],
)
def test_an_unlabelled_file_is_a_list_or_pairs(write, content, expected):
    found = unlabelled.from_file(write(content, "more.txt"))
    assert found.texts + found.pairs == expected
    assert unlabelled.from_python(iter(expected)) == found


def test_an_unlabelled_file_needs_some_text(write):
    with pytest.raises(InputError, match=r"more\.csv: .*text.* has no text"):
        unlabelled.from_file(write("id,text\n1,\n2, \n", "more.csv"))


def test_an_unlabelled_frame_is_a_list_or_pairs():
    assert unlabelled.from_python(pd.DataFrame({"id": [1], "text": ["a"]})) == (["a"], [])
    assert unlabelled.from_python(pd.DataFrame({"q1": ["a"], "q2": ["b"]})) == ([], [("a", "b")])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"teacher": SharesAWord(), "unlabelled": [("", " ")]}, "`unlabelled` has no text"),
        ({"unlabelled": ["a"]}, "`unlabelled` needs a `teacher`"),
        ({"teacher": SharesAWord(), "unlabelled": ["a", "b"]}, "at least 10 different texts"),
        ({"teacher": SharesAWord(), "teacher_minutes": 0}, "must be above 0"),
        ({"teacher": 3}, "A teacher is a model"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        PairModel().fit(**options)
