import itertools
import logging
import random

import numpy as np
import pytest

from smd_jax import InputError, Mover, PairModel
from smd_jax.matching import find_duplicates, match
from smd_jax.matching.scorer import ListScorer

CLOSE, SHUT = "How do I close my account?", "How can I close my account?"
OTHERS = ["What time do you open?", "Do you ship to Peru?"]


class Rule:
    """A scorer from a function of two texts."""

    def __init__(self, function):
        self.function, self.calls = function, 0

    def score(self, pairs):
        self.calls += len(pairs)
        return np.array([self.function(*pair) for pair in pairs], float)


@pytest.fixture(scope="module")
def mover():
    return Mover()


@pytest.fixture(scope="module")
def questions(sample):
    return list(dict.fromkeys(text for pair in sample.dev.texts for text in pair))


def untrained(sample, labels, **settings):
    return PairModel(epochs=0, members=1, **settings).fit(sample.dev.texts[: len(labels)], labels)


@pytest.fixture(scope="module")
def models(sample, tiny_encoder):
    similarity = Mover().score(sample.dev.texts[:60])
    ranks = np.argsort(np.argsort(similarity))
    classes = np.array(["contradiction", "neutral", "entailment"])
    return {
        "regression": untrained(sample, 1 + ranks / 59 * 4),
        "entailment": untrained(sample, classes[ranks // 20]),
        "paper": untrained(sample, ranks // 30, preset="paper", vectors="builtin", hidden_size=8),
        "encoder": untrained(sample, ranks // 30, preset="accurate", encoder=str(tiny_encoder)),
    }


def test_a_paraphrase_is_grouped_with_the_models_own_score(mover):
    found = find_duplicates([OTHERS[0], CLOSE, OTHERS[1], SHUT], mover)
    assert (found.groups, found.keepers) == ([[1, 3]], [1])
    assert found.scores == [[1, pytest.approx(mover.score([(CLOSE, SHUT)])[0], abs=1e-5)]]
    assert (found.keep, found.drop) == ([0, 1, 2], [3])


def test_exact_repeats_form_one_group_whatever_the_model_says():
    spellings = ["Café open?", "café  open", "CAFE\u0301 OPEN ?", "Café\u00a0open?"]
    rows = [*spellings * 500, *OTHERS]
    never = Rule(lambda a, b: 0)
    found = find_duplicates(rows, never, neighbours=1)
    assert (found.groups, found.keep) == ([list(range(2000))], [0, 2000, 2001])
    assert never.calls <= 3


def test_signs_within_a_text_are_not_noise():
    rows = ["C++", "C#", "C", "-5", "5", "1.5", "15", "?", "!", "?"]
    assert find_duplicates(rows, Rule(lambda a, b: 0)).groups == [[7, 9]]


@pytest.mark.parametrize("rows", [[], [CLOSE], ["", " "], ["", CLOSE, None, "\u200b", np.nan]])
def test_blank_rows_are_kept(mover, rows):
    found = find_duplicates(rows, mover)
    assert (found.groups, found.keep) == ([], list(range(len(rows))))


@pytest.mark.parametrize("seed", range(4))
def test_a_chain_of_weak_links_joins_only_neighbours(seed):
    steps = random.Random(seed).sample(range(60), 60)
    near = Rule(lambda a, b: 1 - 0.05 * abs(int(a) - int(b)))
    found = find_duplicates(list(map(str, steps)), near, neighbours=60, guards=False)
    assert len(found.groups) >= 20
    for group in found.groups:
        assert np.ptp([steps[row] for row in group]) == 1


@pytest.mark.parametrize("seed", range(4))
def test_every_dropped_row_is_a_duplicate_of_its_keeper(seed):
    points = np.random.default_rng(seed).random((150, 2))
    rule = Rule(lambda a, b: 1 - np.linalg.norm(points[int(a)] - points[int(b)]))
    found = find_duplicates(
        list(map(str, range(150))), rule, threshold=0.85, neighbours=20, guards=False
    )
    rows = list(itertools.chain(*found.groups))
    assert len(rows) == len(set(rows)) > 75
    for group, keeper, scores in zip(found.groups, found.keepers, found.scores, strict=True):
        assert keeper in group and group == sorted(group) and min(scores) >= 0.85
        assert scores == pytest.approx([rule.function(keeper, row) for row in group], abs=1e-6)


def test_a_group_may_be_far_larger_than_the_neighbours(questions):
    rows = [f"Win a prize {a} {b}" for a in questions[:20] for b in range(50)] + questions[20:]
    spam = Rule(lambda a, b: a.startswith("Win") and b.startswith("Win"))
    found = find_duplicates(rows, spam, guards=False)
    assert (found.groups[0], found.keepers[0]) == (list(range(1000)), 0)
    assert spam.calls < 100 * len(rows)


def test_a_scorer_must_agree_in_both_directions():
    contains = Rule(lambda a, b: set(b.split()) <= set(a.split()))
    assert find_duplicates(["a big dog", "a dog", "dog a"], contains, guards=False).groups == [
        [1, 2]
    ]


@pytest.mark.parametrize(
    "pair",
    [
        ("Order 12345 is late", "Order 54321 is late"),
        ("The shop is open on Sunday.", "The shop is not open on Sunday."),
        ("ನನ್ನ ಖಾತೆಯನ್ನು ಮುಚ್ಚಿ", "ನೀವು ಎಷ್ಟು ಗಂಟೆಗೆ ತೆರೆಯುತ್ತೀರಿ"),
    ],
)
def test_guards_keep_apart_what_the_model_would_join(mover, pair):
    assert find_duplicates(pair, mover, threshold=0.85, guards=False).groups == [[0, 1]]
    assert find_duplicates(pair, mover, threshold=0.85).groups == []


def test_guards_let_copies_through(mover):
    rows = ["It costs 1,000 dollars a year", "It costs 1000 dollars each year"]
    rows += ["我想关闭我的账户并且删除所有的数据", "我想关闭我的账户并且删除所有的数据吧"]
    assert find_duplicates(rows, mover, threshold=0.85).groups == [[0, 1], [2, 3]]


def test_unknown_words_draw_one_warning_with_the_true_count(mover, caplog):
    with caplog.at_level(logging.WARNING, "smd_jax"):
        found = find_duplicates(["猫咪", "汽车", "猫咪", "猫咪猫", CLOSE, SHUT], mover)
    assert found.groups == [[0, 2], [4, 5]]
    assert ["few of the words in 3 text" in message for message in caplog.messages] == [True]


def test_long_texts_are_compared_to_their_ends(mover, questions):
    opening = " ".join(questions[:150])
    first, second = f"{opening} {'Rain fell. ' * 200}", f"{opening} {'Stocks rose. ' * 170}"
    assert mover.score([(first, second)])[0] == pytest.approx(1)
    found = find_duplicates([first, second, first + "The end."], mover, threshold=0.9)
    assert found.groups == [[0, 2]] and found.scores[0][1] < 1


def test_the_candidates_lose_nothing_that_scoring_every_pair_finds(mover, questions):
    texts = questions[:150]
    pairs = list(itertools.combinations(range(len(texts)), 2))
    scores = mover.score([(texts[a], texts[b]) for a, b in pairs])
    links = [pair for pair, score in zip(pairs, scores, strict=True) if score >= 0.8]
    rows = list(itertools.chain(*links))
    lone = [list(pair) for pair in links if all(rows.count(row) == 1 for row in pair)]
    groups = find_duplicates(texts, mover, threshold=0.8, guards=False).groups
    assert len(lone) > 10 and all(pair in groups for pair in lone)
    assert set(itertools.chain(*groups)) <= set(rows)


@pytest.mark.parametrize("kind", ["regression", "entailment", "paper", "encoder"])
def test_every_kind_of_model_groups_by_its_own_score(models, questions, kind):
    model, texts = models[kind], questions[:12]
    pairs = np.array(list(itertools.permutations(range(12), 2)))
    spelt = [(texts[a], texts[b]) for a, b in pairs]
    expected = model.score(spelt)
    if kind == "entailment":
        expected = model.probabilities(spelt)[:, model.labels.classes.index("entailment")]
    np.testing.assert_allclose(ListScorer.of(model).score_texts(spelt), expected, atol=1e-4)
    found = find_duplicates([CLOSE, *OTHERS, CLOSE], model)
    assert found.groups == [[0, 3]]
    assert found.threshold == pytest.approx(0.8 if kind != "regression" else 4.6)
    assert found.scores == [[5, 5] if kind == "regression" else [1, 1]]


def test_an_encoder_searches_with_its_own_states(models, questions):
    texts = questions[:41]
    found = match([f"{text} so" for text in texts], texts, models["encoder"], top_k=1, neighbours=1)
    assert np.mean(np.ravel(found.rows) == np.arange(41)) > 0.9


def test_classes_that_do_not_say_which_is_a_match_need_positive(sample):
    model = untrained(sample, [0, 1, 2] * 10)
    with pytest.raises(InputError, match=r"`positive.*'0', '1', '2'"):
        find_duplicates([CLOSE, SHUT], model)
    found = match([CLOSE], [SHUT], model, positive="2")
    assert found.scores[0][0] == pytest.approx(model.probabilities([(CLOSE, SHUT)])[0, 2], abs=1e-5)


def test_tables_and_arrays_are_taken_as_they_are():
    pandas, never = pytest.importorskip("pandas"), Rule(lambda a, b: 0)
    texts = [CLOSE, None, OTHERS[0], CLOSE]
    frame = pandas.DataFrame({"a": list("wxyy"), "b": texts}, index=[9, 7, 5, 3])
    for data in (frame, frame.convert_dtypes(), frame.to_dict("list"), frame.to_dict("records")):
        assert find_duplicates(data, never, column="b").groups == [[0, 3]]
    named = frame.rename(columns={"b": "Question"})
    for data in (frame["b"], frame[["b"]], named, np.array(texts), iter(texts)):
        assert find_duplicates(data, never).groups == [[0, 3]]
    with pytest.raises(InputError, match=r"column=.*'a', 'b'"):
        find_duplicates(frame, never)


def test_a_hugging_face_data_set_is_taken_as_it_is():
    datasets = pytest.importorskip("datasets")
    data = datasets.Dataset.from_dict({"n": [1, 2, 3], "body": [CLOSE, CLOSE, OTHERS[0]]})
    found = find_duplicates(data, Rule(lambda a, b: 0), column="body")
    assert list(data.select(found.keep)["n"]) == [1, 3]


@pytest.mark.parametrize(
    ("texts", "arguments", "message"),
    [
        (CLOSE, {}, "list of texts"),
        ([CLOSE, 7], {}, "Row 1 holds 7"),
        ([(CLOSE, SHUT)], {}, "Row 0"),
        ([CLOSE], {"threshold": 90}, "up to 1"),
        ([CLOSE], {"threshold": np.nan}, "cannot be reached"),
        ([CLOSE], {"neighbours": 0}, "at least 1"),
        ([CLOSE], {"positive": "yes"}, "has none"),
        ([CLOSE], {"model": 0.9}, "Expected a model"),
        ([CLOSE, SHUT], {"model": Rule(lambda a, b: np.nan)}, "finite"),
    ],
)
def test_bad_arguments_are_refused(mover, texts, arguments, message):
    with pytest.raises(InputError, match=message):
        find_duplicates(texts, **{"model": mover, **arguments})


def test_match_agrees_with_scoring_every_pair(mover, questions):
    left, right = questions[:60:2], questions[1:200:2]
    every = mover.score(list(itertools.product(left, right))).reshape(len(left), -1)
    found = match(left, right, mover, top_k=4)
    assert found.rows == np.argsort(-every, axis=1)[:, :4].tolist()
    np.testing.assert_allclose(found.scores, -np.sort(-every, axis=1)[:, :4], atol=1e-5)
    few = match(left, right, mover, top_k=1, neighbours=8)
    assert few.rows == every.argmax(axis=1)[:, None].tolist()


def test_match_puts_repeats_first_and_leaves_out_blanks_and_weak_matches(mover):
    against = [SHUT, "", CLOSE.lower(), OTHERS[0], CLOSE, SHUT]
    found = match([CLOSE, " ", OTHERS[1], CLOSE], against, mover, top_k=9, threshold=0.9)
    assert found.rows == [[2, 0], [], [], [2, 0]]  # A copy takes no place.
    assert found.scores[0][0] == 1
    assert match([CLOSE], against, Rule(lambda a, b: 0), top_k=1, neighbours=1).rows == [[2]]
    assert match([CLOSE], [], mover).rows == [[]]


def test_match_gives_the_first_list_the_first_side():
    contains = Rule(lambda a, b: set(b.split()) <= set(a.split()))
    assert match(["a dog"], ["a big dog", "dog"], contains, top_k=1).rows == [[1]]
