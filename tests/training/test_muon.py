import jax
import numpy as np
import optax

from smd_jax.training.optimizers import muon


def test_it_takes_the_steps_of_optax_and_has_the_state_that_checkpoints_hold():
    def axes(params):
        plain = optax.contrib.MuonDimensionNumbers()
        return {name: plain if name in ("tall", "wide") else None for name in params}

    def draw():
        shapes = {"tall": (40, 20), "wide": (16, 64), "narrow": (30, 2), "bias": (20,)}
        return {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}

    random, rate = np.random.default_rng(0), optax.linear_schedule(0.01, 0.1, 5)
    ours = muon(rate, 0.05, 0.8)
    theirs = optax.contrib.muon(
        rate, weight_decay=0.05, adam_b1=0.8, muon_weight_dimension_numbers=axes, consistent_rms=0.2
    )
    params = draw()
    steps, states = zip(*[(jax.jit(x.update), x.init(params)) for x in (ours, theirs)], strict=True)
    for _ in range(3):
        gradients = draw()
        results = [step(gradients, x, params) for step, x in zip(steps, states, strict=True)]
        for found, expected in zip(*map(jax.tree.leaves, results), strict=True):
            np.testing.assert_allclose(found, expected, atol=2e-6)
        states = [state for _, state in results]
