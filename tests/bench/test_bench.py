import importlib.util
import itertools
import json
import logging

import jax
import numpy as np
import pytest

from smd_jax import ops
from smd_jax.bench import ours, suite, table, timing
from smd_jax.bench.workload import Contender, Workload


def test_timing_gives_the_median_and_quartiles_of_single_calls():
    durations, now = itertools.cycle([0.001, 0.002, 0.003, 0.004, 0.1]), 0.0

    def work():
        nonlocal now
        now += next(durations)

    [result] = timing.time_in_turns([work], seconds=0, clock=lambda: now)
    assert (result.lower_quartile_ms, result.median_ms, result.upper_quartile_ms) == pytest.approx(
        (2, 3, 4)
    )


def test_only_a_peers_quickest_form_is_reported(monkeypatch):
    timings = [timing.Timing(ms, ms, ms, 5) for ms in (1, 9, 4, 6)]
    monkeypatch.setattr(suite, "time_in_turns", lambda *arguments: timings)
    names = [("ours", None), ("peer", "a"), ("peer", "b"), ("peer", "c")]
    rows = suite.measure([Contender(name, lambda: [np.ones(2)], form) for name, form in names], 0)
    assert [(row["form"], row["median_ms"]) for row in rows] == [(None, 1), ("b", 4)]


@pytest.mark.parametrize("wrong", [1.1, np.nan])
def test_a_wrong_gradient_stops_the_comparison(wrong):
    right = Contender("ours", lambda: [np.ones(2), np.ones(3)])
    with pytest.raises(RuntimeError, match="peer and ours disagree"):
        suite.measure([right, Contender("peer", lambda: [np.ones(2), np.full(3, wrong)])], 0)


@pytest.mark.parametrize("padded", [False, True])
def test_every_pytorch_form_computes_our_layer(monkeypatch, padded):
    torch = pytest.importorskip("torch")
    from smd_jax.bench import pytorch

    workload = Workload("relation", 3, 5, 4, backward=True)
    arguments, _, cotangent = workload.arrays()
    masks = list(np.random.default_rng(0).random((2, 3, 5)) >= 0.3 * padded)
    monkeypatch.setattr(Workload, "arrays", lambda self: (arguments, masks, cotangent))
    monkeypatch.setattr(torch, "compile", lambda function, **options: function)
    monkeypatch.setattr(torch.compiler, "reset", lambda: None)
    expected = ours.contender(workload, "reference").run()
    for contender in pytorch.contenders(workload, "cpu"):
        if padded and contender.form == "unmasked":
            continue
        for actual, wanted in zip(contender.run(), expected, strict=True):
            np.testing.assert_allclose(actual.numpy(), wanted, atol=1e-6)


def test_without_pytorch_it_says_how_to_get_it(monkeypatch):
    warnings = []
    monkeypatch.setattr(logging.getLogger(suite.__name__), "handle", warnings.append)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert suite._peer_device() is None
    assert "[peers]" in warnings[0].getMessage()


def test_the_command_reports_every_workload(smd):
    report = json.loads(smd("bench", "--sizes=2x3", "--seconds=0", "--nopeers", "--json").stdout)
    assert report["format_version"] == 1
    assert report["versions"]["jax"] == jax.__version__
    assert report["hardware"]["native_kernel"] == ops.native_kernel()
    assert [(result["op"], result["backward"]) for result in report["results"]] == list(
        itertools.product(["all_pairs_mean", "relation"], [False, True])
    )
    gradient_bytes = 2 * 8192 * 100 * 4
    assert gradient_bytes < report["memory"]["working_bytes"] < 100e6
    assert table.format_report(report).count("  reference ") == 4


@pytest.mark.parametrize("sizes", ["64", "0x3", "", "1x8192"])
def test_unusable_sizes_are_refused(smd, sizes):
    assert "--sizes" in smd("bench", f"--sizes={sizes}", ok=False).stderr
