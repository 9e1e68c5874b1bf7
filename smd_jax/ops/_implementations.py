"""Which implementations of an op can run on the default device, and which one "auto" takes."""

import jax

from smd_jax.ops import _all_pairs_native, _all_pairs_xla, _library, _lstm_cudnn


def available(op: str) -> list[str]:
    """The implementations of "relation" or "lstm" that can run there, other than interpreted."""
    if op not in ("relation", "lstm"):
        raise ValueError(f"op must be 'relation' or 'lstm', got {op!r}.")
    native = jax.default_backend() == "cpu" and _library.native_kernel() is not None
    tuned = {"native": native, "sorted": op == "relation"}
    tuned |= {"cudnn": _lstm_cudnn.is_available()} if op == "lstm" else {"pallas": _has_mosaic()}
    return ["reference", "xla", *(name for name, runs in tuned.items() if runs)]


def chosen(op: str, tokens: int) -> str:
    """What "auto" runs there for float32 texts of `tokens` real tokens."""
    native = "native" in available(op)
    sort_from = _all_pairs_native.SORT_FROM["auto"] if native else _all_pairs_xla.SORT_FROM
    if op == "relation" and jax.default_backend() == "cpu" and tokens >= sort_from:
        return "sorted"
    return "native" if native else "xla"


def _has_mosaic() -> bool:
    """Mosaic GPU is made for Hopper and later."""
    return _lstm_cudnn.is_available() and float(jax.devices()[0].compute_capability) >= 9
