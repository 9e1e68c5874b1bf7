"""PyTorch on the device that JAX uses, with the same liberties in arithmetic."""

import contextlib
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from smd_jax.bench.contest import Contender


def cannot_run(device: str) -> str | None:
    return _problem(lambda: torch.ones(16, device=device))


def cannot_compile(device: str) -> str | None:
    """Why not, if so. Trying also keeps PyTorch's start-up out of the first compile time."""
    return _problem(lambda: torch.compile(lambda x: x + 1)(torch.ones(16, device=device)))


@contextlib.contextmanager
def arithmetic_like_xla() -> Iterator[None]:
    """XLA flushes subnormal numbers to zero, and we ask it for full float32, not TF32.

    The momentum of a rare word decays into subnormals, on which a CPU is many times slower. Worker
    threads inherit the flushing when they start, so enter this before any large operation.
    """
    matrices, in_cudnn = torch.get_float32_matmul_precision(), torch.backends.cudnn.allow_tf32
    torch.set_flush_denormal(True)
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.allow_tf32 = False
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_float32_matmul_precision(matrices)
        torch.backends.cudnn.allow_tf32 = in_cudnn


def compile_anew(function: Callable[..., Tensor], **options: Any) -> Callable[..., Tensor]:
    """Compiled code is cached by code object. With its own, a form never tries another's guards."""
    copy = types.FunctionType(function.__code__.replace(), function.__globals__)
    return torch.compile(copy, fullgraph=True, **options)


def tensor(values: np.ndarray, precision: str, device: str, needs_grad: bool = False) -> Tensor:
    dtype = getattr(torch, precision)
    return torch.tensor(values, dtype=dtype, device=device, requires_grad=needs_grad)


def wait(device: str) -> None:
    if device == "cuda":
        torch.cuda.synchronize()


def contender(name: str, work: Callable[[], list[Tensor]], form: str, device: str) -> Contender:
    def run() -> list[Tensor]:
        outputs = work()
        wait(device)
        return outputs

    def device_bytes() -> int:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        run()
        return torch.cuda.max_memory_allocated() - before

    return Contender(name, run, form, device_bytes=device_bytes if device == "cuda" else None)


def matrix_product(size: int, precision: str, device: str) -> Callable[[], object]:
    matrix = tensor(np.ones((size, size), np.float32), precision, device)
    product = torch.empty_like(matrix)

    def run() -> None:
        torch.mm(matrix, matrix, out=product)
        wait(device)

    return run


def _problem(attempt: Callable[[], object]) -> str | None:
    try:
        attempt()
    except Exception as error:  # Its type varies with what is missing: a compiler, CUDA, Triton.
        return str(error).partition("\n")[0] or type(error).__name__
    return None
