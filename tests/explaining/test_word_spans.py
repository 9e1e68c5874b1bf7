import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smd_jax import Mover
from smd_jax.explaining.word_spans import find_spans


@pytest.fixture(scope="module", params=["pieces", "words", "encoder"])
def network(request, mover, word_vectors, tiny_encoder):
    if request.param == "pieces":
        return mover._network
    return (
        Mover(word_vectors) if request.param == "words" else Mover(encoder=tiny_encoder)
    )._network


def spelt(network, text):
    encoded = network.encode([(text, text)])
    spelling = find_spans(network.reader, [text, text], encoded)[0]
    assert len(spelling.owners) == encoded.lengths[0]
    return [text[start:end] for start, end in spelling.spans], spelling


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("  Why  (not) ME ?\n", "Why ( not ) ME ?"),
        ("Don’t pay $1,024.5 in the U.S.", "Don’t pay $ 1,024.5 in the U.S."),
        ("A well-known antidisestablishmentarian", "A well-known antidisestablishmentarian"),
        ("İstanbul ﬁne ＡＢＣ soft\u00adly ends", "İstanbul ﬁne ＡＢＣ soft\u00adly ends"),
        (
            unicodedata.normalize("NFD", "Café naïve one"),
            unicodedata.normalize("NFD", "Café naïve one"),
        ),
        ("猫咪在 sleeps", "猫 咪 在 sleeps"),
        ("hi 👨‍👩‍👧 👍🏽 there", "hi 👨‍👩‍👧 👍🏽 there"),
        (" \u200b ", ""),
    ],
)
def test_words_are_whole_and_as_they_were_written(network, text, words):
    assert spelt(network, text)[0] == words.split()


def test_each_token_belongs_to_the_word_that_it_spells(tiny_encoder):
    network = Mover(encoder=tiny_encoder)._network
    text = "Unrefundable  PARCELS, again"
    words, spelling = spelt(network, text)
    ids = network.encode([(text, text)]).texts.tokens[0]
    pieces = np.array([network.reader.tokenizer.spell(i).strip() for i in ids])
    assert len(ids) > len(words) + 2
    assert pieces[spelling.owners == -1].tolist() == ["[CLS]", "[SEP]"]
    joined = ["".join(pieces[spelling.owners == i]) for i in range(len(words))]
    assert joined == ["unrefundable", "parcels", ",", "again"]


def test_a_long_text_has_only_the_words_that_were_read(network):
    words, spelling = spelt(network, "a " * 3000)
    assert spelling.cut
    assert len(words) == (38 if network.encoder.shape else 1024)
    assert not spelt(network, "a " * len(words))[1].cut


@given(st.text(st.characters() | st.sampled_from("ab5 '.-(ß\u0301\u200b\u00a8ｶﾞ"), max_size=30))
def test_any_text_gives_words_in_order_that_each_own_a_token(network, text):
    _, spelling = spelt(network, text)
    edges = [edge for span in spelling.spans for edge in span]
    assert edges == sorted(edges)
    assert all(start < end for start, end in spelling.spans)
    owners = spelling.owners[spelling.owners >= 0].tolist()
    assert owners == sorted(owners)
    assert set(owners) == set(range(len(spelling.spans)))
