"""Finds the compiled CPU kernels and registers them with XLA, on first use."""

import ctypes
import functools
import itertools
import logging
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.typing import DTypeLike

from smd_jax.base.parallel import cores

_log = logging.getLogger(__name__)
_PATH = Path(__file__).with_name("cpu") / "kernels.so"
_ADVICE = "To build it, install a C++17 compiler (g++ or clang++), then reinstall smd-jax."
_LANES = 16
_SETS = "avx512", "avx2", "neon", "baseline"

ALL_PAIRS, PULL_BACK = "smd_all_pairs", "smd_pull_back"
LSTM, LSTM_PULL_BACK = "smd_lstm", "smd_lstm_pull_back"
MATMUL, ORTHOGONALISE = "smd_matmul", "smd_orthogonalise"
WORDS, WORDS_PULL_BACK = "smd_summarise_words", "smd_words_pull_back"
READ_ROWS, UPDATE_ROWS = "smd_read_rows", "smd_update_rows"
_FOR_XLA = (
    *(ALL_PAIRS, PULL_BACK, LSTM, LSTM_PULL_BACK, MATMUL, ORTHOGONALISE),
    *(WORDS, WORDS_PULL_BACK, READ_ROWS, UPDATE_ROWS),
)


def native_kernel() -> str | None:
    """The instructions that the CPU kernel uses here: "avx512", "avx2", "neon" or "baseline".

    None means that the kernel was not built or cannot be loaded, and that "auto" runs on XLA.
    """
    return next(iter(instruction_sets()), None)


@functools.cache
def instruction_sets() -> tuple[str, ...]:
    """All those that this CPU can run, the best first."""
    library = _load()
    if isinstance(library, str):
        return ()
    names = map(library.smd_instruction_set, itertools.count())
    return tuple(name.decode() for name in itertools.takewhile(bool, names))


def call(name: str, shapes: Sequence[tuple[int, ...]], **options: Any) -> Callable[..., Any]:
    """The kernel of that name as a function, given the shapes of its float32 results."""
    return jax.ffi.ffi_call(name, [jax.ShapeDtypeStruct(x, "f4") for x in shapes], **options)


def loaded() -> ctypes.CDLL:
    if isinstance(library := _load(), str):
        raise RuntimeError(why_missing())
    return library


def run(name: str, *arguments: Any) -> None:
    """Calls a kernel that XLA does not. Its last argument is the number of threads."""
    if not _function(name)(*arguments, cores()):
        raise MemoryError("The CPU kernel ran out of memory.")


@functools.cache
def _function(name: str) -> Any:
    function = loaded()[name]
    function.restype = ctypes.c_bool
    return function


def padded(size: int) -> int:
    """Rounds up to whole vectors of any instruction set."""
    return -(-size // _LANES) * _LANES


def widened(x: np.ndarray, axis: int, multiple: int = _LANES) -> np.ndarray:
    """Appends zeros along an axis, up to whole vectors."""
    edges = [(0, 0)] * x.ndim
    edges[axis] = (0, -x.shape[axis] % multiple)
    return np.pad(x, edges) if edges[axis][1] else x


def aligned(*shape: int) -> np.ndarray:
    """Floats that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    room = np.empty(size + _LANES, np.float32)
    start = -room.ctypes.data % 64 // 4
    return room[start : start + size].reshape(shape)


def require(dtype: DTypeLike) -> None:
    """Raises unless implementation="native" can run."""
    if native_kernel() is None:
        raise RuntimeError(why_missing())
    if dtype != "float32":
        raise TypeError(f'implementation="native" expects float32, got {dtype}.')


def why_missing() -> str:
    return f"The CPU kernel {_load()}. {_ADVICE}"


@functools.cache
def warn_of_fallback() -> None:
    _log.warning("The LSTM and the relation run on XLA, several times slower. %s", why_missing())


@functools.cache
def _load() -> ctypes.CDLL | str:
    """The library, or what is wrong with it."""
    if not _PATH.exists():
        return "was not built"
    try:
        library = ctypes.CDLL(str(_PATH))
    except OSError as error:
        return f"cannot be loaded ({error})"
    if (limit := os.environ.get("SMD_CPU_INSTRUCTIONS")) and limit.lower() not in _SETS:
        _log.warning("SMD_CPU_INSTRUCTIONS=%s is ignored. It takes %s.", limit, ", ".join(_SETS))
    library.smd_instruction_set.restype = ctypes.c_char_p
    for name in _FOR_XLA:
        jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(library[name]), platform="cpu")
    jax.ffi.register_ffi_target_as_batch_partitionable(ALL_PAIRS)
    return library
