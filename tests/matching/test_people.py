"""Relatives share all but a given name, and the default for records keeps them apart."""

import random

import pytest

from smd_jax import find_duplicates
from smd_jax.matching.confidence import people as names

NICKNAMES = {
    "Robert": "Bob",
    "William": "Bill",
    "Margaret": "Peggy",
    "Richard": "Dick",
    "Elizabeth": "Betty",
    "Edward": "Ted",
}
GIVEN = [
    *("Alice", "Brian", "Carol", "Dennis", "Emma", "Frank", "Gloria", "Henry", "Irene", "Jacob"),
    *("Karen", "Louis", "Megan", "Nathan", "Olivia", "Peter", "Rachel", "Simon", "Teresa", "Ivan"),
    *("Wendy", "Yvonne", "Oscar", "Laura", "Kevin", "Julia", "Helen", "George", "Fiona", "Eric"),
]
TURKISH = ["Ayşegül", "Mehmet", "Zeynep", "Hüseyin", "Gülsüm", "Çağatay", "Özlem", "Tuncay"]
TOWNS = ["Leeds", "York", "Hull", "Bristol", "Cardiff", "Swansea", "Dundee", "Exeter"]


@pytest.mark.parametrize(
    "pair",
    [
        ("John Smith", "Jane Smith"),
        ("Jane Smiht", "Smith, John"),
        ("Maria Lopez", "Mario Lopez"),
        ("Kirsten", "Kristen"),
        ("J. Smith", "John Smith"),
        ("María Luisa Gil", "María Jesús Gil"),
        ("Александр", "Александра"),
        ("Rajesh", "Ramesh"),
        ("Kaja", "Gaja"),
        ("Per Lind", "Gun Lind"),
        ("Ashley Lee", "Andrew Lee"),
        ("Joan Gray", "Gary Gray"),
        ("María Muñoz", "José María Muñoz"),
        ("Jean", "Jean-Marie"),
        ("Hương", "Hường"),
        ("Susan Williams (14985)", "Amy Williams (14985)"),
        ("Jim Brown, 12 Mill Lane, Leeds LS1 4AB", "Margaret Brown, 12 Mill Ln, Leeds"),
        ("Srta. Fernanda Vitória de Souza Rocha", "Sra. Camila Aparecida de Souza Rocha"),
        ("john.lee@example.org", "jane.lee@example.org"),
        ("Fiorino", "Fiorenzo"),
        ("王伟民", "王伟芳"),
        ("山田太郎", "山田次郎"),
        ("김민수", "김민지"),
    ],
)
def test_these_may_be_two_people(pair):
    assert names.are_others(*pair) and names.are_others(*pair[::-1])


@pytest.mark.parametrize(
    "pair",
    [
        ("Mike Smith", "Michael Smith"),
        ("Jonh Smiht", "SMITH, JOHN"),
        ("Mary Ann Lee", "Mary Lee"),
        ("Mary Ann", "Maryann"),
        ("José", "Jose"),
        ("Wolfgamg", "Wolfgang"),
        ("Поликарп", "Пликарп"),
        ("", "John"),
        ("Kearns, Michael and Valiant, Leslie", "M. Kearns and L. Valiant"),
        ("LS1 4AB", "YO1 7HH"),
        ("vholm@example.org", "vera.holm@example.com"),
    ],
)
def test_these_are_forms_of_one_name(pair):
    assert not names.are_others(*pair) and not names.are_others(*pair[::-1])


def test_which_columns_may_tell_relatives_apart():
    sources = ["shop", "phone"] * 20
    assert names.columns_of_names({0: GIVEN, 1: TOWNS, 2: sources}) == {0}
    assert names.columns_of_names({0: TURKISH, 1: TOWNS, 2: sources}) == {0, 1}
    assert names.columns_of_names({0: ["Jo Lee", *(f"{x} Plumbing Ltd" for x in TOWNS)]}) == {0}
    # Neither months nor the full names of staff stand in for the customers' names.
    for column in ["April", "May", "June"], [f"{x} Brown" for x in GIVEN]:
        assert names.columns_of_names({0: TURKISH, 1: column}) == {0, 1}


@pytest.mark.parametrize("columns", [["first", "last"], ["name"]])
def test_nicknames_among_the_copies_excuse_no_spouse(people, columns):
    homes, rng, rows = people(800, copies=0), random.Random(0), []
    for home, (last, street, town) in enumerate(
        zip(homes["last"], homes["street"], homes["town"], strict=True)
    ):
        first = rng.choice([*NICKNAMES] if home % 8 == 1 else GIVEN)
        phone, slipped = str(rng.randrange(10**7, 10**8)), street[:-11] + street[-10:]
        rows.append([first, last, street, town, phone, home])
        if home % 2:
            retyped = rng.choice([town, town[:2] + town[3:]])
            rows.append([NICKNAMES.get(first, first), last, slipped, retyped, phone, home])
        elif home % 20 == 0:
            spouse = rng.choice([x for x in GIVEN if x != first])
            rows.append([spouse, last, slipped, town, phone, -1 - home])
    fields = "first", "last", "street", "town", "phone", "person"
    table = dict(zip(fields, map(list, zip(*rows, strict=True)), strict=True))
    table["name"] = [f"{first} {last}" for first, last, *_ in rows]
    groups = find_duplicates(table, column=[*columns, "street", "town", "phone"]).groups
    assert all(len({table["person"][row] for row in group}) == 1 for group in groups)
    assert sum(len({table["first"][row] for row in group}) > 1 for group in groups) > 50
