"""What a list says of its own texts: rare spellings count, and boilerplate does not."""

import collections
import itertools
import random
import re
import string

import numpy as np
import pytest

from smd_jax import PairModel, find_duplicates, match
from smd_jax.matching import boilerplate, scoring
from smd_jax.matching.spelling import Search
from smd_jax.matching.statistics import Statistics
from smd_jax.models.policy import Policy, Weights

POLICY = Policy()
FOOTER = (
    "This message was sent from the customer portal of the shop, and any reply to it will be "
    "stored with your account for a year. We never ask for a password by mail, so please tell our "
    "staff at once if somebody does. Thank you for helping us to keep your data safe."
)
REQUESTS = ["I was charged twice.", "Where is my parcel?", "The app will not start.", "Cancel it."]
KINDS = ["steel kettle", "cordless drill", "desk lamp", "laser printer", "usb hub", "wall clock"]


def catalogue(count, seed=0):
    """Each product's code, and its name in two shops."""
    draw = random.Random(seed)
    for _ in range(count):
        letters, number = "".join(draw.choices(string.ascii_lowercase, k=3)), draw.randrange(10**4)
        kind, other = draw.sample(KINDS, 2)
        yield f"Acme {kind} {letters}-{number}x", f"{letters}{number}x {other} (boxed)"


def grams(text):
    plain = re.sub(r"[^\w\s]", "", text.lower())
    runs = [(n, f" {word} ", n) for word in plain.split() for n in (3, 4)]
    runs.append((0, plain.replace(" ", ""), 4))
    return {(kind, run[i : i + n]) for kind, run, n in runs for i in range(len(run) - n + 1)}


def statistics(texts):
    return Statistics().changed(texts, np.zeros(0, bool), POLICY)


@pytest.mark.parametrize("share", [0.2, 0.5])
def test_the_overlap_is_its_formula(share):
    texts = [*itertools.chain(*zip(*catalogue(6), strict=True)), "a", "?"]
    sets = list(map(grams, texts))
    counts = collections.Counter(itertools.chain(*sets[:10]))

    def weight(some):
        idf = {x: np.log(13 / (max(counts[x], 2) + 0.5)) for x in some}
        digits = {x: POLICY.digit_weight if re.search(r"\d", x[1]) else 1 for x in some}
        return sum(idf[x] ** POLICY.rarity_power * digits[x] for x in some)

    pairs = np.array(list(itertools.combinations(range(len(texts)), 2)))
    expected = [
        weight(sets[a] & sets[b])
        / max(weight(sets[a]) ** (1 - share) * weight(sets[b]) ** share, 1e-9)
        for a, b in pairs
    ]
    found = statistics(texts[:10]).spellings.overlap(texts, pairs, POLICY, share)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_search_finds_the_best_overlaps():
    texts = list(itertools.chain(*catalogue(30)))
    spellings, pairs = statistics(texts).spellings, np.argwhere(np.ones((60, 60)))
    overlaps = spellings.overlap(texts, pairs, POLICY, 0.5).reshape(60, 60)
    search = Search(3, POLICY, 10_000)
    _, found = spellings.nearest(spellings.whole, spellings.asked(search, texts), search)
    best = np.sort(overlaps, axis=1)[:, :-4:-1]
    np.testing.assert_allclose(np.take_along_axis(overlaps, found, 1), best, atol=1e-5)


def test_a_rare_code_is_found_and_outweighs_common_words():
    ours, theirs = zip(*catalogue(300), strict=True)
    firsts = [rows[0] for rows in match(ours, theirs, top_k=1).rows]
    assert np.mean(np.equal(firsts, range(300))) > 0.95


def test_a_list_never_moves_a_score_across_the_safe_one():
    scores, *others = np.random.default_rng(0).random((3, 10_000))
    moved = scoring.weighed(scores, *others, Weights(*POLICY.in_prose), POLICY.trusted[0])
    assert np.array_equal(moved >= 0.94, scores >= 0.94) and np.abs(moved - scores).max() > 0.5
    assert np.array_equal(moved[scores >= 0.94], scores[scores >= 0.94])


def test_a_short_list_gets_the_models_own_scores():
    found = match(REQUESTS[:1], REQUESTS[1:])
    own = PairModel.pretrained().score([(REQUESTS[0], REQUESTS[1 + i]) for i in found.rows[0]])
    np.testing.assert_allclose(found.scores[0], own, atol=1e-5)


@pytest.mark.parametrize("model", [None, "mover"])
@pytest.mark.parametrize("frame", ["{} " + FOOTER, FOOTER + " {}", "Ticket: " + FOOTER + " {} Bye"])
def test_boilerplate_joins_nothing_and_hides_no_copy(model, frame):
    texts = [frame.format(x) for x in [*REQUESTS, "Where is my parcel??"]]
    assert find_duplicates(texts, model, threshold=0.9).groups == [[1, 4]]


def test_only_what_three_texts_share_is_boilerplate():
    texts, pair = [f"{x} {FOOTER}" for x in REQUESTS], np.array([[0, 1]])
    for known, end in (texts, "This message was"), (texts[:2], FOOTER):
        cores, [both] = boilerplate.without(texts, pair, statistics(known).runs, len(known), POLICY)
        assert [cores[i] for i in both] == [f"{x} {end}" for x in REQUESTS[:2]]


def test_a_footer_leaves_the_list_but_draws_a_warning_in_the_queries(caplog):
    faq = [
        "Double charges",
        "Parcel tracking",
        "The app crashes",
        "Cancelling",
        "Account passwords",
    ]
    tickets = [f"{x} {FOOTER}" for x in REQUESTS]
    assert match(faq[:4], tickets, top_k=1).rows == [[0], [1], [2], [3]]
    assert match(tickets, tickets[::-1], top_k=1).rows and not caplog.text
    assert match(tickets, faq).scores[0] == pytest.approx(match(tickets[:1], faq).scores[0])
    assert caplog.text.count("share a footer") == 1


def test_records_may_disagree_on_a_number_unless_nothing_else_differs():
    others = [name for name, _ in catalogue(80)]
    same = ["Zorbex flux meter, boxed, 49.99", "Zorbex flux meter (new, boxed), 45.00"]
    sizes = ["Quillon garden hose 25 m", "Quillon garden hose 50 m"]
    groups = find_duplicates([*same, *sizes, *others], threshold=0.5).groups
    assert [0, 1] in groups and [2, 3] not in groups
    assert [2, 3] in find_duplicates([*same, *sizes, *others], threshold=0.5, guards=False).groups


def test_the_work_in_a_crowd_of_near_copies_grows_as_the_crowd_does(monkeypatch):
    from baselines.studies.duplicate_scale import near_copies
    from smd_jax.matching.linking import Linker

    counts, links = [], Linker.links
    monkeypatch.setattr(Linker, "links", lambda *x, **y: counts.append(len(x[1])) or links(*x, **y))
    assert len(find_duplicates(near_copies(3000), threshold=0.85).drop) > 2800
    assert sum(counts) < 25 * 3000
