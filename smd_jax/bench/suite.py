"""Runs every contender on every workload, checks that they agree, and builds the report."""

import dataclasses
import importlib.util
import itertools
import logging
import time
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from smd_jax.bench import machine, ours
from smd_jax.bench.timing import time_in_turns
from smd_jax.bench.workload import Contender, Workload

_log = logging.getLogger(__name__)

FORMAT_VERSION = 1
_LONG_TEXT = 8192
# By default GPUs and TPUs multiply float32 matrices with fewer bits than a CPU.
_TOLERANCE = {"cpu": 1e-4, "accelerator": 2e-2}


def run(
    sizes: Sequence[tuple[int, int]], width: int, seconds: float, with_peers: bool
) -> dict[str, Any]:
    """`sizes` holds (pairs, tokens), and `seconds` is the time for each figure."""
    peer_device = _peer_device() if with_peers else None
    workloads = [
        Workload(op, pairs, tokens, width, backward)
        for op, (pairs, tokens), backward in itertools.product(
            ("all_pairs_mean", "relation"), sizes, (False, True)
        )
    ]
    results = []
    # A line for each, because a live progress bar would redraw itself during the timings.
    for number, workload in enumerate(workloads, 1):
        _log.info("Timing workload %d of %d.", number, len(workloads))
        timings = measure(_contenders(workload, peer_device), seconds)
        results.append({**dataclasses.asdict(workload), "timings": timings})
    long_pair, best = Workload("relation", 1, _LONG_TEXT, width, True), ours.implementations()[0]
    return {
        "format_version": FORMAT_VERSION,
        "hardware": machine.hardware(),
        "versions": machine.versions(),
        "results": results,
        "memory": {
            **dataclasses.asdict(long_pair),
            "implementation": best,
            "working_bytes": ours.working_bytes(long_pair, best),
        },
    }


def measure(contenders: Sequence[Contender], seconds: float) -> list[dict[str, Any]]:
    """One row for each name, in its quickest form. Outputs are compared with those of the first."""
    tolerance = _TOLERANCE["cpu" if jax.default_backend() == "cpu" else "accelerator"]
    first_calls = [_first_call(contender) for contender in contenders]
    timings = time_in_turns([contender.run for contender in contenders], seconds)
    rows: dict[str, dict[str, Any]] = {}
    for contender, (outputs, first_ms), timing in zip(
        contenders, first_calls, timings, strict=True
    ):
        error = _relative_error(outputs, first_calls[0][0])
        if not error <= tolerance:
            raise RuntimeError(
                f"{contender.name} and {contenders[0].name} disagree by {error:.1e}, so their "
                "times cannot be compared."
            )
        if contender.name not in rows or timing.median_ms < rows[contender.name]["median_ms"]:
            rows[contender.name] = {
                "implementation": contender.name,
                "form": contender.form,
                **dataclasses.asdict(timing),
                "compile_ms": max(first_ms - timing.median_ms, 0),
                "relative_error": error,
            }
    return list(rows.values())


def _first_call(contender: Contender) -> tuple[list[np.ndarray], float]:
    start = time.perf_counter()
    outputs = contender.run()
    milliseconds = 1e3 * (time.perf_counter() - start)
    return [np.asarray(x.cpu() if hasattr(x, "cpu") else x) for x in outputs], milliseconds


def _relative_error(actual: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> float:
    errors = [
        np.abs(x - y).max() / (np.abs(y).max() or 1) for x, y in zip(actual, expected, strict=True)
    ]
    return float(np.max(errors))


def _contenders(workload: Workload, peer_device: str | None) -> list[Contender]:
    contenders = [ours.contender(workload, name) for name in ours.implementations()]
    if peer_device:
        from smd_jax.bench import pytorch

        contenders += pytorch.contenders(workload, peer_device)
    return contenders


def _peer_device() -> str | None:
    """PyTorch's name for the device that JAX is on, or None, with a warning, if it cannot join."""
    if importlib.util.find_spec("torch") is None:
        _log.warning(
            "PyTorch is not installed, so only our own implementations are timed. To add it, run "
            "`pip install '.[peers]'` in a checkout of smd-jax."
        )
        return None
    from smd_jax.bench import pytorch

    device = {"gpu": "cuda"}.get(jax.default_backend(), jax.default_backend())
    if problem := pytorch.cannot_compile(device):
        _log.warning("torch.compile is left out, because it fails on %s here: %s", device, problem)
        return None
    return device
