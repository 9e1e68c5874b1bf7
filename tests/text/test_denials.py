"""A negation within a word counts as one."""

import pytest

from smd_jax import PairModel
from smd_jax.models.encoders.loading import SHIPPED
from smd_jax.text.denials import NOT
from smd_jax.text.multilingual import Multilingual

WORDS = Multilingual.load(SHIPPED)
# A claim, its denial, and both in English.
CLAIMS = [
    ("Ali dün okula geldi.", "Ali dün okula gelmedi.", "Ali {}come to school yesterday."),
    ("Bu kitabı istiyorum.", "Bu kitabı istemiyorum.", "I {}want this book."),
    ("彼は学校に行きました。", "彼は学校に行きませんでした。", "He {}go to school."),
    ("그는 학교에 갔습니다.", "그는 학교에 가지 않았습니다.", "He {}go to school."),
]


@pytest.mark.parametrize(("claim", "denial", "english"), CLAIMS)
def test_a_denial_differs_from_its_claim_in_any_language(claim, denial, english):
    affirmed, denied = english.format("did "), english.format("did not ")
    pairs = [(claim, denial), (denial, affirmed), (claim, denied), (denial, denied)]
    found = PairModel.pretrained().predict(pairs)
    assert [int(label) for label in found.labels] == [0, 0, 0, 1]
    assert max(found.scores[:3]) < min(found.scores[3], 0.8)


@pytest.mark.parametrize(
    "word", ["inmediato", "remedio", "demam", "gomez", "amazing", "少ない", "すみません", "아니면"]
)
def test_a_word_that_only_looks_like_one_is_left(word):
    assert NOT not in WORDS.words_of(word)


@pytest.mark.parametrize(
    "text", ["bugün gelmedi ve para yok", "행복하지 못했다 없 없다", "行かない 人"]
)
def test_each_word_that_is_read_has_its_own_place_in_the_text(text):
    words = [word for chunk in text.split() for word in WORDS.words_of(chunk)]
    parts = [text[start:end] for start, end in WORDS.spans(text)]
    assert NOT in words and len(parts) == len(words)
    assert all(parts) and "".join(parts) == text.replace(" ", "")
