"""`jax.jit`, set up for short runs, in which compiling takes about as long as computing."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import jax

# XLA's older CPU code generator compiles our models in 60% of the time, and they run as fast.
_QUICK_ON_CPU = {"xla_cpu_use_fusion_emitters": False}


def precision(name: str) -> AbstractContextManager[Any]:
    """Sets what matrix products multiply. Either way, sums and stored values are float32."""
    return jax.default_matmul_precision({"float32": "highest", "bfloat16": "BF16_BF16_F32"}[name])


def jit(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Waits for the first call before it looks at the devices, so importing starts no back end."""
    compiled = functools.cache(lambda: jax.jit(function, compiler_options=_options(), **options))
    return lambda *args, **kwargs: compiled()(*args, **kwargs)


@functools.cache
def _options() -> dict[str, Any] | None:
    if jax.default_backend() != "cpu":
        return None
    try:
        jax.jit(lambda: None, compiler_options=_QUICK_ON_CPU).lower().compile()
    except jax.errors.JaxRuntimeError:  # XLA's options come and go between releases.
        return None
    return _QUICK_ON_CPU
