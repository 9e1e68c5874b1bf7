"""`must_agree`, `labels` and `merge`."""

import csv
import itertools

import pandas as pd
import pytest

from smd_jax import Index, InputError, find_duplicates, match

SHOPS = {
    "name": [
        "Corner Bakery",
        "Corner Bakery",
        "Corner Bakery.",
        "The Corner Bakery",
        "Corner Bakery",
    ],
    "country": ["UK", "US", "", "us", "uk"],
}
RULES = [{}, {"threshold": 0.8}, {"confidence": 0.05}]


@pytest.mark.parametrize("rule", RULES)
def test_rows_that_must_agree_stay_apart_even_as_exact_repeats_or_through_a_blank(rule):
    found = find_duplicates(SHOPS, column="name", must_agree="country", **rule)
    assert found.groups[0] == [0, 2, 4] and found.groups[1:] in ([], [[1, 3]])


def test_a_blank_bridges_nothing(near):
    table = {"text": ["1 a", "1.5 a", "2 a"], "kind": ["x", "N/A", "y"]}
    assert find_duplicates(table, near, threshold=0.5, guards=False).groups == [[0, 1, 2]]
    found = find_duplicates(
        table, near, column="text", threshold=0.5, guards=False, must_agree="kind"
    )
    assert found.groups in ([[0, 1]], [[1, 2]])


@pytest.mark.parametrize("rule", [{}, {"one_to_one": True}, {"confidence": 0.5}])
def test_a_match_must_agree(rule):
    asked = {"name": ["Corner Bakery"] * 3, "country": ["US", "UK", "FR"]}
    listed = {"name": ["Corner Bakery"] * 2, "country": ["UK", "US"]}
    assert match(asked, listed, column="name", must_agree="country", **rule).rows == [[1], [0], []]


def test_an_index_keeps_what_must_agree(tmp_path):
    given = {"column": ["name", "country"], "index": tmp_path / "seen"}
    find_duplicates(
        {"name": ["Corner Bakery"], "country": ["UK"]},
        threshold=0.1,
        guards=False,
        must_agree="country",
        **given,
    )
    later = {"name": ["Corner Bakery", "Corner Bakeri"], "country": ["US", "UK"]}
    assert find_duplicates(later, guards=False, **given).ids == [1, 0]
    with pytest.raises(InputError, match="columns that are compared"):
        find_duplicates(SHOPS, column="name", must_agree="country", index=tmp_path / "other")
    assert len(Index(SHOPS, column="name").duplicates(must_agree="country").groups[0]) == 3


def test_a_column_that_is_not_there():
    with pytest.raises(InputError, match="county"):
        find_duplicates(SHOPS, column="name", must_agree="county")


TEXTS = [
    "How do I close my account?",
    "How can I close my account?",
    "Goodbye",
    "So long",
    "Farewell",
]
LABELS = [(0, 1, 0), (2, 3, 1), (4, 3, 1)]


@pytest.mark.parametrize("rule", [{}, {"threshold": 0.9}, {"confidence": 0.9}])
def test_labels_are_obeyed(rule):
    found = find_duplicates(TEXTS, labels=LABELS, **rule)
    assert found.groups == [[2, 3, 4]] and found.confidences == [[1, 1, 1]]
    assert max(found.scores[0][1:]) < 0.9


@pytest.mark.parametrize(
    "rule", [{}, {"threshold": 0.9}, {"confidence": 0.9}, {"one_to_one": True}]
)
def test_labels_are_obeyed_in_a_match(rule):
    found = match(TEXTS[:1], TEXTS[1:], top_k=1, labels=[(0, 0, 0), (0, 2, 1)], **rule)
    assert found.rows == [[2]] and found.confidences == [[1]]


def test_of_labels_that_contradict_each_other_the_mismatch_wins(caplog):
    found = find_duplicates(TEXTS[2:], labels=[(0, 1, 1), (1, 2, 1), (0, 2, 0)], confidence=0.5)
    assert len(found.groups[0]) == 2 and "1 pair(s) that are labelled 1 stay apart" in caplog.text


def test_labels_teach_what_the_list_could_not_show(people):
    table = people(300, copies=0, twins=0.5)
    things = list(zip(table["last"], table["born"], strict=True))  # Here twins are one thing.
    wanted = {
        (a, b) for a, b in itertools.combinations(range(len(things)), 2) if things[a] == things[b]
    }

    def errors(labels):
        given = {"column": ["first", "last", "born", "street", "town"], "labels": labels}
        groups = find_duplicates(table, confidence=0.5, **given).groups
        return wanted ^ {x for group in groups for x in itertools.combinations(group, 2)}

    before = errors(None)
    labels = [(*pair, int(pair in wanted)) for pair in sorted(before)[:15]]
    assert len(before) > 30 and len(errors(labels)) <= (len(before) - 15) / 2


def test_a_second_review_holds_the_first_labels_and_asks_nothing_twice(people, tmp_path):
    table, first, second = people(100, copies=0.5), tmp_path / "first.csv", tmp_path / "second.csv"
    find_duplicates(table, column=["first", "town"], review=first)
    review = pd.read_csv(first)
    assert (review["confidence"][:10] - 0.5).abs().mean() < (
        review["confidence"][-10:] - 0.5
    ).abs().mean()
    review.loc[:19, "label"] = 0
    review.to_csv(first, index=False)
    find_duplicates(table, column=["first", "town"], labels=first, review=second)
    with second.open(encoding="utf-8-sig") as lines:
        rows = list(csv.DictReader(lines))
    assert sum(bool(x["label"]) for x in rows) == 20 and not rows[0]["label"]
    assert len({(x["row"], x["match_row"]) for x in rows}) == len(rows)


def test_merge_fills_blanks_and_lists_disagreements():
    frame = pd.DataFrame({
        "name": ["Corner Bakery", "Mill Cafe", "corner bakery", "Corner Bakery.", "CORNER BAKERY"],
        "zip": pd.array([None, 1, 60601, 60602, 60602], "Int64"),
        "phone": ["N/A", None, None, "555", None],
    })  # fmt: skip
    merged = find_duplicates(frame, column="name", merge=True).to_frame()
    assert merged["zip"].tolist() == [60602, 1] and merged["phone"][0] == "555"
    assert merged["merged_rows"].tolist() == ["0 2 3 4", "1"]
    assert merged["disagreements"][0] == "zip: 60602 | 60601"
    assert list(merged)[:3] == list(frame) and pd.isna(merged["disagreements"][1])


def test_a_review_that_was_saved_in_another_unicode_form(tmp_path):
    file = tmp_path / "labels.csv"
    file.write_text("text1,text2,label,row,match_row\nCafe\u0301,Bistro,1,0,1\n", encoding="utf-8")
    assert find_duplicates(["Caf\xe9", "Bistro"], labels=file).groups == [[0, 1]]


def test_namibia_is_a_country_and_no_allergy_is_a_value():
    table = {
        "name": ["Vera Holm"] * 3,
        "country": ["NA", "US", "NA"],
        "allergy": ["None", "", "Nuts"],
    }
    merged = find_duplicates(table, column="name", must_agree="country", merge=True).to_frame()
    assert merged["country"].tolist() == ["NA", "US"] and merged["allergy"][0] == "None"
    assert merged["disagreements"][0] == "allergy: None | Nuts"


@pytest.mark.parametrize("order", [1, -1])
def test_a_pair_with_both_labels_stays_apart(order, caplog):
    assert find_duplicates(TEXTS, labels=[(0, 1, 0), (1, 0, 1)][::order]).groups == []
    assert "labelled both 1 and 0" in caplog.text


def test_the_first_row_is_kept_though_its_text_came_earlier_with_another_value():
    table = {
        "name": ["The Corner Bakery"] * 2 + ["The Corner Bakkery"],
        "country": ["UK", "US", "US"],
    }
    found = find_duplicates(table, column="name", must_agree="country", confidence=0.3)
    assert (found.groups, found.keepers) == ([[1, 2]], [1])


def test_a_label_chooses_before_an_exact_repeat():
    assert match(["Bakery"], ["Bakery", "Cafe"], one_to_one=True, labels=[(0, 1, 1)]).rows == [[1]]


def test_a_label_whose_row_has_gone_is_left_out_and_goes_to_no_namesake(caplog):
    table = {
        "first": ["John", "John", "Ida", "Ida", "Noor"],
        "last": ["Ash", "Berg", "Holm", "Falk", "Malik"],
    }
    review = {
        "text1": ["John, Zimmer", "Ida, Holm", "John, Ash"],
        "text2": ["John, Berg", "Ida, Falk", "Noor, Malik"],
        "row": [0, 3, 1],
        "match_row": [2, 4, 5],
        "label": [1, 1, 0],
    }
    assert find_duplicates(table, column=list(table), labels=review).groups == [[2, 3]]
    assert "'John, Zimmer' is not the text of any row" in caplog.text
