import pytest

from smd_jax import find_duplicates, match

DIFFERENT = [
    ("The area is 10² m", "The area is 102 m"),
    ("A dose of 10⁻³ g", "A dose of 10₋₃ g"),
    ("It takes 2ⁿ steps", "It takes 2n steps"),
    ("Solve x² + 1", "Solve x2 + 1"),
    ("https://example.org/watch?v=abcXYZ", "https://example.org/watch?v=ABCxyz"),
    ("See example.org/Ab for more", "see example.org/aB for more"),
    ("Open /srv/Data/a.txt now", "Open /srv/data/a.txt now"),
    ("Your token is aB3xQ9", "your token is Ab3Xq9"),
    ("Your token is dQw4w9WgXcQ", "YOUR TOKEN IS DQW4W9WGXCQ"),
    ("The voucher is ab12cd", "The voucher is AB12CD"),
    ("abcXYZ", "ABCxyz"),
]
THE_SAME = [
    ("Reset my iPhone on YouTube", "RESET MY IPHONE ON YOUTUBE"),
    ("Sony KDL40 Television", "sony kdl40 television"),
    ("A 16GB card for the PS4", "A 16gb card for the ps4"),
    ("A 5000mAh battery", "A 5000MAH battery"),
    ("HTTPS://Example.org/a", "https://example.org/a"),
    ("A flat of 40 m²", "A flat of 40 m2"),
    ("Ｗｉｄｅ ﬁle 10²", "wide file 10²."),
    ("Tea and/or coffee", "TEA AND/OR COFFEE"),
]


@pytest.mark.parametrize("model", [None, "mover"])
@pytest.mark.parametrize("texts", DIFFERENT)
def test_powers_and_ids_stay_apart(texts, model):
    assert find_duplicates(texts * 2, model).groups == [[0, 2], [1, 3]]
    assert match(texts, texts[::-1], model, top_k=1).rows == [[1], [0]]


@pytest.mark.parametrize("texts", THE_SAME)
def test_other_changes_of_form_are_repeats_whatever_the_model_says(texts):
    class Never:
        def score(self, pairs):
            return [0.0] * len(pairs)

    assert find_duplicates(texts, Never(), threshold=0.5).groups == [[0, 1]]


def test_an_index_keeps_ids_apart(tmp_path):
    for text, group in [("Key aB3xQ9", 0), ("Key Ab3Xq9", 1), ("key aB3xQ9", 0)]:
        assert find_duplicates([text], index=tmp_path / "index").ids == [group]
