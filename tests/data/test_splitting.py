import pytest
from hypothesis import given
from hypothesis import strategies as st

from smd_jax.data import Pairs, split_off


def numbered(labels, groups=None):
    return Pairs([(str(i), "") for i in range(len(labels))], list(labels), groups=groups)


@given(st.text("abc", min_size=2, max_size=30), st.floats(0.01, 0.99), st.booleans())
def test_each_pair_lands_on_one_side(labels, fraction, stratify):
    pairs = numbered(labels)
    rest, held = split_off(pairs, fraction, 0, stratify=stratify)
    assert sorted(rest.texts + held.texts) == sorted(pairs.texts)
    assert set(rest.labels) == set(labels) if stratify else len(rest) > 0
    assert len(held) > 0 or (stratify and len(set(labels)) == len(labels))


def test_classes_keep_their_shares_and_the_seed_decides():
    pairs = numbered("a" * 80 + "b" * 20)
    first, again, other = (split_off(pairs, 0.1, seed, stratify=True)[1] for seed in (1, 1, 2))
    assert first.labels == list("aaaaaaaabb")
    assert first == again != other


@pytest.mark.parametrize("seed", range(8))
def test_small_sources_are_held_out_whole(seed):
    sizes = {"2012/par.train": 3, "2012/par.test": 3, "2013/news": 3, "2015/news": 3}
    sizes |= {"2015/images": 40, "2015/forums": 48}
    groups = [name for name, size in sizes.items() for _ in range(size)]
    _, held = split_off(numbered("x" * 100, groups), 0.12, seed, stratify=False)
    assert held.groups == groups[:12]


def test_a_group_that_has_a_class_to_itself_is_not_held_out():
    groups = ["small"] * 2 + ["big"] * 20 + ["bigger"] * 20
    rest, held = split_off(numbered("cc" + "ab" * 20, groups), 0.1, 0, stratify=True)
    assert (set(rest.labels), len(held)) == (set("abc"), 4)
