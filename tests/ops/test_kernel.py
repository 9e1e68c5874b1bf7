"""The CPU kernel itself: its instruction sets, when it is chosen, and life without it."""

import functools
import logging
import os
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from smd_jax import ops
from smd_jax.ops import _all_pairs_native, _implementations, _library, _projection

needs_kernel = pytest.mark.skipif(not ops.native_kernel(), reason="the kernel is not built")
every_set = pytest.mark.parametrize("instructions", _library.instruction_sets())


def small_relation():
    random = np.random.default_rng(0)
    left, right = random.normal(size=(2, 3, 5, 4)).astype(np.float32)
    mask = random.random((3, 5)) < 0.8
    return ops.init_relation(jax.random.key(0), 4, 7), left, right, mask, mask


def test_the_kernel_is_built_where_it_is_required():
    if os.environ.get("SMD_REQUIRE_KERNEL") != "1" and os.environ.get("CI") != "true":
        pytest.skip("set SMD_REQUIRE_KERNEL=1 to insist on the kernel")
    assert ops.native_kernel(), _library.why_missing()


@needs_kernel
def test_the_best_instructions_are_chosen():
    if not Path("/proc/cpuinfo").exists():
        pytest.skip("needs Linux's list of CPU features")
    features = Path("/proc/cpuinfo").read_text().split()
    names = {"avx512f": "avx512", "avx2": "avx2", "asimd": "neon"}
    assert ops.native_kernel() == next((names[x] for x in names if x in features), "baseline")


@every_set
@pytest.mark.parametrize("implementation", ["native", "sorted"])
@pytest.mark.parametrize("projected", [False, True])
@pytest.mark.parametrize(
    "sizes", [(1, 1, 1, 1), (3, 9, 5, 3), (2, 8, 16, 32), (2, 7, 300, 17), (40, 33, 30, 100)]
)
def test_each_instruction_set_matches_numpy(instructions, implementation, projected, sizes):
    pairs, n, m, width = sizes
    random = np.random.default_rng(0)

    def quarters(*shape):  # Sums of these are exact, and often tie at zero.
        return random.integers(-8, 9, shape).astype(np.float32) / 4

    a, b = (quarters(pairs, k, 5 if projected else width) for k in (n, m))
    a_mask, b_mask = (random.random((pairs, k)) < 0.8 for k in (n, m))
    a[~a_mask], b[~b_mask] = np.nan, np.inf
    layer = [quarters(10, width), quarters(width)] if projected else []
    arrays = a, b, a_mask, b_mask, *layer
    with np.errstate(invalid="ignore"):
        if projected:
            a, b = a @ layer[0][:5] + layer[1], b @ layer[0][5:]
        real = (a_mask[:, :, None] & b_mask[:, None])[..., None]
        sums = np.where(real, a[:, :, None] + b[:, None], 0)
    slopes = (sums > 0) / np.maximum(real.sum((1, 2), keepdims=True), 1)
    expected = (slopes * sums).sum((1, 2)), slopes.sum(2), slopes.sum(1)
    for with_slopes in (False, True):
        results = _all_pairs_native.all_pairs(
            *arrays, slopes=with_slopes, implementation=implementation, instructions=instructions
        )
        for actual, wanted in zip(results, expected[: 1 + 2 * with_slopes], strict=True):
            assert_allclose(actual, wanted, 1e-5, 1e-6)


@every_set
@pytest.mark.parametrize("implementation", ["native", "sorted"])
@pytest.mark.parametrize("slopes", [False, True])
def test_long_sums_keep_their_digits_and_dead_channels_are_zero(
    instructions, implementation, slopes
):
    a, b = np.float32([[0.3, -1000.1]] * 8192), np.float32([[0.4, 0.7]] * 8192)
    mask = np.ones(8192, bool)
    mean, *_ = _all_pairs_native.all_pairs(
        a, b, mask, mask, slopes=slopes, implementation=implementation, instructions=instructions
    )
    assert_allclose(mean, [0.7, 0], rtol=2e-5)


@every_set
def test_sorting_counts_as_comparing_does_at_every_length(instructions):
    lengths = np.r_[:140, 255:259, 511:515, 1100]
    a, b = np.random.default_rng(0).normal(size=(2, len(lengths), 1100, 3)).astype("f").round(2)
    masks = np.arange(1100) < lengths[:, None], np.arange(1100) < lengths[:, None] // 2 * 2
    run = functools.partial(_all_pairs_native.all_pairs, a, b, *masks, instructions=instructions)
    mean, *slopes = run(slopes=True)
    for implementation in ("sorted", "auto"):
        assert_array_equal(run(slopes=True, implementation=implementation)[1:], slopes)
        assert_allclose(run(slopes=False, implementation=implementation)[0], mean, 1e-5, 1e-6)


@pytest.mark.parametrize(("platform", "tokens"), [("cpu", 32), ("cpu", 4096), ("tpu", 4096)])
def test_an_export_sorts_only_long_texts_on_a_cpu(platform, tokens):
    a, mask = np.ones((tokens, 2), "f"), np.ones(tokens, bool)
    exported = jax.export.export(ops.all_pairs_mean, platforms=[platform])(a, a, mask, mask)
    assert ("stablehlo.sort" in exported.mlir_module()) == ((platform, tokens) == ("cpu", 4096))


def test_a_sorted_export_suits_any_length():
    params, *arrays = small_relation()
    layer = jax.jit(functools.partial(ops.relation, params, implementation="sorted"))
    exported = jax.export.export(layer)(*jax.export.symbolic_args_specs(arrays, "pairs, n, ..."))
    assert_allclose(exported.call(*arrays), ops.relation(params, *arrays), atol=1e-6)


@needs_kernel
@pytest.mark.parametrize("platform", ["cpu", "cuda", "tpu"])
def test_auto_follows_the_platform_being_lowered_for(platform):
    lowered = jax.jit(ops.relation).trace(*small_relation()).lower(lowering_platforms=(platform,))
    assert ("smd_all_pairs" in lowered.as_text()) == (platform == "cpu")


def test_an_export_runs_without_the_kernel_for_any_batch_size():
    params, *arrays = small_relation()
    shapes = jax.export.symbolic_args_specs(arrays, "pairs, ...")
    export = jax.export.export(jax.jit(ops.relation), platforms=["cpu", "cuda", "tpu"])
    exported = export(params, *shapes)
    assert "smd_all_pairs" not in exported.mlir_module()
    assert_allclose(exported.call(params, *arrays), ops.relation(params, *arrays), atol=1e-6)


def test_it_runs_with_jit_disabled():
    arrays = small_relation()
    with jax.disable_jit():
        result = ops.relation(*arrays)
    assert_array_equal(result, ops.relation(*arrays))


@needs_kernel
def test_native_refuses_other_dtypes():
    a, mask = jnp.ones((2, 3), jnp.bfloat16), np.ones(2, bool)
    with pytest.raises(TypeError, match="expects float32, got bfloat16"):
        ops.all_pairs_mean(a, a, mask, mask, implementation="native")


@pytest.mark.parametrize(
    ("contents", "reason"), [(None, "was not built"), ("?", "cannot be loaded")]
)
def test_without_the_kernel_auto_warns_once_and_native_raises(
    contents, reason, tmp_path, monkeypatch, request
):
    def forget():
        _library._load.cache_clear()
        _library.instruction_sets.cache_clear()
        _library.warn_of_fallback.cache_clear()
        jax.clear_caches()

    if contents:
        (tmp_path / "kernels.so").write_text(contents)
    warnings = []
    monkeypatch.setattr(_library, "_PATH", tmp_path / "kernels.so")
    monkeypatch.setattr(logging.getLogger(_library.__name__), "handle", warnings.append)
    request.addfinalizer(forget)
    forget()
    a, mask = np.float32([[1], [-3], [2]]), np.ones(3, bool)
    assert ops.native_kernel() is None
    assert ops.all_pairs_mean(a[:2], a[:2], mask[:2], mask[:2]) == 0.5
    assert ops.all_pairs_mean(a[2:], a[2:], mask[2:], mask[2:]) == 4
    assert [reason in record.getMessage() for record in warnings] == [True]
    with pytest.raises(RuntimeError, match=reason):
        ops.all_pairs_mean(a, a, mask, mask, implementation="native")


@needs_kernel
def test_the_number_of_threads_changes_no_bit():
    if not hasattr(os, "sched_getaffinity") or len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two cores, and Linux to take one away")
    script = Path(__file__).with_name("on_some_cores.py")
    environment = {**os.environ, "JAX_PLATFORMS": "cpu"}
    del environment["PJRT_NPROC"]
    digests = {
        subprocess.check_output([sys.executable, script, cores], env=environment)
        for cores in ("1", "1000")
    }
    assert len(digests) == 1


def test_a_variable_rules_out_the_better_instruction_sets():
    if "baseline" not in _library.instruction_sets():
        pytest.skip("needs the kernel, on x86-64")
    code = "from smd_jax.ops import _library; print(*_library.instruction_sets())"
    held, mistyped = (
        subprocess.run(
            [sys.executable, "-c", code],
            env={**os.environ, "SMD_CPU_INSTRUCTIONS": name},
            capture_output=True,
            text=True,
        )
        for name in ("BASELINE", "sse")
    )
    assert held.stdout == "baseline\n" and "ignored" not in held.stderr
    assert "SMD_CPU_INSTRUCTIONS=sse is ignored" in mistyped.stderr


def test_it_says_what_can_run_and_what_auto_takes():
    if jax.default_backend() != "cpu" or not ops.native_kernel():
        pytest.skip("needs the kernel, and the CPU as the default device")
    assert _implementations.available("lstm") == ["reference", "xla", "native"]
    assert _implementations.available("relation") == ["reference", "xla", "native", "sorted"]
    chosen = [_implementations.chosen(op, n) for op in ("lstm", "relation") for n in (32, 2048)]
    assert chosen == ["native", "native", "native", "sorted"]


def test_sharding_over_four_devices():
    """In its own process, because the number of devices is fixed when JAX starts."""
    script = Path(__file__).with_name("on_four_devices.py")
    environment = {**os.environ, "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "4"}
    result = subprocess.run(
        [sys.executable, script], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


@every_set
@pytest.mark.parametrize(
    "sizes", [(1, 1, 1, 1), (3, 9, 16, 3), (2, 70, 15, 32), (9, 70, 20, 20), (40, 33, 50, 100)]
)
def test_each_instruction_set_pulls_back_as_numpy_does(instructions, sizes):
    pairs, n, depth, width = sizes
    random = np.random.default_rng(0)
    kernel, cotangent = (random.standard_normal((k, width), "f") for k in (2 * depth, pairs))
    masks = [random.random((pairs, k)) < 0.8 for k in (n, n + 3)]
    slopes, states = (
        [random.standard_normal((*x.shape, k), "f") for x in masks] for k in (width, depth)
    )
    g = [x * cotangent[:, None] * mask[..., None] for x, mask in zip(slopes, masks, strict=True)]
    by_kernel = np.vstack([np.tensordot(states[i], g[i], [(0, 1)] * 2) for i in (0, 1)])
    expected = g[0] @ kernel[:depth].T, g[1] @ kernel[depth:].T, by_kernel, g[0].sum((0, 1))
    states[0][~masks[0]] = states[1][~masks[1]] = np.nan
    arrays = *masks, *slopes, *states, kernel, cotangent
    results = _projection.pull_back_on_cpu(*arrays, instructions=instructions)
    for result, value in zip(results, expected, strict=True):
        assert_allclose(result, value, rtol=1e-4, atol=1e-3)


@needs_kernel
def test_the_backward_pass_runs_on_the_kernel_and_transposes_to_the_forward_derivative():
    params, left, right, *masks = small_relation()

    def layer(params, left):
        return ops.relation(params, left, right, *masks)

    result, pull_back = jax.vjp(layer, params, left)
    assert _library.PULL_BACK in jax.jit(pull_back).lower(result).as_text()
    [pushed] = jax.linear_transpose(pull_back, result)((params, left))
    assert_allclose(pushed, jax.jvp(layer, (params, left), (params, left))[1], atol=1e-5)
