import itertools
import sys
import time

import numpy as np
import pytest

from smd_jax.base.errors import InputError
from smd_jax.bench import measuring, memory, timing
from smd_jax.bench.contest import Contender, Contest, Work
from smd_jax.bench.suites import commands

WORK = Work(op="test", title="a test", pairs=1, flops=4e6)


@pytest.fixture
def taking(monkeypatch):
    """Makes functions that take so many ms by a clock that nothing else moves."""
    now = [0.0]

    def in_turns(functions, seconds, **options):
        return timing.time_in_turns(functions, 0, lambda: now[0], **options)

    monkeypatch.setattr(measuring, "time_in_turns", in_turns)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])

    def make(ms, first=0):
        extra = itertools.chain([first], itertools.repeat(0))

        def run():
            now[0] += (ms + next(extra)) / 1e3

        return run

    return make


def test_timing_gives_the_median_and_quartiles_of_single_calls():
    durations, now = itertools.cycle([0.001, 0.002, 0.003, 0.004, 0.1]), 0.0

    def work():
        nonlocal now
        now += next(durations)

    [result] = timing.time_in_turns([work], seconds=0, clock=lambda: now)
    assert (result.lower_quartile_ms, result.median_ms, result.upper_quartile_ms) == pytest.approx(
        (2, 3, 4)
    )


def test_a_peers_quickest_form_is_reported_with_its_own_compile_time(taking):
    contenders = [Contender("ours", taking(1, first=300), role="ours")] + [
        Contender("peer", taking(ms, first=100 * ms), form)
        for form, ms in {"a": 9, "b": 4, "c": 4.5}.items()
    ]
    ours, peer = measuring.measure(Contest(WORK, contenders), 0, peak_gflops=10)
    assert peer["form"] == "b"
    figures = [
        [row[key] for key in ("median_ms", "compile_ms", "share_of_peak")] for row in (ours, peer)
    ]
    np.testing.assert_allclose(figures, [[1, 300, 0.4], [4, 400, 0.1]])


def test_a_slow_peer_is_chosen_by_trial_and_resets_are_not_timed(taking):
    contenders = [
        Contender("peer", pytest.fail, "slow", trial=taking(2.1)),
        Contender("peer", taking(600), "quick", trial=taking(2), reset=taking(5000)),
    ]
    [row] = measuring.measure(Contest(WORK, contenders, calls=3, steps=100), 0, 10)
    assert (row["form"], row["calls"], row["median_ms"]) == ("quick", 3, pytest.approx(6))


@pytest.mark.parametrize("wrong", [1.1, np.nan])
def test_a_wrong_gradient_stops_the_comparison(wrong):
    contenders = [
        Contender("unlike", lambda: None),
        Contender("ours", lambda: [np.ones(2), np.ones(3)]),
        Contender("peer", lambda: [np.ones(2), np.full(3, wrong)]),
    ]
    with pytest.raises(measuring.Disagreement, match="peer and ours disagree"):
        measuring.measure(Contest(WORK, contenders), 0, 10)


@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read from Linux's /proc")
def test_each_contender_has_its_own_peak_memory():
    def filling(size):
        return lambda: [np.ones(size, np.uint8).min()]

    contenders = [Contender(str(size), filling(size)) for size in (200_000_000, 50_000_000)]
    rows = measuring.measure(Contest(WORK, contenders, calls=1), 0, 10)
    if rows[0]["peak_bytes"] is None:
        pytest.skip("this kernel cannot reset the high-water mark")
    assert [row["peak_bytes"] for row in rows] == pytest.approx([200e6, 50e6], abs=10e6)


def test_a_commands_peak_memory_leaves_out_that_of_the_benchmark():
    child = commands.process("child", [sys.executable, "-S", "-c", "b'a' * 40_000_000"], "ours")
    child.run()
    assert 40e6 < child.peak_bytes() < 70e6


def test_work_is_still_done_where_memory_cannot_be_measured(monkeypatch, caplog):
    command, peaks = [sys.executable, "-S", "-c", "print('done')"], []
    child = commands.process("child", command, "ours")
    with monkeypatch.context() as windows:
        windows.delattr("os.wait4", raising=False)
        windows.setattr(sys, "platform", "win32")
        with memory.watch(peaks.append):
            assert memory.of_command(command) == ("done", 0)
        child.run()
    assert (peaks, child.peak_bytes()) == ([], None)
    assert "only on Linux and macOS" in caplog.text


def test_a_command_that_fails_says_why():
    with pytest.raises(InputError, match="failed: no luck"):
        commands.process("child", [sys.executable, "-c", "exit('no luck')"], "ours").run()
