"""The confidence, on small made-up lists whose copies are known."""

import itertools
import pickle
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from smd_jax import Index, InputError, find_duplicates, match
from smd_jax.conflicts.repeats import same_values
from smd_jax.matching import hierarchy
from smd_jax.matching.confidence import context, judge, network
from smd_jax.matching.confidence.values import cells_of, number

COLUMNS = ["first", "last", "born", "street", "town", "email"]


def pairs_of(groups):
    return {pair for group in groups for pair in itertools.combinations(group, 2)}


def true_pairs(table):
    things = table["thing"]
    return {
        (a, b) for a, b in itertools.combinations(range(len(things)), 2) if things[a] == things[b]
    }


def f1(found, wanted):
    return 2 * len(found & wanted) / (len(found) + len(wanted))


@pytest.fixture(scope="module")
def customers(people):
    return people(400, copies=0.4)


@pytest.fixture(scope="module")
def likely(customers):
    return find_duplicates(customers, column=COLUMNS, confidence=0.5)


def test_it_finds_the_cut_by_itself(customers, likely):
    assert f1(pairs_of(likely.groups), true_pairs(customers)) > 0.97
    assert likely.confidence == 0.5 and likely.threshold is None
    for rows, keeper, chances in zip(
        likely.groups, likely.keepers, likely.confidences, strict=True
    ):
        assert chances[rows.index(keeper)] == 1 and min(chances) >= 0.5


@pytest.mark.parametrize("columns", [COLUMNS, ["email"], ["first", "last", "street"]])
def test_a_list_with_no_duplicates_has_none(people, columns):
    assert find_duplicates(people(500, copies=0), column=columns, confidence=0.5).groups == []


def test_a_household_is_not_one_person(people):
    table = people(300, copies=0.2, household=3)
    found = find_duplicates(table, column=COLUMNS, confidence=0.5)
    assert f1(pairs_of(found.groups), true_pairs(table)) > 0.95


def test_a_rare_value_says_more_than_a_town_and_a_blank_says_nothing(customers, likely):
    assert likely.columns["email"]["if_same"] > likely.columns["town"]["if_same"] + 1
    assert likely.columns["born"]["same"] > 0.7
    blanks = 0
    for number_, (rows, keeper) in enumerate(zip(likely.groups, likely.keepers, strict=True)):
        for place, row in enumerate(rows):
            added = {name: x[number_][place] for name, x in likely.evidence.items()}
            if added["rest"] is not None and not (
                customers["email"][row] and customers["email"][keeper]
            ):
                blanks += 1
                assert added["email"] == 0
            if added["rest"] is not None and len(rows) == 2:
                chance = 1 / (1 + np.exp(-sum(added.values())))
                assert chance == pytest.approx(likely.confidences[number_][place], abs=0.02)
    assert blanks > 3


def test_groups_only_grow_as_the_cut_falls(customers):
    index = Index(customers, column=["first", "last", "town"])
    found = [pairs_of(index.duplicates(confidence=x).groups) for x in (0.999, 0.9, 0.5, 0.1, 0.01)]
    assert all(a <= b for a, b in itertools.pairwise(found)) and found[0] < found[-1]


def test_the_hierarchy_agrees_with_average_linkage():
    from scipy.cluster.hierarchy import fcluster, linkage

    rng, pairs = np.random.default_rng(0), np.array(list(itertools.combinations(range(14), 2)))
    for cut in 0.3, 0.5, 0.7:
        chances = rng.random(len(pairs))
        homes = fcluster(linkage(1 - chances, "average"), 1 - cut, "distance")
        found = hierarchy.groups(pairs, chances, cut, [], lambda *_: False)
        assert pairs_of(x.members for x in found) == {
            (a, b) for a, b in pairs if homes[a] == homes[b]
        }


def test_the_default_joins_what_the_list_excuses_and_says_how_many_more_are_likely(
    customers, likely
):
    found, by_score = (
        find_duplicates(customers, column=COLUMNS, threshold=x) for x in (None, 0.94)
    )
    assert pairs_of(by_score.groups) < pairs_of(found.groups) <= true_pairs(customers)
    assert len(found.drop) > 1.5 * len(by_score.drop) and min(map(min, found.confidences)) >= 0.95
    assert by_score.likely == pytest.approx(len(likely.drop) - len(by_score.drop), rel=0.15)


def test_the_default_keeps_twins_apart_in_a_list_that_has_copies_too(people):
    table = people(400, copies=0.3, twins=0.05)
    assert pairs_of(find_duplicates(table, column=COLUMNS[:-1]).groups) <= true_pairs(table)


@pytest.mark.parametrize("varying", ["invoice", "size"])
def test_the_default_keeps_a_series_apart_however_long_the_list(people, varying):
    base, rng = people(300, copies=0), random.Random(0)
    table = {name: [x for x in base[name] for _ in range(2)] for name in COLUMNS}
    sizes = [x for _ in range(300) for x in rng.sample(["small", "medium", "large"], 2)]
    table[varying] = sizes if varying == "size" else list(map(str, range(20_400, 21_000)))
    assert find_duplicates(table, column=list(table)).groups == []


def test_a_short_list_goes_by_the_pair():
    texts = [
        "How do I close my account?",
        "How can I close my account?",
        "Take 500 mg daily",
        "Take 500 mcg daily",
    ]
    assert find_duplicates(texts, confidence=0.5).groups == [[0, 1]]


@pytest.mark.parametrize("texts", [[], [""], ["one"], ["one", "One"], ["", "one", "two"]])
def test_a_list_with_hardly_any_texts(texts):
    found = find_duplicates(texts, confidence=0.5)
    assert found.confidences == [[1, 1]] * (texts == ["one", "One"]) and found.likely == 0
    assert len(found.to_frame(parts=True)) == 2 * len(found.groups)
    for matches in match(texts, ["zebra"], confidence=0.5), match(["zebra"], texts, confidence=0.5):
        assert not any(matches.confidences) and matches.to_frame(parts=True).empty


def test_values_in_the_wrong_column_and_near_places_still_match():
    rng = random.Random(1)
    names = sorted(
        {
            "".join(rng.choices("bdklmnrst", k=3)) + rng.choice(["ford", "by", "ton"])
            for _ in range(200)
        }
    )
    rows = [
        [x, rng.choice(names), f"{rng.uniform(40, 60):.4f}", f"{rng.uniform(0, 30):.4f}"]
        for x in names
    ]
    copies = [
        [b, a, f"{float(x) + 0.004:.3f}", f"{float(y) - 0.003:.3f}"] for a, b, x, y in rows[:60]
    ]
    table = dict(zip("abxy", zip(*rows, *copies, strict=True), strict=True))
    found = find_duplicates(table, column=list(table), confidence=0.5)
    assert f1(pairs_of(found.groups), {(i, len(rows) + i) for i in range(60)}) > 0.95


def test_two_lists_with_other_columns_match_and_a_row_may_have_no_match(people):
    table = people(240, copies=1, shuffled=False)
    listed = {name: table[name][:320:2] for name in COLUMNS}
    asked = {
        "mail": table["email"][1::2],
        "surname": table["last"][1::2],
        "dob": table["born"][1::2],
    }
    found = match(asked, listed, column=list(asked), against_column=COLUMNS, confidence=0.5)
    links = {(row, x) for row, others in enumerate(found.rows) for x in others}
    assert f1(links, {(i, i) for i in range(160)}) > 0.95
    assert list(found.columns) == ["email", "last", "born"]


def test_a_close_runner_up_lowers_the_confidence(people):
    table = people(200, copies=0)
    others = [f"{a} {b} Hospital" for a, b in zip(table["first"], table["last"], strict=True)]
    alone, beside = (
        match(["Kelmscot Hospital"], [*others, "Kelmscot Hospital (North)", *more], top_k=1)
        for more in ([], ["Kelmscot Hospital (South)", "Kelmscot Hospital (East)"])
    )
    assert beside.confidences[0][0] < min(alone.confidences[0][0] - 0.1, 0.6)


@pytest.mark.parametrize("noise", [0.2, 0.5])
@pytest.mark.parametrize("values", [("2024-01-01", "2024-02-01"), ("M", "XL"), ("Greta", "Rosa")])
def test_slips_that_have_nothing_to_do_with_copying_excuse_no_series(people, noise, values):
    base, rng = people(150, copies=0), random.Random(0)
    table = {name: [x for x in base[name] for _ in values] for name in COLUMNS[1:]}
    table["street"] = [x[:-4] if rng.random() < noise else x for x in table["street"]]
    table["varying"] = [*values] * 150
    assert find_duplicates(table, column=list(table)).groups == []


@pytest.mark.parametrize("width", [2, 4])
def test_the_default_reads_a_long_column_to_its_end(people, width):
    table, long = people(40, copies=0), "We have read the letter that you sent us last week. " * 8
    table = {name: [*x, x[0]] for name, x in table.items() if name in COLUMNS[: width - 1]}
    ends = [f"{long}We will {x} the house in the spring." for x in ("paint", "leave")]
    table["note"] = [ends[0], *(f"Note {i}" for i in range(39)), ends[1]]
    assert find_duplicates(table, column=list(table)).groups == []


def test_garbled_texts_are_not_alike():
    garbled = [x.encode().decode("cp1252", "ignore") for x in ("éèêàçù", "çàêéôî")]
    assert len(set(cells_of([*garbled, garbled[0]], 0))) == 2
    assert not set(cells_of(garbled, 0)) & set(garbled)
    assert cells_of(["Hämäläinen", "Đà Nẵng", "中华人民共和国"], 0) == [
        "Hämäläinen",
        "Đà Nẵng",
        "中华人民共和国",
    ]


def test_an_index_keeps_its_confidence_and_the_links(customers, likely, tmp_path):
    weeks = [{x: y[part] for x, y in customers.items()} for part in (slice(400), slice(400, None))]
    first = find_duplicates(
        weeks[0], column=COLUMNS, confidence=0.5, index=(folder := tmp_path / "seen")
    )
    with pytest.raises(InputError, match=r"grouped with `confidence=0\.5`"):
        find_duplicates(weeks[1], column=COLUMNS, threshold=0.9, index=folder)
    assert Index.load(folder).duplicates().confidences == first.confidences
    assert find_duplicates(weeks[1], column=COLUMNS, index=folder).confidence == 0.5
    assert f1(pairs_of(Index.load(folder).duplicates().groups), pairs_of(likely.groups)) > 0.97


def test_an_index_of_a_threshold_does_not_take_up_the_new_default(customers, tmp_path):
    find_duplicates(
        {x: y[:9] for x, y in customers.items()},
        column=COLUMNS,
        threshold=0.94,
        index=tmp_path / "seen",
    )
    found = find_duplicates(customers, column=COLUMNS, index=tmp_path / "seen")
    assert found.confidence is None and min(map(min, found.scores)) >= 0.94


def test_a_result_pickles_with_its_confidences(likely):
    again = pickle.loads(pickle.dumps(likely))
    assert (
        again == likely
        and again.confidences == likely.confidences
        and again.likely == likely.likely
    )


def test_another_model_has_its_say():
    class Contrary:
        def score(self, pairs):
            return np.array([float("zebra" in a + b and "close" in a + b) for a, b in pairs])

    texts = ["How can I close my account?", "A zebra is eating grass"]
    usual, contrary = (
        match(["How do I shut my account? close"], texts, x).confidences[0]
        for x in (None, Contrary())
    )
    assert contrary[1] < usual[0]


@pytest.mark.parametrize(
    "given",
    [{"confidence": 50}, {"confidence": float("nan")}, {"confidence": 0.5, "threshold": 0.9}],
)
def test_a_confidence_that_makes_no_sense(given):
    with pytest.raises(InputError, match="confidence"):
        find_duplicates(["a", "b"], **given)


def test_the_pure_functions_give_the_same_under_jit(likely):
    found, params = likely._doubts.judge, judge.shipped()[-1]
    web, last, rows = found._web, found._rounds[-1], np.arange(50)
    inputs = web.inputs(web.pairs[rows], web.evidence.take(rows), last.odds[rows], last)
    odds, cells = last.odds[rows], inputs.cells[..., :3]
    rivals = np.random.default_rng(0).normal(0, 4, (2, 50, 2, 12)).astype("f4")
    for function, given in [
        (network.weigh, (params, inputs)),
        (context.of_cells, (last.learnt, web.evidence.levels[rows], cells)),
        (lambda *x: context.of_rivals(*x, False), (odds, *rivals)),
        (
            context.learn,
            (
                odds,
                cells[..., 0],
                web.evidence.levels[rows],
                cells,
                cells[:, 0],
                odds > 0,
                rivals[0, :, 0],
            ),
        ),
    ]:
        both = function(*given), jax.jit(function)(*given)
        jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, rtol=2e-3, atol=2e-3), *both)
    slopes = jax.grad(lambda x: network.weigh(x, jax.tree.map(jnp.asarray, inputs)).odds.sum())(
        params
    )
    assert all(np.abs(x).sum() > 0 for x in slopes.values())


@pytest.mark.parametrize(
    ("a", "b"),
    [("1,250.00", "$1250"), ("2020-03-09", "09/03/2020"), ("4:05", "245"), ("2,5", "2.50")],
)
def test_one_number_in_two_formats(a, b):
    assert number(a) == number(b)


def test_which_cells_hold_the_same_value():
    cells = ["500.0", " 500", "York", "YORK.", "2.50", "2.5", "N/A", ""]
    assert same_values(cells) == [0, 0, 1, 1, 2, 2, -1, -1]
    assert same_values(["007", "7", "-7", "70", "7.000", "aB3xQ9", "Ab3Xq9"]) == list(range(7))


@pytest.mark.parametrize("ending", ["Jr", "III", "XL"])
def test_the_default_excuses_no_word_that_marks_the_next_in_line(people, ending):
    table, rng = people(300, copies=0.6, shuffled=False), random.Random(0)
    for row in range(1, len(things := table["thing"])):
        if things[row] == things[row - 1] and rng.random() < 0.5:
            table["first"][row] += " Marie"
    table = {name: [*x, x[0]] for name, x in table.items()}
    table["first"][-1] += f" {ending}"
    table["street"][-1] = table["street"][-1].replace("Street", "St")
    groups = find_duplicates(table, column=COLUMNS).groups
    assert any("Marie" in table["first"][x[1]] for x in groups) and len(
        things
    ) not in itertools.chain(*groups)


@pytest.mark.parametrize("refund", ["-{}", "({})"])
def test_the_default_keeps_a_refund_apart_from_its_charge(people, refund):
    table, rng = people(130, copies=0), random.Random(0)
    table["amount"] = [f"{rng.uniform(10, 5000):.2f}" for _ in range(130)]
    table = {name: [*x, *x[:10]] for name, x in table.items() if name != "thing"}
    table["amount"][130:] = map(refund.format, table["amount"][130:])
    table["street"][130:] = (x.replace("Street", "St") for x in table["street"][130:])
    assert find_duplicates(table, column=list(table)).groups == []


@pytest.mark.parametrize("form", ["{}", "C{}", "{:x}-4e1b-9c07"])
def test_a_column_of_row_ids_hides_no_copies(customers, form):
    ids = [form.format(10**7 + 7919 * row) for row in range(len(customers["thing"]))]
    found = find_duplicates(customers | {"id": ids}, column=["id", *COLUMNS], confidence=0.5)
    assert f1(pairs_of(found.groups), true_pairs(customers)) > 0.97


def test_a_ledger_of_two_months_has_no_copies(people):
    table = {name: [x for x in y for _ in range(2)] for name, y in people(150, copies=0).items()}
    table["month"] = ["2024-01-01", "2024-02-01"] * 150
    found = find_duplicates(table, column=["last", "street", "town", "month"], confidence=0.5)
    assert found.groups == []


def test_large_groups_of_loose_copies_are_found(people):
    base, rng, columns = people(25, copies=0), random.Random(0), COLUMNS[:5]

    def loosely(cell):
        at = rng.randrange(len(cell))
        return rng.choice([cell, cell, f"{cell}.", cell[:at] + cell[at + 1 :], ""])

    table = {"thing": [x for x in range(25) for _ in range(30)]}
    table |= {name: [loosely(base[name][x]) for x in table["thing"]] for name in columns}
    found = find_duplicates(table, column=columns, confidence=0.5)
    assert f1(pairs_of(found.groups), true_pairs(table)) > 0.85
