"""The path for a few pairs gives what the general one does."""

import dataclasses
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smd_jax import PairModel, ops
from smd_jax.inference import few_pairs, scoring
from smd_jax.saving import model_folder

pytestmark = pytest.mark.skipif(not ops.native_kernel(), reason="needs the CPU kernel")

PLAIN = [
    ("Call (555) 123 for ice cream", "call 555123 for icecream!"),
    ("I don't want two cafés", "I do not want 2 cafes"),
    ("Das kostet 1.500 Euro und ist nicht billig", "It costs 1,500 euros"),
    ("Где моя посылка?", "我的包裹在哪里？"),
    ("Paketim henüz gelmedi", "Mon colis n'est pas arrivé"),
    ("x <= -$5.20 && Psilocin", "Amoxicillin"),
]
WORDS = "the der le не 猫 one two hundred zwei 7 1.500 , ? n't café qzxv ψυχή ok a".split()  # noqa: SIM905


def general(network, pairs):
    return scoring.terms(network, network.encode(pairs))


@pytest.mark.parametrize("symmetric", [True, False])
def test_they_agree(sample, symmetric):
    network = model_folder.pretrained().network
    network = dataclasses.replace(network, module=network.module.clone(symmetric=symmetric))
    weights = np.linspace(-1, 1, 130, dtype="f4")[:, None]
    network = network.with_params({"output": {"kernel": weights}})
    pairs = [*PLAIN, *sample.test.texts[:60]]
    found = {pair: few_pairs.terms(network, [pair], ops.native_kernel()) for pair in pairs}
    taken = [pair for pair in pairs if found[pair] is not None]
    assert taken[: len(PLAIN)] == PLAIN and len(taken) > 60
    expected = general(network, taken)
    np.testing.assert_allclose(np.vstack([found[pair] for pair in taken]), expected, atol=1e-5)
    np.testing.assert_allclose(scoring.terms_of_texts(network, PLAIN), expected[:6], atol=1e-5)


@given(st.tuples(*[st.lists(st.sampled_from(WORDS), max_size=7).map(" ".join)] * 2))
def test_any_words_get_the_general_score(pair):
    network = model_folder.pretrained().network
    found = scoring.terms_of_texts(network, [pair])
    np.testing.assert_allclose(found, general(network, [pair]), atol=1e-5)
    assert (found == scoring.terms_of_texts(network, [pair[::-1]])).all()


def test_texts_that_call_for_a_warning_still_get_it(caplog):
    model = PairModel.pretrained()
    model.score([("Πού είναι το δέμα μου σήμερα", "A parcel")])
    model.score([("", "A parcel")])
    assert "knows few of the words" in caplog.text and "are empty" in caplog.text


def test_a_model_that_has_scored_a_pair_still_pickles():
    before = (model := PairModel.pretrained()).score(PLAIN[:1])
    assert pickle.loads(pickle.dumps(model)).score(PLAIN[:1]) == before
