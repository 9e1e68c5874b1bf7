import pytest

from baselines import tokens

TEXT = "The U.S. isn't (really) 50% -- C++ well-known_ É!"


def test_the_three_tokenisers_of_the_paper():
    baseline = ["u.s", "isn't", "really", "50", "c", "well-known", "é"]
    assert tokens.baseline_words(TEXT, {"the"}) == baseline
    assert " ".join(tokens.word2vec_words(TEXT)) == "the us isnt really 50 c wellknown é"
    assert " ".join(tokens.paragraph_words(TEXT)) == "the us isnt really 50% -- c++ well-known é"


@pytest.mark.parametrize(
    "split", [tokens.baseline_words, tokens.word2vec_words, tokens.paragraph_words]
)
def test_accents_and_vowel_signs_stay_with_their_words(split):
    assert split("cafe\u0301 हिंदी") == ["café", "हिंदी"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("They'll save, and invest more.", "They 'll save , and invest more ."),
        ("Muffins cost $3.88 (1,000 yen)?", "Muffins cost $ 3.88 ( 1,000 yen ) ?"),
        ('She said "I can\'t."', "She said `` I ca n't . ''"),
        (
            "Dr. J. Smith left. The dogs' owner stayed.",
            "Dr. J. Smith left . The dogs ' owner stayed .",
        ),
    ],
)
def test_treebank_conventions(text, expected):
    assert tokens.treebank_words(text) == expected.split()
