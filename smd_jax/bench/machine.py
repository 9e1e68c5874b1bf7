"""What a timing was measured on."""

import contextlib
import os
import platform
from importlib import metadata
from pathlib import Path
from typing import Any

import jax

from smd_jax import ops


def hardware() -> dict[str, Any]:
    return {
        "cpu": _cpu_name(),
        "cores": cores(),
        "system": f"{platform.system()} {platform.machine()}",
        "platform": jax.default_backend(),
        "device": jax.devices()[0].device_kind,
        "native_kernel": ops.native_kernel(),
    }


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in ("smd-jax", "jax", "jaxlib", "numpy", "torch"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def cores() -> int:
    """Those that this process may use, which is how many threads XLA starts."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _cpu_name() -> str:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
