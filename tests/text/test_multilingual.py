"""Version 2 of the rules for reading, with the default model's vocabulary."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from smd_jax.models.encoders.loading import SHIPPED
from smd_jax.pretraining.additions import spelt_numbers
from smd_jax.text.multilingual import Multilingual, Pieces
from smd_jax.text.word_reader import WordReader

WORDS = Multilingual.load(SHIPPED)
READER = WordReader(WORDS, 1024)


def plain(text, language=None):
    found = WORDS.read([READER.prepare(text)], language)
    return [found.plain[i] for i in found.tokens[0]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a!=b && c<=2", "a != b && c <= 2"),
        ("python 3.10 or 3.1", "python 3.10 or 3.1"),
        ("it owes -$500", "it owes -$ 500"),
        ("it costs 1,500 or 2.50", "it costs 1500 or 2.5"),
        ("das ist für 1.500 oder 2,50", "das ist fur 1500 oder 2.5"),
        ("two hundred and five", "205 205 205 205"),
        ("one or two", "1 or 2"),
    ],
)
def test_words_numbers_and_symbols(text, expected):
    assert plain(text) == expected.split()


@pytest.mark.parametrize("language", WORDS.languages.names)
def test_each_language_has_its_numerals(language):
    for value in 7, 12, 40, 300:
        assert any(set(plain(x, language)) == {str(value)} for x in spelt_numbers(language, value))


def test_a_word_is_read_as_its_own_language_has_it():
    found = WORDS.read(["the plants die in winter", "die katze ist nicht hier"])
    english, german = found.tokens[0][2], found.tokens[1][0]
    assert found.pieces[english].tolist() != found.pieces[german].tolist()


def test_a_word_of_an_unknown_language_shares_rows_with_its_other_forms():
    found = WORDS.read(["lääkäri lukee kirjaa odotushuoneessa", "hän istuu yksin odotushuoneen"])
    inside, of = (set(found.pieces[found.tokens[row][-1]].tolist()) for row in (0, 1))
    assert found.strange.all() and len(inside & of) >= 3


def test_a_numeral_does_not_run_on_into_the_next_text():
    found = WORDS.read(["lääkäri lukee kirjaa huoneessa 2", "hundred days"])
    assert [found.plain[i] for i in found.tokens.ids[-3:]] == ["2", "100", "days"]


def test_korean_with_no_common_word_is_not_strange():
    assert not WORDS.read(["숙소위치도 청결함도 어메니티도 만족스러웠답니다"]).strange.any()


@given(st.lists(st.text(max_size=30) | st.sampled_from(["我的包裹 2,5", "три сотни"]), max_size=4))
def test_a_text_is_read_alike_in_any_company_and_its_words_are_found(texts):
    texts = list(map(READER.prepare, texts))
    together = WORDS.tokens(texts)
    for row, text in enumerate(texts):
        assert together[row].tolist() == WORDS.tokens([text])[0].tolist()
        assert len(WORDS.spans(text)) == len(WORDS.read([text]).tokens.ids)


def test_rules_of_a_later_version_are_refused(tmp_path):
    shutil.copy(SHIPPED / WORDS.FILE, tmp_path)
    (tmp_path / WORDS.ADDITIONS).write_text(json.dumps({"rules": 3}))
    with pytest.raises(ValueError, match="unknown version 3"):
        Multilingual.load(tmp_path)


PIECES = st.text("ab1é", min_size=1, max_size=3)


@given(st.dictionaries(PIECES, st.integers(0, 12)), st.lists(PIECES, min_size=1))
def test_a_piece_has_one_row_before_and_after_its_list_is_unpacked(rows, asked):
    pieces = Pieces(Pieces.listed(rows))
    for piece in [*rows, *asked] * 70:
        assert pieces.row(piece) == (str(rows[piece]) if piece in rows else None)
    assert all(piece[0] in pieces for piece in asked)
