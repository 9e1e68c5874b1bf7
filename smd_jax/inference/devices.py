"""Where work runs: on every local device and, once `join` is called, on every process's."""

import functools
import zlib
from typing import Any

import jax
import numpy as np

from smd_jax.base import InputError, option

AXIS = "pairs"

# A program that calls `jax.distributed` itself may run other work in each process, so we wait on
# the other processes only when asked to.
_joined = False


def join(
    coordinator: str | None, processes: int | None, process_id: int | None, *, detect: bool
) -> None:
    """Shares all later training and scoring with other processes that make the same calls.

    With `detect`, arguments that are None are taken from the TPU pod, Slurm or Open MPI.
    """
    global _joined
    # The service would take over SIGTERM, on which training saves its state.
    jax.config.update("jax_enable_preemption_service", False)
    # JAX listens on every interface by default, which a run within one machine does not need.
    local = coordinator is not None and coordinator.startswith(("127.", "localhost:", "[::1]"))
    try:
        jax.distributed.initialize(
            coordinator,
            processes,
            process_id,
            cluster_detection_method=None if detect else "deactivate",
            coordinator_bind_address=coordinator if local else None,
        )
    except (ValueError, RuntimeError) as error:
        advice = "Is the coordinator's address right, and its port free?"
        if coordinator is None:
            given = ", ".join(map(option, ("coordinator", "processes", "process_id")))
            advice = f"Outside a cluster, give all of {given}."
        cause = str(error).splitlines()[0].rstrip(".")
        raise InputError(f"Could not join the other processes: {cause}. {advice}") from None
    _joined = True
    from_all(np.zeros(1))  # Opens the links, so that each process will notice another's end.


def process() -> tuple[int, int]:
    """This process's number, and how many share the work."""
    return (jax.process_index(), jax.process_count()) if _joined else (0, 1)


def is_first() -> bool:
    """Whether this is the process that writes files and results."""
    return process()[0] == 0


def from_all(values: np.ndarray) -> np.ndarray:
    """Every process's values, along a new first axis. All must call it."""
    if process()[1] == 1:
        return values[None]
    from jax.experimental import multihost_utils

    try:
        return np.asarray(multihost_utils.process_allgather(values))
    except (ValueError, RuntimeError):
        raise InputError("Another process has stopped. Its own output says why.") from None


def check_same(what: str, parts: Any) -> None:
    """Refuses to go on unless every process has the same tree of arrays and strings."""
    if process()[1] > 1:
        digests = from_all(np.array([checksum(parts)], np.uint32))
        if np.any(digests != digests[0]):
            raise InputError(f"The processes differ in {what}. Give all the same flags and files.")


def checksum(parts: Any) -> int:
    total = 0
    for part in jax.tree.leaves(parts):
        total = zlib.crc32(np.ascontiguousarray(part).view(np.uint8).data, total)
    return total


class Devices:
    """Devices that each hold all the weights and take a part of every batch."""

    def __init__(self, *, local: bool) -> None:
        found = jax.devices() if _joined and not local else jax.local_devices()
        if jax.default_device.value is not None:  # The caller has chosen one.
            found = found[:1]
        self.count = len(found)
        self._mesh = jax.sharding.Mesh(found, (AXIS,)) if self.count > 1 else None

    def round_up(self, pairs: int) -> int:
        """The least batch of at least `pairs` that the devices can share evenly."""
        return -(-pairs // self.count) * self.count

    @property
    def replicated(self) -> jax.NamedSharding | None:
        return None if self._mesh is None else jax.NamedSharding(self._mesh, jax.P())

    def replicate(self, tree: Any) -> Any:
        return self._place(tree, jax.P()) if self._mesh else jax.device_put(tree)

    def split(self, tree: Any, axis: int = 0) -> Any:
        """Spreads host arrays along the axis that counts pairs."""
        return self._place(tree, jax.P(*[None] * axis, AXIS)) if self._mesh else tree

    def _place(self, tree: Any, spec: jax.P) -> Any:
        assert self._mesh is not None
        # Unlike `device_put`, this does not compare the values of all processes on each call.
        place = functools.partial(
            jax.make_array_from_callback, sharding=jax.NamedSharding(self._mesh, spec)
        )
        return jax.tree.map(lambda x: place(x.shape, data_callback=np.asarray(x).__getitem__), tree)
