"""`jax.jit`, set up for short runs, in which compiling takes about as long as computing."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import jax

from smd_jax import ops
from smd_jax.base import progress
from smd_jax.base.parallel import cores

Work = TypeVar("Work")

# XLA's older CPU code generator compiles our models in 60% of the time, and they run as fast.
_QUICK_ON_CPU = {"xla_cpu_use_fusion_emitters": False}
# Seconds: to compile for an accelerator, and of a job that is not worth sending to one.
_COMPILING, _TRIFLE = 20, 0.005
_spent = 0.0


def _note(event: str, duration_secs: float, **kwargs: Any) -> None:
    if event.startswith("/jax/core/compile/"):
        progress.note_compiling()


jax.monitoring.register_event_duration_secs_listener(_note)


def precision(name: str) -> AbstractContextManager[Any]:
    """Sets what matrix products multiply. Either way, sums and stored values are float32."""
    return jax.default_matmul_precision({"float32": "highest", "bfloat16": "BF16_BF16_F32"}[name])


def scoring_precision() -> AbstractContextManager[Any]:
    """Float32 unless the caller has chosen, since coarser rounding ties a score to its batch."""
    return jax.default_matmul_precision(jax.default_matmul_precision.value or "highest")


def kernel_instructions(seconds: float = math.inf) -> str | None:
    """The instruction set on which the CPU kernels do a job, or None if XLA does it.

    `seconds` is about how long one core would take. An accelerator gets the job only once the CPU
    would have spent as long on such jobs as compiling takes, so no run takes over twice its best.
    """
    global _spent
    if jax.default_backend() == "cpu":
        return ops.native_kernel() if jax.local_device_count() == 1 else None
    chosen = jax.default_device.value is not None or jax.process_count() > 1
    if chosen or seconds == math.inf or jax.default_matmul_precision.value not in (None, "highest"):
        return None
    if (seconds := seconds / cores()) > _TRIFLE:
        _spent += seconds
    return ops.native_kernel() if seconds <= _TRIFLE or _spent < _COMPILING else None


def expect(seconds: float) -> None:
    """Tells `kernel_instructions` of a large job that will come to it in small parts."""
    global _spent
    _spent = max(_spent, _COMPILING * (seconds / cores() >= _COMPILING))


def batch_scale() -> int:
    """How much larger a batch it takes to keep the default device busy than a CPU."""
    return 1 if jax.default_backend() == "cpu" else 16


def run(function: Callable[..., Any], module: Any, *arrays: Any) -> Any:
    """Starts `function(module, *arrays)`, which is compiled once for each module and shape."""
    with scoring_precision():
        return _compiled(function, module, *arrays)


def for_any_thread(function: Callable[..., Work], *arguments: Any) -> Callable[[], Work]:
    """The call, under this thread's choice of a device and a precision."""
    device, products = jax.default_device.value, jax.default_matmul_precision.value

    def call() -> Work:
        with jax.default_device(device), jax.default_matmul_precision(products):
            return function(*arguments)

    return call


def one_ahead(started: Iterable[Work]) -> Iterator[Work]:
    """Yields each piece of work only once the next is under way."""
    for work, _ in itertools.pairwise(itertools.chain(started, [None])):
        assert work is not None
        yield work


def jit(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Waits for the first call before it looks at the devices, so importing starts no back end."""
    compiled = functools.cache(lambda: jax.jit(function, compiler_options=_options(), **options))
    return lambda *args, **kwargs: compiled()(*args, **kwargs)


@functools.partial(jit, static_argnums=(0, 1))
def _compiled(function: Callable[..., Any], module: Any, *arrays: Any) -> Any:
    return function(module, *arrays)


@functools.cache
def _options() -> dict[str, Any] | None:
    if jax.default_backend() != "cpu":
        return None
    try:
        jax.jit(lambda: None, compiler_options=_QUICK_ON_CPU).lower().compile()
    except jax.errors.JaxRuntimeError:  # XLA's options come and go between releases.
        return None
    return _QUICK_ON_CPU
