"""Runs the chosen suites, and builds the report."""

import contextlib
import dataclasses
import logging
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax

from smd_jax.base import InputError
from smd_jax.bench import machine
from smd_jax.bench.contest import Contest
from smd_jax.bench.measuring import Disagreement, measure
from smd_jax.bench.options import Options
from smd_jax.bench.suites import (
    commands,
    cross,
    fast,
    lists,
    lstm,
    relation,
    scoring,
    training,
    wmd,
)
from smd_jax.bench.workloads import Workloads
from smd_jax.models import compiling

_log = logging.getLogger(__name__)

Report = dict[str, Any]

FORMAT_VERSION = 1
_SUITES: dict[str, Callable[[Workloads], Iterator[Contest]]] = {
    "relation": relation.contests,
    "lstm": lstm.contests,
    "epoch": training.epochs,
    "embedding": training.table_sizes,
    "fast": fast.contests,
    "cross": cross.contests,
    "scoring": scoring.contests,
    "wmd": wmd.contests,
    "startup": commands.startup,
    "streaming": commands.streaming,
    "lists": lists.contests,
}
# GPUs and TPUs add in another order, and some of their libraries round more coarsely.
_TOLERANCE_OF_ACCELERATORS = 2e-2
_TOLERANCE_OF_BFLOAT16 = 0.15


def run(options: Options, save: Callable[[Report], object] = lambda report: None) -> Report:
    """`save` is given the report so far after each workload, so that a crash loses only one."""
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        stack.enter_context(_library_silent())
        if options.precision == "float32" and jax.default_backend() != "cpu":
            stack.enter_context(compiling.precision("float32"))  # As in training and scoring.
        workloads = Workloads(options, Path(scratch))
        uses_torch = {"relation", "lstm", "epoch", "cross", "scoring"} & set(options.suites)
        torch_device = workloads.torch_device if uses_torch else None
        if torch_device:
            from smd_jax.bench.peers.torch_device import arithmetic_like_xla

            stack.enter_context(arithmetic_like_xla())
        peak = machine.peak(options.precision, torch_device, 3 * options.seconds)
        report: Report = {
            "format_version": FORMAT_VERSION,
            "hardware": machine.hardware(),
            "versions": machine.versions(),
            "threads": machine.threads(),
            "options": dataclasses.asdict(options),
            "compilation_cache": bool(jax.config.jax_compilation_cache_dir),  # type: ignore[attr-defined]
            "peak": peak,
            "results": [],
            "memory": None,
            "notes": workloads.notes,
            "failures": [],
        }
        for name in (name for name in _SUITES if name in options.suites):
            with _surviving(name, workloads, report):
                for contest in _SUITES[name](workloads):
                    with _surviving(contest.work.title, None, report):
                        report["results"].append({"suite": name, **_result(contest, options, peak)})
                    save(report)
                if name == "relation":
                    report["memory"] = relation.long_pair_memory(options)
    return report


@contextlib.contextmanager
def _surviving(name: str, workloads: Workloads | None, report: Report) -> Iterator[None]:
    """Notes an error and goes on. Bad input ends a suite, which `workloads` is given for."""
    try:
        yield
    except InputError as error:
        if workloads is None:
            raise
        workloads.note(f"The {name} suite stopped: {error}")
    except Exception as error:  # A device's compiler or driver may raise anything.
        cause = error if isinstance(error, Disagreement) else f"{type(error).__name__}: {error}"
        report["failures"].append(f"{name}: {cause}")


def _result(contest: Contest, options: Options, peak: dict[str, Any]) -> dict[str, Any]:
    # A line for each, because a live progress bar would redraw itself during the timings.
    _log.info("Timing %s.", contest.work.title)
    tolerance = contest.tolerance
    if options.precision == "bfloat16":
        tolerance = max(tolerance, _TOLERANCE_OF_BFLOAT16)
    elif jax.default_backend() != "cpu":
        tolerance = max(tolerance, _TOLERANCE_OF_ACCELERATORS)
    contest = dataclasses.replace(contest, tolerance=tolerance)
    timings = measure(contest, options.seconds, peak["gflops"])
    if options.trace:
        _trace(contest, Path(options.trace))
    return {**dataclasses.asdict(contest.work), "timings": timings}


def _trace(contest: Contest, folder: Path) -> None:
    """Profiles one more call, so that the timings carry none of the profiler's cost."""
    here = [c for c in contest.contenders if c.role == "ours" and not c.peak_bytes]
    if not here:
        return
    settings = jax.profiler.ProfileOptions()
    settings.python_tracer_level = 0  # Every Python call would drown the rest.
    name = "-".join(re.findall(r"\w+", contest.work.title.lower()))
    with jax.profiler.trace(folder / name, create_perfetto_trace=True, profiler_options=settings):
        for contender in here:
            with jax.profiler.TraceAnnotation(contender.name):
                contender.run()


@contextlib.contextmanager
def _library_silent() -> Iterator[None]:
    """Leaves this package's messages on, and stops the progress bars and warnings of the rest."""
    library, own = logging.getLogger("smd_jax"), logging.getLogger("smd_jax.bench")
    levels = library.level, own.level
    own.setLevel(own.getEffectiveLevel())
    library.setLevel(logging.ERROR)
    try:
        yield
    finally:
        library.setLevel(levels[0])
        own.setLevel(levels[1])
