import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from smd_jax.batching.encoded import EncodedPairs, scoring_batches
from smd_jax.batching.schedule import Schedule, bucket_lengths, work
from smd_jax.models.flow import FLOW
from smd_jax.text.encoding import TextReader
from smd_jax.text.words import WordTokenizer

READER = TextReader(WordTokenizer(["a", "b"]), 1024)


def test_every_length_to_100_is_scored_in_four_shapes():
    pairs = EncodedPairs.of([("a " * n, "b") for n in range(1, 101)], READER)
    batches = list(scoring_batches(pairs))
    assert len({batch.ids.shape for _, batch in batches}) == 4
    assert sorted(row for rows, _ in batches for row in rows) == list(range(100))
    for rows, batch in batches:
        assert batch.mask[: len(rows)].sum(-1).tolist() == [[row + 1, 1] for row in rows]
        assert not batch.mask[len(rows) :].any()


@given(st.lists(st.integers(0, 40), min_size=1, max_size=30), st.integers(1, 3))
def test_buckets_leave_the_least_work(lengths, most):
    def padded(chosen):
        return sum(work(min(c for c in chosen if c >= length)) for length in lengths)

    choices = itertools.combinations_with_replacement(range(4, 44, 4), most)
    least = min(padded(chosen) for chosen in choices if chosen[-1] >= max(lengths))
    found = bucket_lengths(np.array(lengths), most)
    assert len(found) <= most
    assert padded(found) == least


def test_a_few_long_texts_do_not_pad_the_rest_and_a_small_set_has_one_shape():
    lengths = np.random.default_rng(0).integers(5, 30, 500)
    for some, padded in (lengths, [32]), (np.append(lengths, 900), [32, 900]):
        schedule = Schedule.of(some, 32, 6, 0, price=FLOW.work_of_compiling)
        assert [length for length, _ in schedule.buckets] == padded


def test_an_epoch_holds_each_pair_once_in_an_order_set_by_seed_and_epoch():
    lengths = np.random.default_rng(0).integers(1, 101, 5000)

    def order(seed, epoch):
        schedule = Schedule.of(lengths, 32, 3, seed)
        steps = schedule.epoch(epoch)
        assert len({(size, length) for _, size, length in steps}) == 3
        assert all(len(rows) <= size and lengths[rows].max() <= n for rows, size, n in steps)
        return np.concatenate([rows for rows, _, _ in steps]).tolist()

    assert sorted(order(0, 3)) == list(range(5000))
    assert order(0, 3) == order(0, 3)
    assert order(0, 4) != order(0, 3) != order(1, 3)
