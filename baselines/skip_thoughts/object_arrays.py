"""Reads a `.npy` array of arrays, which is a pickle, without letting it run anything.

Even NumPy's own constructors are withheld, since a forged dtype can make them read any memory.
The pickle can only fill inert records, from whose bytes we then make arrays of floats.
"""

import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

_FLOATS = ("f2", "f4", "f8")


def read_rows(file: Path) -> Sequence[np.ndarray] | np.ndarray:
    """The rows of a plain array, or of an array of float arrays. Else raises `ValueError`."""
    formats = np.lib.format
    try:
        with file.open("rb") as stream:
            old = formats.read_magic(stream) == (1, 0)
            read = formats.read_array_header_1_0 if old else formats.read_array_header_2_0
            if not read(stream)[2].hasobject:
                return formats.open_memmap(file, "r")
            rows = _Unpickler(stream, encoding="latin-1").load().state[-1]
        return [_floats(rows.pop()) for _ in range(len(rows))][::-1]  # Freed as they are read.
    except OSError:
        raise
    except Exception as error:  # A damaged pickle can raise almost anything.
        raise ValueError(str(error) or type(error).__name__) from None


class _Record:
    """Stands for an array or a dtype, and keeps what the pickle says of it."""

    __slots__ = ("arguments", "state")

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


def _floats(array: _Record) -> np.ndarray:
    *_, dtype, _, content = array.state
    kind, order = dtype.arguments[0], dtype.state[1]
    if kind not in _FLOATS or order not in ("<", ">", "="):
        raise ValueError("a row does not hold floats")
    raw = content.encode("latin-1") if isinstance(content, str) else content
    return np.frombuffer(raw, order + kind)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in ("ndarray", "dtype", "_reconstruct"):
            return lambda *arguments: _Record(*arguments)
        if (module, name) == ("_codecs", "encode"):  # How Python 3 writes bytes in protocol 2.
            return lambda text, _: text
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, and only arrays are allowed")
