"""The shortcuts that a long list takes, each beside the plain way."""

import csv
import dataclasses
import itertools
import os

import numpy as np
import pandas as pd
import pytest

from smd_jax import Index, find_duplicates, match
from smd_jax.base import parallel
from smd_jax.matching import nearby, sieve, statistics, work
from smd_jax.matching.candidates import Candidates
from smd_jax.matching.scorer import ListScorer
from smd_jax.text import readings
from smd_jax.text.readings import Readings, ReadTexts


def joined(found):
    return {pair for group in found.groups for pair in itertools.combinations(group, 2)}


def unsifted():
    scorer = ListScorer.of(None)
    marks = scorer.policy.sieve._replace(texts=10**9)
    return dataclasses.replace(scorer, policy=dataclasses.replace(scorer.policy, sieve=marks))


def test_the_sieve_spares_the_model_most_pairs_and_loses_few(questions, monkeypatch):
    counts, scores = [], sieve.hopeful
    monkeypatch.setattr(sieve, "hopeful", lambda *x, **y: counts.append(z := scores(*x, **y)) or z)
    ours, full = joined(find_duplicates(questions)), joined(find_duplicates(questions, unsifted()))
    assert len(full) > 500 and len(ours & full) >= 0.99 * len(full) and ours <= full
    assert np.concatenate(counts).mean() < 0.5


@pytest.mark.parametrize("name", ["near-misses.csv", "look-alikes.csv"])
def test_typos_and_formats_are_found_in_a_long_list_too(questions, shared, name):
    with (shared / "inputs" / name).open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    texts = [row[side] for row in rows for side in ("text1", "text2")]
    both = (joined(find_duplicates(texts + questions, model)) for model in (None, unsifted()))
    ours, full = ({pair for pair in pairs if pair[0] < len(texts)} for pairs in both)
    assert ours == full and len(full) > 10


def test_what_words_leave_behind_is_the_plain_sum(questions):
    network, texts = ListScorer.of(None).network, [*questions[:40], " ".join(questions[:12]), "7"]
    pairs = np.array(list(itertools.combinations(range(len(texts)), 2)))
    table = np.asarray(network.params["embedding"]["table"])

    def words(text):
        read = network.reader.encode([network.reader.prepare(text)])
        states = read.distinct.vectors(table)[read.tokens.ids][read.kinds & 6 == 0]
        masses = np.linalg.norm(states[:, :192], axis=1)
        return [
            (m, x[:192] / m, x[192:256]) for m, x in zip(masses, states, strict=True) if m > 0.45
        ]

    def left(ours, theirs):
        likeness = ([max(a @ c, max(b @ d, 0) ** 2) for _, c, d in theirs] for _, a, b in ours)
        return [x[0] * (1 - max(y)) ** 2 for x, y in zip(ours, likeness, strict=True)]

    each, expected = list(map(words, texts)), []
    for a, b in ((each[i], each[j]) for i, j in pairs):
        found = left(a, b) + left(b, a) if a and b else [0]
        expected.append([max(found), sum(found) * min(1, 16 / max(len(a), len(b), 1))])
    np.testing.assert_allclose(sieve.unmoved(network, texts, pairs, 0.45), expected, atol=1e-4)


def test_texts_that_were_read_once_are_as_if_read_anew(questions, monkeypatch):
    monkeypatch.setattr(readings, "_TEXTS_AT_ONCE", 50)
    reader = ListScorer.of(None).network.reader
    texts = [*questions[:200], "Das kostet zwei hundert Euro und ist die", "two hundred die"]
    kept = ReadTexts.of(texts, reader, Readings.of(reader, texts), np.arange(len(texts)))
    (some := kept.only(np.arange(1, 202, 4).clip(max=200))).append("two hundred die, unread")
    ours, fresh = Readings.of(reader, some).encoded(), reader.encode([*map(reader.prepare, some)])
    table = np.random.default_rng(0).normal(size=(reader.tokenizer.size, 2))
    for part in (
        lambda x: (x.words, x.kinds, x.tokens.offsets),
        lambda x: x.distinct.vectors(table)[x.tokens.ids],
        lambda x: x.tokens.ids[:, None] == x.tokens.ids,
    ):
        np.testing.assert_equal(part(ours), part(fresh))


def test_one_job_reads_each_text_once(questions, monkeypatch):
    read, plain = [], Readings._read
    monkeypatch.setattr(Readings, "_read", lambda x, y: read.extend(y) or plain(x, y))
    find_duplicates(questions)
    listed = [text for text in read if text in set(questions)]
    assert len(listed) == len(set(listed)) > 2000


def test_counts_and_shelves_give_what_a_whole_index_does(questions, people, monkeypatch):
    monkeypatch.setattr(work, "_BLOCK", 700)
    table = people(700, copies=0.4)
    columns, asked = list(table)[:-1], questions[:200]
    whole = Index(questions[200:]).search(asked), Index(table, column=columns).duplicates()
    monkeypatch.setattr(statistics, "_LARGE", 100)
    monkeypatch.setattr(nearby, "_SHELF", 300)
    lean = match(asked, questions[200:]), find_duplicates(table, column=columns)
    pd.testing.assert_frame_equal(whole[0].to_frame(parts=True), lean[0].to_frame(parts=True))
    assert (whole[1].groups, whole[1].confidences) == (lean[1].groups, lean[1].confidences)


def test_a_candidate_is_spare_or_far_only_if_it_always_was():
    def of(*rows):
        left, right, spare, far = np.array(rows).T
        return Candidates.of(left, right, spare, far)

    parts = [
        of((5, 2, 1, 0), (3, 3, 0, 0), (1, 2, 1, 1)),
        of((2, 5, 0, 1), (2, 1, 1, 1), (2, 5, 1, 1)),
    ]
    found = Candidates.merged([*parts, of((2**30 - 1, 0, 0, 1))])
    assert found.pairs.tolist() == [[0, 2**30 - 1], [1, 2], [2, 5]]
    assert (found.spare.tolist(), found.far.tolist()) == ([0, 1, 0], [1, 1, 0])


def test_processes_share_many_calls_and_keep_their_order():
    if parallel.cores() < 2:
        pytest.skip("needs two cores")
    assert os.getpid() not in parallel.in_processes(os.getpid, [()] * 40, least=32)
    assert parallel.in_processes(pow, [(x, 2) for x in range(99)], 32) == [x * x for x in range(99)]
    with parallel.alone():
        assert set(parallel.in_processes(os.getpid, [()] * 40, least=32)) == {os.getpid()}
