import logging
import types

from smd_jax.base import progress


def test_work_that_came_from_a_cache_does_not_shorten_the_time_left(monkeypatch, caplog):
    clock = types.SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(progress, "time", clock)
    with caplog.at_level(logging.INFO, "smd_jax"), progress.progress("Job", 9000, "pairs") as add:
        add(5000)
        for clock.now in range(10, 110, 10):
            add(100)
    assert caplog.messages[-1] == "Job: 67%, 10 pairs/s, 0:05:00 left"
