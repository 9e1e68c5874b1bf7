import pytest

from smd_jax.matching.guards import numbers_conflict, values_conflict


@pytest.mark.parametrize(
    ("left", "right", "conflict"),
    [
        ("on 2024-01-02", "on 2024-02-01", True),
        ("take 5 mg", "take .5 mg", True),
        ("it is -5 degrees", "it is 5 degrees", True),
        ("it ended 2-1", "it ended 1-2", True),
        ("at 10:30", "at 30:10", True),
        ("covid-19 cases", "covid 19 cases", False),
        ("Wait...5 days or 1,000", "wait 1000 or 5 days", False),
    ],
)
def test_a_number_is_read_whole(left, right, conflict):
    assert numbers_conflict(left, right) == conflict


@pytest.mark.parametrize(
    ("left", "right", "conflict"),
    [
        ("order 88213 of 3 may", "order 88218 of 3 may", True),
        ("take 5 mg", "take .5 mg", True),
        ("it is -5 degrees", "it is 5 degrees", True),
        ("two for $9.50", "2 for $9.5", False),
        ("due 2025-01-09", "due 9 january 2025", False),
        ("ring 020 7946 0123", "ring 02079460123", False),
    ],
)
def test_beside_a_model_that_reads_numbers_only_their_values_count(left, right, conflict):
    assert values_conflict(left, right) == conflict
