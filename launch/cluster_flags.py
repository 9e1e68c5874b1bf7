"""The flags that spread one command over several processes or hosts."""

import logging
import os
import signal
import sys

from absl import flags

from launch import runner
from smd_jax.base import InputError
from smd_jax.base.terminal import TextStream

_DISTRIBUTED = flags.DEFINE_bool(
    "distributed", False, "Share the work with the other hosts of a TPU pod, Slurm or MPI job."
)
_COORDINATOR = flags.DEFINE_string(
    "coordinator", None, "Elsewhere: the HOST:PORT of process 0. Run the command once for each."
)
_PROCESSES = flags.DEFINE_integer("processes", None, "How many processes there are.", 1)
_PROCESS_ID = flags.DEFINE_integer("process_id", None, "This one's number, from 0.", 0)


def are_given() -> bool:
    return _DISTRIBUTED.value or any(
        x.value is not None for x in (_COORDINATOR, _PROCESSES, _PROCESS_ID)
    )


def join(*sources: str | None) -> bool:
    """Joins any other processes, which all read `sources`. Returns whether this one writes."""
    given = _COORDINATOR.value, _PROCESSES.value, _PROCESS_ID.value
    if not are_given():
        return True
    if not _DISTRIBUTED.value and None in given:
        raise InputError("Give all of --coordinator, --processes and --process_id.")
    if "-" in sources:
        raise InputError("Several processes cannot share standard input. Give a file.")
    if given[1] is not None and (given[2] or 0) >= given[1]:
        raise InputError("--process_id counts from 0, so it must be below --processes.")

    # The library that links CPUs reports on standard output, which is kept for results.
    results, old = os.fdopen(os.dup(1), "wb"), sys.stdout
    sys.stdout = TextStream(results, old.encoding, old.errors, line_buffering=old.isatty())
    os.dup2(2, 1)

    import jax

    from smd_jax.inference import devices

    # Only process 0 writes JAX's cache. With a folder for each host, it would then skip the
    # autotuning that the others wait for.
    if "JAX_ENABLE_COMPILATION_CACHE" not in os.environ:
        jax.config.update("jax_enable_compilation_cache", False)
    logging.getLogger("launch").info("Waiting for the other processes.")
    # Python's own handlers would not run until the wait is over.
    handlers = {n: signal.signal(n, signal.SIG_DFL) for n in (signal.SIGINT, signal.SIGTERM)}
    runner.leave_at_once_on_error()
    devices.join(*given, detect=_DISTRIBUTED.value)
    for number, handler in handlers.items():
        signal.signal(number, handler)
    return devices.is_first()
