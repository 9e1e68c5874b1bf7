import csv
import functools
import itertools

import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support

import smd_jax
from smd_jax import InputError, PairModel
from smd_jax.data import read_pairs

# The `near` scorer finds texts alike whose numbers differ.
find_duplicates = functools.partial(smd_jax.find_duplicates, guards=False)
match = functools.partial(smd_jax.match, guards=False)

TABLE = {
    "id": ["a", "b", "c", "d", "e", "f"],
    "text": ["1 x", "2 x", "9 x", "10 x", "20 x", "23 x"],
    "kind": ["p", "p", "q", None, "r", "R"],
}


def figures(metrics):
    return [metrics[key] for key in ("precision", "recall", "f1")]


def test_each_point_of_the_curve_is_what_a_run_at_that_threshold_gives(near):
    random = np.random.default_rng(0)
    kinds = random.integers(12, size=60)
    texts = [f"{x:.1f}" for x in 10 + 6 * kinds + random.normal(0, 2, 60)]
    metrics = find_duplicates(texts, near, truth=kinds, threshold=0.9).metrics
    calls, pairs = near.calls, list(itertools.combinations(range(60), 2))
    assert calls <= 2 * len(pairs)  # No pair is scored twice in one order.
    for point in [metrics, *metrics["thresholds"][::4]]:
        groups = find_duplicates(texts, near, threshold=point["threshold"]).groups
        joined = {pair for group in groups for pair in itertools.combinations(group, 2)}
        said, gold = [pair in joined for pair in pairs], [kinds[a] == kinds[b] for a, b in pairs]
        expected = precision_recall_fscore_support(gold, said, average="binary")[:3]
        assert figures(point) == pytest.approx(expected)
    assert metrics["best"]["f1"] == max(point["f1"] for point in metrics["thresholds"])


@pytest.mark.parametrize(
    "truth",
    [
        "kind",
        [7, 7, 8, -1, 9, 9],
        [(0, 1), (5, 4)],
        ("pairs.csv", "a,b\nf,e\n"),
        ("pairs.csv", "first|second\nb|a\ne|f\n"),
        ("pairs.csv", "id,ltable_id,rtable_id,label\n0,a,b,1\n1,e,f,yes\n2,c,d,0\n3,a,f,\n"),
        ("pairs.csv", "one,other,right?\n,,(y/n)\na,b,y\ne,f,y\nc,d,n\n"),
        {"first": ["a", "e"], "second": ["b", "f"]},
        ("pairs.tsv", "text1\ttext2\n1 x\t2 x\n20 x\t23 x\n"),
    ],
)
def test_every_form_of_the_truth_gives_the_same_figures(near, write, truth):
    truth = write(truth[1], truth[0]) if isinstance(truth, tuple) else truth
    found = find_duplicates(TABLE, near, threshold=0.9, truth=truth)
    assert found.groups == [[0, 1], [2, 3]]
    assert figures(found.metrics) == [0.5, 0.5, 0.5]


def test_without_ids_pairs_are_row_numbers(near, write):
    found = find_duplicates(TABLE["text"], near, threshold=0.9, truth=write("0,1\n4,5\n"))
    assert figures(found.metrics) == [0.5, 0.5, 0.5]


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        ("sort", "no column 'sort'.*no such file"),
        ("id", "no two rows match"),
        ([1, 2], "a group for each row"),
        ([(0, 6)], "6, which is no row"),
        (("pairs.csv", "a,b\nc,z\n"), "line 2: 'z' is not the 'id'"),
        (("pairs.csv", "id1,id2,label\na,b,1\nc,d,maybe\n"), "line 3: the label 'maybe'"),
        (("pairs.csv", "id1,id2,label\na,b,\n"), "has a label yet"),
    ],
)
def test_a_truth_that_cannot_be_used_is_refused_before_the_work(near, write, truth, message):
    truth = write(truth[1], truth[0]) if isinstance(truth, tuple) else truth
    with pytest.raises(InputError, match=message):
        find_duplicates(TABLE, near, threshold=0.9, truth=truth)
    assert near.calls == 0


def test_match_counts_the_rows_that_have_a_true_match(near):
    faq = {"text": ["1 y", "8 y", "21 y"], "kind": ["p", "r", "q"]}
    metrics = match(TABLE, faq, near, top_k=2, truth="kind").metrics
    # The rows of p are right at once, those of r at the second place, and that of q never.
    assert (metrics["rows"], metrics["top_1"], metrics["recall_at_k"]) == (5, 0.4, [0.4, 0.8])
    assert figures(metrics)[:2] == [4 / 12, 4 / 5]
    strict = match(TABLE, faq, near, top_k=2, truth="kind", threshold=0.98).metrics
    assert figures(strict)[:2] == [1, 1 / 5]
    assert figures(strict) in map(figures, strict["thresholds"])


def test_a_review_is_spread_and_goes_back_in_once_it_is_labelled(sample, tmp_path):
    texts = list(dict.fromkeys(text for pair in sample.train.texts[:400] for text in pair))
    find_duplicates(texts, threshold=0.8, review=(file := tmp_path / "review.csv"))
    with file.open(encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.DictReader(stream))
    scores = np.array([float(row["model_score"]) for row in rows])
    assert len(rows) == 200 and not any(row["label"] for row in rows)
    assert np.all(np.diff(np.abs(scores - 0.8)) >= 0)
    assert np.histogram(scores, 5)[0].max() < 90
    assert all(texts[int(row["match_row"])] == row["text2"] for row in rows)

    for row, score in zip(rows[:150], scores, strict=False):
        row["label"] = int(score > 0.7)
    with file.open("w", encoding="utf-8", newline="") as stream:
        (writer := csv.DictWriter(stream, rows[0])).writeheader()
        writer.writerows(rows)
    assert find_duplicates(texts, truth=file).metrics["best"]["threshold"] == 0.7
    assert PairModel(epochs=0).fit(read_pairs(file)).dev_metrics["accuracy"] > 0.8
    with pytest.raises(InputError, match="already holds labels"):
        find_duplicates(texts, review=file)


def test_the_report_puts_the_doubtful_first_and_marks_what_differs(near, tmp_path):
    texts = ["1 red <b>", "1.1 red <b>", "9 one two", "10 one three", "30 alone"]
    find_duplicates(texts, near, threshold=0.9, report=(file := tmp_path / "groups.html"))
    page = file.read_text(encoding="utf-8")
    assert page.index("<mark>10</mark> one <mark>three</mark>") < page.index("red &lt;b&gt;")
    assert "<mark>9</mark> one <mark>two</mark>" in page
    assert "alone</" not in page.partition("<h2>In doubt")[0].partition('id="data"')[0]


@pytest.mark.parametrize("header", ["sku_a,sku_b\n", "ours,theirs\n", ""])
def test_ids_need_not_be_called_so(near, write, caplog, header):
    table = {"sku": [1, 2, 3, 4], "text": ["1 x", "2 x", "9 x", "20 x"]}
    found = find_duplicates(table, near, threshold=0.9, truth=write(header + "1,2\n"))
    assert found.metrics["f1"] == 1 and "header" not in caplog.text


def test_a_review_finds_its_rows_in_a_list_that_has_been_sorted(near, write):
    review = write("text1,text2,label,model_score,row,match_row\n1 x,2 x,1,0.95,0,1\n")
    for rows, column in (TABLE["text"][::-1], None), (TABLE, ["text", "kind"]):
        found = find_duplicates(rows, near, column=column, threshold=0.9, truth=review)
        assert found.metrics["f1"] == 1
    with pytest.raises(InputError, match="line 2: '1 x' is not the text of any row"):
        find_duplicates(TABLE["text"][1:], near, truth=review)


@pytest.mark.parametrize("one_to_one", [False, True])
def test_a_repeat_of_the_true_match_is_right(near, one_to_one):
    found = match(["1 x"], ["2 y", "2 Y", "9 y"], near, truth=[(0, 1)], one_to_one=one_to_one)
    assert found.rows[0][0] == 0 and found.metrics["top_1"] == found.metrics["recall"] == 1


@pytest.mark.parametrize("pairs", ["Our matches,\nours,theirs\na,902.0\n", "theirs,ours\n902,a\n"])
def test_a_truth_as_people_save_it(near, write, pairs):
    theirs = {"sku": [901, 902], "text": ["9 y", "1 y"]}
    assert match(TABLE, theirs, near, truth=write(pairs)).metrics["top_1"] == 1
