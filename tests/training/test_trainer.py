import dataclasses
import functools

import jax
import numpy as np
import pytest

from smd_jax import training
from smd_jax.batching.encoded import pad
from smd_jax.data import read_pairs
from smd_jax.models import compiling
from smd_jax.models.network import Network
from smd_jax.models.settings import PRESETS
from smd_jax.training import sparse
from smd_jax.training.optimizers import make_optimizer
from smd_jax.training.trainer import Examples, Trainer


@pytest.fixture(scope="module")
def build(small_task):
    pairs = read_pairs(small_task[0])

    def build(preset, **changes):
        small = {"vectors": small_task[1], "hidden_size": 6, "relation_size": 5, "symmetric": False}
        small = {"symmetric": False} if preset == "fast" else small  # Which has one shape.
        settings = dataclasses.replace(PRESETS[preset], **small, **changes)
        network = Network.pretrained(settings, 2).with_missing_params(0)
        return network, Examples(network.encode(pairs.texts), np.int32(pairs.labels)), settings

    return build


def assert_close(found, expected, tolerance):
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=tolerance), found, expected)


@pytest.fixture
def without_kernel(monkeypatch):
    """As on a GPU, a TPU or several devices."""
    monkeypatch.setattr(compiling, "kernel_instructions", lambda: None)


@pytest.mark.parametrize("warmup", [0, 5])
def test_the_kernel_reads_and_updates_rows_as_xla_does(warmup):
    if not compiling.kernel_instructions():
        pytest.skip("needs the kernel, and one CPU device")
    random = np.random.default_rng(0)
    rules = [sparse.LazyMomentum(0.1, 0.9, warmup, native) for native in (False, True)]
    tables = [rules[0].init(random.standard_normal((30, 7), np.float32))] * 2
    reads, updates = ([jax.jit(getattr(x, name)) for x in rules] for name in ("read", "update"))
    for step in np.int32([*range(8), *range(65_533, 65_538)]):  # Past the count's first digit.
        ids = random.integers(0, 32, 12, np.int32)
        gradients = random.standard_normal((12, 7), np.float32)
        assert_close(*(read(x, step, ids) for read, x in zip(reads, tables, strict=True)), 1e-5)
        tables = [f(x, step, ids, gradients) for f, x in zip(updates, tables, strict=True)]
        assert_close(*tables, 1e-5)


@pytest.mark.parametrize("changes", [{}, {"warmup_steps": 30, "weight_decay": 0.1}])
def test_sparse_steps_in_groups_equal_dense_optax_steps_one_by_one(build, changes):
    network, examples, settings = build("paper", learning_rate=0.1, batch_size=4, **changes)
    trainer, optimizer = Trainer(network, examples, settings), make_optimizer(settings)
    assert trainer.state.table is not None and len(trainer.schedule.epoch(0)) % 8
    step = compiling.jit(
        functools.partial(training.train_step, model=network.module, optimizer=optimizer)
    )
    state = training.init_state(network.params, optimizer)
    for epoch in range(2):
        losses = []
        for rows, size, length in trainer.schedule.epoch(epoch):
            batch, weights = examples.pairs.batch(rows, size, length), np.ones(len(rows), "f4")
            state, loss = step(state, batch, pad(examples.targets[rows], size), pad(weights, size))
            losses.append(loss)
        assert trainer.run_epoch(epoch) == pytest.approx(np.mean(losses), abs=1e-5)
        assert_close(trainer.weights(), state.params, 2e-5)
    tables = (params["embedding"]["table"] for params in (state.params, network.params))
    assert np.abs(np.subtract(*tables)).max() > 0.005


def test_a_sparse_step_needs_no_memory_of_the_size_of_the_table(build):
    trainer = Trainer(*build("paper"))
    parts, size, length = trainer.schedule.dispatches(0)[0]
    huge = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct((4_000_000, *x.shape[1:]), x.dtype), trainer.state.table
    )
    lowered = jax.jit(trainer._config.steps, donate_argnums=0).lower(
        trainer.state._replace(table=huge), trainer._constants, trainer._steps(parts, size, length)
    )
    assert lowered.compile().memory_analysis().temp_size_in_bytes < 1_000_000


def test_bfloat16_stays_close_to_float32_and_keeps_float32_weights(build):
    trainers = [
        Trainer(*build("paper", learning_rate=0.05, layers=0, precision=precision))
        for precision in ("float32", "bfloat16")
    ]
    exact, rough = (trainer.run_epoch(0) for trainer in trainers)
    assert rough == pytest.approx(exact, abs=0.01)
    assert {x.dtype for x in jax.tree.leaves(trainers[1].weights())} == {np.dtype("float32")}


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("preset", ["paper", "flow", "fast"])
@pytest.mark.usefixtures("without_kernel")
def test_the_whole_step_lowers_for_gpu_and_tpu_with_its_state_donated(build, preset, precision):
    trainer = Trainer(*build(preset, precision=precision, steps_per_dispatch=8))
    inputs = trainer._steps(*trainer.schedule.dispatches(0)[0])
    steps = jax.jit(trainer._config.steps, donate_argnums=0)
    for platform in ("cuda", "tpu"):
        with compiling.precision(precision):
            traced = steps.trace(trainer.state, trainer._constants, inputs)
            text = traced.lower(lowering_platforms=(platform,)).as_text()
        assert "stablehlo.while" in text and "custom_call" not in text
        donated = text.count("tf.aliasing_output") + text.count("jax.buffer_donor")
        assert donated == len(jax.tree.leaves(trainer.state))
        rounded = "lhs_precision_type = bf16, rhs_precision_type = bf16, accumulation_type = f32"
        products = text.count("stablehlo.dot_general")
        assert text.count(rounded) == (products if precision == "bfloat16" else 0) and products
