import random
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from smd_jax.text import passages, shingles


def cut(text):
    return [text[start:end] for start, end in passages.cut(text)]


def made_up(count, end=""):
    rng = random.Random(0)
    return ["".join(rng.choices("abdeiklmnorst", k=rng.randint(2, 9))) + end for _ in range(count)]


@given(
    st.lists(st.sampled_from(["a", "word ", ". ", "\n", "。", "猫", "<p>", "x" * 200, "é", " "]))
)
def test_the_passages_hold_all_of_a_text_and_none_is_long(parts):
    text = "".join(parts * 9)
    assert "".join("".join(cut(text)).split()) == "".join(text.split())
    assert all(0 < passages.size(x) <= 450 and x == x.strip() for x in cut(text))


def test_a_sentence_is_a_passage_and_a_fragment_goes_with_the_next():
    first, second = "Dr. Holm wrote to us twice in March.", '"Why did nobody answer her?" he asked.'
    assert cut(f"{first}\n{second}") == [first, second]


@pytest.mark.parametrize(("words", "space"), [(made_up(2000), " "), (made_up(2000), "")])
def test_an_edit_changes_few_passages_of_a_text_with_no_sentences(words, space):
    words = (
        words
        if space
        else [chr(0x4E00 + hash_ % 3000) for hash_ in random.Random(0).sample(range(10**6), 4000)]
    )
    before, after = cut(space.join(words)), cut(space.join(["new", *words[:900], *words[903:]]))
    assert len(before) > 40 and len(set(before) - set(after)) <= 6


def test_spacing_and_unicode_form_move_no_cut():
    text = " ".join(made_up(600, "é"))
    other = unicodedata.normalize("NFD", text).replace(" ", " \n ")
    assert [len(x.split()) for x in cut(text)] == [len(x.split()) for x in cut(other)]


def test_markup_and_spaces_do_not_make_a_text_long():
    assert not passages.is_long("word " * 200) and passages.is_long("word " * 201)
    assert not passages.is_long("<b>word</b>    " * 200) and passages.is_long("猫" * 400)


def test_shingles_are_equal_where_their_words_are():
    texts = [
        "One two, three – four FÜNF six",
        "<p>one two three four fünf</p> seven",
        "one two",
        "",
    ]
    found = shingles.shingles(texts, placed=True)
    first, second, short, empty = (found.tokens[i].tolist() for i in range(4))
    assert [len(x) for x in (first, second, short, empty)] == [6, 6, 2, 0]
    assert first[0] == second[0] and first[1] != second[1] and first[2:] == [0] * 4
    assert short[0] not in (0, first[0])
    assert [texts[0][a:b] for a, b in zip(found.starts[:3], found.ends, strict=False)] == [
        "One",
        "two,",
        "three",
    ]


@pytest.mark.parametrize(
    "text", ["Straße naïve ﬁn 한국어 말 ок", "がぎぐげござじ", "हिन्दी में एक छोटा वाक्य"]
)
def test_a_shingle_is_the_same_in_any_unicode_form(text):
    found = shingles.shingles([unicodedata.normalize(x, text) for x in ("NFC", "NFKD")]).tokens
    assert found[0].tolist() == found[1].tolist() and found[0][0]
