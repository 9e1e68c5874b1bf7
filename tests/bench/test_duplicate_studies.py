import json
import random

import numpy as np
import pytest

from baselines.studies import duplicate_scale
from smd_jax.bench.studies import duplicates, lists, records
from smd_jax.data import Pairs


def test_pairs_with_no_label_are_only_counted():
    labelled = [(0, 1), (0, 2), (3, 4), (4, 5)]
    questions = duplicates.Questions(list("abcdef"), labelled, np.array([1, 0, 1, 1], bool))
    figures = questions.figures({(0, 1), (0, 2), (1, 2)})
    assert figures == pytest.approx({"precision": 0.5, "recall": 1 / 3, "f1": 0.4, "unlabelled": 1})


@pytest.mark.parametrize("method", ["mover", "semhash"])
def test_a_method_joins_the_rows_that_the_labels_name(method):
    if method == "semhash":
        pytest.importorskip("semhash")
    pairs = [("How do I close it?", "How can I close it?"), ("Is it late?", "Rain fell in Peru")]
    questions = duplicates.Questions.of(Pairs.of(pairs, [1, 0]))
    record = duplicates._measure(method, None, 0.8, questions)
    assert (record["f1"], record["unlabelled"]) == (1, 0)


def test_the_whole_command_is_measured(tmp_path):
    text, draw = (
        "The old bridge over the river was rebuilt in stone after the flood",
        random.Random(0),
    )
    copies = [duplicate_scale.edited(text, draw) for _ in range(5)]
    assert len({text, *copies}) > 3
    (tmp_path / "list.txt").write_text("\n".join([text, *copies, "Do you ship to Peru?"]))
    record = duplicate_scale.measure(tmp_path / "list.txt", ["--threshold=0.8"])
    assert (record["rows"], record["groups"], record["dropped"]) == (7, 1, 5)
    assert 1e8 < record["bytes"] < 4e9


def test_a_study_prints_its_recorded_runs_as_tables_or_as_json(smd, tmp_path):
    key = {"method": "mover", "set": "sample", "seed": 0}
    run = key | {"seconds": 1, "test": {"pearson": 0.25}}
    records.Log(tmp_path / "presets.json").add(run)
    arguments = "study", "presets", "--methods=mover", "--data=sample", f"--out={tmp_path}"
    assert "| mover | 0.250 |" in smd(*arguments).stdout
    report = json.loads(smd(*arguments, "--json").stdout)
    assert report == {"version": 1, "study": "presets", "results": {"presets": [run]}}


def test_a_catalogues_first_matches_are_counted_over_all_rows_and_over_test_rows(write, tmp_path):
    write("id,name\n0,steel kettle\n1,desk lamp\n2,usb hub\n", "tableA.csv")
    write("id,name\n0,lamp for a desk\n1,kettle of steel\n2,hub for usb\n", "tableB.csv")
    for name, rows in {"train": "0,1,1", "valid": "1,0,1", "test": "2,0,1\n2,2,0"}.items():
        write(f"ltable_id,rtable_id,label\n{rows}\n", f"{name}.csv")
    for method in ("pretrained", "character-tfidf"):
        assert lists._products(method, tmp_path, "name") == {"top-1": 2 / 3, "top-1, test rows": 0}
