"""Run by test_kernel.py: each way of sharding a batch gives the single-device result."""

import jax
import numpy as np
from jax.sharding import AxisType, NamedSharding

from smd_jax import ops
from smd_jax.ops import _counts
from smd_jax.ops._matmul import masked_matmul

random = np.random.default_rng(0)
texts = (*random.normal(size=(2, 8, 5, 4)).astype(np.float32), *(random.random((2, 8, 5)) < 0.8))
params = ops.init_lstm(jax.random.key(0), 4, 4), ops.init_relation(jax.random.key(1), 4, 7)


def model(params, left, right, left_mask, right_mask):
    states = ops.lstm(params[0], left, left_mask)
    related = ops.relation(params[1], states, right, left_mask, right_mask)
    on_xla = ops.all_pairs_mean(left, right, left_mask, right_mask, implementation="xla")
    counts = _counts.count_sorted(*jax.lax.stop_gradient((left, right)))
    on_xla += counts.sum(-2)
    return jax.numpy.square(related).sum(-1) + on_xla.sum(-1)


def dense(params, left, right, left_mask, right_mask):
    return masked_matmul(left_mask[:, 0], left[:, 0], params[0]["input_kernel"]).sum(-1) ** 2


def check(function, mesh=None, kernels=("smd_all_pairs",)):
    step = jax.jit(jax.value_and_grad(lambda *arguments: function(*arguments).sum()))
    batch = texts if mesh is None else jax.device_put(texts, NamedSharding(mesh, jax.P("pairs")))
    compiled = step.lower(params, *batch).compile()
    assert "all-gather" not in compiled.as_text(), "a device was sent the whole batch"
    for kernel in kernels:
        assert (f'"{kernel}"' in compiled.as_text()) == bool(ops.native_kernel()), kernel
    return np.concatenate([np.ravel(x) for x in jax.tree.leaves(compiled(params, *batch))])


expected = check(model)
automatic = jax.make_mesh((4,), ("pairs",), (AxisType.Auto,))
explicit = jax.make_mesh((4,), ("pairs",), (AxisType.Explicit,))
specs = {"in_specs": (jax.P(), *[jax.P("pairs")] * 4), "out_specs": jax.P("pairs")}
every_kernel = "smd_all_pairs", "smd_pull_back", "smd_lstm", "smd_lstm_pull_back"
results = [check(model, automatic)]
for checked in (True, False):
    by_hand = jax.shard_map(model, mesh=automatic, check_vma=checked, **specs)
    results.append(check(by_hand, automatic, every_kernel))
with jax.set_mesh(explicit):
    results += [check(model, explicit), check(jax.vmap(model, (None, 0, 0, 0, 0)), explicit)]
for result in results:
    np.testing.assert_allclose(result, expected, 1e-5, 1e-5)

expected, by_hand = check(dense, None, ()), jax.shard_map(dense, mesh=automatic, **specs)
for result in (check(dense, automatic, ()), check(by_hand, automatic, ["smd_matmul"])):
    np.testing.assert_allclose(result, expected, 1e-5, 1e-5)
