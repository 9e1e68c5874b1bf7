import jax
import jax.numpy as jnp
import numpy as np
import ot
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from smd_jax import ops
from smd_jax.models import compiling


def texts(pairs=4, n=7, m=5, width=6):
    """Masks have holes, and the padding holds NaN."""
    random = np.random.default_rng(0)
    sides = []
    for tokens in (n, m):
        mask = random.random((pairs, tokens)) < 0.7
        mask[:, 1] = True
        vectors = random.normal(size=(pairs, tokens, width)).astype(np.float32)
        mass = random.uniform(0.2, 2, (pairs, tokens)).astype(np.float32)
        vectors[~mask], mass[~mask] = np.nan, np.nan
        sides.append((vectors, mask, mass))
    return [array for pair in zip(*sides, strict=True) for array in pair]


def real_parts(left, right, left_mask, right_mask, left_mass, right_mass):
    for i, (rows, columns) in enumerate(zip(left_mask, right_mask, strict=True)):
        a, b = left_mass[i, rows].astype(float), right_mass[i, columns].astype(float)
        yield left[i, rows], right[i, columns], a / a.sum(), b / b.sum(), np.ix_(rows, columns)


def entropic(left, right, left_mask, right_mask, *, left_mass=None, right_mass=None, **options):
    left = jnp.where(left_mask[..., None], left, 0)
    right = jnp.where(right_mask[..., None], right, 0)
    cost = jnp.square(left[..., :, None, :] - right[..., None, :, :]).mean(-1)
    return ops.sinkhorn(cost, left_mass, right_mass, left_mask, right_mask, epsilon=0.5, **options)


every_op = pytest.mark.parametrize("op", [ops.mover_similarity, entropic, ops.word_movers_distance])


@pytest.mark.parametrize("given_mass", [False, True])
def test_mover_follows_its_definition(given_mass):
    arrays = texts()
    masses = {"left_mass": arrays[4], "right_mass": arrays[5]} if given_mass else {}
    scores, flows = map(np.asarray, ops.mover_similarity(*arrays[:4], **masses, return_flow=True))
    for score, flow, (x, y, a, b, real) in zip(scores, flows, real_parts(*arrays), strict=True):
        if not given_mass:
            a, b = np.linalg.norm(x, axis=1), np.linalg.norm(y, axis=1)
        cosines = 1 - cdist(x, y, "cosine")
        both = np.average(cosines.max(1), weights=a) + np.average(cosines.max(0), weights=b)
        assert_allclose([score, (flow[real] * cosines).sum()], both / 2, atol=1e-6)
        assert_allclose(flow.sum(), 1, atol=1e-6)


@pytest.mark.parametrize(("n", "m"), [(7, 7), (33, 5)])
def test_mover_is_exactly_symmetric_and_at_most_one(n, m):
    left, right, left_mask, right_mask, *_ = texts(64, n, m, 100)
    assert_array_equal(
        ops.mover_similarity(left, right, left_mask, right_mask),
        ops.mover_similarity(right, left, right_mask, left_mask),
    )
    with_itself = ops.mover_similarity(left, left, left_mask, left_mask)
    assert 1 - 1e-6 < with_itself.min() <= with_itself.max() <= 1


def test_mover_splits_flow_between_equal_matches():
    left, right = np.array([[1.0, 0]]), np.array([[2.0, 0], [2, 0], [-4, 0]])
    score, flow = ops.mover_similarity(left, right, [True], [True] * 3, return_flow=True)
    assert_allclose(flow, [[0.375, 0.375, 0.25]])
    assert score == 0.5


@pytest.mark.parametrize("epsilon", [1, 0.1])
def test_sinkhorn_matches_pot(epsilon):
    left, right, left_mask, right_mask, *masses = arrays = texts()
    costs = np.stack([cdist(x, y) for x, y in zip(left, right, strict=True)])
    distances, flows = ops.sinkhorn(
        costs, *masses, left_mask, right_mask, epsilon=epsilon, iterations=1000, return_flow=True
    )
    for i, (x, y, a, b, real) in enumerate(real_parts(*arrays)):
        expected = np.zeros(costs.shape[1:])
        expected[real] = ot.sinkhorn(a, b, cdist(x, y), epsilon, numItermax=10_000)
        assert_allclose(flows[i], expected, atol=1e-5)
        assert_allclose(distances[i], np.nansum(expected * costs[i]), rtol=1e-4)


def test_sinkhorn_nears_exact_transport_where_exponentials_would_underflow():
    cost, mask = 5 + np.random.default_rng(0).random((6, 6)), np.ones(6, bool)
    distance = ops.sinkhorn(cost, None, None, mask, mask, epsilon=0.005, iterations=2000)
    assert_allclose(distance, ot.emd2([], [], cost), atol=5e-3)


@pytest.mark.parametrize("options", [{"epsilon": 0}, {"iterations": 0}])
def test_sinkhorn_refuses_impossible_settings(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        ops.sinkhorn(np.ones((1, 1)), None, None, [True], [True], **options)


def test_word_movers_distance_matches_pot():
    arrays = texts()
    distances, flows = ops.word_movers_distance(
        *arrays[:4], left_mass=arrays[4], right_mass=arrays[5], return_flow=True
    )
    for i, (x, y, a, b, real) in enumerate(real_parts(*arrays)):
        expected = np.zeros(flows.shape[1:])
        expected[real] = ot.emd(a, b, cdist(x, y))
        assert_allclose(flows[i], expected, atol=1e-6)
        assert_allclose(distances[i], ot.emd2(a, b, cdist(x, y)), rtol=1e-5)


def test_word_movers_distance_matches_gensim():
    models = pytest.importorskip("gensim.models")
    first, second = ["the", "cat", "saw", "the", "dog"], ["a", "dog", "barked"]
    words, vectors = sorted({*first, *second}), models.KeyedVectors(8)
    vectors.add_vectors(words, np.random.default_rng(0).normal(size=(len(words), 8)))
    left, right = (np.stack([vectors.get_vector(w, norm=True) for w in t]) for t in (first, second))
    distance = ops.word_movers_distance(left, right, np.ones(5, bool), np.ones(3, bool))
    assert_allclose(distance, vectors.wmdistance(first, second), rtol=1e-5)


def test_a_word_is_no_distance_from_itself_repeated():
    cat = np.random.default_rng(0).normal(size=(1, 300)).astype(np.float32)
    distance, gradient = jax.value_and_grad(ops.word_movers_distance)(
        cat, np.repeat(cat, 2, 0), np.ones(1, bool), np.ones(2, bool)
    )
    assert distance == 0
    assert_array_equal(gradient, 0)


@every_op
@pytest.mark.unoptimised
def test_gradients_match_finite_differences(op):
    left, right, left_mask, right_mask, *masses = texts()

    def total(left, right, a, b):
        return op(left, right, left_mask, right_mask, left_mass=a, right_mass=b).sum()

    arguments, step = [left, right, *masses], 1e-3
    for k, gradient in enumerate(compiling.jit(jax.grad(total, range(4)))(*arguments)):
        assert_array_equal(gradient[np.isnan(arguments[k])], 0)
        direction = np.random.default_rng(k).normal(size=gradient.shape).astype(np.float32)
        up, down = (
            total(*arguments[:k], arguments[k] + change * direction, *arguments[k + 1 :])
            for change in (step, -step)
        )
        assert_allclose(np.vdot(gradient, direction), (up - down) / (2 * step), 0.01, 2e-3)


@every_op
def test_empty_texts_zero_vectors_and_zero_mass_stay_finite(op):
    left, right, left_mask, right_mask, mass, _ = texts(pairs=6)
    left_mask[:2], right_mask[1:3], left[3], right[3, 1], mass[4], mass[5, 1] = 0, 0, 0, 0, 0, 0

    def total(left, right, mass):
        values, flow = op(left, right, left_mask, right_mask, left_mass=mass, return_flow=True)
        return values.sum() + op(left, right, left_mask, right_mask).sum(), (values, flow)

    gradient = compiling.jit(jax.grad(total, (0, 1, 2), has_aux=True))
    gradients, (values, flow) = gradient(left, right, mass)
    assert all(np.isfinite(x).all() for x in (values, flow, *gradients))
    assert not values[:3].any() and not flow[:3].any()
    assert_array_equal(op(left[:, :0], right, left_mask[:, :0], right_mask), np.zeros(6))


@every_op
def test_nan_in_a_real_token_reaches_only_its_own_pair(op):
    left, right, left_mask, right_mask, *_ = texts()
    left[2, 1, 0] = np.nan
    assert np.isnan(op(left, right, left_mask, right_mask)).tolist() == [False, False, True, False]


@every_op
@pytest.mark.unoptimised
def test_broadcasting_equals_nested_vmap(op):
    left, right, left_mask, right_mask, *_ = texts()
    nested = jax.vmap(jax.vmap(op, (None, 0, None, 0)), (0, None, 0, None))
    assert_allclose(
        op(left[:, None], right, left_mask[:, None], right_mask),
        compiling.jit(nested)(left, right, left_mask, right_mask),
        atol=1e-5,
    )


@every_op
def test_a_wrong_mass_shape_is_named(op):
    with pytest.raises(ValueError, match=r"left_mass of shape \[..., 7\], got \[4, 3\]"):
        op(*texts()[:4], left_mass=np.ones((4, 3)))


def uneven_problems():
    draw = np.random.default_rng(0)
    a, b = draw.random((4, 7)) + 0.1, draw.random((4, 9)) + 0.1
    a[:, -1] = 0
    return draw.random((4, 7, 9)), a / a.sum(1)[:, None], b / b.sum(1)[:, None]


@pytest.mark.parametrize("scale", [1, 30, 1e3, 1e5, 1e8, -1e8, 1e20])
def test_sinkhorn_keeps_its_marginals_and_matches_pot_at_every_scale(scale):
    costs, a, b = uneven_problems()
    options = {"return_flow": True, "return_error": True}
    distances, flows, errors = ops.sinkhorn(scale * costs, a, b, a > 0, b > 0, **options)
    assert_allclose(flows.sum(2), a, atol=1e-3)
    assert_allclose(flows.sum(1), b, atol=1e-4)
    assert_allclose(errors, np.abs(flows.sum(2) - a).sum(1), atol=1e-6)
    for i, cost in enumerate(np.sign(scale) * costs):
        expected = ot.emd2(a[i], b[i], cost)
        if abs(scale) < 100:
            problem = a[i, :-1], b[i], cost[:-1], 0.1 / scale
            expected = ot.sinkhorn2(
                *problem, method="sinkhorn_log", numItermax=50_000, stopThr=1e-6
            )
        assert_allclose(distances[i] / abs(scale), expected, rtol=3e-3)


def test_the_gradient_of_large_costs_is_the_flow():
    costs, a, b = uneven_problems()
    gradient = jax.grad(lambda cost: ops.sinkhorn(cost, a, b, a > 0, b > 0).sum())(1e8 * costs)
    assert_allclose(gradient, list(map(ot.emd, a, b, costs)), atol=0.01)


def test_a_few_huge_costs_forbid_their_moves_and_blur_no_others():
    costs, a, b = uneven_problems()
    costs[:, 0, :3] = 1e9
    expected = list(map(ot.emd2, a, b, costs.clip(0, 100)))
    assert_allclose(ops.sinkhorn(1e3 * costs, a, b, a > 0, b > 0) / 1e3, expected, rtol=3e-3)
