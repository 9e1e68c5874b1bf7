import logging
import types

from smd_jax.base import progress
from smd_jax.models import compiling


def test_work_that_came_from_a_cache_does_not_shorten_the_time_left(monkeypatch, caplog):
    clock = types.SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(progress, "time", clock)
    with caplog.at_level(logging.INFO, "smd_jax"), progress.progress("Job", 9000, "pairs") as add:
        add(5000)
        for clock.now in range(10, 110, 10):
            add(100)
    assert caplog.messages[-1] == "Job: 67%, 10 pairs/s, 0:05:00 left"


def test_compiling_does_not_lengthen_the_time_left(monkeypatch, caplog):
    clock = types.SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(progress, "time", clock)
    with caplog.at_level(logging.INFO, "smd_jax"), progress.progress("Job", 1000, "pairs") as add:
        for clock.now in (20, 30, 50):
            if clock.now != 30:
                compiling.jit(lambda x: x + 1)(1.0)
            add(100)
    assert caplog.messages == ["Job: 10%", "Job: 30%, 10 pairs/s, 0:01:10 left"]
