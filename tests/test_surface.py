"""What a release has made public keeps working."""

import runpy
from pathlib import Path

import pytest

SURFACE = runpy.run_path(str(Path(__file__).parent / "fixtures/surface.py"))


@pytest.fixture(scope="module")
def current():
    return SURFACE["current"]()


def test_every_pinned_name_argument_and_flag_is_still_there(current):
    assert SURFACE["broken"](SURFACE["pinned"](), current) == []


def test_everything_public_is_pinned(current):
    new = sorted(map("".join, current.items() - SURFACE["pinned"]().items()))
    assert new == [], "If these are meant to be public, run `python tests/fixtures/surface.py`."


@pytest.mark.parametrize(
    ("arguments", "compatible"),
    [
        ("(a, b=, d=, *, c=)", True),
        ("(a=, b=, c=)", True),
        ("(a, b=, *, e=, c=, **more)", True),
        ("(a, d=, b=, *, c=)", False),
        ("(a, b, *, c=)", False),
        ("(a, *, b=, c=)", False),
        ("(a, b=, *, c=, e)", False),
        ("(a, b=, *, renamed=)", False),
        ("", False),
    ],
)
def test_a_signature_may_only_grow(arguments, compatible):
    assert (not SURFACE["broken"]({"f": "(a, b=, *, c=)"}, {"f": arguments})) == compatible
