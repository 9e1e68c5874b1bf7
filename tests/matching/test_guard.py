"""No row is dropped for a difference that nothing accounts for, whatever scores it."""

import csv
import datetime
import logging
import random
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from smd_jax import Index, PairModel, find_duplicates, match
from smd_jax.conflicts import repeats
from smd_jax.data.text_lists import read_file

ORDERS = ["Order 7714 is late", "Order 7741 is late"]
LEDGER = {
    "from": ["Ada Lund", "Ada Lund", "Voll Ltd", "ADA LUND"],
    "to": ["Voll Ltd", "Voll Ltd", "Ada Lund", "Voll Limited"],
    "out": ["90", "", "90", "90.00"],
    "in": ["", "90", "", "N/A"],
}


class Always:
    def score(self, pairs):
        return np.ones(len(pairs))


class Doubled(PairModel):
    def score(self, pairs):
        return 2 * super().score(pairs)


@pytest.mark.parametrize("model", [None, "mover", Always(), Doubled.pretrained()])
def test_every_scorer_is_guarded(model):
    rows = [*ORDERS, "Tramadol", "Trazodone", "The order 7714 is late"]
    assert find_duplicates(rows, model).groups == [[0, 4]]
    assert find_duplicates(ORDERS, model, threshold=0.5, guards=False).groups == [[0, 1]]
    assert match(ORDERS[:1], ORDERS[1:], model, threshold=0.5).rows == [[]]


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d %b %Y", "%m/%d/%Y", "%B %d, %Y", "%d.%m.%y"])
def test_each_day_has_its_own_report(form):
    days = [datetime.date(2032, 1, 1) + datetime.timedelta(n) for n in range(366)]
    assert not find_duplicates([f"Stock count {day:{form}}" for day in days]).groups


def test_a_value_counts_only_in_its_own_column():
    assert find_duplicates(LEDGER, column=list(LEDGER)).groups == [[0, 3]]
    assert match(LEDGER, LEDGER, column=list(LEDGER), top_k=1).rows[:3] == [[0], [1], [2]]


def test_an_index_remembers_the_columns_even_under_other_names(tmp_path):
    for row, case, group in [(0, str.upper, 0), (1, str.lower, 1), (1, str.title, 1), (3, str, 0)]:
        table = {case(name): cells[row : row + 1] for name, cells in LEDGER.items()}
        assert find_duplicates(table, column=list(table), index=tmp_path / "i").ids == [group]


@pytest.mark.parametrize("release", ["0.5.0-records", "0.6.0", "0.6.0-index"])
def test_a_stored_index_has_its_fields_and_values(release, smd, write, tmp_path):
    stored = Path(__file__).parents[1] / "fixtures" / release / "index-of-records"
    index = shutil.copytree(stored, tmp_path / "index")
    table = {"name": ["Ada Lund"] * 2 + ["Rex Voll"], "out": ["90", "", "12"], "in": ["", "90", ""]}
    assert find_duplicates(table, "mover", column=list(table), index=index).ids == [0, 2, 1]
    asked = write("text\nRex Voll\n")
    flags = ["--model=mover", "--top_k=1", f"--out={tmp_path / 'found.jsonl'}"]
    smd("match", f"--data={asked}", f"--against={index}", *flags)
    assert '"match_name": "Rex Voll", "match_out": 12' in (tmp_path / "found.jsonl").read_text()


def test_placeholders_match_nothing():
    rows = ["N/A", "N/A", "NULL", "NULL", "-", "-", pd.NaT, pd.NaT, "Nat", "Nat"]
    assert find_duplicates(rows).groups == [[8, 9]]
    assert match(["N/A"], ["N/A", "n/a"]).rows == [[]]


def test_one_swap_in_a_long_text_keeps_it_apart():
    text = "We met at noon and talked for an hour about what is still to do before the move. " * 9
    text += "After that the boxes will be {} in the yard, and we can all go home for the day."
    rows = [text.format(word) for word in ("stored", "burned", "stroed")]
    assert find_duplicates(rows[:2], guards=False).groups
    assert not find_duplicates(rows[:2]).groups and find_duplicates(rows[::2]).groups


@pytest.mark.parametrize(
    "pair",
    [
        ("Ada Lund, (202) 555-0178", "Ada Lund, +1 202 555 0178"),
        ("The train leaves at 18:30", "The train leaves at 6:30 pm"),
    ],
)
def test_a_copy_in_a_format_that_the_model_misses_is_joined(pair):
    assert PairModel.pretrained().score([pair])[0] < 0.94
    assert find_duplicates(pair).scores == [[1, 1]]


def test_a_lower_threshold_lets_more_conflicts_through():
    lone, longer = ["Trazodone", "Tramadol"], [f"Box of {x} for ward B" for x in ("Traz", "Tram")]
    joined = [
        [bool(find_duplicates(rows, Always(), threshold=x).groups) for x in (0.94, 0.88, 0.7)]
        for rows in (lone, longer)
    ]
    assert joined == [[False, False, True], [False, True, True]]


def test_the_page_names_what_kept_a_pair_apart(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    find_duplicates(LEDGER, column=list(LEDGER), threshold=0.94)
    assert "a difference keeps them apart" in caplog.text
    table = {"name": ["Ada", "Ada"], "<size>": ["x < 1", "x > 1"]}
    for index in None, tmp_path / "index":
        file = tmp_path / "groups.html"
        find_duplicates(table, Always(), column=list(table), report=file, index=index)
        assert (
            "&quot;&lt;&quot; against &quot;&gt;&quot; (symbol, in &lt;size&gt;)"
            in file.read_text()
        )


def test_ids_that_differ_only_in_case_are_not_all_compared(monkeypatch):
    draw, calls, recased = random.Random(0), [], repeats.recased
    ids = {"".join(draw.choice([x, x.upper()]) for x in "qk7wz3xv9jbp4tmrd") for _ in range(900)}
    monkeypatch.setattr(repeats, "recased", lambda *x: calls.append(1) or recased(*x))
    found = Index([f"Token {x}" for x in sorted(ids)], Always())
    again = found.search([f"token {x}." for x in sorted(ids)], top_k=1, neighbours=1)
    assert again.rows == [[row] for row in range(len(ids))]
    assert len(calls) < 12 * len(ids)


def test_the_shared_look_alikes(shared):
    with (shared / "inputs/look-alikes.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    joined = np.array([bool(find_duplicates([x["text1"], x["text2"]]).groups) for x in rows])
    same = np.array([row["same"] == "1" for row in rows])
    assert not joined[~same].any() and np.mean(joined[same]) >= 0.8


def test_no_shared_record_joins_another(shared):
    for file in (files := sorted((shared / "inputs/records").glob("*.csv"))):
        table = pd.read_csv(file, dtype=str, keep_default_na=False)
        columns = [name for name in table if name not in ("id", "true_group")]
        groups = find_duplicates(table, column=columns).groups
        assert groups and all(table["true_group"][rows].nunique() == 1 for rows in groups), file
    assert files


def test_distinct_drugs_all_stay(shared):
    assert not find_duplicates(read_file(shared / "data/names/Drug/a.csv").texts).drop
