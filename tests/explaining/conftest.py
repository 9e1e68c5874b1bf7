import numpy as np
import pytest

from smd_jax import Mover


@pytest.fixture(scope="session")
def mover():
    return Mover()


@pytest.fixture(scope="session")
def word_vectors(tmp_path_factory):
    """A table of whole words, in which `puppy` is nearly `dog`."""
    words = ["a", "dog", "puppy", "runs", "sleeps", "do", "n't", "-", "well", "known", "."]
    table = np.eye(len(words))
    table[2] = 0.8 * table[1] + 0.6 * table[2]
    path = tmp_path_factory.mktemp("vectors") / "vectors.txt"
    rows = (f"{word} {' '.join(map(str, row))}\n" for word, row in zip(words, table, strict=True))
    path.write_text("".join(rows))
    return path
