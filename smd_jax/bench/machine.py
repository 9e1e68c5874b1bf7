"""What a timing was measured on."""

import contextlib
import os
import platform
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp

from smd_jax import ops
from smd_jax.base.parallel import cores
from smd_jax.bench.options import ONLY_AVX2
from smd_jax.bench.timing import time_in_turns

_PACKAGES = (
    "smd-jax",
    "jax",
    "jaxlib",
    "flax",
    "onnxruntime",
    "numpy",
    "torch",
    "sentence-transformers",
    "gensim",
)
_SETTINGS = (
    "XLA_FLAGS",
    "TORCHINDUCTOR_CACHE_DIR",
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "RAYON_NUM_THREADS",
    *ONLY_AVX2,
)


def hardware() -> dict[str, Any]:
    return {
        "cpu": _cpu_name(),
        "cores": cores(),
        "system": f"{platform.system()} {platform.machine()}",
        "platform": jax.default_backend(),
        "device": jax.devices()[0].device_kind,
        "devices": jax.local_device_count(),
        "native_kernel": ops.native_kernel(),
    }


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def threads() -> dict[str, Any]:
    """Each library keeps its own default, unless one of these variables says otherwise."""
    torch = sys.modules.get("torch")
    return {
        "xla": cores(),
        "torch": torch.get_num_threads() if torch else None,
        "environment": {name: os.environ[name] for name in _SETTINGS if name in os.environ},
    }


def peak(precision: str, torch_device: str | None, seconds: float) -> dict[str, Any]:
    """The rate of a large matrix product, in whichever library does it quicker."""
    size = 1536 if jax.default_backend() == "cpu" else 8192
    matrix, multiply = jnp.ones((size, size), precision), jax.jit(jnp.matmul)
    products = {"jax": lambda: multiply(matrix, matrix).block_until_ready()}
    if torch_device:
        from smd_jax.bench.peers import torch_device as device

        products["torch"] = device.matrix_product(size, precision, torch_device)
    for product in products.values():
        product()
    timings = time_in_turns(list(products.values()), seconds)
    milliseconds, library = min(zip((t.lower_quartile_ms for t in timings), products, strict=True))
    return {"gflops": 2 * size**3 / milliseconds / 1e6, "size": size, "library": library}


def _cpu_name() -> str:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
