import numpy as np
import pytest

from smd_jax.base import parallel
from smd_jax.inference import neighbours


@pytest.fixture(scope="module")
def vectors():
    random = np.random.default_rng(0)
    points = random.normal(size=(500, 32))[random.integers(500, size=5000)]
    points += random.normal(0, 0.5, points.shape)
    return (points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float32)


def test_exact_search_is_a_sort_of_all_cosines(vectors):
    every = vectors[:2100] @ vectors.T
    cosines, indices = neighbours.nearest(vectors[:2100], vectors, 5)
    np.testing.assert_allclose(cosines, -np.sort(-every)[:, :5], atol=1e-6)
    np.testing.assert_allclose(np.take_along_axis(every, indices, 1), cosines, atol=1e-6)


def test_too_few_neighbours_are_marked(vectors):
    assert neighbours.nearest(vectors[:1], vectors[:2], 4)[1].tolist() == [[0, 1, -1, -1]]


def test_the_inverted_file_finds_nearly_all_and_the_same_on_any_threads(vectors):
    _, exact = neighbours.nearest(vectors, vectors, 5)
    centres = neighbours.centres(vectors[neighbours.sample(len(vectors))], len(vectors))
    cells = neighbours.Cells.of(centres, neighbours.homes(centres, vectors))
    _, found = neighbours.search(vectors, vectors, 5, cells)
    assert (exact[..., None] == found[:, None]).any(axis=2).mean() > 0.97
    with parallel.alone():
        np.testing.assert_array_equal(neighbours.search(vectors, vectors, 5, cells)[1], found)


@pytest.mark.parametrize("count", [3, 5000])
def test_the_search_on_a_device_and_in_16_bits_is_the_exact_one(vectors, count):
    steps = np.round(vectors[:count] * neighbours.STEPS)
    plain, small = steps / neighbours.STEPS, steps.astype(np.int16)
    expected = neighbours.search(plain[:700], plain, 5, None)
    on_device = neighbours.on_device(small[:700], small, 5, tile=(256, 2048))
    for found in on_device, neighbours.search(small[:700], small, 5, None):
        np.testing.assert_array_equal(found[1], expected[1])
        np.testing.assert_array_equal(found[0][:, :3], expected[0][:, :3])
