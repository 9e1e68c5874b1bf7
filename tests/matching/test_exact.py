import pytest

from smd_jax import find_duplicates, match
from smd_jax.conflicts.repeats import Repeats, repeat_key

DIFFERENT = [
    ("He paid the invoice.", "He paid the invoice?"),
    ("Заказ оплачен.", "Заказ оплачен?"),
    ("Ya pagó la factura.", "¿Ya pagó la factura?"),
    ("注文は支払い済みです。", "注文は支払い済みです？"),
    ("Das Update auf Version 2.100 ist da", "Das Update auf Version 2100 ist da"),
    ("La versión 2.100 ya está disponible", "La versión 2100 ya está disponible"),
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
    ("Expand (a+b)² fully", "Expand (a+b)2 fully"),
    ("Add 10⁻³ mol", "Add 10-3 mol"),
    ("The area is 10^2 m", "The area is 102 m"),
    ("Add 1½ cups", "Add 11/2 cups"),
    ("https://example.org?ref=aBcD", "https://example.org?ref=abcd"),
    ("XkQpZr", "xkqpzr"),
    ("It gives 5 mW", "It gives 5 MW"),
    ("Code aB3", "Code Ab3"),
    ("Edit src/Main.py", "Edit src/main.py"),
    ("git branch -d main", "git branch -D main"),
    ("tar -xz a.tgz", "Tar -xZ a.tgz"),
    ("Order abc123 is late", "Order ABC123 is late"),
]
THE_SAME = [
    ("Where is my parcel.", "Where is my parcel?"),
    ("Reset my iPhone on YouTube", "RESET MY IPHONE ON YOUTUBE"),
    ("Sony KDL40 Television", "sony kdl40 television"),
    ("A 16GB card for the PS4", "A 16gb card for the ps4"),
    ("A 5000mAh battery", "A 5000MAH battery"),
    ("HTTPS://Example.org/a", "https://example.org/a"),
    ("A flat of 40 m²", "A flat of 40 m2"),
    ("Ｗｉｄｅ ﬁle 10²", "wide file 10²."),
    ("COVID-19 and the H-1B in UTF-8", "Covid-19 and the h-1b in utf-8"),
    ("Python3 on Windows10 and the iPhone13", "python3 on windows10 and the iphone13"),
    ("Id 123e4567-e89b-12d3-a456-426614174000", "Id 123E4567-E89B-12D3-A456-426614174000"),
    ("ASP.NET/MVC HELP", "asp.net/mvc help"),
    ("How do I hide a UITabBar?", "HOW DO I HIDE A UITABBAR?"),
    ("Call getUserId on an NSString", "call getuserid on an nsstring"),
    ("Is H₂O wet?", "Is H2O wet?"),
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


def test_a_power_is_the_same_however_it_is_written():
    assert find_duplicates(["10^2 m", "10² m"], threshold=1).groups == [[0, 1]]


def test_a_question_finds_its_repeat_behind_many_ids_and_a_statement():
    ids = [f"It is {code} now." for code in ("aB3xQ9", "Ab3xQ9", "aB3Xq9", "AB3xq9", "ab3XQ9")]
    repeats, texts = Repeats(), [*ids, "It is ab3XQ9 now?", "It is ab3XQ9  now?"]
    assert [repeats.add(text, repeat_key(text)) for text in texts] == [0, 1, 2, 3, 4, 5, 5]
