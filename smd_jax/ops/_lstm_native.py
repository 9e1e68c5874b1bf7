"""The functions of `_lstm_xla` as primitives, which become the CPU kernel where they can."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from smd_jax.ops import _library, _lstm_xla, _primitives

Shapes = list[tuple[int, ...]]


def lstm(*arrays: Array, reverse: bool, traced: bool) -> Sequence[Array]:
    return _lstm_p.bind(*arrays, reverse=reverse, traced=traced)


def change(*arrays: Array, reverse: bool) -> Sequence[Array]:
    return _change_p.bind(*arrays, reverse=reverse)


def _pull_back(*arrays: Array, reverse: bool) -> Sequence[Array]:
    """Takes the first five arguments of `change` and cotangents. Gives those of the rest."""
    _, inputs, _, input_kernel, hidden_kernel, _, hidden, cell = arrays
    origin = map(jnp.zeros_like, (inputs, hidden, cell, input_kernel, hidden_kernel))
    linear = functools.partial(_lstm_xla.change, *arrays[:5], reverse=reverse)
    return jax.vjp(linear, *origin, jnp.zeros_like(hidden_kernel[0]))[1](list(arrays[5:]))


def lstm_on_cpu(
    *arrays: Array, reverse: bool, traced: bool, instructions: str = "best"
) -> Sequence[Array]:
    call = _library.call(_library.LSTM, _lstm_shapes(*arrays, traced=traced))
    return call(*arrays, reverse=reverse, instructions=instructions)


def pull_back_on_cpu(*arrays: Array, reverse: bool, instructions: str = "best") -> Sequence[Array]:
    call = _library.call(_library.LSTM_PULL_BACK, _pull_back_shapes(*arrays))
    return call(*arrays, reverse=reverse, instructions=instructions)


def _lstm_shapes(mask: Any, inputs: Any, hidden: Any, *_: Any, traced: bool, **__: Any) -> Shapes:
    size = hidden.shape[-1]
    trace = [(*mask.shape, _lstm_xla.TRACED * size)] if traced else []
    return [(*mask.shape, size), hidden.shape, hidden.shape, *trace]


def _change_shapes(*arrays: Any, reverse: bool) -> Shapes:
    return _lstm_shapes(arrays[0], *arrays[5:], traced=False)


def _pull_back_shapes(*arrays: Any, **_: Any) -> Shapes:
    _, inputs, _, input_kernel, hidden_kernel, _, hidden, cell = (x.shape for x in arrays[:8])
    return [inputs, hidden, cell, input_kernel, hidden_kernel, hidden_kernel[1:]]


_lstm_p = _primitives.primitive(
    "lstm", _lstm_xla.lstm, _lstm_shapes, on_cpu=lstm_on_cpu, per_text=range(4)
)
_change_p = _primitives.primitive(
    "lstm_change", _lstm_xla.change, _change_shapes, per_text=(0, 1, 2, 5, 6, 7)
)
_pull_back_p = _primitives.primitive(
    "lstm_pull_back", _pull_back, _pull_back_shapes, on_cpu=pull_back_on_cpu
)
_primitives.transpose_each_other(_change_p, _pull_back_p, fixed=5)
