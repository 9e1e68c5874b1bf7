"""Splink on each public list, set up by hand, and trained with no labels."""

import collections
import logging
import re
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from smd_jax.base.imports import require

CUTS = (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 0.999, 0.9999)


class SetUp(NamedTuple):
    """A rule is columns or SQL terms that must be equal, with semicolons between them.

    Attributes:
        columns: How each is compared. Those that say nothing of a thing are left out.
        blocks: The rules that give the candidates. The first two also serve to train on.
        sure: Rules under which rows are one thing, to estimate how many are.
    """

    columns: dict[str, str]
    blocks: list[str]
    sure: list[str]


def _each(**kinds: str) -> dict[str, str]:
    return {column: kind for kind, columns in kinds.items() for column in columns.split()}


SET_UPS = {
    "febrl3": SetUp(
        _each(name="given_name surname address_1 address_2 suburb", exact="street_number state")
        | _each(code="date_of_birth soc_sec_id postcode"),
        ["date_of_birth", "postcode", "soc_sec_id", "given_name", "surname"],
        ["soc_sec_id", "given_name;surname;date_of_birth"],
    ),
    "splink-fake-1000": SetUp(
        _each(name="first_name surname", date="dob", exact="city", email="email"),
        ["first_name;surname", "dob", "first_name", "surname", "email"],
        ["email", "first_name;surname;dob"],
    ),
    "rldata10000": SetUp(
        _each(name="fname_c1 lname_c1", exact="fname_c2 lname_c2", code="born bm bd"),
        ["fname_c1;lname_c1", "born;bm;bd"],
        ["fname_c1;lname_c1;born;bm", "fname_c1;born;bm;bd", "lname_c1;born;bm;bd"],
    ),
    "census": SetUp(
        _each(name="attr1 attr2 attr5", exact="attr3", code="attr4"),
        ["attr2", "attr4;attr5", "attr1", "attr5"],
        ["attr2;attr4;attr5", "attr1;attr2"],
    ),
    "chicago-sites": SetUp(
        _each(text="site_name address", exact="zip", code="phone"),
        ["phone", "substr(address, 1, 8)", "substr(site_name, 1, 8)"],
        ["phone;substr(address, 1, 6)", "site_name;address"],
    ),
    "citations-stroke": SetUp(
        _each(text="title author journal", exact="year volume number", code="pages"),
        ["substr(title, 1, 20)", "year;volume", "substr(author, 1, 6)", "pages"],
        ["title;year"],
    ),
    "geo-settlements": SetUp(
        _each(name="name", place="latitude"),
        ["substr(name, 1, 4)", "round(latitude);round(longtitude)", "substr(name, 1, 3)"],
        ["substr(name, 1, 4);round(latitude, 1)"],
    ),
    "cddb": SetUp(
        _each(text="artist title", words="tracks", exact="year"),
        ["artist", "substr(title, 1, 8)", "substr(tracks, 1, 12)"],
        ["artist;title"],
    ),
    "musicbrainz-20k": SetUp(
        _each(words="title", text="artist album", exact="number year"),
        ["artist", "substr(album, 1, 8)", "substr(title, 1, 8)", "right(title, 8)"],
        ["substr(title, 1, 12);artist", "right(title, 10);substr(album, 1, 8)"],
    ),
}  # fmt: skip


def run(name: str, table: dict[str, list[str]]) -> tuple[float, Callable[[float], list[list[int]]]]:
    """The seconds that its whole job takes at 0.5, and what gives its groups at any cut."""
    import pyarrow as pa

    splink, set_up = require("splink", "This study"), SET_UPS[name]
    logging.getLogger("splink").propagate = False
    start = time.perf_counter()
    cleaned = {x.lower().replace(" ", "_"): [_clean(cell) for cell in y] for x, y in table.items()}
    cleaned["born"] = cleaned.get("by", [])  # SQL keeps that word for itself.
    frame: dict[str, Any] = {
        x: y for x, y in cleaned.items() if x in (*set_up.columns, "longtitude")
    }
    for column in (x for x, kind in set_up.columns.items() if kind == "words"):
        frame[f"{column}_words"] = [x and sorted(set(re.findall(r"\w+", x))) for x in frame[column]]
    for column in frame.keys() & {"latitude", "longtitude"}:
        frame[column] = [float(x) if x else None for x in table[column]]
    frame["unique_id"] = range(len(next(iter(table.values()))))

    def rules(given: list[str]) -> list[Any]:
        return [splink.block_on(*rule.split(";")) for rule in given]

    comparisons = [_comparison(*both) for both in set_up.columns.items()]
    settings = splink.SettingsCreator("dedupe_only", comparisons, rules(set_up.blocks))
    linker = splink.Linker(splink.DuckDBAPI().register(pa.table(frame)), settings, logging.ERROR)
    linker.training.estimate_probability_two_random_records_match(rules(set_up.sure), recall=0.7)
    linker.training.estimate_u_using_random_sampling(max_pairs=1e6, seed=1)
    for rule in rules(set_up.blocks[:2]):
        linker.training.estimate_parameters_using_expectation_maximisation(rule)
    pairs = linker.inference.predict(threshold_match_probability=min(CUTS))

    def groups_at(cut: float) -> list[list[int]]:
        found = collections.defaultdict(list)
        for row in linker.clustering.cluster_pairwise_predictions_at_threshold(
            pairs, cut
        ).as_record_list():
            found[row["cluster_id"]].append(row["unique_id"])
        return list(found.values())

    groups_at(0.5)
    return time.perf_counter() - start, groups_at


def _clean(cell: str) -> str | None:
    text = " ".join(cell.lower().split())
    return None if text in ("", "null") else text.lstrip("0'") or text


def _comparison(column: str, kind: str) -> Any:
    from splink import comparison_level_library as levels
    from splink import comparison_library as library

    if kind == "words":
        sides = f"{column}_words_l", f"{column}_words_r"
        share = "len(list_intersect({0}, {1})) / least(len({0}), len({1}))".format(*sides)
        steps = [levels.CustomLevel(f"{share} >= {x}") for x in (0.95, 0.75, 0.5)]
        return library.CustomComparison(
            [levels.NullLevel(column), *steps, levels.ElseLevel()], column
        )
    if kind == "place":
        return library.DistanceInKMAtThresholds(column, "longtitude", [1, 5, 25])
    makers = {
        "name": lambda: library.NameComparison(column),
        "date": lambda: library.DateOfBirthComparison(column, input_is_string=True),
        "email": lambda: library.EmailComparison(column),
        "text": lambda: library.JaroWinklerAtThresholds(column, [0.95, 0.88, 0.75]),
        "code": lambda: library.DamerauLevenshteinAtThresholds(column, [1]),
        "exact": lambda: library.ExactMatch(column),
    }
    found = makers[kind]()
    return (
        found.configure(term_frequency_adjustments=True)
        if kind in ("text", "code", "exact")
        else found
    )
