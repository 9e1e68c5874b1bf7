"""Which implementations of an op can run on the default device, and which one "auto" takes."""

import jax

from smd_jax.ops import _library


def available(op: str) -> list[str]:
    """The implementations of "relation" or "lstm" that can run on the default device."""
    _check(op)
    return ["reference", "xla", *(["native"] if _has_kernel() else [])]


def chosen(op: str, tokens: int) -> str:
    """What "auto" runs there for float32 texts that are padded to `tokens`."""
    return "native" if "native" in available(op) else "xla"


def _check(op: str) -> None:
    if op not in ("relation", "lstm"):
        raise ValueError(f"op must be 'relation' or 'lstm', got {op!r}.")


def _has_kernel() -> bool:
    return jax.default_backend() == "cpu" and _library.native_kernel() is not None
