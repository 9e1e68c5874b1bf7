import pytest

from smd_jax.bench.studies import cosines


@pytest.mark.parametrize("name", ["tfidf", "static"])
def test_a_peers_cosine_is_one_for_a_repeat_and_zero_for_an_empty_text(sample, name):
    scorer = cosines.tfidf(sample.dev) if name == "tfidf" else cosines.static()
    same, partly, empty = scorer.score([("a dog", "a dog"), ("a dog", "a cat"), ("a dog", "")])
    assert (same, empty) == (1, 0) and 0 < partly < 1
