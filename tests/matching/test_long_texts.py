"""`dedupe` and `match` on texts of many sentences."""

import pickle
import random

import numpy as np
import pytest

from smd_jax import Index, PairModel, find_duplicates, match
from smd_jax.base import progress
from smd_jax.matching import work
from smd_jax.matching.keywords import Keywords

CLAUSES = (
    "Borvik Ltd shall deliver 40 crates of 500 mg tablets to Anna Holm within the agreed period. "
    "Borvik Ltd does not insure the goods, and the buyer pays 950 pounds for the transport."
)


@pytest.fixture(scope="module")
def contract(prose):
    return f"{prose(0, 12)}\n\n{CLAUSES}\n\n{prose(1, 12)}"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("deliver 40", "delvier 40"),
        ("the agreed", "teh agreed"),
        ("and the buyer", "adn the buyer"),
        ("the transport", "the ransport"),
        ("Borvik Ltd shall", "Borvk Ltd shall"),
        (" crates of ", "\ncrates  of "),
    ],
)
def test_a_copy_with_one_typo_is_joined(contract, old, new):
    assert old in contract
    assert find_duplicates([contract, contract.replace(old, new)]).groups == [[0, 1]]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("950 pounds", "590 pounds"),
        ("500 mg", "500 mcg"),
        ("Anna Holm", "Anne Holm"),
        ("Anna Holm", "Vera Berg"),
        ("Borvik", "Borvak"),
        ("Anna Holm", "Anna Holx"),
        ("the transport", "the atransport"),
        ("the transport", "the #transport"),
        ("does not insure", "does insure"),
        ("does not insure", "does now insure"),
        ("the buyer pays", "the seller pays"),
        ("the transport.", "the transport. Please send it all back to us as soon as you can."),
    ],
)
def test_one_change_that_matters_keeps_them_apart(contract, old, new):
    assert old in contract
    assert find_duplicates([contract, contract.replace(old, new)]).groups == []


@pytest.mark.parametrize(
    "ends",
    [
        ("\nif late:\n    warn()\n    stop()", "\nif late:\n    warn()\nstop()"),
        (" The balance is (4208) today.", " The balance is 4208 today."),
        (" The fee is <s>waived</s> due.", " The fee is waived due."),
        (" It costs <s>$10</s> $8 now.", " It costs $10 <s>$8</s> now."),
    ],
)
def test_layout_that_changes_the_meaning_keeps_them_apart(contract, ends):
    for start in "Note this.", contract:
        first, second = (start + end for end in ends)
        assert find_duplicates([first, second, first + " "]).groups == [[0, 2]]


def test_several_copies_are_not_each_other_s_boilerplate(contract):
    edits = [
        ("the agreed", "te agreed"),
        ("for the transport", "fro the transport"),
        ("950", "590"),
    ]
    texts = [contract, *(contract.replace(*edit) for edit in edits)]
    assert find_duplicates(texts).groups == [[0, 1, 2]]


def test_values_that_trade_places_keep_them_apart(prose):
    form = f"Buyer:\n{{}}\n{prose(0)}\nSeller:\n{{}}\n{prose(1)}"
    assert find_duplicates([form.format("Holm", "Berg"), form.format("Berg", "Holm")]).groups == []


@pytest.mark.parametrize("length", [1, 9])
def test_sentences_or_paragraphs_that_trade_places_under_their_headings(prose, length):
    duty = "Pay the sum of {} before the end of the year. " * length
    form = (
        f"{prose(0)}\n\nAltex shall do the following:\n{{}}\n\nBorden shall do the following:\n{{}}"
    )
    much, little = (duty.replace("{}", x) for x in ("$40,000", "$200"))
    pair = form.format(much, little), form.format(little, much)
    assert find_duplicates(pair).groups == []


def test_a_changed_amount_gets_the_label_0(contract):
    pairs = [
        (contract, contract.replace("950", "590")),
        (contract, contract.replace("agreed", "agred")),
    ]
    assert PairModel.pretrained().predict(pairs).labels == [0, 1]


@pytest.fixture(scope="module")
def tickets(prose):
    """Each has a fault of its own, among sentences on anything."""
    rng = random.Random(0)
    names = ["".join(rng.choices("bdfgklmnprst", k=7)) for _ in range(80)]
    return [
        [f"The {x} job fails. {prose(2 * i + j, 2)} See {x}.log." for i, x in enumerate(names)]
        for j in (0, 1)
    ]


def test_rare_words_find_a_ticket_in_a_list_of_long_ones(tickets, tmp_path):
    index, queries = Index(tickets[0]), tickets[1]
    found = index.search(queries, top_k=3)
    assert np.mean([row in best for row, best in enumerate(found.rows)]) > 0.9
    assert index.weights == pytest.approx({"model": 0.1, "topic": 0, "overlap": 0.9})
    index.save(tmp_path / "index")
    for other in Index.load(tmp_path / "index"), pickle.loads(pickle.dumps(index)):
        assert other.search(queries[5:6], top_k=3).scores[0] == pytest.approx(
            found.scores[5], abs=1e-5
        )


def test_the_keywords_agree_with_their_formula():
    texts = ["red fox red", "blue fox", "red hen v1.2", "grey owl"]

    def vector(words):
        counts = {
            x: max(sum(x in y.replace(".", " . ").split() + y.split() for y in texts), 2)
            for x in words
        }
        found = {
            x: (1 + np.log(words.count(x)))
            * (1 + 1 / (1 + words.index(x) / 12))
            * np.log(7 / (n + 0.5)) ** 1.3
            for x, n in counts.items()
        }
        return {x: y / np.linalg.norm([*found.values()]) for x, y in found.items()}

    a, b = vector(["red", "fox", "red"]), vector(["new", "red", "hen", "v1", "v1.2"])
    keywords = Keywords(texts.__getitem__, 4)
    found = keywords.compare([texts[0], "New red hen, v1.2", "!"], np.array([[0, 1], [0, 2]]))
    assert pytest.approx(np.array([[a["red"] * b["red"], 1 / 5], [0, 0]]), abs=1e-6) == found.T
    _, nearest = keywords.nearest(keywords.whole, keywords.vectors(["A fox", "zebra"]), 3)
    assert np.sort(nearest).tolist() == [[-1, 0, 1], [-1, -1, -1]]


def test_the_model_still_reads_what_may_be_a_copy_in_such_a_list(tickets):
    texts = [
        *tickets[0],
        tickets[0][3].replace("fails", "fials"),
        "ice cream parlour",
        "icecream parlour",
    ]
    assert find_duplicates(texts).groups == [[3, 80], [81, 82]]


@pytest.mark.parametrize("model", [None, "mover"])
def test_progress_adds_up_to_the_whole(prose, model, monkeypatch):
    from contextlib import nullcontext

    totals, steps = [], []
    monkeypatch.setattr(
        work, "progress", lambda _, x, y: totals.append(x) or nullcontext(steps.append)
    )
    with progress.quiet():
        match([prose(0, 30)], [prose(1, 30), prose(2), "A short one"], model)
    assert sum(steps) == pytest.approx(sum(totals)) and min(steps) >= 0 and totals


def test_the_page_of_the_groups_shows_where_long_texts_differ(contract, prose, tmp_path):
    texts = [contract, contract.replace("agreed", "agred")]
    texts += [prose(5), prose(5).replace(".", " <i>590.", 1)]
    find_duplicates(texts, report=tmp_path / "groups.html")
    page = (tmp_path / "groups.html").read_text()
    assert "<mark>agred</mark>" in page and "<mark>590</mark>" in page and "<i>" not in page
